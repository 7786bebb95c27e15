#include "profile/weights.h"

#include "model/kernel_threads.h"
#include "model/labels.h"
#include "model/recorded.h"
#include "model/sched/timeline.h"

static void on_sample(void *context, const struct ktr_event *event)
{
	struct scale *scale = context;
	struct stack raw;

	if (!selects_item(&event->model->stream->selector, &event->item))
		return;
	const struct ktr_stack *stack = stacks_read(event, &raw);
	uint64_t count = samples_are_counted(event->model) ? MAX(raw.period, 1) : 1;

	scale_add(scale,
		  &(struct ktr_sample){
			  stack, event->task, event->item.cpu,
			  .label = label_with_cgroup(event->model, spans_label(event), event->task),
			  .weight = samples_are_time(event->model) ? raw.cpu_ns : raw.period,
			  .count = count, .squares = (double)count},
		  event->model->now, event->model->now);
}

void weigh_samples(struct scale *scale)
{
	model_listen(scale->model, model_format(scale->model, "ktr:sample"), on_sample, scale);
}

struct off_cpu {
	struct scale *scale;
	const struct ktr_stack *runnable;
	bool has_wakers, has_stacks;
	struct map *is_kernels; /* by the address of a stack, or of a name */
};

/* What goes on top of a sleep: its waker, and then that one's stack from the wakeup outwards. */
static const struct ktr_stack *waking_of(struct model *model, const struct ktr_interval *sleep)
{
	const struct ktr_function *frames[MAX_STACK_DEPTH];
	const struct ktr_stack *stack = sleep->waker_stack;
	/* The sleeper's own frames must all fit too. */
	size_t room = MAX_STACK_DEPTH - MIN(ktr_stack_depth(sleep->stack) + 2, MAX_STACK_DEPTH);
	size_t depth = MIN(ktr_stack_depth(stack), room);

	if (!sleep->waker && !sleep->waker_irq)
		return NULL;
	for (size_t i = 0; i < depth; i++)
		frames[i] = stack->frames[depth - 1 - i];
	return stack_within(model, stack_of_frames(model, frames, depth, false),
			    stack_of_remark(model, arena_format(model->arena, "[woken by %s]",
								sleep->waker ? sleep->waker->comm
									     : sleep->waker_irq)));
}

static bool is_of_kernel_thread(const struct off_cpu *off_cpu, const struct ktr_interval *sleep)
{
	struct known {
		bool is_made, answer;
	} *known =
		arena_map_at(off_cpu->scale->model->arena, off_cpu->is_kernels,
			     sleep->stack ? (uintptr_t)sleep->stack : (uintptr_t)sleep->task->comm,
			     sizeof(*known));

	if (unlikely(!known->is_made))
		*known = (struct known){true, sleep->stack ? is_stack_of_kernel_thread(sleep->stack)
							   : is_kernel_thread(sleep->task)};
	return known->answer;
}

/* Of the whole machine, that is a task which has slept since before the trace, as daemons do. */
static bool is_of_bystander(const struct off_cpu *off_cpu, const struct ktr_interval *sleep)
{
	const struct model *model = off_cpu->scale->model;

	if (model_has_pid_filter(model))
		return timeline_sees_all(model) && !model_covers(model, sleep->task);
	return off_cpu->has_stacks && *sleep->sleep_state == '?';
}

/* Sleeps that would drown the programs' time are only summed up, there. NULL for the others. */
static uint64_t *sum_if_left_out(const struct off_cpu *off_cpu, const struct ktr_interval *sleep)
{
	struct scale *scale = off_cpu->scale;
	const struct model *model = scale->model;
	char state = *sleep->sleep_state;

	if (state == 'I' || strchr(sleep->sleep_state, 'N'))
		return &scale->idle_ns;
	if ((state != 'S' && state != '?') || model->stream->selector.by_task ||
	    task_is_own(sleep->task, model->meta))
		return NULL;
	if (is_of_kernel_thread(off_cpu, sleep))
		return &scale->idle_ns;
	return !sleep->stack && is_of_bystander(off_cpu, sleep) ? &scale->others_ns : NULL;
}

static void on_interval(void *context, const struct ktr_interval *interval)
{
	const struct off_cpu *off_cpu = context;
	struct scale *scale = off_cpu->scale;
	bool is_asleep = interval->state == KTR_BLOCKED;

	if (!interval->is_selected || !interval->task->pid)
		return;
	scale->unpaired += !interval->is_known;
	if (!interval->duration_ns || interval->duration_ns < scale->model->options.min_ns)
		return;
	uint64_t *left_out = is_asleep ? sum_if_left_out(off_cpu, interval) : NULL;

	if (left_out) {
		*left_out += interval->duration_ns;
		return;
	}
	const struct ktr_stack *top = !is_asleep            ? off_cpu->runnable
				      : off_cpu->has_wakers ? waking_of(scale->model, interval)
							    : NULL;
	const struct ktr_stack *stack = stack_within(scale->model, top, interval->stack);
	const uint64_t *addresses =
		is_asleep && top ? NULL
				 : stacks_addresses(scale->model, interval->task, interval->stack);

	scale->estimated_ns += interval->is_stack_estimated ? interval->duration_ns : 0;
	scale_add(scale,
		  &(struct ktr_sample){stack, interval->task, interval->cpu, true,
				       .addresses = addresses ? addresses - !is_asleep : NULL,
				       .weight = interval->duration_ns, .count = 1},
		  interval->start_ns, interval->start_ns + interval->duration_ns);
}

void weigh_time_off_cpu(struct scale *scale, bool with_wakers)
{
	struct off_cpu *off_cpu = arena_new(scale->model->arena, struct off_cpu);

	*off_cpu = (struct off_cpu){
		scale, stack_of_remark(scale->model, "[waiting for a CPU]"), with_wakers,
		trace_has(scale->model, "ktr:stack,ktr:sample,ftrace:kernel_stack", false),
		arena_map(scale->model->arena)};
	stacks_start(scale->model);
	if (with_wakers)
		timeline_keep_waker_stacks(scale->model);
	timeline_listen(scale->model, KTR_STATE_BIT(KTR_RUNNABLE) | KTR_STATE_BIT(KTR_BLOCKED),
			on_interval, off_cpu);
}

static void on_lock(void *context, const struct ktr_span *span)
{
	struct scale *scale = context;

	scale->unpaired += !span->is_paired;
	if (span->is_paired)
		scale_add(scale,
			  &(struct ktr_sample){span->stack, span->task, span->cpu, true,
					       span->label, .weight = span->duration_ns,
					       .count = 1},
			  span->start_ns, span->start_ns + span->duration_ns);
}

void weigh_locks(struct scale *scale)
{
	stacks_start(scale->model);
	spans_listen(scale->model, "lock", on_lock, scale);
}
