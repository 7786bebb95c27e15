/* Whether a trace holds what an analysis needs, and what to say when it does not. */
#include "engine/run.h"

#include <stdio.h>

#include "engine/registry.h"
#include "event/context.h"
#include "model/spans.h"

static bool matches(const struct meta *meta, const struct format *format, const char *patterns)
{
	char pattern[128];

	for (const char *at = patterns; *at; at += strcspn(at, ","), at += *at == ',') {
		snprintf(pattern, sizeof(pattern), "%.*s", (int)strcspn(at, ","), at);
		if (!strcmp(pattern, "probes")
			    ? map_get(&meta->probes, format->id) != NULL
			    : event_pattern_matches(pattern, format->system, format->name))
			return true;
	}
	return false;
}

/* An event that was on and never fired is there, in the sense that matters: nothing happened. */
static bool was_on(const struct meta *meta, const struct format *format)
{
	/* Some files list samples among their events, even if none were asked for. */
	if (!strcmp(format->full_name, "ktr:sample"))
		return meta_get(meta, META_PROFILE_HZ);
	array_each (buffer, &meta->buffers) {
		bool is_tracers = !strcmp(format->system, "ftrace") &&
				  starts_with(format->name, "func") &&
				  starts_with(buffer->tracer, "function") &&
				  starts_with(format->name, "funcgraph") ==
					  ends_with(buffer->tracer, "graph");

		if (is_tracers || ids_contain(&buffer->enabled, format->id))
			return true;
	}
	return false;
}

bool trace_has(const struct model *model, const char *patterns, bool has_been_read)
{
	const struct source *source = model->stream->source;
	const struct census *census = has_been_read ? &source->census : &source->foreseen;
	bool is_counted = has_been_read || census->events;

	array_each (entry, &model->meta->catalog.formats) {
		const struct format *format = *entry;

		if (matches(model->meta, format, patterns) &&
		    (!is_counted || census_of_kind(census, format->id) ||
		     was_on(model->meta, format)))
			return true;
	}
	return false;
}

static bool takes_span(const struct view *view)
{
	return view->plugin->argument && !strcmp(view->plugin->argument, "SPAN");
}

/* The plugin whose needs count: that which makes the view's span, or else the view's own. */
static const struct ktr_plugin *needy_plugin(const struct ktr_run *run)
{
	const struct ktr_plugin *producer =
		takes_span(&run->view)
			? registry_producer_of(run->producers->registry, run->view.argument)
			: NULL;

	return producer ? producer : run->view.plugin;
}

const char *needs_missing_for(const struct model *model, const struct ktr_plugin *plugin,
			      bool has_been_read)
{
	const char *alternative = NULL;
	bool has_alternative = false;

	for (const struct ktr_need *need = plugin->needs; need && need->event; need++) {
		bool is_there = trace_has(model, need->event, has_been_read);

		if (need->flags & KTR_ALTERNATIVE) {
			alternative = alternative ? alternative : need->event;
			has_alternative |= is_there;
		} else if (!is_there && !(need->flags & (KTR_OPTIONAL | KTR_READ_ONLY))) {
			return need->event;
		}
	}
	return has_alternative ? NULL : alternative;
}

const char *needs_missing(const struct ktr_run *run, bool has_been_read)
{
	const char *events = NULL, *flags;

	if (takes_span(&run->view))
		spans_describe(run->view.argument, &events, &flags);
	if (events && !trace_has(run->model, events, has_been_read))
		return arena_format(run->arena, "%.*s", (int)strcspn(run->view.argument, ":"),
				    run->view.argument);
	const char *missing = needs_missing_for(run->model, needy_plugin(run), has_been_read);

	return missing ? missing : needs_missing_for(run->model, run->view.plugin, has_been_read);
}

