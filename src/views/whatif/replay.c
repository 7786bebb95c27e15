/*
 * A simulation in order of time. Each strand takes its steps in turn, and a sleep lasts until its
 * waker has come as far as it had when it woke it.
 */
#include "views/whatif/replay.h"

#include "base/heap.h"
#include "result/histogram.h"

#define NEVER UINT64_MAX

/* A search through the steps ahead, which goes on where it stopped. */
struct lookahead {
	uint64_t cursor, until;
};

/* A strand in one replay. */
struct actor {
	const struct strand *strand;
	uint64_t index, reached; /* its step, and the recorded time at which that starts */
	struct step step;
	bool has_begun, is_served, has_exited; /* the second: its step has had its time */
	bool has_blocked, is_spared;           /* in this step; and of the sleep before it */
	struct heap waiters;                   /* by how far it must come */
	struct lookahead gathering, serving;
	size_t joined, exited; /* of its children: those that it has seen to, and that are over */
	bool awaits_exit, has_hurried;
	uint64_t joins_before;
	uint64_t hurries_until; /* an index */
	uint64_t hold;          /* the first that is not over */
	double scale;           /* of its latest run */
	bool has_clock;
	int64_t clock_offset;
	struct tape times; /* for spans: when it began, and when each step ended */
};

/* CPUs that their runs share evenly. `work` is what each run has had, from some start. */
struct cpu_pool {
	uint32_t cpus;
	uint64_t work, synced_at;
	struct heap runs; /* by the `work` at which they end */
};

struct replay {
	const struct scenario *scenario;
	struct steps *steps;
	struct arena *arena;
	enum sharing sharing;
	enum outlook outlook;
	uint64_t now, goal_at;
	size_t unfinished;
	struct actor *actors;
	struct cpu_pool *pools;
	struct heap timers, pool_ends;
	struct tape_store times;
};

static void resume_at(struct replay *replay, const struct actor *actor, uint64_t time)
{
	heap_put(replay->arena, &replay->timers, time, actor->strand->number);
}

static double slowdown(const struct cpu_pool *pool)
{
	return pool->runs.count > pool->cpus ? (double)pool->runs.count / pool->cpus : 1;
}

static uint64_t later(uint64_t time, double ns)
{
	return ns < (double)(NEVER / 2) - (double)time ? time + (uint64_t)(ns + 0.5)
						       : MAX(time, NEVER / 2);
}

static void sync_pool(const struct replay *replay, struct cpu_pool *pool)
{
	if (pool->runs.count)
		pool->work =
			later(pool->work, (double)(replay->now - pool->synced_at) / slowdown(pool));
	pool->synced_at = replay->now;
}

static void plan_pool(struct replay *replay, const struct cpu_pool *pool)
{
	uint64_t left = pool->runs.count ? MAX(pool->runs.items->key, pool->work) - pool->work : 0;

	heap_put(replay->arena, &replay->pool_ends,
		 pool->runs.count ? later(replay->now, (double)left * slowdown(pool)) : NEVER,
		 pool - replay->pools);
}

static void start_run(struct replay *replay, const struct actor *actor, double ns)
{
	struct cpu_pool *pool =
		&replay->pools[replay->sharing == SHARING_PLACED ? actor->step.cpu : 0];

	sync_pool(replay, pool);
	heap_put(replay->arena, &pool->runs, later(pool->work, ns), actor->strand->number);
	plan_pool(replay, pool);
}

static struct actor *end_run(struct replay *replay, struct cpu_pool *pool)
{
	sync_pool(replay, pool);
	struct actor *actor = &replay->actors[heap_pop(&pool->runs).value];

	plan_pool(replay, pool);
	return actor;
}

/* Each of the next few is false if the actor must wait, and sees to it that it is resumed. */

static bool await(struct replay *replay, struct actor *actor, uint32_t strand, uint64_t point)
{
	struct actor *other = &replay->actors[strand];

	if (other->has_begun && other->reached >= MIN(point, other->strand->end))
		return true;
	heap_put(replay->arena, &other->waiters, MIN(point, other->strand->end),
		 actor->strand->number);
	actor->has_blocked = true;
	return false;
}

