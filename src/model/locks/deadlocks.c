/* Cycles of threads that each wait for the next, from what the recorder read of locks' owners. */
#include "model/locks/locks.h"
#include "model/locks/names.h"
#include "model/locks/state.h"
#include "model/sched/timeline.h"

/* One thread's wait, in one reading. Ids are the recorder's, which in a container are not ftrace's.
 */
struct edge {
	uint32_t id, owner;
	struct lock *lock;
	struct ktr_blocked thread;
	uint64_t walk; /* the latest that passed it */
};

struct cycle {
	ARRAY(struct ktr_blocked) threads;
	ARRAY(struct lock *) locks;
	uint64_t seen_ns;
	bool is_broken;
};

struct deadlocks {
	struct locks *locks;
	const struct field *id, *owner, *address, *since, *kind;
	uint64_t reading, walks;
	struct map *edges; /* of that reading, by id */
	struct map *taken; /* its tasks */
	ARRAY(struct cycle *) cycles;
	ARRAY(struct {
		void (*handle)(void *, const struct ktr_deadlock *);
		void *context;
	}) listeners;
};

void deadlock_disprove(struct lock *lock)
{
	if (lock->cycle)
		lock->cycle->is_broken = true;
}

static void begin_reading(struct deadlocks *deadlocks, uint64_t reading)
{
	map_each (slot, deadlocks->edges)
		arena_release(deadlocks->locks->model->arena, slot->value, sizeof(struct edge));
	map_free(deadlocks->edges);
	map_free(deadlocks->taken);
	deadlocks->reading = reading;
}

static const struct ktr_task *lowest_in(const struct deadlocks *deadlocks,
					const struct waiters *queue, const struct lock *lock)
{
	const struct ktr_task *lowest = NULL;

	for (const struct wait *wait = TAILQ_FIRST(queue); wait;
	     wait = TAILQ_NEXT(wait, in_queue)) {
		const struct ktr_task *task = wait->opening.task;

		if (lock_root(wait->lock) == lock && !map_get(deadlocks->taken, (uintptr_t)task) &&
		    (!lowest || task->pid < lowest->pid))
			lowest = task;
	}
	return lowest;
}

/* In a container the event is the process's. Its threads come in order of birth, as ids do. */
static const struct ktr_task *waiter_of(const struct deadlocks *deadlocks,
					const struct ktr_event *event, const struct lock *lock)
{
	if ((uint32_t)event->task->pid == number_in(event, deadlocks->id))
		return event->task;
	return lowest_in(deadlocks, &lock->waiters, lock)
		       ?: lowest_in(deadlocks, &deadlocks->locks->strangers, lock);
}

static struct ktr_blocked describe(const struct ktr_task *task, const struct lock *lock,
				   const char *kind)
{
	const struct wait *wait = find_wait(task->thread->waits, NULL);
	const struct ktr_stack *stack = wait ? wait->opening.stack : NULL;

	return (struct ktr_blocked){task, .kind = kind, .address = lock->address,
				    .since_ns = wait ? wait->opening.ts : 0,
				    .stack = stack ?: timeline_sleep_stack(task, 0)};
}

static bool closes_cycle(struct deadlocks *deadlocks, struct edge *edge)
{
	struct edge *at = edge;

	for (deadlocks->walks++; at && at->walk != deadlocks->walks;
	     at = map_get(deadlocks->edges, at->owner))
		at->walk = deadlocks->walks;
	return at == edge;
}

/* It starts at its lowest id, so that it reads the same in every recording. */
static void add_cycle(struct deadlocks *deadlocks, const struct edge *edge)
{
	struct model *model = deadlocks->locks->model;
	struct cycle *cycle = arena_new(model->arena, struct cycle);
	const struct edge *first = edge, *at = edge;

	while ((at = map_get(deadlocks->edges, at->owner)) != edge)
		first = at->id < first->id ? at : first;
	cycle->seen_ns = model->now;
	at = first;
	do {
		*arena_push(model->arena, &cycle->threads) = at->thread;
		*arena_push(model->arena, &cycle->locks) = at->lock;
		at->lock->cycle = cycle;
	} while ((at = map_get(deadlocks->edges, at->owner)) != first);
	*arena_push(model->arena, &deadlocks->cycles) = cycle;
}

