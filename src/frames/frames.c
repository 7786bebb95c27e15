#include "frames/frames.h"

#include "frames/kernel_text.h"
#include "frames/spaces.h"

/* A stack format's fields, looked up once. */
struct layout {
	enum stack_origin origin;
	const struct field *kernel, *user, *objects, *caller, *tgid, *cause, *period, *cpu_ns, *cut,
		*estimated, *functions;
};

struct frames {
	struct frame_names names;
	struct kernel_text kernel_text;
	struct spaces spaces;
	struct map layouts; /* a format's id to struct layout */
	ARRAY(const struct frame *) stack;
};

struct frames *frames_new(struct meta *meta)
{
	struct frames *frames = calloc(1, sizeof(*frames));

	if (frames)
		frames->names.meta = meta;
	return frames;
}

void frames_free(struct frames *frames)
{
	if (!frames)
		return;
	frame_names_free(&frames->names);
	kernel_text_free(&frames->kernel_text);
	spaces_free(&frames->spaces);
	map_free_values(&frames->layouts);
	array_free(&frames->stack);
	free(frames);
}

enum stack_origin frames_origin(const struct format *format)
{
	static const char *const names[] = {
		[STACK_AT_EVENT] = "ktr:stack",
		[STACK_SAMPLE] = "ktr:sample",
		[STACK_ASLEEP] = "ktr:asleep",
		[STACK_FTRACE_KERNEL] = "ftrace:kernel_stack",
		[STACK_FTRACE_USER] = "ftrace:user_stack",
	};

	for (size_t origin = STACK_AT_EVENT; origin < COUNT_OF(names); origin++)
		if (!strcmp(format->full_name, names[origin]))
			return origin;
	return STACK_NONE;
}

bool frames_wants(const struct format *format)
{
	return spaces_wants(format);
}

bool frames_note(struct frames *frames, const struct format *format, const struct record *record)
{
	return spaces_note(&frames->spaces, format, record);
}

static const struct layout *layout_of(struct frames *frames, const struct format *format)
{
	struct layout *layout = map_get(&frames->layouts, format->id);

	if (likely(layout))
		return layout;
	layout = map_obtain(&frames->layouts, format->id, sizeof(*layout));
	if (layout)
		*layout = (struct layout){
			.origin = frames_origin(format),
			.kernel = format_field(format, "kernel"),
			.user = format_field(format, "user"),
			.objects = format_field(format, "objects"),
			.caller = format_field(format, "caller"),
			.tgid = format_field(format, "tgid"),
			.cause = format_field(format, "cause"),
			.period = format_field(format, "period"),
			.cpu_ns = format_field(format, "cpu_ns"),
			.cut = format_field(format, "cut"),
			.estimated = format_field(format, "estimated"),
			.functions = format_field(format, "functions"),
		};
	return layout;
}

static size_t length_of(const struct field *field, struct bytes bytes)
{
	return field ? bytes.size / field->element_size : 0;
}

/* Never sign-extended, whatever the format claims. */
static uint64_t element(const struct field *field, struct bytes bytes, size_t index)
{
	return load_uint(bytes.data + index * field->element_size, field->element_size,
			 field->big_endian);
}

static bool push(struct frames *frames, const struct frame *frame)
{
	return frame && array_add(&frames->stack, frame);
}

static bool push_user(struct frames *frames, const struct frame *frame)
{
	for (uint32_t i = 0; frame && i < frame->inlined_count; i++)
		if (!push(frames, frame + 1 + i))
			return false;
	return push(frames, frame);
}

/* A sample in the tracer's code is time that was spent there, so it keeps those frames. */
static bool push_kernel(struct frames *frames, uint64_t address, enum stack_origin origin)
{
	const struct frame *frame = frame_of_kernel(&frames->names, address);

	return (frame && frame->is_tracer && origin != STACK_SAMPLE) || push(frames, frame);
}

static bool push_kernel_text(struct frames *frames, struct bytes text)
{
	struct bytes line;

	while (bytes_next_line(&text, &line))
		if (!push(frames, frame_of_kernel_text(&frames->kernel_text, &frames->names, line)))
			return false;
	return true;
}

static bool read_own(struct frames *frames, const struct layout *layout,
		     const struct record *record, struct stack *stack)
{
	struct bytes kernel = field_bytes(layout->kernel, record);
	struct bytes user = field_bytes(layout->user, record);
	struct bytes objects = field_bytes(layout->objects, record);
	size_t kernel_depth = length_of(layout->kernel, kernel);
	size_t user_depth = MIN(length_of(layout->user, user), length_of(layout->objects, objects));

	for (size_t i = 0; i < kernel_depth; i++)
		if (!push_kernel(frames, element(layout->kernel, kernel, i), layout->origin))
			return false;
	if (layout->functions && !push_kernel_text(frames, field_string(layout->functions, record)))
		return false;
	stack->kernel_depth = frames->stack.count;
	for (size_t i = 0; i < user_depth; i++)
		if (!push_user(frames,
			       frame_of_user(&frames->names, element(layout->objects, objects, i),
					     element(layout->user, user, i))))
			return false;
	stack->is_cut = field_number(layout->cut, record);
	stack->is_estimated = field_number(layout->estimated, record);
	stack->cause = field_number(layout->cause, record);
	stack->period = field_number(layout->period, record);
	stack->cpu_ns = field_number(layout->cpu_ns, record);
	return true;
}