static bool takes_any_child(const struct replay *replay, const struct actor *actor)
{
	return actor->strand->is_dispatcher && replay->outlook != OUTLOOK_BLEAK;
}

static const struct strand *child_to_join(const struct replay *replay, const struct actor *actor,
					  uint64_t before)
{
	const struct role *role = &replay->scenario->cast->roles[actor->strand->number];

	return actor->joined < role->children.count &&
			       role->children.items[actor->joined]->exit_at < before
		       ? role->children.items[actor->joined]
		       : NULL;
}

/* To join a child that is over takes no sleep, and so leaves nothing in the trace. */
static bool join_children(struct replay *replay, struct actor *actor, uint64_t before)
{
	bool takes_any = takes_any_child(replay, actor);

	for (const struct strand *child; (child = child_to_join(replay, actor, before));
	     actor->joined++)
		if (!takes_any && !await(replay, actor, child->number, child->exit_at))
			return false;
	actor->awaits_exit = actor->exited < actor->joined;
	actor->has_blocked |= actor->awaits_exit;
	return !actor->awaits_exit;
}

/* A thread that does a share of the work itself joins the others once that share is done. */
static void note_end_of_share(struct replay *replay, struct actor *actor)
{
	const struct strand *strand = actor->strand;

	if (!actor->has_hurried || actor->index < actor->hurries_until ||
	    !child_to_join(replay, actor, actor->reached))
		return;
	for (uint64_t i = actor->index; i < strand->steps.count; i++) {
		struct step step = step_at(replay->steps, strand, i);

		if (step.flags & STEP_SPAWNS)
			break;
		if (step.kind == STEP_RUN && scenario_scale(replay->scenario, strand, &step) < 1) {
			actor->hurries_until = i + 1;
			return;
		}
	}
	actor->has_hurried = false;
	actor->joins_before = actor->reached;
}

/* For those whom it will wake, and who had to be there before it could start on that. */
static bool await_sleepers(struct replay *replay, struct actor *actor, struct lookahead *look,
			   enum step_flags flag)
{
	if (actor->index < look->until)
		return true;
	for (look->cursor = MAX(look->cursor, actor->index);
	     look->cursor < actor->strand->steps.count; look->cursor++) {
		struct step step = step_at(replay->steps, actor->strand, look->cursor);

		if (step.kind == STEP_SLEEP)
			break;
		if (step.flags & flag && step.at <= actor->reached &&
		    !await(replay, actor, step.other, step.at))
			return false;
		if (flag == STEP_SERVES && step.other)
			break;
	}
	look->until = look->cursor + 1;
	return true;
}

static bool await_waker(struct replay *replay, struct actor *actor)
{
	const struct step *sleep = &actor->step;
	const struct strand *waker = replay->steps->strands.items[sleep->other];
	bool is_join = waker->parent == actor->strand->number && waker->exit_at == sleep->at;

	if (is_join && takes_any_child(replay, actor))
		return join_children(replay, actor, sleep->at + 1);
	return await(replay, actor, sleep->other, sleep->at) &&
	       (!is_join || join_children(replay, actor, sleep->at));
}

static bool may_start(struct replay *replay, struct actor *actor)
{
	if (actor->step.kind == STEP_SLEEP)
		return !actor->step.other || await_waker(replay, actor);
	if (replay->outlook == OUTLOOK_BRIGHT)
		return true;
	note_end_of_share(replay, actor);
	return await_sleepers(replay, actor, &actor->gathering, STEP_GATHERS) &&
	       await_sleepers(replay, actor, &actor->serving, STEP_SERVES) &&
	       join_children(replay, actor, actor->joins_before);
}

