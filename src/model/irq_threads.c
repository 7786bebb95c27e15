/*
 * The threads that run interrupt handlers, as nearly all are on PREEMPT_RT. No event marks such a
 * handler, so a span is one turn of its thread on a CPU.
 */
#include "model/spans.h"

struct irq_thread {
	struct opening opening;
	uint64_t runtime_ns; /* as accounted since the opening */
};

struct irq_threads {
	struct model *model;
	struct audience *audience;
	const struct field *next_pid, *next_comm, *accounted_pid, *accounted_comm, *runtime;
	bool has_switches;
};

static bool handles_irqs(struct bytes comm)
{
	return (comm.size > 4 && !memcmp(comm.data, "irq/", 4)) ||
	       (comm.size > 9 && !memcmp(comm.data, "irq_work/", 9));
}

/* The task that an event names, if it is such a thread. */
static struct ktr_task *thread_in(const struct ktr_event *event, const struct field *pid,
				  const struct field *comm)
{
	if (!handles_irqs(field_string(comm, &event->item.record)))
		return NULL;
	struct ktr_task *task =
		model_task(event->model, (int32_t)number_in(event, pid), event->item.cpu);

	if (!task->thread->irq_thread)
		task->thread->irq_thread = thread_new(event->model, task, struct irq_thread);
	return task;
}

static void open_turn(struct ktr_task *task, const struct ktr_event *event)
{
	span_open(&task->thread->irq_thread->opening, event);
	task->thread->irq_thread->opening.task = task;
	task->thread->irq_thread->runtime_ns = 0;
}

static void close_turn(struct irq_threads *threads, struct ktr_task *task, struct opening *opening,
		       const struct ktr_event *end)
{
	struct model *model = threads->model;
	struct ktr_span span = {.name = arena_intern(model->arena, bytes_of(task->comm)),
				.is_threaded = true};
	bool has_both_ends = opening->is_open && end && end->item.cpu == opening->cpu;

	span_fill(model, opening, end, &span);
	span.is_paired = has_both_ends && model_cpu_intact_since(model, span.cpu, span.start_ns);
	if (span.is_paired && !threads->has_switches)
		span.duration_ns = task->thread->irq_thread->runtime_ns;
	span_emit(model, threads->audience, opening, &span);
}

static void abandon_turn(struct irq_threads *threads, struct ktr_task *task)
{
	if (task->thread->irq_thread && task->thread->irq_thread->opening.is_open)
		close_turn(threads, task, &task->thread->irq_thread->opening, NULL);
}

static void on_switch(void *context, const struct ktr_event *event)
{
	struct irq_threads *threads = context;
	struct ktr_task *prev = event->task;
	struct ktr_task *next = thread_in(event, threads->next_pid, threads->next_comm);

	if (prev->thread->irq_thread && prev->thread->irq_thread->opening.is_open)
		close_turn(threads, prev, &prev->thread->irq_thread->opening, event);
	else if (handles_irqs((struct bytes){prev->comm, prev->comm_size}))
		close_turn(threads, prev, &(struct opening){0}, event);
	if (next) {
		abandon_turn(threads, next);
		open_turn(next, event);
	}
}

/* The scheduler accounts for a thread at ticks, and in the thread's own context as it leaves. */
static void on_runtime(void *context, const struct ktr_event *event)
{
	struct irq_threads *threads = context;
	struct model *model = threads->model;
	struct ktr_task *task = thread_in(event, threads->accounted_pid, threads->accounted_comm);
	uint64_t runtime = number_in(event, threads->runtime);

	if (!task)
		return;
	struct irq_thread *thread = task->thread->irq_thread;
	bool began_before = runtime > model->now - MIN(model->stream->start, model->now);

	if (!thread->opening.is_open && !began_before) {
		open_turn(task, event);
		thread->opening.ts -= runtime;
	}
	thread->runtime_ns += runtime;
	if (task != event->task)
		return;
	thread->opening.cpu = event->item.cpu;
	if (!(context_of(event) & (FLAG_HARDIRQ | FLAG_NMI)))
		close_turn(threads, task, &thread->opening, event);
}

static void retire(void *context, struct ktr_task *task)
{
	abandon_turn(context, task);
}

/* Whether the trace has the switches of all tasks. Another tool's file only shows that it has some.
 */
static bool has_all_switches(const struct model *model, const struct format *format)
{
	const struct census *census = &model->stream->source->foreseen;

	if (!format)
		return false;
	array_each (buffer, &model->meta->buffers) {
		if (buffer->enabled.count
			    ? ids_contain(&buffer->enabled, format->id) &&
				      !ids_contain(&buffer->filtered, format->id) &&
				      buffer->coverage != COVERS_TASKS
			    : buffer->coverage == COVERS_UNKNOWN &&
				      (!census->events || census_of_kind(census, format->id)))
			return true;
	}
	return false;
}

void irq_spans_start(struct model *model)
{
	const struct format *switches = model_format(model, "sched:sched_switch");
	const struct format *runtimes = model_format(model, "sched:sched_stat_runtime");
	struct irq_threads *threads = arena_new(model->arena, struct irq_threads);

	*threads = (struct irq_threads){
		.model = model,
		.audience = spans_audience(model, SPAN_IRQ),
		.next_pid = format_field(switches, "next_pid"),
		.next_comm = format_field(switches, "next_comm"),
		.accounted_pid = format_field(runtimes, "pid"),
		.accounted_comm = format_field(runtimes, "comm"),
		.runtime = format_field(runtimes, "runtime"),
		.has_switches = has_all_switches(model, switches),
	};
	irqs_start(model);
	if (threads->has_switches)
		model_listen(model, switches, on_switch, threads);
	else
		model_listen(model, runtimes, on_runtime, threads);
	model_at_retirement(model, retire, threads);
}
