/*
 * Wall time is the timeline's. Samples only say where a thread was while it ran: where they come to
 * more than it ran they are scaled down, and what they leave is "[not sampled]".
 */
#include "model/sched/timeline.h"
#include "profile/weights.h"

/* One thread on one CPU, since its samples were last passed on. */
struct stay {
	struct stay *next;
	uint32_t cpu;
	uint64_t running_ns, sampled_ns;
	bool is_partly_unknown;
	ARRAY(struct ktr_sample) samples;
	size_t count_when_merged;
};

struct wall {
	struct scale samples;
	struct scale *scale;
	struct map *stays; /* by task, its first */
	const struct ktr_stack *unsampled;
};

static struct stay *stay_of(struct wall *wall, const struct ktr_task *task, uint32_t cpu)
{
	struct arena *arena = wall->scale->model->arena;
	struct stay *first = map_get(wall->stays, (uintptr_t)task), *stay = first;

	while (stay && stay->cpu != cpu)
		stay = stay->next;
	if (!stay) {
		stay = arena_map_add(arena, wall->stays, (uintptr_t)task, sizeof(*stay));
		*stay = (struct stay){first, cpu};
	}
	return stay;
}

/* Not by address: the order decides how shares are rounded, and must be the same in every run. */
static int compare_stacks(const struct ktr_stack *a, const struct ktr_stack *b)
{
	if (a == b || !a || !b)
		return COMPARE(a != NULL, b != NULL);
	int order = COMPARE(a->depth, b->depth) ?: COMPARE(a->is_cut, b->is_cut);

	for (size_t i = 0; !order && i < a->depth; i++)
		order = COMPARE(a->frames[i]->number, b->frames[i]->number);
	return order ?: COMPARE((uintptr_t)a, (uintptr_t)b);
}

static int by_place(const void *left, const void *right)
{
	const struct ktr_sample *a = left, *b = right;

	return compare_stacks(a->stack, b->stack)
		       ?: COMPARE((uintptr_t)a->addresses, (uintptr_t)b->addresses)
		       ?: COMPARE((uintptr_t)a->label, (uintptr_t)b->label);
}

static void merge_samples(struct stay *stay)
{
	struct ktr_sample *last = stay->samples.items;

	array_sort(&stay->samples, by_place);
	for (size_t i = 1; i < stay->samples.count; i++) {
		const struct ktr_sample *sample = &stay->samples.items[i];

		if (by_place(last, sample))
			*++last = *sample;
		else
			sample_add(last, sample);
	}
	stay->count_when_merged = stay->samples.count = last + 1 - stay->samples.items;
}

static void on_sample(struct scale *samples, const struct ktr_sample *sample)
{
	struct wall *wall = container_of(samples, struct wall, samples);
	struct stay *stay = stay_of(wall, sample->task, sample->cpu);
	struct ktr_sample *kept = arena_push(samples->model->arena, &stay->samples);

	*kept = *sample;
	kept->addresses = stacks_addresses(samples->model, sample->task, sample->stack);
	kept->squares = (double)sample->weight * (double)sample->weight;
	stay->sampled_ns += sample->weight;
	scale_date(wall->scale, kept, samples->model->now, samples->model->now);
	if (stay->samples.count >= 2 * stay->count_when_merged + FEWEST_SAMPLES_TO_MERGE)
		merge_samples(stay);
}

static void on_run(void *context, const struct ktr_interval *run)
{
	struct wall *wall = context;

	if (!run->is_selected || !run->task->pid)
		return;
	struct stay *stay = stay_of(wall, run->task, run->cpu);

	scale_date(wall->scale,
		   &(struct ktr_sample){wall->unsampled, run->task, run->cpu,
					.weight = run->duration_ns},
		   run->start_ns, run->start_ns + run->duration_ns);
	stay->running_ns += run->duration_ns;
	stay->is_partly_unknown |= !run->is_known;
}

/* Where the timeline lacks a run, the samples are all there is to go by. */
static void pass_on(struct wall *wall, const struct ktr_task *task, struct stay *stay)
{
	bool is_bound = stay->running_ns && !stay->is_partly_unknown;
	uint64_t due = is_bound ? MIN(stay->sampled_ns, stay->running_ns) : stay->sampled_ns;
	uint64_t seen = 0, given = 0;

	array_each (sample, &stay->samples) {
		seen += sample->weight;
		uint64_t so_far = seen == stay->sampled_ns
					  ? due
					  : (uint64_t)((long double)seen * due / stay->sampled_ns);

		sample->weight = MAX(so_far, given) - given;
		given += sample->weight;
		wall->scale->add(wall->scale, sample);
	}
	if (stay->running_ns <= given)
		return;
	wall->scale->unsampled_ns += stay->running_ns - given;
	wall->scale->add(wall->scale, &(struct ktr_sample){wall->unsampled, task, stay->cpu,
							   .weight = stay->running_ns - given});
}

static void retire(void *context, struct ktr_task *task)
{
	struct wall *wall = context;
	struct arena *arena = wall->scale->model->arena;

	for (struct stay *stay = map_remove(wall->stays, (uintptr_t)task), *next; stay;
	     stay = next) {
		next = stay->next;
		pass_on(wall, task, stay);
		arena_drop(arena, &stay->samples);
		arena_release(arena, stay, sizeof(*stay));
	}
}

static void flush(void *context)
{
	struct wall *wall = context;

	array_each (thread, &wall->scale->model->threads)
		retire(wall, (*thread)->task);
}

void weigh_wall_time(struct scale *scale)
{
	struct model *model = scale->model;
	struct wall *wall = arena_new(model->arena, struct wall);

	*wall = (struct wall){{model, on_sample},
			      scale,
			      arena_map(model->arena),
			      stack_of_remark(model, "[not sampled]")};
	scale->flush = flush;
	scale->flush_context = wall;
	weigh_samples(&wall->samples);
	weigh_time_off_cpu(scale, false);
	timeline_listen(model, KTR_STATE_BIT(KTR_RUNNING), on_run, wall);
	model_at_retirement(model, retire, wall);
}
