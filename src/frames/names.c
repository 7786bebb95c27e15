#include "frames/names.h"

#include <inttypes.h>

#include "base/patterns.h"

/* What stands between an event and the taking of its stack. */
static bool is_tracer_function(const char *name)
{
	static const char *const patterns[] = {
		"perf_trace_*",
		"perf_tp_event*",
		"perf_syscall_e*",
		"__traceiter_*",
		"trace_event_raw_event_*",
		"trace_event_buffer_commit*",
		"trace_buffer_unlock_commit*",
		"__ftrace_trace_stack*",
		"__trace_stack*",
		"trace_dump_stack*",
		"stack_trace_save*",
		"stacktrace_*trigger*",
		"event_triggers_*call*",
		"ftrace_syscall_e*",
		"function_stack_trace_call*",
		"ftrace_stacktrace*",
		"ftrace_ops_*_func*",
		"arch_ftrace_ops_list_func*",
		"ftrace_*call",
		"ftrace_*caller",
		"ftrace_trampoline",
		"return_to_handler",
		"k*probe_trace_func*",
		"k*probe_perf_func*",
		"k*probe_dispatcher*",
		"kprobe_ftrace_handler*",
		"trace_contention_begin*",
		NULL,
	};

	return matches_any(name, patterns);
}

static const char *keep(struct frame_names *names, struct buffer *text)
{
	const char *kept = text->failed ? NULL : intern(&names->strings, buffer_bytes(text));

	buffer_free(text);
	return kept;
}

static const char *name_by_address(struct frame_names *names, const char *object, uint64_t address)
{
	struct buffer text = {0};

	buffer_printf(&text, "%s%s0x%" PRIx64, object, *object ? "+" : "", address);
	return keep(names, &text);
}

const char *name_within(struct frame_names *names, const struct symbol *symbol, uint64_t address)
{
	return address == symbol->start
		       ? symbol->name
		       : name_by_address(names, symbol->name, address - symbol->start);
}

static struct frame describe(uint32_t object, uint64_t address, const struct symbol *symbol)
{
	return (struct frame){
		.address = address,
		.function_start = symbol ? symbol->start : address,
		.function_key = symbol_key(symbol, symbol ? symbol->start : address),
		.object = object,
		.has_symbol = symbol,
		.name = symbol ? symbol->name : NULL,
		.object_path = "",
		.file = symbol ? symbol->file : "",
		.line = symbol ? symbol->line : 0,
	};
}

static const struct frame *add(struct frame_names *names, struct map *known, uint64_t key,
			       struct frame *frame)
{
	if (!frame->name || !frame->object_name)
		return NULL;
	struct frame *kept = map_obtain(known, key, sizeof(*kept));

	if (kept) {
		frame->index = names->count++;
		*kept = *frame;
	}
	return kept;
}

static const struct frame *add_kernel(struct frame_names *names, uint64_t address,
				      const struct symbol *symbol)
{
	struct frame frame = describe(KERNEL_OBJECT, address, symbol);
	struct buffer module = {0};

	buffer_printf(&module, "[%s]", symbol && *symbol->module ? symbol->module : "kernel");
	frame.object_name = keep(names, &module);
	frame.is_kernel = true;
	frame.is_tracer = symbol && is_tracer_function(symbol->name);
	if (!symbol)
		frame.name = name_by_address(names, "", address);
	return add(names, &names->kernel, symbol_key(symbol, address), &frame);
}

const struct frame *frame_of_kernel(struct frame_names *names, uint64_t address)
{
	struct symtab *table = &names->meta->kernel;
	const struct frame *frame = table->is_dated ? NULL : map_get(&names->kernel, address);

	if (likely(frame))
		return frame;
	const struct symbol *symbol = symtab_find_code(table, address, names->now);

	return map_get(&names->kernel, symbol_key(symbol, address))
		       ?: add_kernel(names, address, symbol);
}

static struct frame describe_user(struct frame_names *names, uint32_t id,
				  struct object_note *object, uint64_t address,
				  const struct symbol *symbol)
{
	struct frame frame = describe(id, address, symbol);
	const struct symbol *nameless =
		object && !symbol ? symtab_find(&object->nameless, address, 0) : NULL;

	if (object)
		frame.object_path = object->path;
	const char *slash = strrchr(frame.object_path, '/');
	const char *base = slash ? slash + 1 : frame.object_path;

	frame.object_name = *base ? base : "[unknown]";
	if (nameless)
		frame.function_start = frame.function_key = nameless->start;
	if (!symbol)
		frame.name = name_by_address(names, base, frame.function_start);
	return frame;
}

static void add_inlined(struct frame_names *names, struct frame *host, uint64_t key,
			const struct inlined_function *function)
{
	if (!function)
		return;
	host[++host->inlined_count] = (struct frame){
		.address = host->address,
		.function_key = key,
		.object = host->object,
		.index = names->count++,
		.has_symbol = true,
		.is_inlined = true,
		.name = function->name,
		.object_name = host->object_name,
		.object_path = host->object_path,
		.file = function->file,
		.line = function->line,
	};
}

static struct frame *new_user_frame(struct frame_names *names, uint32_t id,
				    struct object_note *object, uint64_t address,
				    const struct symbol *symbol)
{
	const struct inline_chain *chain =
		object ? map_get(&object->inlines.chains, address) : NULL;
	size_t count = chain ? chain->count : 0;
	AUTO(free) struct frame *frame = malloc((1 + count) * sizeof(*frame));

	if (!frame)
		return NULL;
	*frame = describe_user(names, id, object, address, symbol);
	frame->index = names->count++;
	for (size_t i = 0; i < count; i++)
		add_inlined(names, frame, chain->keys[i],
			    map_get(&object->inlines.functions, chain->keys[i]));
	return frame->name ? take(frame) : NULL;
}

static const struct frame *look_up_user(struct frame_names *names, uint32_t id,
					struct object_note *object, uint64_t address)
{
	struct map *known = map_obtain(&names->objects, id, sizeof(*known));
	const struct symbol *symbol =
		object ? symtab_find_code(&object->symbols, address, names->now) : NULL;
	uint64_t key = symbol_key(symbol, address);
	struct frame *old = known ? map_get(known, key) : NULL;

	if (!known || (old && (old->has_symbol || !symbol)))
		return old;
	AUTO(free) struct frame *frame = new_user_frame(names, id, object, address, symbol);

	if (!frame || !array_reserve(&names->outdated, names->outdated.count + 1) ||
	    !map_put(known, key, frame))
		return NULL;
	if (old)
		(void)array_add(&names->outdated, old);
	return take(frame);
}

/* From a pipe, a name may arrive after its address. */
const struct frame *frame_of_user(struct frame_names *names, uint32_t id, uint64_t address)
{
	struct object_note *object = id ? map_get(&names->meta->objects, id) : NULL;
	const struct map *known = map_get(&names->objects, id);
	bool is_dated = object && object->symbols.is_dated;
	const struct frame *frame = known && !is_dated ? map_get(known, address) : NULL;

	return likely(frame && frame->has_symbol) ? frame
						  : look_up_user(names, id, object, address);
}

void frame_names_free(struct frame_names *names)
{
	map_each (slot, &names->objects)
		map_free_values(slot->value);
	map_free_values(&names->objects);
	map_free_values(&names->kernel);
	array_each (frame, &names->outdated)
		free(*frame);
	array_free(&names->outdated);
	intern_free(&names->strings);
}
