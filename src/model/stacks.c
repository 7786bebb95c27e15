#include "model/stacks.h"

#include <inttypes.h>

struct stacks {
	struct frames *frames;
	bool is_following;
	uint32_t function_count;
	struct map *by_kernel_address;
	struct map *objects;                         /* each a map from a function's start to it */
	ARRAY(const struct ktr_function *) by_frame; /* by frame index */
	ARRAY(const struct ktr_function *) remarks;
	struct ktr_stack *scratch;
	struct map *addresses; /* if they are kept: by task, a map from a stack to its latest */
};

/*
 * A stack comes just before its event if another perf session was on the tracepoint first. So each
 * also waits for the task's next event, and the nearest stack and event belong together.
 */
struct early_stack {
	const struct ktr_stack *stack;
	uint64_t ts;
	uint64_t reach;    /* an event further from it than this is not its own */
	uint64_t event_ts; /* of that next event, if it is of the stack's cause; else 0 */
	uint32_t cause;
	bool is_taken; /* by the claim that is open */
};

static struct stacks *stacks_of(struct model *model)
{
	struct arena *arena = model->arena;

	if (likely(model->stacks))
		return model->stacks;
	struct stacks *stacks = model->stacks = arena_new(arena, struct stacks);

	stacks->by_kernel_address = arena_map(arena);
	stacks->objects = arena_map(arena);
	stacks->scratch =
		arena_alloc(arena, sizeof(struct ktr_stack) + MAX_STACK_DEPTH * sizeof(void *));
	stacks->frames = frames_new(model->meta);
	arena_require(arena, stacks->frames);
	return stacks;
}

void stacks_free(struct stacks *stacks)
{
	if (stacks)
		frames_free(stacks->frames);
}

const struct ktr_function *new_function(struct model *model, struct ktr_function function)
{
	struct ktr_function *kept = arena_new(model->arena, struct ktr_function);

	*kept = function;
	kept->name = arena_intern(model->arena, bytes_of(function.name));
	kept->object = arena_intern(model->arena, bytes_of(function.object));
	kept->path = arena_intern(model->arena, bytes_of(function.path));
	kept->file = arena_intern(model->arena, bytes_of(function.file));
	kept->build_id = arena_intern(model->arena, bytes_of(function.build_id ?: ""));
	kept->number = stacks_of(model)->function_count++;
	return kept;
}

const struct ktr_function *remark_function(struct model *model, const char *remark)
{
	struct stacks *stacks = stacks_of(model);

	array_each (known, &stacks->remarks)
		if (!strcmp((*known)->name, remark))
			return *known;
	return *arena_push(model->arena, &stacks->remarks) =
		       new_function(model, (struct ktr_function){remark, "", "", ""});
}

static const struct ktr_function *function_in(struct model *model, uint32_t object,
					      struct ktr_function function)
{
	struct map **functions =
		arena_map_at(model->arena, stacks_of(model)->objects, object, sizeof(*functions));

	if (!*functions)
		*functions = arena_map(model->arena);
	const struct ktr_function *known = map_get(*functions, function.address);

	if (!known) {
		known = new_function(model, function);
		arena_require(model->arena, map_put(*functions, function.address, (void *)known));
	}
	return known;
}

const struct ktr_function *kernel_function_at(struct model *model, uint64_t address)
{
	struct map *cache = stacks_of(model)->by_kernel_address;
	const struct ktr_function *known = map_get(cache, address);

	if (likely(known))
		return known;
	const struct symbol *symbol = symtab_find_code(&model->meta->kernel, address);
	bool in_module = symbol && *symbol->module;

	known = function_in(
		model, KERNEL_OBJECT,
		(struct ktr_function){
			.name = symbol ? symbol->name
				       : arena_format(model->arena, "0x%" PRIx64, address),
			.object = in_module ? arena_format(model->arena, "[%s]", symbol->module)
					    : "[kernel]",
			.path = "",
			.file = "",
			.address = symbol ? symbol->start : address,
			.in_kernel = true,
		});
	arena_require(model->arena, map_put(cache, address, (void *)known));
	return known;
}

static const char *build_id_of(const struct model *model, const struct frame *frame)
{
	const struct object_note *object = map_get(&model->meta->objects, frame->object);

	return object ? object->build_id : "";
}

