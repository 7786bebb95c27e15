#include "views/code_profile.h"

#include "engine/binaries.h"
#include "engine/run.h"
#include "model/stacks/stacks.h"

struct builder {
	struct analysis *analysis;
	struct arena *arena;
	const struct ktr_profile *profile;
	struct code_profile *made;
	struct map *objects, *functions, *locations;
	bool has_both_states; /* time on and off the CPU */
};

static uintptr_t key_of(struct arena *arena, const void *parts, size_t size)
{
	return (uintptr_t)arena_intern(arena, (struct bytes){parts, size});
}

static struct code_object *object_of(struct builder *builder, const struct ktr_function *function)
{
	struct arena *arena = builder->arena;
	const char *texts[] = {*function->path ? function->path : function->object,
			       function->build_id};

	if (!*texts[0])
		return NULL;
	if (!strcmp(texts[0], "[kernel]"))
		texts[1] = arena_intern(arena, bytes_of(meta_get(builder->analysis->model.meta,
								 META_KERNEL_BUILD_ID)
								?: ""));
	struct code_object *object = arena_map_at(
		arena, builder->objects, key_of(arena, texts, sizeof(texts)), sizeof(*object));

	if (!object->id) {
		*arena_push(arena, &builder->made->objects) = object;
		*object = (struct code_object){builder->made->objects.count, texts[0], texts[1]};
	}
	return object;
}

/* pprof has a function in one file, and joins those of one name. */
static const struct code_function *
function_of(struct builder *builder, const struct ktr_function *function, const char *file)
{
	struct arena *arena = builder->arena;
	const char *texts[] = {ktr_function_label(builder->profile, function), file};
	struct code_function *known = arena_map_at(
		arena, builder->functions, key_of(arena, texts, sizeof(texts)), sizeof(*known));

	if (!known->id) {
		bool is_declared_there = *function->file && ends_with(file, function->file);

		*arena_push(arena, &builder->made->functions) = known;
		*known = (struct code_function){builder->made->functions.count, texts[0], file,
						is_declared_there ? function->line : 0};
	}
	return known;
}

static struct code_line line_of(struct builder *builder, const struct ktr_function *function,
				uint64_t address)
{
	const struct ktr_place *place =
		address ? own_place_at(builder->analysis, function, address) : NULL;

	/* The recorder knew its file, so it has debug information. */
	if (address && !place && *function->file && !builder->made->lacks_lines)
		builder->made->lacks_lines = binary_problem(builder->analysis, function);
	return (struct code_line){
		function_of(builder, function, place ? place->file : function->file),
		place ? place->line : 0};
}

/* `frames` are those of one instruction. */
static const struct code_location *location_of(struct builder *builder,
					       const struct ktr_function *const *frames,
					       size_t count, uint64_t address)
{
	struct arena *arena = builder->arena;
	const uint64_t parts[] = {key_of(arena, frames, count * sizeof(void *)), address};
	struct code_location *location =
		arena_map_at(arena, builder->locations, key_of(arena, parts, sizeof(parts)),
			     sizeof(*location) + count * sizeof(*location->lines));

	if (location->id)
		return location;
	struct code_object *object = object_of(builder, frames[0]);

	*arena_push(arena, &builder->made->locations) = location;
	*location = (struct code_location){builder->made->locations.count, object, address, count};
	for (size_t i = 0; i < count; i++) {
		location->lines[i] = line_of(builder, frames[i], address);
		if (object)
			object->has_lines |= location->lines[i].line != 0;
	}
	return location;
}

static void label(const struct builder *builder, const struct ktr_sample *sample,
		  const char *labels[CODE_LABELS])
{
	struct arena *arena = builder->arena;
	const struct ktr_task *task = sample->task;

	labels[LABEL_COMM] = arena_intern(arena, bytes_of(task->comm));
	labels[LABEL_THREAD] = arena_format(arena, "%s-%d", task->comm, task->pid);
	if (task->tgid)
		labels[LABEL_PROCESS] =
			arena_format(arena, "%s-%d",
				     name_of_process(&builder->analysis->model, task), task->tgid);
	labels[LABEL_CPU] = arena_format(arena, "%u", sample->cpu);
	if (builder->has_both_states)
		labels[LABEL_STATE] = sample->is_off_cpu ? "off-cpu" : "on-cpu";
	if (builder->analysis->options.by)
		labels[LABEL_GROUP] = ktr_sample_group(builder->profile, sample);
}

static void add_sample(struct builder *builder, const struct ktr_sample *sample)
{
	const struct ktr_stack *stack = sample->stack;
	uint64_t limit = builder->analysis->model.options.depth;
	struct code_sample *made = arena_push(builder->arena, &builder->made->samples);

	made->weight = sample->weight;
	made->count = sample->count;
	label(builder, sample, made->labels);
	for (size_t first = limit && limit < stack->depth ? stack->depth - limit : 0, end;
	     first < stack->depth; first = end) {
		for (end = first + 1; end < stack->depth && stack->frames[end - 1]->is_inlined &&
				      *stack->frames[end]->object;)
			end++;
		const struct code_location *location =
			location_of(builder, stack->frames + first, end - first,
				    sample->addresses ? sample->addresses[first] : 0);

		*arena_push(builder->arena, &made->stack) = location;
	}
}

static bool is_program(const struct code_object *object)
{
	return *object->path == '/' && !strstr(strrchr(object->path, '/'), ".so");
}

/* pprof takes the first object for the one that was profiled: make that the heaviest program. */
static void put_program_first(struct builder *builder)
{
	struct code_profile *made = builder->made;
	uint64_t *weights = arena_alloc(builder->arena, made->objects.count * sizeof(*weights));
	size_t best = 0;

	array_each (sample, &made->samples)
		array_each (location, &sample->stack)
			if ((*location)->object && is_program((*location)->object)) {
				weights[(*location)->object->id - 1] += sample->weight;
				break;
			}
	for (size_t i = 0; i < made->objects.count; i++)
		best = weights[i] > weights[best] ? i : best;
	if (best) {
		struct code_object *first = made->objects.items[0];

		made->objects.items[0] = made->objects.items[best];
		made->objects.items[best] = first;
	}
}

static const struct code_profile *build(struct analysis *analysis, const struct tree_order *order)
{
	struct arena *arena = &analysis->arena;
	struct builder builder = {
		analysis,
		arena,
		order->profile,
		arena_new(arena, struct code_profile),
		arena_map(arena),
		arena_map(arena),
		arena_map(arena),
		order->tree->root.off_cpu && order->tree->root.off_cpu < order->tree->root.total,
	};

	builder.made->tree = order->tree;
	for (const struct ktr_sample *sample = NULL;
	     (sample = ktr_profile_next(order->profile, sample));)
		add_sample(&builder, sample);
	put_program_first(&builder);
	return builder.made;
}

const struct code_profile *code_profile_of(struct analysis *analysis, struct error *err)
{
	analysis->arena.err = err;
	if (setjmp(analysis->arena.escape))
		return NULL;
	return build(analysis, analysis->trees.items);
}
