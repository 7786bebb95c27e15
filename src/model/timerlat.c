/* The span `timerlat`: each latency that a thread of the timerlat tracer has measured. */
#include "model/timers.h"

enum {
	IN_IRQ,
	IN_THREAD
};

struct irq_sample {
	uint64_t seqnum, latency_ns;
};

struct timerlat {
	struct audience *audience;
	const struct field *seqnum, *context, *latency;
	struct map *irq_samples; /* the latest of each CPU */
};

/* A sample holds the whole span, so no loss can make it unpaired. */
static void on_sample(void *context, const struct ktr_event *event)
{
	const struct timerlat *timerlat = context;
	struct model *model = event->model;
	uint32_t cpu = event->item.cpu;
	struct irq_sample *irq =
		arena_map_at(model->arena, timerlat->irq_samples, cpu, sizeof(*irq));
	uint64_t where = number_in(event, timerlat->context);
	uint64_t seqnum = number_in(event, timerlat->seqnum);
	uint64_t ns = MIN(number_in(event, timerlat->latency), model->now), due = model->now - ns;
	struct opening opening;

	if (where == IN_IRQ)
		*irq = (struct irq_sample){seqnum, ns};
	if (where != IN_THREAD)
		return;
	span_open(&opening, event);
	struct timer_span timer = {{.name = timerlat->audience->kind,
				    .task = event->task,
				    .cpu = cpu,
				    .is_paired = true,
				    .start_ns = due,
				    .duration_ns = ns,
				    .label = opening.label},
				   cpu,
				   due + (irq->seqnum == seqnum ? MIN(irq->latency_ns, ns) : 0)};

	span_emit(model, timerlat->audience, &opening, &timer.span);
}

void timerlat_start(struct model *model)
{
	const struct format *format = model_format(model, "ftrace:timerlat");
	struct timerlat *timerlat = arena_new(model->arena, struct timerlat);

	*timerlat =
		(struct timerlat){spans_audience(model, SPAN_TIMERLAT),
				  format_field(format, "seqnum"), format_field(format, "context"),
				  format_field(format, "timer_latency"), arena_map(model->arena)};
	model_listen(model, format, on_sample, timerlat);
}
