/* Follows threads through their switches. */
#include "model/sched/timeline_output.h"
#include "model/stacks/stacks.h"

struct schedule *schedule_new(struct timeline *timeline, const struct ktr_task *task)
{
	struct schedule *schedule = thread_new(timeline->model, task, struct schedule);

	schedule->phase = task->has_retired ? PHASE_DEAD : PHASE_UNSEEN;
	schedule->is_followed = !timeline->is_filtered;
	schedule->cpu = schedule->queue = NO_CPU;
	schedule->priority = KTR_NO_PRIORITY;
	return task->thread->schedule = schedule;
}

static __attribute__((noinline)) void learn_departure(struct timeline *timeline,
						      struct departure *departure, uint32_t value)
{
	char text[STATE_TEXT_SIZE];

	task_states_name(&timeline->states, value, text);
	*departure = (struct departure){value, arena_intern(timeline->model->arena, bytes_of(text)),
					!*text                 ? PHASE_PREEMPTED
					: strpbrk(text, "XZx") ? PHASE_DEAD
							       : PHASE_ASLEEP};
}

static inline const struct departure *departure_of(struct timeline *timeline, uint32_t value)
{
	struct departure *departure =
		&timeline->departures[__builtin_ctz(value << 1 | !value | 1U << 31)];

	if (unlikely(departure->value != value))
		learn_departure(timeline, departure, value);
	return departure;
}

/* Ends the CPU's turn at `end`, and starts the next. */
static inline void change_turns(struct timeline *timeline, struct cpu *cpu,
				const struct ktr_task *had_it, uint64_t end)
{
	turns_add(timeline->model->arena, &cpu->turns,
		  (struct turn){had_it, cpu->since, end - cpu->since, cpu->priority});
	timeline->rivals.room--;
	cpu->since = end;
}

/* A run is known if the CPU's last switch, or else the trace's start, was the task's switch in. */
static __attribute__((noinline)) void end_odd_run(struct timeline *timeline,
						  const struct ktr_event *event,
						  const struct cpu *cpu, bool is_preemption)
{
	struct model *model = timeline->model;
	struct ktr_task *task = event->task;
	struct schedule *schedule = task->thread->schedule;
	bool was_seen = schedule->phase == PHASE_RUNNING, is_first = !cpu->current;
	bool is_first_sight = schedule->cpu == NO_CPU && !task->has_retired;
	bool is_expected =
		was_seen ? schedule->cpu == event->item.cpu
			 : is_first_sight && (is_first ? !task->parent : !schedule->is_newborn);
	bool follows = is_expected && (is_first || cpu->current == task);
	bool is_known = follows && model_cpu_intact_since(model, event->item.cpu, cpu->since);

	if (!is_known && !was_seen)
		emit_open_phase(timeline, task, false);
	emit_run(timeline,
		 (struct ktr_interval){task, .cpu = event->item.cpu, .is_known = is_known,
				       .open_at_start = !was_seen && is_first,
				       .is_preemption = is_preemption,
				       .has_migrated = was_seen && schedule->has_migrated},
		 follows    ? cpu->since
		 : was_seen ? schedule->since
			    : model->now,
		 false);
	if (!is_known)
		schedule->unseen_until =
			MAX(schedule->unseen_until, MAX(model_cpu_hole_end(model, event->item.cpu),
							follows ? 0 : cpu->since));
}

/* The first switch of a CPU, and the first after a loss, tell who has had it since. */
static void end_odd_turn(struct timeline *timeline, const struct ktr_event *event, struct cpu *cpu)
{
	struct model *model = timeline->model;
	bool is_intact = model_cpu_intact_since(model, event->item.cpu, cpu->since);
	bool is_broken = is_intact && cpu->current && cpu->current != event->task;

	if (!is_intact)
		change_turns(timeline, cpu, NULL,
			     MAX(cpu->since, model_cpu_hole_end(model, event->item.cpu)));
	if (cpu->current != event->task)
		cpu->priority = number_in(event, timeline->prev_priority);
	timeline->broken_chains += is_broken;
	timeline->is_recorded = true;
	change_turns(timeline, cpu, is_broken ? NULL : event->task, model->now);
}

static ALWAYS_INLINE void switch_out(struct timeline *timeline, const struct ktr_event *event,
				     struct schedule *schedule, const struct departure *departure,
				     int32_t priority)
{
	struct model *model = timeline->model;

	schedule->phase = departure->phase;
	schedule->since = model->now;
	schedule->cpu = event->item.cpu;
	schedule->priority = priority;
	schedule->sleep_state = departure->state;
	schedule->is_newborn = false;
	/* It has no waits to speak of. */
	if (!event->task->pid)
		return;
	join_queue(schedule, departure->phase == PHASE_PREEMPTED ? event->item.cpu : NO_CPU,
		   model->now);
	span_open(&schedule->left, event);
	if (model->follows_stacks)
		stacks_claim(event, &schedule->left.stack);
	if (unlikely(departure->phase == PHASE_DEAD)) {
		event->task->has_died = true;
		model_note_death(model, event->task);
	}
}