static void on_blocked(void *context, const struct ktr_event *event)
{
	struct deadlocks *deadlocks = context;
	struct model *model = event->model;
	struct lock *lock = lock_at(deadlocks->locks, lock_space_of(model, event->task),
				    number_in(event, deadlocks->address), true);
	uint32_t id = number_in(event, deadlocks->id);

	if (number_in(event, deadlocks->since) != deadlocks->reading)
		begin_reading(deadlocks, number_in(event, deadlocks->since));

	const struct ktr_task *task = waiter_of(deadlocks, event, lock);

	if (!task || model->now > model->stream->selector.to)
		return;
	struct edge *edge = arena_map_at(model->arena, deadlocks->edges, id, sizeof(*edge));

	arena_require(model->arena, map_put(deadlocks->taken, (uintptr_t)task, edge));
	*edge = (struct edge){id, number_in(event, deadlocks->owner), lock,
			      describe(task, lock, text_in(event, deadlocks->kind))};
	if (!(lock->cycle && !lock->cycle->is_broken) && closes_cycle(deadlocks, edge))
		add_cycle(deadlocks, edge);
}

/* What the trace says of a thread that slept before it may come after the first reading. */
static bool complete(struct model *model, struct cycle *cycle)
{
	bool is_selected = false;

	for (size_t i = 0; i < cycle->threads.count; i++) {
		struct ktr_blocked *thread = &cycle->threads.items[i];

		if (!thread->stack && thread->task->thread)
			thread->stack = timeline_sleep_stack(thread->task, 0);
		lock_name(model, cycle->locks.items[i], thread->task);
		thread->lock = cycle->locks.items[i]->name;
		thread->caller = lock_caller(thread->stack, false);
		is_selected |= selects_task(&model->stream->selector, thread->task);
	}
	return is_selected;
}

static void finish(void *context)
{
	struct deadlocks *deadlocks = context;

	array_each (entry, &deadlocks->cycles) {
		struct cycle *cycle = *entry;

		if (cycle->is_broken || !complete(deadlocks->locks->model, cycle))
			continue;
		array_each (listener, &deadlocks->listeners)
			listener->handle(listener->context,
					 &(struct ktr_deadlock){cycle->threads.items,
								cycle->threads.count,
								cycle->seen_ns});
	}
}

static struct deadlocks *start(struct locks *locks)
{
	struct model *model = locks->model;
	const struct format *format = model_format(model, "ktr:blocked");
	struct deadlocks *deadlocks = arena_new(model->arena, struct deadlocks);

	*deadlocks = (struct deadlocks){
		.locks = locks,
		.id = format_field(format, "tid"),
		.owner = format_field(format, "owner"),
		.address = format_field(format, "address"),
		.since = format_field(format, "since"),
		.kind = format_field(format, "kind"),
		.edges = arena_map(model->arena),
		.taken = arena_map(model->arena),
	};
	model_listen(model, format, on_blocked, deadlocks);
	if (format)
		timeline_start(model);
	model_at_end(model, finish, deadlocks);
	return deadlocks;
}

void locks_on_deadlock(struct model *model, void (*handle)(void *, const struct ktr_deadlock *),
		       void *context)
{
	spans_start(model, SPAN_LOCK);
	if (!model->locks->deadlocks)
		model->locks->deadlocks = start(model->locks);

	struct deadlocks *deadlocks = model->locks->deadlocks;
	typeof(deadlocks->listeners.items) listener =
		arena_push(model->arena, &deadlocks->listeners);

	listener->handle = handle;
	listener->context = context;
}
