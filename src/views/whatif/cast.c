/* Looks over the steps once, for what every replay needs. */
#include "base/patterns.h"
#include "views/whatif/replay.h"

#define SMALLEST_USE_OF_A_CPU 50 /* as a part of the busiest's */

struct stretch {
	uint64_t start, end;
};

/* The times in which a strand is in any span, the latest first. */
struct cover {
	struct tape stretches;
	struct stretch open;
};

static void cover_add(struct steps *steps, struct cover *cover, struct stretch span)
{
	if (cover->open.end && span.end >= cover->open.start && span.end) {
		cover->open.start = MIN(cover->open.start, span.start);
		return;
	}
	if (cover->open.end)
		tape_add(&steps->store, &cover->stretches, &cover->open, sizeof(cover->open));
	cover->open = span;
}

/* The part of a run up to `end`. Only the last keeps what the run does for other threads. */
static struct step piece_of(struct step run, uint64_t start, uint64_t end, bool is_in_span)
{
	uint64_t sampled_at = run.end - run.sample_ago;

	if (end < run.end) {
		run.flags &= STEP_FOREIGN | STEP_ASIDE;
		run.at = run.other = 0;
	}
	if (sampled_at <= start || sampled_at > end)
		run.sample_ns = 0;
	run.sample_ago = run.sample_ns ? end - sampled_at : 0;
	run.flags |= is_in_span ? STEP_IN_SPAN : 0;
	run.end = end;
	return run;
}

static void cut_runs(struct steps *steps, struct strand *strand, const struct tape *cover)
{
	struct tape pieces = {0};
	struct stretch span = {0};
	uint64_t left = cover->count, now = strand->begin;

	for (uint64_t i = 0; i < strand->steps.count; i++) {
		struct step step = step_at(steps, strand, i);

		do {
			while (span.end <= now && left)
				span = tape_read(&steps->store, cover, --left, struct stretch);
			bool is_in_span = span.start <= now && now < span.end;
			uint64_t edge = is_in_span         ? span.end
					: span.start > now ? span.start
							   : step.end;
			struct step piece =
				step.kind == STEP_RUN
					? piece_of(step, now, MIN(edge, step.end), is_in_span)
					: step;

			tape_add(&steps->store, &pieces, &piece, sizeof(piece));
			now = piece.end;
		} while (now < step.end);
	}
	tape_seal(&steps->store, &pieces, sizeof(struct step));
	tape_free(&steps->store, &strand->steps, sizeof(struct step));
	strand->steps = pieces;
}

static void cut_at_spans(struct steps *steps)
{
	struct arena *arena = steps->model->arena;
	struct map *covers = arena_map(arena);

	for (uint64_t left = steps->spans.count; left; left--) {
		struct kept_span span = span_at(steps, left - 1);

		if (span.first == span.last && span.start < span.end)
			cover_add(steps,
				  arena_map_at(arena, covers, span.first, sizeof(struct cover)),
				  (struct stretch){span.start, span.end});
	}
	map_each (slot, covers) {
		struct cover *cover = slot->value;

		cover_add(steps, cover, (struct stretch){0});
		cut_runs(steps, steps->strands.items[slot->key], &cover->stretches);
		tape_free(&steps->store, &cover->stretches, sizeof(struct stretch));
	}
}

static bool is_spinning(const struct ktr_stack *stack)
{
	/* None of the kernel's: its short locks are part of the work that takes them. */
	static const char *const names[] = {"pthread_spin_lock*",
					    "*[Ss]pin[Ll]ock::*",
					    "*::spin_loop*",
					    "*spin_wait*",
					    "*SpinPause*",
					    "*busy_wait*",
					    "sched_yield",
					    "__*_sched_yield",
					    "__sched_yield",
					    "gomp_*wait*",
					    "do_spin",
					    "__kmp_*wait*",
					    "runtime.procyield*",
					    "runtime.osyield*",
					    NULL};

	for (size_t i = 0; stack && i < stack->depth; i++)
		if (matches_any(stack->frames[i]->name, names))
			return true;
	return false;
}

static void survey(struct cast *cast, const struct strand *strand, struct map *busy)
{
	uint64_t start = strand->begin, paced_ns = 0, polling_ns = 0;

	for (uint64_t i = 0; i < strand->steps.count; i++) {
		struct step step = step_at(cast->steps, strand, i);
		uint64_t ns = step.end - start;

		start = step.end;
		if (step.flags & STEP_FOREIGN)
			continue;
		paced_ns += step.flags & STEP_OUTSIDE && strand->pace != PACE_DELAYS ? ns : 0;
		polling_ns += step.flags & STEP_POLLS ? ns : 0;
		if (step.flags & STEP_PREEMPTED)
			cast->displaced_ns += ns - MIN(step.shared_ns, ns);
		if (step.kind != STEP_RUN)
			continue;
		*(uint64_t *)arena_map_at(cast->arena, busy, step.cpu, sizeof(ns)) += ns;
		cast->running_ns += ns;
		cast->sampled_ns += step.sample_ns;
		cast->spinning_ns += cast->is_spinning[step.place] ? step.sample_ns : 0;
	}
	if (strand->is_background)
		return;
	cast->paced_ns = MAX(cast->paced_ns, paced_ns);
	cast->polling_ns = MAX(cast->polling_ns, polling_ns);
}

/* A command that pins itself has first run a little elsewhere. */
static void count_cpus(struct cast *cast, const struct map *busy)
{
	uint64_t most = 0;

	map_each (slot, busy) {
		most = MAX(most, *(uint64_t *)slot->value);
		cast->cpu_limit = MAX(cast->cpu_limit, slot->key + 1);
	}
	map_each (slot, busy)
		cast->cpus += *(uint64_t *)slot->value >= most / SMALLEST_USE_OF_A_CPU;
	cast->cpus = MAX(cast->cpus, 1);
}

static int by_exit(const void *left, const void *right)
{
	const struct strand *a = *(const struct strand *const *)left;
	const struct strand *b = *(const struct strand *const *)right;

	return COMPARE(a->exit_at, b->exit_at) ?: COMPARE(a->number, b->number);
}

void cast_make(struct cast *cast, struct steps *steps)
{
	struct arena *arena = steps->model->arena;
	struct map *busy = arena_map(arena);

	*cast = (struct cast){steps, arena,
			      arena_alloc(arena, steps->strands.count * sizeof(struct role)),
			      arena_alloc(arena, steps->places.count), .cpu_limit = 1};
	if (steps->span)
		cut_at_spans(steps);
	for (size_t i = 0; i < steps->places.count; i++)
		cast->is_spinning[i] = is_spinning(steps->places.items[i].stack);
	for (size_t i = 1; i < steps->strands.count; i++) {
		const struct strand *strand = steps->strands.items[i];

		survey(cast, strand, busy);
		if (strand->parent && strand->exit_at)
			*arena_push(arena, &cast->roles[strand->parent].children) = strand;
	}
	for (size_t i = 1; i < steps->strands.count; i++)
		array_sort(&cast->roles[i].children, by_exit);
	count_cpus(cast, busy);
}
