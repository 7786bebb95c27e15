/*
 * The span `timer`: from when a sleeper's hrtimer was due to its switch in. A timer is a sleeper's
 * if its callback wakes the process that armed it, so the tick and the watchdog make no spans.
 */
#include "model/timers.h"

#include "model/spans.h"

#include "model/sched/timeline_state.h"

struct armed {
	const struct ktr_task *owner;
	uint64_t at;
	int64_t expires; /* on the timer's own clock, and with its slack used up */
};

/* A callback that is running. */
struct expiry {
	const struct ktr_task *host; /* whom it runs on top of; NULL once it has returned */
	struct armed armed;          /* without an owner if the trace lacks it */
	bool is_unarmed_sleep;
	/* The kernel reads the timers' clock once for all that it expires together. */
	int64_t clock;
	uint64_t clock_at;
};

/* A hard interrupt may expire timers in the middle of a soft one's callback. */
struct cpu_expiries {
	struct expiry soft, hard;
};

/* From its wakeup to its switch in. */
struct sleeper {
	struct ktr_span span;
	struct opening opening;
	uint64_t armed_at;
};

struct timers {
	struct model *model;
	struct audience *audience;
	const struct field *started, *expires, *expiring, *now, *function;
	const char *real_time, *ordinary;    /* the spans' names */
	struct map *armed, *cpus, *sleepers; /* by address, by CPU, and by the task's number */
	bool is_monotonic;                   /* the trace's clock */
};

/* Text may give an address as a word. */
static uint64_t address_in(const struct ktr_event *event, const struct field *field)
{
	return field && field->shape == FIELD_NUMBER ? number_in(event, field)
						     : (uintptr_t)text_in(event, field);
}

static struct armed disarm(struct timers *timers, uint64_t address)
{
	struct armed *kept = map_remove(timers->armed, address);
	struct armed armed = kept ? *kept : (struct armed){0};

	arena_delete(timers->model->arena, kept);
	return armed;
}

static void on_start(void *context, const struct ktr_event *event)
{
	struct timers *timers = context;
	struct model *model = timers->model;
	uint64_t address = address_in(event, timers->started);

	if (context_of(event) || !event->task->pid)
		disarm(timers, address);
	else
		*(struct armed *)arena_map_at(model->arena, timers->armed, address,
					      sizeof(struct armed)) = (struct armed){
			event->task, model->now, (int64_t)number_in(event, timers->expires)};
}

static struct expiry *expiry_at(struct timers *timers, const struct ktr_event *event)
{
	struct cpu_expiries *cpu =
		arena_map_at(timers->model->arena, timers->cpus, event->item.cpu, sizeof(*cpu));

	return context_of(event) & FLAG_HARDIRQ ? &cpu->hard : &cpu->soft;
}

static void on_expiry(void *context, const struct ktr_event *event)
{
	struct timers *timers = context;
	struct expiry *expiry = expiry_at(timers, event);
	int64_t clock = (int64_t)number_in(event, timers->now);
	uint64_t now = timers->model->now;

	expiry->host = event->task;
	expiry->armed = disarm(timers, address_in(event, timers->expiring));
	expiry->is_unarmed_sleep =
		!expiry->armed.owner && !strcmp(text_in(event, timers->function), "hrtimer_wakeup");
	/* The timers' other clocks are all ahead of the monotonic one. */
	if (timers->is_monotonic && (uint64_t)clock <= now)
		expiry->clock_at = (uint64_t)clock;
	else if (clock != expiry->clock)
		expiry->clock_at = now;
	expiry->clock = clock;
}

static void on_expired(void *context, const struct ktr_event *event)
{
	expiry_at(context, event)->host = NULL;
}

/* Slack is not lateness, and neither is the time before a timer was armed for the past. */
static uint64_t due_at(const struct expiry *expiry)
{
	const struct armed *armed = &expiry->armed;
	uint64_t late = expiry->clock > armed->expires
				? (uint64_t)expiry->clock - (uint64_t)armed->expires
				: 0;

	return MAX(expiry->clock_at - MIN(late, expiry->clock_at), armed->at);
}

