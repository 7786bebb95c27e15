/* The span `timerlat`: each latency that a thread of the timerlat tracer has measured. */
#include "model/spans.h"

#define IN_THREAD 1 /* of a sample's context */

struct timerlat {
	struct audience *audience;
	const struct field *context, *latency;
};

/* A sample holds the whole span, so no loss can make it unpaired. */
static void on_sample(void *context, const struct ktr_event *event)
{
	const struct timerlat *timerlat = context;
	struct model *model = event->model;
	uint64_t ns = MIN(number_in(event, timerlat->latency), model->now);
	struct opening opening;

	if (number_in(event, timerlat->context) != IN_THREAD)
		return;
	span_open(&opening, event);
	span_emit(model, timerlat->audience, &opening,
		  &(struct ktr_span){.name = timerlat->audience->kind,
				     .task = event->task,
				     .cpu = event->item.cpu,
				     .is_paired = true,
				     .start_ns = model->now - ns,
				     .duration_ns = ns,
				     .label = opening.label});
}

void timerlat_start(struct model *model)
{
	const struct format *format = model_format(model, "ftrace:timerlat");
	struct timerlat *timerlat = arena_new(model->arena, struct timerlat);

	*timerlat = (struct timerlat){spans_audience(model, SPAN_TIMERLAT),
				      format_field(format, "context"),
				      format_field(format, "timer_latency")};
	model_listen(model, format, on_sample, timerlat);
}
