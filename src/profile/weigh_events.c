/*
 * Any event, at the stack that comes with it. This waits for stacks by itself, since the one claim
 * that a task has may be a span's.
 */
#include "model/spans.h"
#include "profile/weights.h"

struct event_scale {
	struct scale *scale;
	const struct format *format;
	const struct field *field;
	struct map *pending; /* by task and context */
};

struct pending {
	struct ktr_sample sample; /* `count` is 0 once it is taken */
	uint64_t ts;
	uint64_t gap;   /* to the nearest of perf's stacks so far */
	bool used_next; /* that stack followed it, and so lies just before the next event */
	bool had_irqs_on;
	/* By an event that may have cut in, whose stack from ftrace this is not. */
	bool is_overtaken;
	const struct ktr_stack *half; /* what ftrace has given so far */
};

static uint64_t key_of(const struct ktr_event *event)
{
	return map_pair(event->item.task->number, context_of(event));
}

static void settle(const struct event_scale *events, struct pending *pending)
{
	if (pending->sample.count)
		scale_add(events->scale, &pending->sample, pending->ts, pending->ts);
	pending->sample.count = 0;
}

static void follow(const struct event_scale *events, struct pending *pending,
		   const struct ktr_event *event)
{
	struct ktr_sample *sample = &pending->sample;
	enum stack_origin origin = frames_origin(event->item.format);
	struct stack raw;

	if (!stack_follows_event(origin)) {
		if (!strcmp(event->item.format->system, "ktr"))
			return;
		pending->is_overtaken = true;
		if (!pending->had_irqs_on || !stacks_may_cut_in(event, events->format->id))
			settle(events, pending);
		return;
	}
	const struct ktr_stack *stack = stacks_read(event, &raw);

	if (origin != STACK_AT_EVENT) {
		if (pending->is_overtaken)
			return;
		sample->stack = stack_of_halves(event->model, sample->stack, stack);
		pending->half = stack_of_halves(event->model, pending->half, stack);
	} else if (raw.cause == events->format->id) {
		pending->used_next = event->item.ts - pending->ts < pending->gap;
		if (pending->used_next) {
			pending->gap = event->item.ts - pending->ts;
			sample->stack = stack_of_halves(event->model, stack, pending->half);
		}
		settle(events, pending);
	}
}

static void open_sample(struct pending *pending, const struct ktr_event *event, uint64_t weight)
{
	uint64_t gap = UINT64_MAX;
	const struct ktr_stack *before = stacks_just_before(event, &gap);
	bool is_own = before && !(pending->used_next && pending->gap <= gap);

	*pending = (struct pending){{is_own ? before : NULL, event->task, event->item.cpu,
				     .label = spans_label(event), .weight = weight, .count = 1},
				    event->item.ts,
				    is_own ? gap : UINT64_MAX,
				    .had_irqs_on = !has_irqs_off(event)};
}

static void on_event(void *context, const struct ktr_event *event)
{
	const struct event_scale *events = context;
	struct model *model = event->model;
	struct pending *pending = map_get(events->pending, key_of(event));

	if (pending && pending->sample.count)
		follow(events, pending, event);
	if (event->item.format != events->format ||
	    !selects_item(&model->stream->selector, &event->item))
		return;
	uint64_t weight = events->field ? number_in(event, events->field) : 1;

	if (events->field && events->field->is_signed && (int64_t)weight < 0) {
		events->scale->negative++;
		return;
	}
	pending = arena_map_at(model->arena, events->pending, key_of(event), sizeof(*pending));
	settle(events, pending);
	open_sample(pending, event, weight);
}

static void retire(void *context, struct ktr_task *task)
{
	const struct event_scale *events = context;

	/* This goes through every set of those flags. */
	for (uint32_t flags = FLAGS_CONTEXT;; flags = (flags - 1) & FLAGS_CONTEXT) {
		struct pending *pending =
			map_remove(events->pending, map_pair(task->number, flags));

		if (pending)
			settle(events, pending);
		arena_delete(events->scale->model->arena, pending);
		if (!flags)
			return;
	}
}

void weigh_events(struct scale *scale, const struct format *format, const struct field *field)
{
	struct model *model = scale->model;
	struct event_scale *events = arena_new(model->arena, struct event_scale);

	*events = (struct event_scale){scale, format, field, arena_map(model->arena)};
	stacks_start(model);
	*arena_push(model->arena, &model->any_event) = (struct listener){on_event, events};
	model_at_retirement(model, retire, events);
}
