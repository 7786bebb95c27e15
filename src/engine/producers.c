/* <ktr/produce.h>, and the runs that it is for. */
#include "engine/run.h"

#include <math.h>

#include "model/keyed_spans.h"

struct ktr_spans {
	struct ktr_run *run;
	struct audience audience;
	struct keyed_spans *open;
};

struct production {
	ARRAY(struct ktr_spans *) kinds;
};

static void add_kind(struct ktr_run *run, struct ktr_span_kind kind)
{
	struct ktr_spans *spans = arena_new(run->arena, struct ktr_spans);

	*spans = (struct ktr_spans){run, {kind.name}};
	spans->open = keyed_spans_new(run->model, &spans->audience, kind);
	*arena_push(run->arena, &run->production->kinds) = spans;
	if (kind.flags & KTR_OF_TASK)
		spans_prepare_for_losses(run->model);
}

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
	for (size_t i = 0; plugin_span_kind(plugin, i).name; i++)
		add_kind(run, plugin_span_kind(plugin, i));
	plugin->produce(run, run->state);
	return run;
}

void producers_listen(struct producers *producers, const char *spec, span_handler *handle,
		      void *context)
{
	const struct ktr_plugin *plugin = registry_producer_of(producers->registry, spec);
	struct model *model = producers->model;

	if (plugin)
		spans_join(model, &ktr_spans_of(producers_start(producers, plugin), spec)->audience,
			   spec, handle, context);
	else if (registry_check_span(producers->registry, spec, model->arena->err))
		arena_escape(model->arena);
	else
		spans_listen(model, spec, handle, context);
}

/* `kind` may be a whole SPAN, or NULL for the plugin's first. */
struct ktr_spans *ktr_spans_of(struct ktr_run *run, const char *kind)
{
	for (size_t i = 0; run->production && i < run->production->kinds.count; i++) {
		struct ktr_spans *spans = run->production->kinds.items[i];

		if (!kind ||
		    bytes_equal((struct bytes){kind, strcspn(kind, ":")}, spans->audience.kind))
			return spans;
	}
	ktr_fail(run, "%s makes a span outside `produce`, or without declaring its `span`",
		 run->view.plugin->name);
}

static const char *kept_name(const struct ktr_spans *spans, const char *name)
{
	return arena_intern(spans->run->arena, bytes_of(name ? name : spans->audience.kind));
}

struct ktr_open_span *ktr_spans_begin(struct ktr_spans *spans, const struct ktr_event *event,
				      uint64_t key, const char *name)
{
	return keyed_span_begin(spans->open, event, key, kept_name(spans, name));
}

struct ktr_open_span *ktr_spans_find(struct ktr_spans *spans, uint64_t key)
{
	return keyed_span_find(spans->open, key);
}

void ktr_spans_end(struct ktr_spans *spans, const struct ktr_event *event, uint64_t key,
		   const char *name)
{
	const struct ktr_open_span *open = keyed_span_find(spans->open, key);

	keyed_span_end(spans->open, event, key,
		       open && !open->is_in_doubt ? NULL : kept_name(spans, name));
}

const void *ktr_span_data(const struct ktr_span *span)
{
	return keyed_span_data(span);
}

void ktr_span_begin(struct ktr_run *run, const struct ktr_event *event, uint64_t key,
		    const char *name, const struct ktr_task *task, uint32_t cpu)
{
	if (cpu >= MAX_CPUS)
		ktr_fail(run, "%s begins a span on a CPU %u", run->view.plugin->name, cpu);
	struct ktr_open_span *open = ktr_spans_begin(ktr_spans_of(run, NULL), event, key, name);

	open->task = task ? task : event->task;
	open->cpu = cpu;
}

void ktr_span_end(struct ktr_run *run, const struct ktr_event *event, uint64_t key)
{
	ktr_spans_end(ktr_spans_of(run, NULL), event, key, "[unknown]");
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
