#include "model/keyed_spans.h"

#include "model/stacks/stacks.h"

struct open_span {
	struct opening opening;
	const char *name;
	struct awaited_stack *awaited; /* or NULL */
	bool is_passed_over;
	struct ktr_event start;
	uint8_t data[]; /* of `start` */
};

/*
 * An event's stack has one destination, which another kind of span may have claimed. So this claims
 * last, only if nothing else has, and copies what arrives there.
 */
struct awaited_stack {
	struct open_span *span; /* NULL once that has ended */
	const struct ktr_stack **destination, *own;
	uint64_t ts;
	struct awaited_stack *next; /* of the same task */
};

struct keyed_spans {
	struct model *model;
	struct audience *audience;
	const char *lone_name;
	struct map *open;
	struct map *awaited; /* by task; NULL if stacks are not followed */
	/* Freed only at the next event, since others may yet copy from them during this one. */
	struct awaited_stack *over;
};

static void close_span(struct keyed_spans *spans, struct open_span *open,
		       const struct ktr_event *end)
{
	if (open->awaited)
		open->awaited->span = NULL;
	open->opening.is_selected &= end || !open->is_passed_over;
	span_close(spans->model, spans->audience, &open->opening, end,
		   &(struct ktr_span){.name = open->name,
				      .pair = &(struct ktr_pair){&open->start, end}});
	arena_release(spans->model->arena, open, sizeof(*open) + open->start.item.record.size);
}

static void await_stack(struct keyed_spans *spans, struct open_span *open)
{
	struct arena *arena = spans->model->arena;
	uintptr_t task = (uintptr_t)open->start.task;

	open->awaited = arena_new(arena, struct awaited_stack);
	*open->awaited = (struct awaited_stack){open, .ts = open->start.item.ts,
						.next = map_get(spans->awaited, task)};
	arena_require(arena, map_put(spans->awaited, task, open->awaited));
}

struct opening *keyed_span_begin(struct keyed_spans *spans, const struct ktr_event *event,
				 uint64_t key, const char *name)
{
	const struct record *record = &event->item.record;
	struct open_span *open = map_remove(spans->open, key);

	if (open)
		close_span(spans, open, NULL);
	open = arena_map_add(spans->model->arena, spans->open, key, sizeof(*open) + record->size);
	open->name = name;
	open->start = *event;
	open->start.item.record.data = memcpy(open->data, record->data, record->size);
	span_open(&open->opening, event);
	if (spans->awaited)
		await_stack(spans, open);
	return &open->opening;
}

void keyed_span_pass_over(struct keyed_spans *spans, uint64_t key)
{
	struct open_span *open = map_get(spans->open, key);

	if (open)
		open->is_passed_over = true;
}

void keyed_span_end(struct keyed_spans *spans, const struct ktr_event *event, uint64_t key)
{
	struct open_span *open = map_remove(spans->open, key);

	if (open)
		close_span(spans, open, event);
	else if (spans->lone_name)
		span_close(spans->model, spans->audience, &(struct opening){0}, event,
			   &(struct ktr_span){.name = spans->lone_name});
}

static bool is_claim_of(const struct claim *claim, const struct awaited_stack *awaited)
{
	return claim->destination == awaited->destination && claim->ts == awaited->ts;
}

/* After each event of its task, from that of the start on. False once no stack can follow. */
static bool follow_stack(struct awaited_stack *awaited, const struct ktr_event *event)
{
	const struct thread *thread = event->task->thread;
	bool has_begun = !awaited->destination;

	if (has_begun && event->item.ts != awaited->ts)
		return false;
	if (has_begun) {
		bool is_claimed = thread->claim.destination && thread->claim.ts == event->item.ts &&
				  thread->claim.kind == event->item.record.kind;

		awaited->destination = is_claimed ? thread->claim.destination : &awaited->own;
		if (!is_claimed)
			stacks_claim(event, &awaited->own);
	}
	if (awaited->span && (has_begun || frames_origin(event->item.format) != STACK_NONE))
		awaited->span->opening.stack = *awaited->destination;
	return is_claim_of(&thread->claim, awaited) || is_claim_of(&thread->standing, awaited);
}

/* `event` is NULL if the task will have no more. */
static void follow_stacks(struct keyed_spans *spans, const struct ktr_task *task,
			  const struct ktr_event *event)
{
	struct awaited_stack *first = map_remove(spans->awaited, (uintptr_t)task);

	for (struct awaited_stack *awaited; (awaited = spans->over);) {
		spans->over = awaited->next;
		arena_delete(spans->model->arena, awaited);
	}
	for (struct awaited_stack **link = &first, *awaited; (awaited = *link);) {
		if (event && follow_stack(awaited, event)) {
			link = &awaited->next;
			continue;
		}
		if (awaited->span)
			awaited->span->awaited = NULL;
		*link = awaited->next;
		awaited->next = spans->over;
		spans->over = awaited;
	}
	if (first)
		arena_require(spans->model->arena, map_put(spans->awaited, (uintptr_t)task, first));
}

static void on_any_event(void *spans, const struct ktr_event *event)
{
	follow_stacks(spans, event->task, event);
}

static void retire(void *spans, struct ktr_task *task)
{
	follow_stacks(spans, task, NULL);
}

static void finish(void *context)
{
	struct keyed_spans *spans = context;

	map_each (slot, spans->open)
		close_span(spans, slot->value, NULL);
	map_free(spans->open);
}

struct keyed_spans *keyed_spans_new(struct model *model, struct audience *audience,
				    const char *lone_name)
{
	struct keyed_spans *spans = arena_new(model->arena, struct keyed_spans);

	*spans = (struct keyed_spans){model, audience, lone_name, arena_map(model->arena)};
	if (model->follows_stacks) {
		spans->awaited = arena_map(model->arena);
		*arena_push(model->arena, &model->any_event) =
			(struct listener){on_any_event, spans};
		model_at_retirement(model, retire, spans);
	}
	model_at_end(model, finish, spans);
	return spans;
}