static ALWAYS_INLINE void end_absence(struct timeline *timeline, const struct ktr_event *event,
				      struct ktr_task *task, struct schedule *schedule,
				      bool is_plain)
{
	uint64_t ns = timeline->model->now - schedule->since;

	emit_absence(timeline, task, schedule, true, event, is_plain);
	emit_spans(timeline, task, schedule, event, is_plain);
	if (is_plain || is_runnable(schedule->phase)) {
		schedule->clock.runqueue_ns += ns;
		if (timeline->rivals.keeps_waits)
			rivals_note_wait(timeline, schedule);
	} else if (schedule->phase == PHASE_ASLEEP) {
		schedule->clock.sleeping_ns += ns;
	}
}

static __attribute__((noinline)) void end_odd_absence(struct timeline *timeline,
						      const struct ktr_event *event,
						      struct ktr_task *task,
						      struct schedule *schedule)
{
	const struct model *model = timeline->model;

	if (is_woken_early(schedule)) {
		schedule->phase = PHASE_WOKEN;
		schedule->wakeup.opening.ts = schedule->since;
		schedule->is_sleep_known = model_intact_since(model, schedule->since);
	} else if (schedule->phase == PHASE_RUNNING || schedule->phase == PHASE_DEAD) {
		schedule->left.is_open = false;
	}
	if (!model_intact_since(model, schedule->since))
		schedule->unseen_until = model->now;
	end_absence(timeline, event, task, schedule, false);
}

static inline bool is_plain_since(const struct timeline *timeline, uint64_t ts)
{
	return likely(ts >= timeline->plain_from && model_intact_since(timeline->model, ts));
}

static ALWAYS_INLINE void switch_in(struct timeline *timeline, const struct ktr_event *event,
				    struct ktr_task *task, struct schedule *schedule,
				    int32_t priority)
{
	if (task->pid && likely(is_runnable(schedule->phase) && schedule->left.is_open &&
				is_plain_since(timeline, schedule->left.ts)))
		end_absence(timeline, event, task, schedule, true);
	else if (task->pid)
		end_odd_absence(timeline, event, task, schedule);
	schedule->phase = PHASE_RUNNING;
	schedule->since = timeline->model->now;
	schedule->has_migrated = schedule->cpu != event->item.cpu && schedule->cpu != NO_CPU;
	schedule->cpu = event->item.cpu;
	schedule->priority = priority;
	schedule->wakeup.opening.is_open = schedule->is_newborn = false;
}

static struct cpu *add_cpu(struct timeline *timeline, uint32_t number)
{
	while (timeline->cpus.count <= number)
		arena_push(timeline->model->arena, &timeline->cpus)->since =
			timeline->model->stream->start;
	return &timeline->cpus.items[number];
}

/* The idle task passes no pid filter, so the other side must have. */
static inline void learn_if_followed(struct timeline *timeline, const struct ktr_task *task,
				     const struct ktr_task *other)
{
	struct schedule *schedule = task->thread->schedule;

	if (!schedule->is_followed && task->pid)
		schedule->is_followed = !other->pid || is_followed(timeline, task);
}

/* A thread that execs has its leader's pid some time before the exec's event says so. */
static bool has_taken_over(const struct cpu *cpu, const struct ktr_task *leader)
{
	const struct ktr_task *thread = cpu->current;

	return thread && thread->thread && thread != leader && leader->pid &&
	       thread->tgid == leader->pid && leader->thread->schedule->phase == PHASE_DEAD;
}

static void on_switch(void *context, const struct ktr_event *event);

static __attribute__((noinline)) void switch_as_thread(struct timeline *timeline,
						       struct ktr_event event, struct cpu *cpu)
{
	arena_require(timeline->model->arena,
		      tasks_take_over(&timeline->model->stream->tasks, cpu->current, event.task));
	event.task = event.item.task = cpu->current;
	on_switch(timeline, &event);
}

/* The numbers in a sched_switch. */
struct switching {
	uint32_t prev_state;
	int32_t prev_priority, next_priority;
};

static inline struct switching read_switch(const struct timeline *timeline,
					   const struct record *record)
{
	const struct switch_layout *usual = &timeline->usual;

	if (likely(record->size >= usual->size))
		return (struct switching){record_int(record, usual->prev_state),
					  record_int(record, usual->prev_priority),
					  record_int(record, usual->next_priority)};
	return (struct switching){field_number(timeline->prev_state, record),
				  field_number(timeline->prev_priority, record),
				  field_number(timeline->next_priority, record)};
}

