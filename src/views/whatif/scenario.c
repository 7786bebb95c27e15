/* Finds what a name stands for, and by how much that shortens each step. */
#include <fnmatch.h>

#include "views/whatif/replay.h"

#define SHAPES (LONG_SHAPE + 1)

/* The samples in runs of one shape, in or outside spans. */
struct mix {
	double ns, scaled_ns;
};

const char *target_kind_name(enum target_kind kind)
{
	static const char *const names[] = {"function", "lock", "disk", "process"};

	return names[kind];
}

static float *ones(struct arena *arena, size_t count)
{
	float *scales = arena_alloc(arena, count * sizeof(*scales));

	for (size_t i = 0; i < count; i++)
		scales[i] = 1;
	return scales;
}

void scenario_init(struct scenario *scenario, const struct cast *cast)
{
	const struct steps *steps = cast->steps;

	*scenario = (struct scenario){cast,
				      ones(cast->arena, steps->places.count),
				      ones(cast->arena, steps->strands.count),
				      ones(cast->arena, steps->resources.count),
				      arena_map(cast->arena),
				      arena_map(cast->arena)};
}

struct search {
	const char *name;
	float scale;
	bool is_glob, has_found;
};

static bool fits(const struct search *search, const char *name)
{
	return search->is_glob ? !fnmatch(search->name, name, 0) : !strcmp(search->name, name);
}

/* Of two speed-ups of one step, the larger counts. */
static void apply(struct search *search, float *scale)
{
	*scale = MIN(*scale, search->scale);
	search->has_found = true;
}

static void find_functions(struct scenario *scenario, struct search *search)
{
	const struct steps *steps = scenario->cast->steps;

	for (size_t i = 1; i < steps->places.count; i++) {
		const struct ktr_stack *stack = steps->places.items[i].stack;

		for (size_t depth = 0; depth < stack->depth; depth++)
			if (fits(search, stack->frames[depth]->name))
				apply(search, &scenario->place_scales[i]);
	}
}

static void find_resources(struct scenario *scenario, struct search *search, bool are_disks)
{
	const struct steps *steps = scenario->cast->steps;

	for (size_t i = 1; i < steps->resources.count; i++)
		if (steps->resources.items[i].is_disk == are_disks &&
		    fits(search, steps->resources.items[i].name))
			apply(search, &scenario->resource_scales[i]);
	scenario->has_locks |= !are_disks && search->has_found;
}

static void find_processes(struct scenario *scenario, struct search *search)
{
	const struct steps *steps = scenario->cast->steps;
	struct error ignored;
	uint64_t pid;

	if (parse_count(search->name, INT32_MAX, &pid, &ignored))
		pid = 0;
	for (size_t i = 1; i < steps->strands.count; i++) {
		const struct ktr_task *task = steps->strands.items[i]->task;

		if (fits(search, task->comm) || fits(search, name_of_process(steps->model, task)) ||
		    (pid && (task->pid == (int32_t)pid || task->tgid == (int32_t)pid)))
			apply(search, &scenario->strand_scales[i]);
	}
}

static bool find(struct scenario *scenario, enum target_kind kind, struct search search)
{
	if (kind == TARGET_FUNCTION)
		find_functions(scenario, &search);
	else if (kind == TARGET_PROCESS)
		find_processes(scenario, &search);
	else
		find_resources(scenario, &search, kind == TARGET_DISK);
	return search.has_found;
}

bool scenario_add(struct scenario *scenario, enum target_kind kind, const char *name, double factor)
{
	float scale = (float)(1 / factor);

	return find(scenario, kind, (struct search){name, scale}) ||
	       find(scenario, kind, (struct search){name, scale, true});
}

void scenario_drop_spinning(struct scenario *scenario)
{
	for (size_t i = 0; i < scenario->cast->steps->places.count; i++)
		if (scenario->cast->is_spinning[i])
			scenario->place_scales[i] = 0;
}

static uint64_t mix_key(uint64_t owner, const struct step *run)
{
	return (owner * SHAPES + run->shape) * 2 + !!(run->flags & STEP_IN_SPAN);
}

static void forget_mixes(struct arena *arena, struct map *mixes)
{
	map_each (slot, mixes)
		arena_release(arena, slot->value, sizeof(struct mix));
	map_free(mixes);
}

static void add_sample(const struct scenario *scenario, struct map *mixes, uint64_t owner,
		       const struct step *run)
{
	struct mix *mix =
		arena_map_at(scenario->cast->arena, mixes, mix_key(owner, run), sizeof(*mix));

	mix->ns += run->sample_ns;
	mix->scaled_ns += (double)run->sample_ns * scenario->place_scales[run->place];
}

void scenario_settle(struct scenario *scenario)
{
	struct steps *steps = scenario->cast->steps;
	double sampled_ns = 0, slept_ns = 0;

	forget_mixes(scenario->cast->arena, scenario->by_strand);
	forget_mixes(scenario->cast->arena, scenario->by_name);
	scenario->samples = 0;
	for (size_t number = 1; number < steps->strands.count; number++) {
		const struct strand *strand = steps->strands.items[number];

		for (uint64_t i = 0, start = strand->begin; i < strand->steps.count; i++) {
			struct step step = step_at(steps, strand, i);
			double cut = MAX(1 - scenario->place_scales[step.place], 0);

			if (step.kind == STEP_SLEEP && !step.other)
				slept_ns += cut * (double)(step.end - MIN(start, step.end));
			start = step.end;
			if (step.kind != STEP_RUN || !step.sample_ns)
				continue;
			add_sample(scenario, scenario->by_strand, number, &step);
			add_sample(scenario, scenario->by_name, (uintptr_t)strand->task->comm,
				   &step);
			scenario->samples += cut > 0;
			sampled_ns += cut * step.sample_ns;
		}
	}
	scenario->sampled_part = sampled_ns / MAX(sampled_ns + slept_ns, 1);
}

/* Most short runs have no sample, so each is taken to be like all of its shape together. */
static double scale_of_code(const struct scenario *scenario, const struct strand *strand,
			    const struct step *run)
{
	if (run->shape == LONG_SHAPE && run->sample_ns)
		return scenario->place_scales[run->place];
	const struct mix *mix =
		map_get(scenario->by_strand, mix_key(strand->number, run))
			?: map_get(scenario->by_name, mix_key((uintptr_t)strand->task->comm, run));

	return mix ? mix->scaled_ns / mix->ns : 1;
}

double scenario_scale(const struct scenario *scenario, const struct strand *strand,
		      const struct step *step)
{
	if (step->kind == STEP_SLEEP)
		return scenario->cast->is_spinning[step->place]
			       ? 1
			       : scenario->place_scales[step->place];
	return MIN(scale_of_code(scenario, strand, step), scenario->strand_scales[strand->number]);
}

void scenario_free(struct scenario *scenario)
{
	const struct steps *steps = scenario->cast->steps;
	struct arena *arena = scenario->cast->arena;

	forget_mixes(arena, scenario->by_strand);
	forget_mixes(arena, scenario->by_name);
	arena_release(arena, scenario->place_scales, steps->places.count * sizeof(float));
	arena_release(arena, scenario->strand_scales, steps->strands.count * sizeof(float));
	arena_release(arena, scenario->resource_scales, steps->resources.count * sizeof(float));
}
