/* Each call's self time, at the stack of the traced calls around it. */
#include "model/calls.h"
#include "model/weights.h"

#define MOST_WAITING 65536

/* With --threshold there are only exits, so a call's callers are learnt after it has ended. */
struct waiting_call {
	struct ktr_sample sample;
	uint32_t callers; /* how many are still unknown */
	uint64_t end_ns;
};

struct waiting_calls {
	struct waiting_call *items;
	size_t count, capacity;
};

struct call_scale {
	struct scale *scale;
	struct map *waiting; /* by task */
};

static void give_up_on(struct scale *scale, struct waiting_calls *waiting)
{
	array_each (call, waiting) {
		const struct ktr_stack *known = call->sample.stack;

		call->sample.stack =
			stack_of_frames(scale->model, known->frames, known->depth, true);
		scale->add(scale, &call->sample);
	}
	waiting->count = 0;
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
			scale->add(scale, &call->sample);
	}
	if (!caller->callers) {
		waiting->count = first;
		give_up_on(scale, waiting);
	}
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
	if (!span->is_paired || waiting->count == MOST_WAITING)
		give_up_on(scale, waiting);
	if (!span->is_paired)
		return;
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

	adopt_callees(scale, waiting, &call, span->start_ns);
	if (call.callers)
		*arena_push(model->arena, waiting) = call;
	else
		scale->add(scale, &call.sample);
}

static void finish(void *context)
{
	const struct call_scale *calls = context;

	map_each (slot, calls->waiting)
		give_up_on(calls->scale, slot->value);
}

void weigh_calls(struct scale *scale)
{
	struct call_scale *calls = arena_new(scale->model->arena, struct call_scale);

	*calls = (struct call_scale){scale, arena_map(scale->model->arena)};
	spans_listen(scale->model, "call", on_call, calls);
	model_at_end(scale->model, finish, calls);
}
