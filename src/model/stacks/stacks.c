#include "model/stacks/stacks.h"

#include <inttypes.h>

struct stacks {
	struct frames *frames;
	uint32_t function_count;
	struct map *by_kernel_address;
	struct map *objects;                         /* each a map from a function's start to it */
	ARRAY(const struct ktr_function *) by_frame; /* by frame index */
	struct map *remarks;                         /* by their interned text */
	struct map *addresses; /* if they are kept: by task, a map from a stack to its latest */
};

static struct stacks *stacks_of(struct model *model)
{
	struct arena *arena = model->arena;

	if (likely(model->stacks))
		return model->stacks;
	struct stacks *stacks = model->stacks = arena_new(arena, struct stacks);

	stacks->by_kernel_address = arena_map(arena);
	stacks->objects = arena_map(arena);
	stacks->remarks = arena_map(arena);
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

static const struct ktr_function *remark_function(struct model *model, const char *remark)
{
	struct stacks *stacks = stacks_of(model);
	const struct ktr_function **known = arena_map_at(
		model->arena, stacks->remarks,
		(uintptr_t)arena_intern(model->arena, bytes_of(remark)), sizeof(*known));

	return *known = *known ?: new_function(model, (struct ktr_function){remark, "", "", ""});
}

static const struct ktr_function *function_in(struct model *model, uint32_t object, uint64_t key,
					      struct ktr_function function)
{
	struct map **functions =
		arena_map_at(model->arena, stacks_of(model)->objects, object, sizeof(*functions));

	if (!*functions)
		*functions = arena_map(model->arena);
	const struct ktr_function *known = map_get(*functions, key);

	if (!known) {
		known = new_function(model, function);
		arena_require(model->arena, map_put(*functions, key, (void *)known));
	}
	return known;
}

const struct ktr_function *kernel_function_at(struct model *model, uint64_t address)
{
	struct map *cache = stacks_of(model)->by_kernel_address;
	struct symtab *table = &model->meta->kernel;
	const struct ktr_function *known = table->is_dated ? NULL : map_get(cache, address);

	if (likely(known))
		return known;
	const struct symbol *symbol = symtab_find_code(table, address, model->now);

	if ((known = map_get(cache, symbol_key(symbol, address))))
		return known;
	bool in_module = symbol && *symbol->module;

	known = function_in(
		model, KERNEL_OBJECT, symbol_key(symbol, symbol ? symbol->start : address),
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
	arena_require(model->arena, map_put(cache, symbol_key(symbol, address), (void *)known));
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
			model, frame->object, frame->function_key,
			(struct ktr_function){frame->name, frame->object_name, frame->object_path,
					      frame->file, frame->line, 0, frame->function_start,
					      frame->is_kernel, build_id_of(model, frame),
					      frame->is_inlined});
	return stacks->by_frame.items[frame->index];
}

const struct ktr_stack *stack_of_frames(struct model *model,
					const struct ktr_function *const *frames, size_t depth,
					bool is_cut)
{
	union {
		struct ktr_stack stack;
		char room[sizeof(struct ktr_stack) + MAX_STACK_DEPTH * sizeof(void *)];
	} made;

	if (!depth)
		return NULL;
	made.stack.depth = MIN(depth, MAX_STACK_DEPTH);
	made.stack.is_cut = is_cut || depth > MAX_STACK_DEPTH;
	size_t size = made.stack.depth * sizeof(void *);

	memcpy(made.room + sizeof(made.stack), frames, size);
	return (const void *)arena_intern(model->arena,
					  (struct bytes){made.room, sizeof(made.stack) + size});
}

const struct ktr_stack *stack_within(struct model *model, const struct ktr_stack *inner,
				     const struct ktr_stack *outer)
{
	const struct ktr_function *frames[2 * MAX_STACK_DEPTH];

	if (!inner || !outer)
		return inner ? inner : outer;
	memcpy(frames, inner->frames, inner->depth * sizeof(void *));
	memcpy(frames + inner->depth, outer->frames, outer->depth * sizeof(void *));
	return stack_of_frames(model, frames, inner->depth + outer->depth, outer->is_cut);
}

const struct ktr_stack *stack_of_remark(struct model *model, const char *remark)
{
	const struct ktr_function *function = remark_function(model, remark);

	return stack_of_frames(model, &function, 1, false);
}

const struct ktr_stack *stack_of_halves(struct model *model, const struct ktr_stack *first,
					const struct ktr_stack *second)
{
	if (!first || !second)
		return first ? first : second;
	const struct ktr_stack *inner = first->frames[0]->in_kernel ? first : second;
	const struct ktr_stack *outer = inner == first ? second : first;

	if (outer->frames[0]->in_kernel || !inner->frames[inner->depth - 1]->in_kernel)
		return first;
	return stack_within(model, inner, outer);
}

static const struct ktr_stack *convert(struct model *model, const struct stack *raw)
{
	const struct ktr_function *frames[MAX_STACK_DEPTH];

	for (uint32_t i = 0; i < MIN(raw->depth, MAX_STACK_DEPTH); i++)
		frames[i] = function_of_frame(model, raw->frames[i]);
	return stack_of_frames(model, frames, raw->depth, raw->is_cut);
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

static void on_mapping(void *context, const struct ktr_event *event)
{
	struct model *model = event->model;

	arena_require(model->arena, frames_note(stacks_of(model)->frames, event->item.format,
						&event->item.record));
}

void stacks_follow_mappings(struct model *model)
{
	array_each (format, &model->meta->catalog.formats)
		if (frames_wants(*format))
			model_listen(model, *format, on_mapping, NULL);
}

const char *data_symbol_at(struct model *model, const struct ktr_task *task, uint64_t address)
{
	const char *name =
		frames_data_symbol(stacks_of(model)->frames, task->pid, address, model->now);

	return name ? arena_intern(model->arena, bytes_of(name)) : NULL;
}