static bool may_end(struct replay *replay, struct actor *actor)
{
	const struct step *step = &actor->step;
	bool is_last = actor->strand->exit_at && step->end >= actor->strand->exit_at;

	if (step->flags & STEP_MEETS && !await(replay, actor, step->other, step->at))
		return false;
	if (is_last || (step->flags & STEP_SPAWNS && replay->outlook != OUTLOOK_BRIGHT))
		return join_children(replay, actor,
				     MIN(step->end, actor->strand->exit_at ?: NEVER));
	return true;
}

/* The time from `start` to the end of the step, with locks let go of sooner. */
static double scaled_ns(struct replay *replay, struct actor *actor, uint64_t start, double scale)
{
	const struct tape *holds = replay->scenario->has_locks ? actor->strand->holds : NULL;
	uint64_t end = actor->step.end;
	double ns = (double)(end - start) * scale;

	for (; holds && actor->hold < holds->count; actor->hold++) {
		struct hold hold =
			tape_read(&replay->steps->store, holds, actor->hold, struct hold);

		if (hold.start < end && hold.end > start)
			ns -= (double)(MIN(hold.end, end) - MAX(hold.start, start)) *
			      MAX(scale - replay->scenario->resource_scales[hold.lock], 0);
		if (hold.end > end)
			break;
	}
	return ns;
}

static double sleep_ns(struct replay *replay, struct actor *actor)
{
	const struct step *sleep = &actor->step;
	const struct strand *strand = actor->strand;
	double scale = scenario_scale(replay->scenario, strand, sleep);
	uint64_t from = MIN(MAX(sleep->at, actor->reached), sleep->end);

	if (sleep->other) {
		actor->is_spared = !actor->has_blocked;
		return (double)(sleep->end - from);
	}
	if (sleep->disk)
		return (double)(from - actor->reached) * scale +
		       scaled_ns(replay, actor, from,
				 MIN(scale, replay->scenario->resource_scales[sleep->disk]));
	if (sleep->flags & STEP_POLLS &&
	    (strand->is_background || replay->outlook == OUTLOOK_BRIGHT))
		return 0;
	if (!(sleep->flags & STEP_OUTSIDE) || strand->pace == PACE_DELAYS ||
	    (strand->pace == PACE_UNCLEAR && replay->outlook != OUTLOOK_BLEAK))
		return scaled_ns(replay, actor, actor->reached, scale);
	if (!actor->has_clock)
		actor->clock_offset = (int64_t)(replay->now - actor->reached);
	actor->has_clock = true;
	return (double)(int64_t)(sleep->end + actor->clock_offset - replay->now);
}

/* The wait behind other strands comes out of the replay. Preemptions go with the time on a CPU. */
static double wait_ns(const struct replay *replay, const struct actor *actor, bool is_shared)
{
	const struct step *wait = &actor->step;
	uint64_t ns = wait->end - actor->reached;

	ns -= is_shared ? MIN(wait->shared_ns, ns) : 0;
	return (double)ns * (wait->flags & STEP_PREEMPTED ? actor->scale : 1);
}

/* True if the step takes no time. */
static bool serve(struct replay *replay, struct actor *actor)
{
	const struct step *step = &actor->step;
	bool is_shared = replay->sharing != SHARING_RECORDED && !(step->flags & STEP_FOREIGN);
	bool was_spared = actor->is_spared;
	double ns = (double)(step->end - actor->reached);

	actor->is_served = true;
	actor->is_spared = false;
	if (step->kind == STEP_RUN) {
		actor->scale = scenario_scale(replay->scenario, actor->strand, step);
		actor->has_hurried =
			!(step->flags & STEP_SPAWNS) && (actor->has_hurried || actor->scale < 1);
		ns = scaled_ns(replay, actor, actor->reached, actor->scale);
	} else if (step->kind == STEP_SLEEP) {
		ns = sleep_ns(replay, actor);
	} else if (step->kind == STEP_WAIT) {
		ns = was_spared ? 0 : wait_ns(replay, actor, is_shared);
	} else if (replay->outlook == OUTLOOK_BRIGHT) {
		ns = 0;
	}
	if (ns <= 0)
		return true;
	if (step->kind == STEP_RUN && is_shared)
		start_run(replay, actor, ns);
	else
		resume_at(replay, actor, later(replay->now, ns));
	return false;
}