static const struct ktr_function *function_of_frame(struct model *model, const struct frame *frame)
{
	struct stacks *stacks = model->stacks;

	while (stacks->by_frame.count <= frame->index)
		arena_push(model->arena, &stacks->by_frame);
	if (unlikely(!stacks->by_frame.items[frame->index]))
		stacks->by_frame.items[frame->index] = function_in(
			model, frame->object,
			(struct ktr_function){frame->name, frame->object_name, frame->object_path,
					      frame->file, frame->line, 0, frame->function_start,
					      frame->is_kernel, build_id_of(model, frame)});
	return stacks->by_frame.items[frame->index];
}

static const struct ktr_stack *keep_scratch(struct model *model)
{
	const struct ktr_stack *stack = model->stacks->scratch;
	struct bytes bytes = {(const char *)stack, sizeof(*stack) + stack->depth * sizeof(void *)};

	return stack->depth ? (const void *)arena_intern(model->arena, bytes) : NULL;
}

static const struct ktr_stack *convert(struct model *model, const struct stack *raw)
{
	struct ktr_stack *stack = model->stacks->scratch;

	stack->depth = MIN(raw->depth, MAX_STACK_DEPTH);
	stack->is_cut = raw->is_cut || raw->depth > MAX_STACK_DEPTH;
	for (uint32_t i = 0; i < stack->depth; i++)
		stack->frames[i] = function_of_frame(model, raw->frames[i]);
	return keep_scratch(model);
}

/* ftrace records the two halves apart, in either order, and the kernel's perhaps twice. */
static const struct ktr_stack *join_halves(struct model *model, const struct ktr_stack *first,
					   const struct ktr_stack *second)
{
	struct ktr_stack *stack = model->stacks->scratch;

	if (!first || !second)
		return first ? first : second;
	const struct ktr_stack *inner = first->frames[0]->in_kernel ? first : second;
	const struct ktr_stack *outer = inner == first ? second : first;

	if (outer->frames[0]->in_kernel || !inner->frames[inner->depth - 1]->in_kernel)
		return first;
	stack->depth = MIN(inner->depth + outer->depth, MAX_STACK_DEPTH);
	stack->is_cut = outer->is_cut;
	for (uint32_t i = 0; i < stack->depth; i++)
		stack->frames[i] =
			i < inner->depth ? inner->frames[i] : outer->frames[i - inner->depth];
	return keep_scratch(model);
}

void stacks_keep_addresses(struct model *model)
{
	if (!stacks_of(model)->addresses)
		model->stacks->addresses = arena_map(model->arena);
}

static void keep_addresses(const struct ktr_event *event, const struct ktr_stack *stack,
			   const struct stack *raw)
{
	struct arena *arena = event->model->arena;
	struct map **latest = arena_map_at(arena, event->model->stacks->addresses,
					   (uintptr_t)event->task, sizeof(*latest));
	uint64_t padded[MAX_STACK_DEPTH + 2];

	padded[0] = padded[stack->depth + 1] = 0;
	for (uint32_t i = 0; i < stack->depth; i++)
		padded[i + 1] = raw->frames[i]->address;
	const char *kept = arena_intern(
		arena, (struct bytes){(const char *)padded, (stack->depth + 2) * sizeof(*padded)});

	if (!*latest)
		*latest = arena_map(arena);
	arena_require(arena, map_put(*latest, (uintptr_t)stack, (char *)kept + sizeof(*padded)));
}

const uint64_t *stacks_addresses(const struct model *model, const struct ktr_task *task,
				 const struct ktr_stack *stack)
{
	struct map *const *latest = model->stacks && model->stacks->addresses
					    ? map_get(model->stacks->addresses, (uintptr_t)task)
					    : NULL;

	return latest ? map_get(*latest, (uintptr_t)stack) : NULL;
}

const struct ktr_stack *stacks_read(const struct ktr_event *event, struct stack *raw)
{
	struct model *model = event->model;

	arena_require(model->arena, frames_read(stacks_of(model)->frames, event->item.format,
						&event->item.record, raw));
	const struct ktr_stack *stack = convert(model, raw);

	if (stack && model->stacks->addresses)
		keep_addresses(event, stack, raw);
	return stack;
}