/*
 * These are return addresses, and a call may be its function's last instruction. A probed function
 * is the exception: it appears by its first byte.
 */
static uint64_t within_call(struct frames *frames, uint64_t address)
{
	const struct frame *exact = frame_of_kernel(&frames->names, address);

	return exact && exact->has_symbol && exact->function_start == address ? address
									      : address - 1;
}

static bool read_ftrace_kernel(struct frames *frames, const struct format *format,
			       const struct layout *layout, const struct record *record,
			       struct stack *stack)
{
	struct bytes callers = field_bytes(layout->caller, record);
	size_t depth = format_stack_depth(format, record);

	for (size_t i = 0; i < depth; i++) {
		uint64_t address = element(layout->caller, callers, i);

		if (address == TRAMPOLINE_MARK)
			continue;
		address = frames->stack.count ? address - 1 : within_call(frames, address);
		if (!push_kernel(frames, address, layout->origin))
			return false;
	}
	stack->kernel_depth = frames->stack.count;
	return true;
}

static const struct frame *frame_in(struct frames *frames, const struct mappings *mappings,
				    uint64_t address)
{
	const struct mapping *mapping = mappings ? mappings_find(mappings, address) : NULL;
	const struct object_note *object =
		mapping ? map_get(&frames->names.meta->objects, mapping->object) : NULL;

	if (!object)
		return frame_of_user(&frames->names, NO_OBJECT, address);
	return frame_of_user(&frames->names, mapping->object,
			     object_address(object, mapping_offset(mapping, address)));
}

static bool read_ftrace_user(struct frames *frames, const struct format *format,
			     const struct layout *layout, const struct record *record,
			     struct stack *stack)
{
	const struct mappings *mappings =
		spaces_find(&frames->spaces, frames->names.meta, field_number(format->pid, record));
	struct bytes callers = field_bytes(layout->caller, record);
	size_t depth = format_stack_depth(format, record);

	for (size_t i = 0; i < depth; i++)
		if (!push_user(frames, frame_in(frames, mappings,
						element(layout->caller, callers, i) - !!i)))
			return false;
	stack->is_cut = depth && depth == length_of(layout->caller, callers);
	return true;
}

bool frames_read(struct frames *frames, const struct format *format, const struct record *record,
		 struct stack *stack)
{
	const struct layout *layout = layout_of(frames, format);
	bool ok;

	*stack = (struct stack){0};
	frames->stack.count = 0;
	frames->names.now = record->ts;
	if (!layout || layout->origin == STACK_NONE)
		return layout;
	stack->origin = layout->origin;
	stack->tgid = field_number(layout->tgid, record);
	if (!spaces_set_tgid(&frames->spaces, field_number(format->pid, record), stack->tgid))
		return false;
	if (layout->origin == STACK_FTRACE_KERNEL)
		ok = read_ftrace_kernel(frames, format, layout, record, stack);
	else if (layout->origin == STACK_FTRACE_USER)
		ok = read_ftrace_user(frames, format, layout, record, stack);
	else
		ok = read_own(frames, layout, record, stack);
	stack->frames = frames->stack.items;
	stack->depth = frames->stack.count;
	return ok;
}

static const char *data_name(struct frames *frames, struct symtab *table, uint64_t address)
{
	const struct symbol *symbol = symtab_find(table, address, frames->names.now);

	return symbol && !symbol->is_code ? name_within(&frames->names, symbol, address) : NULL;
}

/* Only code is followed as mappings. An object's data lies at the same distance from its code. */
static const char *data_name_beside(struct frames *frames, const struct mapping *code,
				    uint64_t address)
{
	struct object_note *object = map_get(&frames->names.meta->objects, code->object);

	if (!object)
		return NULL;
	for (uint32_t i = 0; i < object->segment_count; i++) {
		const struct object_segment *segment = &object->segments[i];

		if (segment->offset < mapping_offset(code, code->end) &&
		    code->offset < segment->offset + segment->size)
			return data_name(frames, &object->symbols,
					 mapping_offset(code, address) - segment->offset +
						 segment->address);
	}
	return NULL;
}

const char *frames_data_symbol(struct frames *frames, int32_t pid, uint64_t address, uint64_t ts)
{
	frames->names.now = ts;

	const struct mappings *mappings = spaces_find(&frames->spaces, frames->names.meta, pid);
	const struct mapping *code = mappings ? mappings_before(mappings, address) : NULL;
	const char *name = code ? data_name_beside(frames, code, address) : NULL;

	return name ? name : data_name(frames, &frames->names.meta->kernel, address);
}