static ALWAYS_INLINE void end_turn(struct timeline *timeline, const struct ktr_event *event,
				   struct cpu *cpu, struct schedule *leaving,
				   struct switching numbers)
{
	const struct departure *departure = departure_of(timeline, numbers.prev_state);
	bool is_preemption = departure->phase == PHASE_PREEMPTED;
	bool is_usual = cpu->current == event->task && is_plain_since(timeline, cpu->since);

	if (likely(is_usual && leaving->phase == PHASE_RUNNING && leaving->cpu == event->item.cpu))
		emit_run(timeline,
			 (struct ktr_interval){event->task, .cpu = event->item.cpu,
					       .is_known = true, .is_preemption = is_preemption,
					       .has_migrated = leaving->has_migrated},
			 cpu->since, true);
	else if (leaving->is_followed)
		end_odd_run(timeline, event, cpu, is_preemption);
	if (likely(is_usual))
		change_turns(timeline, cpu, event->task, timeline->model->now);
	else
		end_odd_turn(timeline, event, cpu);
	if (likely(leaving->is_followed))
		switch_out(timeline, event, leaving, departure, numbers.prev_priority);
}

static void on_switch(void *context, const struct ktr_event *event)
{
	struct timeline *timeline = context;
	uint32_t number = event->item.cpu;
	struct cpu *cpu = likely(number < timeline->cpus.count) ? &timeline->cpus.items[number]
								: add_cpu(timeline, number);
	struct ktr_task *prev = event->task, *next = task_in(event, timeline->next_pid);
	struct schedule *leaving = schedule_of(timeline, prev);
	struct schedule *arriving = schedule_of(timeline, next);
	struct switching numbers = read_switch(timeline, &event->item.record);

	if (unlikely(cpu->current != prev) && has_taken_over(cpu, prev)) {
		switch_as_thread(timeline, *event, cpu);
		return;
	}
	if (unlikely(timeline->rivals.room <= 0))
		rivals_forget(timeline);
	if (arriving->queue == NO_CPU)
		arriving->queue = number;
	tell(timeline, event, prev, CHANGE_LEAVES, NULL);
	tell(timeline, event, next, CHANGE_ARRIVES, NULL);
	if (timeline->is_filtered) {
		learn_if_followed(timeline, prev, next);
		learn_if_followed(timeline, next, prev);
	}
	end_turn(timeline, event, cpu, leaving, numbers);
	timeline->switches++;
	cpu->current = next;
	cpu->priority = numbers.next_priority;
	if (likely(arriving->is_followed))
		switch_in(timeline, event, next, arriving, numbers.next_priority);
}

/* Before the trace's end, only one whose end the trace lacks has a phase left. */
static void retire(void *context, struct ktr_task *task)
{
	struct timeline *timeline = context;
	struct arena *arena = timeline->model->arena;
	struct schedule *schedule = task->thread->schedule;

	if (!schedule)
		return;
	if (schedule->phase != PHASE_UNSEEN)
		emit_open_phase(timeline, task, timeline->model->has_ended);
	arena_drop(arena, &schedule->legs);
	arena_drop(arena, &schedule->waits);
}

static void bind_switch(struct timeline *timeline, const struct format *format)
{
	const struct field *state = timeline->prev_state, *prev = timeline->prev_priority,
			   *next = timeline->next_priority;

	timeline->usual.size =
		field_require_int(state, field_require_int(prev, field_require_int(next, 0)));
	if (timeline->usual.size != UINT32_MAX)
		timeline->usual = (struct switch_layout){timeline->usual.size, state->offset,
							 prev->offset, next->offset};
	task_states_parse(&timeline->states, format);
	learn_departure(timeline, timeline->departures, 0);
}

void timeline_start(struct model *model)
{
	const struct format *format = model_format(model, "sched:sched_switch");

	if (model->timeline)
		return;
	struct timeline *timeline = model->timeline = arena_new(model->arena, struct timeline);

	*timeline = (struct timeline){
		.model = model,
		.wakeups = spans_audience(model, SPAN_WAKEUP),
		.runqueues = spans_audience(model, SPAN_RUNQUEUE),
		.offcpus = spans_audience(model, SPAN_OFFCPU),
		.prev_state = format_field(format, "prev_state"),
		.prev_priority = format_field(format, "prev_prio"),
		.next_pid = format_field(format, "next_pid"),
		.next_priority = format_field(format, "next_prio"),
		.plain_from = model->selects_all ? 0 : UINT64_MAX,
		.filter_pids = arena_map(model->arena),
		.rivals = {FEWEST_TURNS_KEPT, .shares = {model, arena_map(model->arena)}},
	};
	model_at_retirement(model, retire, timeline);
	if (!format)
		return;
	timeline_learn_recording(timeline, format);
	bind_switch(timeline, format);
	irqs_start(model);
	model_listen(model, format, on_switch, timeline);
	wakeups_start(timeline);
	sleepers_start(timeline);
}