const struct ktr_stack *stacks_just_before(const struct ktr_event *event, uint64_t *gap)
{
	const struct early_stack *early = event->task->early;

	if (!early || early->event_ts != event->item.ts || early->cause != event->item.record.kind)
		return NULL;
	*gap = event->item.ts - early->ts;
	return early->stack;
}

void stacks_claim(const struct ktr_event *event, const struct ktr_stack **destination)
{
	*destination = NULL;
	if (!event->model->stacks || !event->model->stacks->is_following)
		return;
	uint64_t gap;

	*destination = stacks_just_before(event, &gap);
	if (event->task->early)
		event->task->early->is_taken = *destination;
	event->task->claim = destination;
	event->task->claim_ts = event->item.ts;
	event->task->claim_kind = event->item.record.kind;
	event->task->claim_context = context_of(event);
}

void stacks_expire_claim(const struct ktr_event *event)
{
	const char *system = event->item.format->system;
	bool may_be_stack =
		*system == 'k' ? !strcmp(system, "ktr")
			       : *system == 'f' && frames_origin(event->item.format) != STACK_NONE;
	struct ktr_task *task = event->task;

	if (may_be_stack || context_of(event) != task->claim_context)
		return;
	if (task->early && task->claim == &task->early->stack &&
	    task->early->cause == event->item.record.kind &&
	    event->item.ts - task->early->ts < task->early->reach)
		task->early->event_ts = event->item.ts;
	task->claim = NULL;
}

static bool is_claimed(const struct ktr_event *event, uint32_t cause)
{
	const struct ktr_task *task = event->task;
	const struct early_stack *early = task->early;

	if (!task->claim || context_of(event) != task->claim_context || cause != task->claim_kind)
		return false;
	return !early || !early->is_taken ||
	       event->item.ts - early->event_ts < early->event_ts - early->ts;
}

/* It holds the task's claim, as that is what the task's next event is checked against. */
static void keep_as_early(const struct ktr_event *event, const struct ktr_stack *stack,
			  uint32_t cause, uint64_t reach)
{
	struct ktr_task *task = event->task;

	if (task->claim && context_of(event) != task->claim_context)
		return;
	if (!task->early)
		task->early = arena_new(event->model->arena, struct early_stack);
	*task->early = (struct early_stack){stack, event->item.ts, reach, .cause = cause};
	task->claim = &task->early->stack;
	task->claim_kind = RECORD_KINDS;
	task->claim_context = context_of(event);
}

static void on_perf_stack(void *context, const struct ktr_event *event)
{
	struct stack raw;
	const struct ktr_stack *stack = stacks_read(event, &raw);
	uint64_t reach = UINT64_MAX;

	if (is_claimed(event, raw.cause)) {
		*take(event->task->claim) = stack;
		reach = event->item.ts - event->task->claim_ts;
	}
	keep_as_early(event, stack, raw.cause, reach);
}

static void on_ftrace_stack(void *context, const struct ktr_event *event)
{
	struct ktr_task *task = event->task;
	struct stack raw;

	if (task->claim && task->claim_kind != RECORD_KINDS &&
	    context_of(event) == task->claim_context)
		*task->claim = join_halves(event->model, *task->claim, stacks_read(event, &raw));
}

static void on_mapping(void *context, const struct ktr_event *event)
{
	struct model *model = event->model;

	arena_require(model->arena,
		      frames_note(model->stacks->frames, event->item.format, &event->item.record));
}

void stacks_start(struct model *model)
{
	struct stacks *stacks = stacks_of(model);

	if (stacks->is_following)
		return;
	stacks->is_following = true;
	array_each (format, &model->meta->catalog.formats) {
		enum stack_origin origin = frames_origin(*format);

		if (frames_wants(*format))
			model_listen(model, *format, on_mapping, NULL);
		if (origin != STACK_NONE && origin != STACK_SAMPLE)
			model_listen(model, *format,
				     origin == STACK_AT_EVENT ? on_perf_stack : on_ftrace_stack,
				     NULL);
	}
}

const char *data_symbol_at(struct model *model, const struct ktr_task *task, uint64_t address)
{
	const char *name = frames_data_symbol(stacks_of(model)->frames, task->task->pid, address);

	return name ? arena_intern(model->arena, bytes_of(name)) : NULL;
}