void needs_refuse(struct ktr_run *run, const char *missing)
{
	const struct ktr_plugin *plugin = needy_plugin(run);
	const char *events, *flags = NULL;

	if (takes_span(&run->view))
		spans_describe(run->view.argument, &events, &flags);
	if (!flags)
		flags = plugin->record_with;
	if (!flags)
		flags = arena_format(run->arena, plugin->record_help ? "--%s" : "--run %s",
				     plugin->name);
	ktr_fail(run, "the trace has no %s events, which %s needs\nRecord with: ktr record %s",
		 missing, plugin->name, flags);
}

/* Whether the flag that records a span asks for only some of these events itself. */
static bool is_recorded_filtered(const struct ktr_run *run, const char *flag,
				 const struct format *format)
{
	const struct ktr_plugin *plugin = built_in_plugin_named(flag + strspn(flag, "-"));

	for (const struct ktr_need *need = plugin ? plugin->needs : NULL; need && need->event;
	     need++)
		if (need->filter && matches(run->model->meta, format, need->event))
			return true;
	return false;
}

static bool reads(const struct ktr_run *run, const struct format *format)
{
	const char *events = NULL, *flags = NULL;

	if (takes_span(&run->view))
		spans_describe(run->view.argument, &events, &flags);
	for (const struct ktr_need *need = needy_plugin(run)->needs; need && need->event; need++)
		if (!need->filter && !(need->flags & KTR_OPTIONAL) &&
		    matches(run->model->meta, format, need->event))
			return true;
	return events && matches(run->model->meta, format, events) &&
	       !is_recorded_filtered(run, flags, format);
}

/* Interrupts and completions come in whichever task is running, so a pid filter drops most. */
static bool needs_whole_machine(const struct ktr_run *run, const struct format *format)
{
	for (const struct ktr_need *need = needy_plugin(run)->needs; need && need->event; need++)
		if (need->flags & KTR_MACHINE_WIDE &&
		    matches(run->model->meta, format, need->event))
			return true;
	bool is_probe = format_field(format, "__probe_ip") || format_field(format, "__probe_func");

	return !is_probe && reads(run, format) && event_fires_elsewhere(format->full_name);
}

static void note_pid_filter(struct ktr_run *run)
{
	const struct meta *meta = run->model->meta;

	array_each (buffer, &meta->buffers) {
		array_each (id, &buffer->enabled) {
			const struct format *format = catalog_get(&meta->catalog, *id);

			if (buffer->coverage != COVERS_TASKS || !format ||
			    !needs_whole_machine(run, format))
				continue;
			ktr_note(
				run,
				"A pid filter hid the %s events that came while other tasks ran, so these figures are incomplete. Record with -a.",
				format->system);
			return;
		}
	}
}

static void note_pauses(struct ktr_run *run)
{
	const struct stream *stream = run->model->stream;
	const struct meta *meta = run->model->meta;
	struct buffer text = {0};
	struct pause_totals totals = {0};
	char words[256];

	if (!pauses_sum(&meta->pauses, MAX(stream->start, stream->selector.from),
			MIN(stream_end(stream), stream->selector.to), &totals))
		return;
	pause_totals_describe(&totals, clock_is_nanoseconds(meta_clock(meta)), &text);
	bytes_copy(words, sizeof(words), buffer_bytes(&text));
	buffer_free(&text);
	ktr_note(run, "These figures lack what happened while %s.", words);
}

void needs_note_gaps(struct ktr_run *run)
{
	const struct meta *meta = run->model->meta;

	note_pauses(run);
	note_pid_filter(run);
	array_each (buffer, &meta->buffers) {
		array_each (id, &buffer->filtered) {
			const struct format *format = catalog_get(&meta->catalog, *id);

			if (format && reads(run, format)) {
				ktr_note(
					run,
					"Only some %s events were kept, by a filter, so these figures may be "
					"incomplete or pair the wrong events.",
					format->full_name);
				return;
			}
		}
		if (buffer->cpus.count && buffer->cpus.count < meta_get_number(meta, META_CPUS)) {
			ktr_note(
				run,
				"Only some CPUs were recorded, so the figures for a task that also ran on "
				"others may be wrong.");
			return;
		}
	}
}