static void emit(struct timers *timers, struct sleeper *sleeper, bool has_both_ends, uint64_t end)
{
	struct ktr_span *span = &sleeper->span;

	span->is_paired = has_both_ends && model_intact_since(timers->model, sleeper->armed_at);
	span->duration_ns = end - span->start_ns;
	span_emit(timers->model, timers->audience, &sleeper->opening, span);
}

/* `switch_in` is NULL if the trace lacks it. */
static void end_wait(struct timers *timers, const struct ktr_task *task,
		     const struct ktr_event *switch_in)
{
	struct sleeper *sleeper = map_remove(timers->sleepers, task->number);

	if (!sleeper)
		return;
	if (switch_in)
		sleeper->span.cpu = switch_in->item.cpu;
	emit(timers, sleeper, switch_in, timers->model->now);
	arena_delete(timers->model->arena, sleeper);
}

static bool is_of_process(const struct ktr_task *owner, const struct ktr_task *task)
{
	return owner && (owner == task || (task->tgid && owner->tgid == task->tgid));
}

static const char *name_for(const struct timers *timers, const struct ktr_task *task)
{
	return is_real_time(timeline_priority(task)) ? timers->real_time : timers->ordinary;
}

static void on_wakeup(struct timers *timers, const struct ktr_event *event,
		      const struct ktr_task *task)
{
	struct model *model = timers->model;
	const struct expiry *expiry = expiry_at(timers, event);
	bool is_armed = is_of_process(expiry->armed.owner, task);

	/* Earlier recordings lack the timers that ktr's own threads started. */
	if (expiry->host != event->task || !timeline_follows(model, task) ||
	    !(is_armed || (expiry->is_unarmed_sleep && !task_is_own(task, model->meta))))
		return;
	struct sleeper sleeper = {.armed_at = expiry->armed.at};

	span_open(&sleeper.opening, event);
	sleeper.span = (struct ktr_span){.name = name_for(timers, task),
					 .task = task,
					 .cpu = event->item.cpu,
					 .start_ns = is_armed ? due_at(expiry) : model->now,
					 .label = sleeper.opening.label};
	/* A task that has not yet left its CPU will have no switch in. */
	if (!is_armed || task == event->task || task->thread->schedule->phase == PHASE_RUNNING)
		emit(timers, &sleeper, is_armed, model->now);
	else
		*(struct sleeper *)arena_map_at(model->arena, timers->sleepers, task->number,
						sizeof(sleeper)) = sleeper;
}

static void watch(void *context, const struct ktr_event *event, const struct ktr_task *task,
		  enum change change, const struct wakeup *wakeup)
{
	bool is_woken = change == CHANGE_WOKEN || change == CHANGE_WOKEN_AGAIN;

	if (is_woken || change == CHANGE_LEAVES || change == CHANGE_ARRIVES)
		end_wait(context, task, change == CHANGE_ARRIVES ? event : NULL);
	if (is_woken)
		on_wakeup(context, event, task);
}

static void retire(void *context, struct ktr_task *task)
{
	end_wait(context, task, NULL);
}

void timers_start(struct model *model)
{
	const struct format *start = model_format(model, "timer:hrtimer_start");
	const struct format *entry = model_format(model, "timer:hrtimer_expire_entry");
	struct arena *arena = model->arena;
	struct timers *timers = arena_new(arena, struct timers);

	*timers = (struct timers){model,
				  spans_audience(model, SPAN_TIMER),
				  format_field(start, "hrtimer"),
				  format_field(start, "expires"),
				  format_field(entry, "hrtimer"),
				  format_field(entry, "now"),
				  format_field(entry, "function"),
				  arena_intern(arena, bytes_of(REAL_TIME_TIMER)),
				  arena_intern(arena, bytes_of(ORDINARY_TIMER)),
				  arena_map(arena),
				  arena_map(arena),
				  arena_map(arena),
				  !strcmp(meta_clock(model->meta), "mono")};
	timeline_start(model);
	*arena_push(arena, &model->timeline->watchers) = (struct watcher){watch, timers};
	model_listen(model, start, on_start, timers);
	model_listen(model, entry, on_expiry, timers);
	model_listen(model, model_format(model, "timer:hrtimer_expire_exit"), on_expired, timers);
	model_at_retirement(model, retire, timers);
}
