/* Each call's self time, at the stack of the traced calls around it. */
#include "model/calls/calls.h"
#include "profile/weights.h"

/* With --threshold there are only exits, so a call's callers are learnt after it has ended. */
struct waiting_call {
	struct ktr_sample sample;
	uint32_t callers; /* how many are still unknown */
	uint64_t end_ns;
};

struct callees {
	uint64_t start_ns, end_ns;
};

struct waiting_calls {
	struct waiting_call *items;
	size_t count, capacity;
	size_t count_when_merged;
	uint64_t latest_ns;
	/* By depth, from the start of the first call to the end of the last within an open one. */
	ARRAY(struct callees) callees;
};

struct call_scale {
	struct scale *scale;
	struct map *waiting; /* by task */
};

/* Its callees are not known by then, so its own time is taken to have come last. */
static void add_late(struct scale *scale, const struct waiting_call *call)
{
	scale_add(scale, &call->sample, call->end_ns - MIN(call->end_ns, call->sample.weight),
		  call->end_ns);
}

static void give_up_on(struct scale *scale, struct waiting_calls *waiting)
{
	array_each (call, waiting) {
		const struct ktr_stack *known = call->sample.stack;

		call->sample.stack =
			stack_of_frames(scale->model, known->frames, known->depth, true);
		add_late(scale, call);
	}
	waiting->count = waiting->count_when_merged = 0;
}

static int by_place(const void *left, const void *right)
{
	const struct waiting_call *a = left, *b = right;

	if (a->callers != b->callers || a->sample.cpu != b->sample.cpu)
		return COMPARE(map_pair(a->callers, a->sample.cpu),
			       map_pair(b->callers, b->sample.cpu));
	if (a->sample.stack != b->sample.stack)
		return COMPARE((uintptr_t)a->sample.stack, (uintptr_t)b->sample.stack);
	return COMPARE((uintptr_t)a->sample.label, (uintptr_t)b->sample.label);
}

/* A caller may have any number of callees, but only so many stacks. */
static void merge_waiting(struct waiting_calls *waiting)
{
	struct waiting_call *last = waiting->items;

	array_sort(waiting, by_place);
	for (size_t i = 1; i < waiting->count; i++) {
		const struct waiting_call *call = &waiting->items[i];

		if (by_place(last, call)) {
			*++last = *call;
			continue;
		}
		last->end_ns = MAX(last->end_ns, call->end_ns);
		sample_add(&last->sample, &call->sample);
	}
	waiting->count_when_merged = waiting->count = last + 1 - waiting->items;
}

static void adopt_callees(struct scale *scale, struct waiting_calls *waiting,
			  const struct waiting_call *caller, uint64_t start_ns)
{
	size_t first = waiting->count;

	while (first && waiting->items[first - 1].callers > caller->callers &&
	       waiting->items[first - 1].end_ns >= start_ns)
		first--;
	for (size_t i = first; i < waiting->count; i++) {
		struct waiting_call *call = &waiting->items[i];

		call->sample.stack =
			stack_within(scale->model, call->sample.stack, caller->sample.stack);
		call->callers = caller->callers;
		if (!call->callers)
			add_late(scale, call);
	}
	if (!caller->callers) {
		waiting->count = first;
		give_up_on(scale, waiting);
	}
}

static void date_between(struct scale *scale, struct ktr_sample place, uint64_t start, uint64_t end)
{
	place.weight = end - MIN(start, end);
	scale_date(scale, &place, start, end);
}

/* A call's own time lies before, between and after its callees. */
static void date_call(struct scale *scale, struct waiting_calls *waiting,
		      const struct ktr_span *span, struct ktr_sample place)
{
	size_t depth = place.stack->depth - 1;
	uint64_t start = span->start_ns, end = start + span->duration_ns;

	while (waiting->callees.count < depth + 2)
		arena_push(scale->model->arena, &waiting->callees);
	struct callees *siblings = &waiting->callees.items[depth], *inner = siblings + 1;

	date_between(scale, place, start, inner->end_ns ? inner->start_ns : end);
	if (inner->end_ns)
		date_between(scale, place, MAX(start, inner->end_ns), end);
	*inner = (struct callees){0};
	if (depth && siblings->end_ns) {
		place.stack = stack_of_frames(scale->model, place.stack->frames + 1, depth, false);
		date_between(scale, place, siblings->end_ns, start);
	}
	*siblings = (struct callees){siblings->end_ns ? siblings->start_ns : start, end};
}

static void on_call(void *context, const struct ktr_span *span)
{
	const struct call_scale *calls = context;
	struct scale *scale = calls->scale;
	struct model *model = scale->model;
	struct waiting_calls *waiting =
		arena_map_at(model->arena, calls->waiting, (uintptr_t)span->task, sizeof(*waiting));
	const struct ktr_function *frames[MAX_STACK_DEPTH + 1];

	scale->unpaired += !span->is_paired;
	/* Their caller's exit may be among what was lost. */
	if (!span->is_paired || (waiting->count && !model_intact_since(model, waiting->latest_ns)))
		give_up_on(scale, waiting);
	if (!span->is_paired) {
		waiting->callees.count = 0;
		return;
	}
	size_t known = calls_around(model, span->task, frames + 1, MAX_STACK_DEPTH);
	/* The calls below --depth are not given, and their time must not go missing. */
	bool is_deepest = span->call->depth + 1 == model->options.depth;

	frames[0] = span->call->function;
	struct waiting_call call = {
		{stack_of_frames(model, frames, known + 1, false), span->task, span->cpu,
		 .label = span->label,
		 .weight = is_deepest ? span->duration_ns : span->call->self_ns, .count = 1},
		known ? 0 : span->call->depth,
		model->now,
	};

	call.sample.squares = (double)call.sample.weight * (double)call.sample.weight;
	adopt_callees(scale, waiting, &call, span->start_ns);
	if (!call.callers) {
		scale->add(scale, &call.sample);
		if (scale->date)
			date_call(scale, waiting, span, call.sample);
		return;
	}
	*arena_push(model->arena, waiting) = call;
	waiting->latest_ns = model->now;
	if (waiting->count >= 2 * waiting->count_when_merged + FEWEST_SAMPLES_TO_MERGE)
		merge_waiting(waiting);
}

static void retire(void *context, struct ktr_task *task)
{
	const struct call_scale *calls = context;
	struct waiting_calls *waiting = map_remove(calls->waiting, (uintptr_t)task);

	if (!waiting)
		return;
	give_up_on(calls->scale, waiting);
	arena_drop(calls->scale->model->arena, &waiting->callees);
	arena_drop(calls->scale->model->arena, waiting);
	arena_delete(calls->scale->model->arena, waiting);
}

void weigh_calls(struct scale *scale)
{
	struct call_scale *calls = arena_new(scale->model->arena, struct call_scale);

	*calls = (struct call_scale){scale, arena_map(scale->model->arena)};
	spans_listen(scale->model, "call", on_call, calls);
	model_at_retirement(scale->model, retire, calls);
}