static void note_exit(struct replay *replay, struct actor *actor)
{
	struct actor *parent = &replay->actors[actor->strand->parent];

	actor->has_exited = true;
	parent->exited++;
	if (parent->awaits_exit)
		resume_at(replay, parent, replay->now);
	parent->awaits_exit = false;
}

/* It has come to a recorded time, at which its step of that index starts. */
static void arrive(struct replay *replay, struct actor *actor, uint64_t point)
{
	const struct strand *strand = actor->strand;

	if (strand->is_goal && actor->reached < strand->last_ran && point >= strand->last_ran)
		replay->goal_at = replay->now;
	actor->reached = point;
	actor->is_served = actor->has_blocked = false;
	while (actor->waiters.count && actor->waiters.items->key <= point)
		resume_at(replay, &replay->actors[heap_pop(&actor->waiters).value], replay->now);
	if (strand->exit_at && point >= strand->exit_at && !actor->has_exited)
		note_exit(replay, actor);
	if (replay->steps->span)
		tape_add(&replay->times, &actor->times, &replay->now, sizeof(replay->now));
	if (actor->index < strand->steps.count) {
		actor->step = step_at(replay->steps, strand, actor->index);
		return;
	}
	tape_seal(&replay->times, &actor->times, sizeof(replay->now));
	arena_drop(replay->arena, &actor->waiters);
	replay->unfinished--;
}

static void advance(struct replay *replay, struct actor *actor)
{
	const struct strand *strand = actor->strand;

	if (!actor->has_begun) {
		if (strand->parent && !await(replay, actor, strand->parent, strand->born_at))
			return;
		actor->has_begun = true;
		arrive(replay, actor, strand->begin);
	}
	while (actor->index < strand->steps.count) {
		if (!(actor->step.flags & STEP_ASIDE) &&
		    !((actor->is_served || (may_start(replay, actor) && serve(replay, actor))) &&
		      may_end(replay, actor)))
			return;
		actor->index++;
		arrive(replay, actor, actor->step.end);
	}
}

static void play(struct replay *replay)
{
	for (;;) {
		uint64_t timer = replay->timers.count ? replay->timers.items->key : NEVER;
		uint64_t run = replay->pool_ends.count ? replay->pool_ends.items->key : NEVER;

		if (!replay->timers.count && run == NEVER)
			break;
		replay->now = MIN(timer, run);
		advance(replay,
			replay->timers.count && timer <= run
				? &replay->actors[heap_pop(&replay->timers).value]
				: end_run(replay, &replay->pools[replay->pool_ends.items->value]));
	}
	if (!replay->unfinished)
		return;
	tape_store_close(&replay->times);
	(void)fail(replay->arena->err,
		   "the trace's wakeups form a circle, so it cannot be replayed\n"
		   "Record it with a clock that all CPUs share.");
	arena_escape(replay->arena);
}

/* The first step that ends at `ts` or later. Spans come in order, so it is near the last found. */
static uint64_t seek(struct steps *steps, struct actor *actor, uint64_t ts)
{
	const struct strand *strand = actor->strand;
	uint64_t low = actor->index, high = low;

	for (uint64_t stride = 1; low && step_at(steps, strand, low - 1).end >= ts; stride *= 2)
		low -= MIN(stride, low);
	for (uint64_t stride = 1;
	     high < strand->steps.count && step_at(steps, strand, high).end < ts; stride *= 2)
		high = MIN(high + stride, strand->steps.count);
	while (low < high) {
		uint64_t middle = low + (high - low) / 2;

		if (step_at(steps, strand, middle).end < ts)
			low = middle + 1;
		else
			high = middle;
	}
	return actor->index = low;
}

