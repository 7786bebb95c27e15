/* Whether a trace holds what an analysis needs, and what to say when it does not. */
#include "engine/run.h"

#include <stdio.h>

#include "engine/registry.h"
#include "event/context.h"
#include "file/probe_selection.h"
#include "model/recorded.h"
#include "model/spans.h"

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

static const char *missing_for_span(const struct ktr_run *run, bool has_been_read)
{
	const char *span = run->view.argument, *events, *flags;
	const char *kind = arena_format(run->arena, "%.*s", (int)strcspn(span, ":"), span);

	spans_describe(span, &events, &flags);
	if (events && !trace_has(run->model, events, has_been_read))
		return kind;
	/* These spans start at a time that their events give in nanoseconds. */
	if (events && starts_with(kind, "timer") &&
	    !clock_is_nanoseconds(meta_clock(run->model->meta)))
		return "clock in nanoseconds for the timers'";
	return needs_missing_for(run->model, &(struct ktr_plugin){.needs = spans_needs(span)},
				 has_been_read);
}

const char *needs_missing(const struct ktr_run *run, bool has_been_read)
{
	const char *missing = takes_span(&run->view) ? missing_for_span(run, has_been_read) : NULL;

	missing =
		missing ? missing : needs_missing_for(run->model, needy_plugin(run), has_been_read);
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
		if (need->filter && patterns_match(run->model->meta, format, need->event))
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
		    patterns_match(run->model->meta, format, need->event))
			return true;
	return events && patterns_match(run->model->meta, format, events) &&
	       !is_recorded_filtered(run, flags, format);
}

/* --files and --net take the entries of a few ioctls, which is nobody's selection. */
static bool is_for_descriptors(const struct ktr_run *run, const struct format *format)
{
	return !strcmp(format->full_name, "syscalls:sys_enter_ioctl") &&
	       !trace_has(run->model, "syscalls:sys_exit_ioctl", false);
}

/* Interrupts and completions come in whichever task is running, so a pid filter drops most. */
static bool needs_whole_machine(const struct ktr_run *run, const struct format *format)
{
	for (const struct ktr_need *need = needy_plugin(run)->needs; need && need->event; need++)
		if (need->flags & KTR_MACHINE_WIDE &&
		    patterns_match(run->model->meta, format, need->event))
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

static void note_joins(struct ktr_run *run)
{
	const struct stream *stream = run->model->stream;
	const struct meta *meta = run->model->meta;
	const char *cgroups = meta_get(meta, META_CGROUPS);
	uint64_t from = MAX(MAX(stream->start, stream->selector.from), run->period_start);
	struct shown_joins joins = show_joins(meta, from, stream->selector.to);

	/* A summary's head tells of them. */
	if (*joins.text && !run->view.is_glance)
		ktr_note(run, "Not all is in the trace: %s.", joins.text);
	if (run->model->options.by.has_cgroup && cgroups && strcmp(cgroups, "watched") != 0)
		ktr_note(run,
			 "A move to another cgroup shows up to 5 s late, or not at all if the "
			 "process ended sooner. Under -a, --cgroup and --comm, moves are exact.");
}

static void note_probe_selection(struct ktr_run *run)
{
	const struct meta *meta = run->model->meta;
	const char *selection = meta_get(meta, META_PROBE_SELECTION);
	/* A pair, or a field, may be of any event. */
	bool is_read = takes_span(&run->view) && strchr(run->view.argument, '.');

	if (!selection)
		return;
	array_each (format, &meta->catalog.formats)
		is_read |= map_get(&meta->probes, (*format)->id) && reads(run, *format);
	if (is_read)
		ktr_note(run, "The probes recorded only what passed %s.", selection);
}

void needs_note_gaps(struct ktr_run *run)
{
	const struct meta *meta = run->model->meta;

	note_pauses(run);
	note_pid_filter(run);
	note_joins(run);
	note_probe_selection(run);
	array_each (buffer, &meta->buffers) {
		array_each (id, &buffer->filtered) {
			const struct format *format = catalog_get(&meta->catalog, *id);

			if (format && !map_get(&meta->probes, *id) && reads(run, format) &&
			    !is_for_descriptors(run, format)) {
				ktr_note(
					run,
					"Only some %s events were kept, by a filter, so these figures may be "
					"incomplete or pair the wrong events.",
					format->full_name);
				return;
			}
		}
		/* The threads of timerlat and osnoise stay on their CPUs. */
		if (strcmp(buffer->tracer, run->view.plugin->name) != 0 && buffer->cpus.count &&
		    buffer->cpus.count < meta_get_number(meta, META_CPUS)) {
			ktr_note(
				run,
				"Only some CPUs were recorded, so the figures for a task that also ran on "
				"others may be wrong.");
			return;
		}
	}
}
