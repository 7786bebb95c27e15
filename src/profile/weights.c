#include "profile/weights.h"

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

	scale->add(
		scale,
		&(struct ktr_sample){
			stack, event->task, event->item.cpu,
			.label = label_with_cgroup(event->model, spans_label(event), event->task),
			.weight = samples_are_time(event->model) ? raw.cpu_ns : raw.period,
			.count = count, .squares = (double)count});
}

void weigh_samples(struct scale *scale)
{
	model_listen(scale->model, model_format(scale->model, "ktr:sample"), on_sample, scale);
}

struct off_cpu {
	struct scale *scale;
	const struct ktr_stack *runnable;
};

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
	if (is_asleep && (*interval->sleep_state == 'I' || strchr(interval->sleep_state, 'N'))) {
		scale->idle_ns += interval->duration_ns;
		return;
	}
	const struct ktr_stack *stack =
		stack_within(scale->model, is_asleep ? NULL : off_cpu->runnable, interval->stack);
	const uint64_t *addresses = stacks_addresses(scale->model, interval->task, interval->stack);

	scale->estimated_ns += interval->is_stack_estimated ? interval->duration_ns : 0;
	scale->add(scale,
		   &(struct ktr_sample){stack, interval->task, interval->cpu, true,
					.addresses = addresses ? addresses - !is_asleep : NULL,
					.weight = interval->duration_ns, .count = 1});
}

void weigh_time_off_cpu(struct scale *scale)
{
	struct off_cpu *off_cpu = arena_new(scale->model->arena, struct off_cpu);

	*off_cpu = (struct off_cpu){scale, stack_of_remark(scale->model, "[waiting for a CPU]")};
	stacks_start(scale->model);
	timeline_listen(scale->model, KTR_STATE_BIT(KTR_RUNNABLE) | KTR_STATE_BIT(KTR_BLOCKED),
			on_interval, off_cpu);
}

static void on_lock(void *context, const struct ktr_span *span)
{
	struct scale *scale = context;

	scale->unpaired += !span->is_paired;
	if (span->is_paired)
		scale->add(scale, &(struct ktr_sample){span->stack, span->task, span->cpu, true,
						       span->label, .weight = span->duration_ns,
						       .count = 1});
}

void weigh_locks(struct scale *scale)
{
	stacks_start(scale->model);
	spans_listen(scale->model, "lock", on_lock, scale);
}