/* When a strand came to a recorded time, once the replay is over. */
static double time_of(struct replay *replay, uint32_t number, uint64_t ts)
{
	struct actor *actor = &replay->actors[number];
	const struct strand *strand = actor->strand;
	uint64_t index = seek(replay->steps, actor, ts);
	uint64_t start = step_start(replay->steps, strand, index);
	double began = (double)tape_read(&replay->times, &actor->times, index, uint64_t);

	if (index == strand->steps.count || ts <= start)
		return began + ((double)ts - (double)start);
	double ended = (double)tape_read(&replay->times, &actor->times, index + 1, uint64_t);

	return began + (ended - began) * (double)(ts - start) /
			       (double)(step_at(replay->steps, strand, index).end - start);
}

/* As they were recorded, if `replay` is NULL. */
static struct outcome measure_spans(struct steps *steps, struct replay *replay)
{
	struct ktr_stats stats = {0};

	for (uint64_t i = 0; i < steps->spans.count; i++) {
		struct kept_span span = span_at(steps, i);
		uint64_t ns = span.end - span.start;

		if (replay)
			ns = later(0, MAX(time_of(replay, span.last, span.end) -
						  time_of(replay, span.first, span.start),
					  0));
		stats_add(steps->model->arena, &stats, ns, 0);
	}
	struct outcome outcome = {
		{(double)stats.total / (double)stats.count, (double)stats_percentile(&stats, 990)}};

	stats_clear(steps->model->arena, &stats);
	return outcome;
}

struct outcome outcome_recorded(const struct cast *cast)
{
	return measure_spans(cast->steps, NULL);
}

static void set_stage(struct replay *replay, const struct cast *cast)
{
	struct arena *arena = replay->arena;

	replay->actors = arena_alloc(arena, replay->steps->strands.count * sizeof(struct actor));
	replay->pools = arena_alloc(arena, cast->cpu_limit * sizeof(struct cpu_pool));
	replay->pool_ends.places = arena_alloc(arena, cast->cpu_limit * sizeof(uint32_t));
	for (size_t i = 0; i < cast->cpu_limit; i++)
		replay->pools[i].cpus = replay->sharing == SHARING_POOLED ? cast->cpus : 1;
	for (size_t i = 1; i < replay->steps->strands.count; i++) {
		const struct strand *strand = replay->steps->strands.items[i];
		bool is_bystander =
			strand->steps.count && step_at(replay->steps, strand, 0).flags & STEP_ASIDE;

		replay->actors[i] = (struct actor){strand, .scale = 1};
		replay->unfinished++;
		resume_at(replay, &replay->actors[i],
			  strand->parent || is_bystander ? 0 : strand->begin);
	}
}

static void clear_stage(struct replay *replay, const struct cast *cast)
{
	struct arena *arena = replay->arena;

	for (size_t i = 1; i < replay->steps->strands.count; i++)
		tape_free(&replay->times, &replay->actors[i].times, sizeof(replay->now));
	for (size_t i = 0; i < cast->cpu_limit; i++)
		arena_drop(arena, &replay->pools[i].runs);
	tape_store_close(&replay->times);
	arena_drop(arena, &replay->timers);
	arena_drop(arena, &replay->pool_ends);
	arena_release(arena, replay->pool_ends.places, cast->cpu_limit * sizeof(uint32_t));
	arena_release(arena, replay->pools, cast->cpu_limit * sizeof(struct cpu_pool));
	arena_release(arena, replay->actors, replay->steps->strands.count * sizeof(struct actor));
}

struct outcome replay_once(const struct scenario *scenario, enum sharing sharing,
			   enum outlook outlook)
{
	const struct cast *cast = scenario->cast;
	struct replay state = {scenario, cast->steps, cast->arena,
			       sharing,  outlook,     .times = {cast->arena, .fd = -1}};
	struct outcome outcome;

	set_stage(&state, cast);
	play(&state);
	if (cast->steps->span) {
		outcome = measure_spans(cast->steps, &state);
	} else {
		uint64_t start = span_at(cast->steps, 0).start;
		double ns = (double)(MAX(state.goal_at, start) - start);

		outcome = (struct outcome){{ns, ns}};
	}
	clear_stage(&state, cast);
	return outcome;
}
