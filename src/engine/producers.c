/* <ktr/produce.h>, and the runs that it is for. */
#include "engine/run.h"

#include <math.h>

#include "model/keyed_spans.h"

struct production {
	struct audience audience;
	struct keyed_spans *spans; /* NULL if it declares none */
};

struct ktr_run *producers_start(struct producers *producers, const struct ktr_plugin *plugin)
{
	struct model *model = producers->model;
	struct arena *arena = model->arena;

	array_each (other, &producers->runs)
		if ((*other)->view.plugin == plugin)
			return *other;
	struct production *production = arena_new(arena, struct production);
	struct ktr_run *run = *arena_push(arena, &producers->runs) =
		arena_new(arena, struct ktr_run);

	*run = (struct ktr_run){producers->analysis ? producers->analysis
						    : arena_new(arena, struct analysis),
				arena,
				model,
				{plugin},
				arena_alloc(arena, plugin->state_size),
				.producers = producers,
				.production = production};
	follow_stacks_if_needed(run);
	production->audience.kind = plugin->span;
	if (plugin->span)
		production->spans = keyed_spans_new(model, &production->audience,
						    arena_format(arena, "[unknown]"));
	plugin->produce(run, run->state);
	return run;
}

void producers_listen(struct producers *producers, const char *spec, span_handler *handle,
		      void *context)
{
	const struct ktr_plugin *plugin = registry_producer_of(producers->registry, spec);
	struct model *model = producers->model;

	if (plugin)
		spans_join(model, &producers_start(producers, plugin)->production->audience, spec,
			   handle, context);
	else if (registry_check_span(producers->registry, spec, model->arena->err))
		arena_escape(model->arena);
	else
		spans_listen(model, spec, handle, context);
}

static struct keyed_spans *spans_of(struct ktr_run *run)
{
	if (!run->production || !run->production->spans)
		ktr_fail(run, "%s makes a span outside `produce`, or without declaring its `span`",
			 run->view.plugin->name);
	return run->production->spans;
}

void ktr_span_begin(struct ktr_run *run, const struct ktr_event *event, uint64_t key,
		    const char *name, const struct ktr_task *task, uint32_t cpu)
{
	struct keyed_spans *spans = spans_of(run);

	if (cpu >= MAX_CPUS)
		ktr_fail(run, "%s begins a span on a CPU %u", run->view.plugin->name, cpu);
	struct opening *opening = keyed_span_begin(
		spans, event, key,
		arena_intern(run->arena, bytes_of(name ? name : run->view.plugin->span)));

	opening->task = task ? (struct ktr_task *)task : event->task;
	opening->cpu = cpu;
}

void ktr_span_end(struct ktr_run *run, const struct ktr_event *event, uint64_t key)
{
	keyed_span_end(spans_of(run), event, key);
}

void ktr_counter(struct ktr_run *run, const struct ktr_event *event, const char *name, double value)
{
	const struct drawing *drawing = &run->analysis->drawing;

	if (!run->production)
		ktr_fail(run, "%s sets a counter outside `produce`", run->view.plugin->name);
	if (drawing->draw_value && isfinite(value) &&
	    selects_item(&run->model->stream->selector, &event->item))
		drawing->draw_value(drawing->state, arena_intern(run->arena, bytes_of(name)),
				    value);
}
