#include "model/keyed_spans.h"

#include <stdalign.h>

#include "model/stacks/stacks.h"

struct open_span {
	struct opening opening;
	struct ktr_open_span shown; /* what its maker may change */
	const char *name;
	struct awaited_stack *awaited; /* or NULL */
	bool is_passed_over;
	unsigned flags;
	struct ktr_pair pair;
	struct ktr_event start;
	alignas(uint64_t) uint8_t data[]; /* its maker's, and then that of `start` */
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
	struct ktr_span_kind kind;
	struct map *open;
	struct map *awaited; /* by task; NULL if stacks are not followed */
	/* Freed only at the next event, since others may yet copy from them during this one. */
	struct awaited_stack *over;
};

static size_t size_with(const struct keyed_spans *spans, const struct record *start)
{
	return sizeof(struct open_span) + spans->kind.data_size + start->size;
}

static void hand_over(struct keyed_spans *spans, struct open_span *open,
		      const struct ktr_event *end)
{
	struct model *model = spans->model;
	struct opening *opening = &open->opening;
	struct ktr_span span = {.name = open->name, .pair = &open->pair};

	open->pair = (struct ktr_pair){&open->start, end};
	opening->task = (struct ktr_task *)open->shown.task;
	opening->cpu = MIN(open->shown.cpu, MAX_CPUS - 1);
	opening->label = open->shown.label;
	span_fill(model, opening, end, &span);
	if (end && open->flags & KTR_OF_CPU && span.cpu == end->item.cpu)
		span.is_paired = model_cpu_intact_since(model, span.cpu, span.start_ns);
	span.is_paired &= !open->shown.is_in_doubt;
	span.start_ns = MIN(MAX(span.start_ns, open->shown.start_ns), model->now);
	span.duration_ns = model->now - span.start_ns;
	span_emit(model, spans->audience, opening, &span);
}

static void close_span(struct keyed_spans *spans, struct open_span *open,
		       const struct ktr_event *end)
{
	if (open->awaited)
		open->awaited->span = NULL;
	if (end || !open->is_passed_over)
		hand_over(spans, open, end);
	arena_release(spans->model->arena, open, size_with(spans, &open->start.item.record));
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

struct ktr_open_span *keyed_span_begin(struct keyed_spans *spans, const struct ktr_event *event,
				       uint64_t key, const char *name)
{
	const struct record *record = &event->item.record;
	struct open_span *open = map_remove(spans->open, key);

	if (open)
		close_span(spans, open, NULL);
	open = arena_map_add(spans->model->arena, spans->open, key, size_with(spans, record));
	open->name = name;
	open->flags = spans->kind.flags;
	open->is_passed_over = open->flags & KTR_MAY_LAPSE;
	open->start = *event;
	open->start.item.record.data =
		memcpy(open->data + spans->kind.data_size, record->data, record->size);
	span_open(&open->opening, event);
	open->opening.is_own = open->flags & KTR_OF_TASK;
	open->shown = (struct ktr_open_span){event->task, event->item.cpu, open->opening.ts,
					     open->opening.label, .data = open->data};
	if (spans->awaited)
		await_stack(spans, open);
	return &open->shown;
}

struct ktr_open_span *keyed_span_find(struct keyed_spans *spans, uint64_t key)
{
	struct open_span *open = map_get(spans->open, key);

	return open ? &open->shown : NULL;
}

void keyed_span_hide(struct ktr_open_span *span)
{
	container_of(span, struct open_span, shown)->opening.is_selected = false;
}

void keyed_span_pass_over(struct keyed_spans *spans, uint64_t key)
{
	struct open_span *open = map_get(spans->open, key);

	if (open)
		open->is_passed_over = true;
}

void keyed_span_end(struct keyed_spans *spans, const struct ktr_event *event, uint64_t key,
		    const char *lone_name)
{
	struct open_span *open = map_remove(spans->open, key);

	if (open && open->shown.is_in_doubt && lone_name)
		open->name = lone_name;
	if (open)
		close_span(spans, open, event);
	else if (lone_name)
		span_close(spans->model, spans->audience, &(struct opening){0}, event,
			   &(struct ktr_span){.name = lone_name});
}

const void *keyed_span_data(const struct ktr_span *span)
{
	return span->pair ? container_of(span->pair, const struct open_span, pair)->data : NULL;
}

unsigned keyed_span_flags(const struct ktr_span *span)
{
	return span->pair ? container_of(span->pair, const struct open_span, pair)->flags : 0;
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
				    struct ktr_span_kind kind)
{
	struct keyed_spans *spans = arena_new(model->arena, struct keyed_spans);

	*spans = (struct keyed_spans){model, audience, kind, arena_map(model->arena)};
	if (model->follows_stacks) {
		spans->awaited = arena_map(model->arena);
		*arena_push(model->arena, &model->any_event) =
			(struct listener){on_any_event, spans};
		model_at_retirement(model, retire, spans);
	}
	model_at_end(model, finish, spans);
	return spans;
}
