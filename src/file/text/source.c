/* Text as a source: a first pass finds the formats, and later ones make the records. */
#include <inttypes.h>

#include "file/readers.h"
#include "file/text/parser.h"
#include "file/text/parts.h"

#define STRETCH_LINES 512

struct text_source {
	struct source source;
	struct lines lines;
	struct parts parts;
	struct parser parser;
	bool has_ended;
};

static struct text_source *text_of(struct source *source)
{
	return container_of(source, struct text_source, source);
}

static int read_stretch(struct text_source *text, struct error *err)
{
	struct parser *parser = &text->parser;

	parser->err = err;
	if (!queue_begin_stretch(&parser->queue))
		return fail_memory(err);
	for (size_t i = 0; i < STRETCH_LINES; i++) {
		struct bytes line;
		int got = parts_next_line(&text->parts, &text->lines, &line, err);

		if (got <= 0) {
			text->has_ended = true;
			return got ? -1 : parser_finish(parser);
		}
		parser->is_last_line = text->lines.is_unended;
		if (parser_line(parser, line, text->lines.number))
			return error_context(err, "line %" PRIu64, text->lines.number);
	}
	return 0;
}

static int text_next(struct source *source, struct batch *batch, uint64_t *horizon,
		     struct error *err)
{
	struct text_source *text = text_of(source);
	struct queue *queue = &text->parser.queue;

	while (queue_is_empty(queue)) {
		if (text->has_ended)
			return 0;
		if (read_stretch(text, err))
			return -1;
	}
	source->position = text->lines.offset;
	if (!queue_take(queue, batch, horizon) || !census_add_batch(&source->census, batch))
		return fail_memory(err);
	return 1;
}

static int text_rewind(struct source *source, struct error *err)
{
	struct text_source *text = text_of(source);

	parts_rewind(&text->parts, &text->lines);
	parser_restart(&text->parser);
	text->has_ended = false;
	if (!queue_restart(&text->parser.queue))
		return fail_memory(err);
	/* The holes that come before any event leave with the first stretch. */
	return read_stretch(text, err);
}

static void text_free(struct source *source)
{
	struct text_source *text = text_of(source);

	lines_free(&text->lines);
	array_free(&text->parts.all);
	parser_free(&text->parser);
	free(text);
}

static int refuse_eventless(const struct parser *parser, struct error *err)
{
	const struct foreign_lines *lines =
		parser->malformed.count ? &parser->malformed : &parser->foreign;

	if (parser->has_header && !lines->count)
		return 0;
	fail(err,
	     "it is neither a .ktr recording, a trace.dat, a perf.data, nor text with trace events in it");
	if (lines->count)
		error_hint(err, "Line %" PRIu64 " is: %s", lines->first_number, lines->first);
	return error_hint(err, "ktr reads the text of the kernel's 'trace' and 'trace_pipe', its "
			       "dumps in a log, the text of 'trace-cmd report', 'perf script' and "
			       "atrace, and folded stacks.");
}

/*
 * The header says how many events were overwritten, but not on which CPUs. Any lane may then lack
 * its beginning, and the one that starts last surely does: it gets the count, less one for each
 * other hole.
 */
static bool note_overwritten(struct source *source, struct parser *parser)
{
	struct queue *queue = &parser->queue;
	uint64_t lost = parser->overwritten;

	if (!parser->has_overwritten || !queue->events)
		return true;
	if (!queue_add_first_holes(queue))
		return false;
	if (lost < queue->lanes.count)
		return true;
	if (queue->lanes.count > 1)
		source_remark(source,
			      "the text does not say on which CPUs events were overwritten");
	return meta_set_lane_stats(&source->meta, queue->last_started >> 32, queue->last_started,
				   (struct lane_stats){.overrun = lost - (queue->lanes.count - 1)});
}

/* System calls are numbered by architecture, which a text shows only in passing. NULL if not. */
static const char *evident_architecture(struct meta *meta, const struct parser *parser)
{
	static const char *const symbols[][2] = {
		{"__x64_sys_", "x86_64"},    {"entry_SYSCALL_64", "x86_64"},
		{"__arm64_sys_", "aarch64"}, {"el0_svc", "aarch64"},
		{"__riscv_sys_", "riscv64"},
	};

	array_each (symbol, &meta->kernel.symbols)
		for (size_t i = 0; i < COUNT_OF(symbols); i++)
			if (starts_with(symbol->name, symbols[i][0]))
				return symbols[i][1];
	array_each (kind, &parser->kinds.all)
		if (parser->has_wide_arguments && !strcmp((*kind)->system, "irq_vectors"))
			return "x86_64";
	return parser->has_x86_64_numbers ? "x86_64" : NULL;
}

static bool describe_trace(struct source *source, struct parser *parser)
{
	struct meta *meta = &source->meta;
	const char *architecture = evident_architecture(meta, parser);
	uint64_t cpus = MAX(parser->highest_cpu + 1, MIN(parser->stated_cpus, MAX_CPUS));

	array_each (buffer, &meta->buffers)
		if (parser->has_ticks)
			strcpy(buffer->clock, "ticks");
	if (architecture && !meta_set(meta, META_ARCH, bytes_of(architecture)))
		return false;
	/* A call that only its exit tells of began before the first line. */
	if (!parser->graph.has_entries && parser->graph.earliest_call &&
	    !meta_set_number(meta, META_START, parser->graph.earliest_call))
		return false;
	if (*parser->script.profile.text &&
	    !meta_set(meta, META_PROFILE_EVENT, bytes_of(parser->script.profile.text)))
		return false;
	return meta_set_number(meta, META_CPUS, cpus) && note_overwritten(source, parser);
}

static void tell_of_lines(struct source *source, const struct foreign_lines *lines,
			  const char *what, typeof(source_remark) *tell)
{
	if (lines->count)
		tell(source, "%s line%s %s; the first is line %" PRIu64 ": %s",
		     show_count(lines->count).text, lines->count == 1 ? " was" : "s were", what,
		     lines->first_number, lines->first);
}

static void tell_of_seams(struct source *source, const struct parser *parser)
{
	const struct seam *first = NULL;
	size_t count = 0;

	array_each (seam, &parser->seams.all)
		if (seam->shift && !count++)
			first = seam;
	if (first)
		source_remark(source,
			      "time goes back at line %" PRIu64
			      ", so what follows is moved %s later, and nothing is paired across",
			      first->line_number,
			      parser->has_ticks ? TEXT("%s ticks", show_count(first->shift).text)
						: show_duration(first->shift).text);
	else if (parser->seams.all.count)
		source_remark(source,
			      "another trace begins at line %" PRIu64
			      ", and nothing is paired across",
			      parser->seams.all.items->line_number);
	if (count > 1)
		source_remark(source, "time goes back in %s places in all", show_count(count).text);
}

static void tell_of_gaps(struct source *source, const struct parser *parser)
{
	const struct foreign_lines *losses = &parser->log_losses;

	tell_of_lines(source, &parser->foreign, "not understood", source_remark);
	tell_of_lines(source, &parser->malformed, "not understood, and held an event",
		      source_fault);
	tell_of_lines(source, &parser->absences, "written for missing events", source_fault);
	if (parser->is_cut)
		source_fault(source, "the last line is cut short");
	if (losses->count)
		source_fault(source,
			     "the log lacks messages in %s place%s; the first is at line %" PRIu64
			     ": %s",
			     show_count(losses->count).text, plural(losses->count),
			     losses->first_number, losses->first);
	if (parser->unprinted)
		source_fault(
			source,
			"the kernel printed %s event%s as UNKNOWN TYPE, as it does with the option fields",
			show_count(parser->unprinted).text, plural(parser->unprinted));
	if (parser->lacks_pointers)
		source_remark(source, "the text has " UNHASHED_POINTER
				      " for addresses, so those locks count as one");
	if (parser->shortened)
		source_remark(source, "the text of %s event%s was shortened to the limit of %s",
			      show_count(parser->shortened).text, plural(parser->shortened),
			      show_size(MAX_EVENT_TEXT).text);
}

static void tell_of_graph(struct source *source, const struct graph_state *graph)
{
	if (graph->nesting.is_squeezed && !graph->has_entries)
		source_remark(
			source,
			"the text has lost its indentation, so a call's self time includes that of its callees");
	if (graph->lacks_times)
		source_remark(source,
			      "the text has no timestamps (the option funcgraph-abstime), so "
			      "they are made up from the durations");
	if (graph->lacks_cpus)
		source_remark(source, "the text has no CPUs (the option funcgraph-cpu), so all is "
				      "shown on CPU 0");
	if (graph->lacks_durations)
		source_remark(source,
			      "some calls have no duration (the option funcgraph-duration)");
}

static void tell_of_script(struct source *source, const struct perf_script *script)
{
	if (script->is_seen)
		strcpy(source->kind, "text of perf script");
	if (script->lacks_cpus)
		source_remark(source, "the text has no CPUs, so all is shown on CPU 0");
	if (script->has_other_counters)
		source_remark(source,
			      "the profile is of %s; for another counter, add: "
			      "--weight perf:NAME.period",
			      script->profile.text);
}

/* Events at made-up times, or on a made-up CPU, stay in the listing but must feed no analysis. */
static void disown_events(struct parser *parser)
{
	if (!parser->graph.lacks_times && !parser->graph.lacks_cpus &&
	    !parser->script.lacks_event_cpus)
		return;
	array_each (kind, &parser->kinds.all)
		if ((*kind)->known || !strcmp((*kind)->system, "syscalls"))
			(*kind)->system = "text";
}

static int read_through(struct text_source *text, struct error *err)
{
	parts_rewind(&text->parts, &text->lines);
	for (text->has_ended = false; !text->has_ended;)
		if (read_stretch(text, err))
			return -1;
	return 0;
}

static int survey(struct text_source *text, struct error *err)
{
	struct source *source = &text->source;
	struct parser *parser = &text->parser;

	if (!meta_buffer(&source->meta, 0))
		return fail_memory(err);
	if (parts_find(&text->parts, &text->lines, err) || read_through(text, err) ||
	    (parser_start_over(parser) && read_through(text, err)))
		return -1;
	if (!parser->queue.events && refuse_eventless(parser, err))
		return -1;
	if (!describe_trace(source, parser))
		return fail_memory(err);
	tell_of_gaps(source, parser);
	tell_of_seams(source, parser);
	tell_of_graph(source, &parser->graph);
	tell_of_script(source, &parser->script);
	tracer_stand_in_for_scheduler(parser);
	disown_events(parser);
	return kinds_publish(&parser->kinds, &source->meta, err);
}

struct source *text_source_open(int fd, uint64_t size, struct error *err)
{
	static const struct source_ops ops = {text_next, text_rewind, text_free};
	struct text_source *text = calloc(1, sizeof(*text));

	if (!text) {
		fail_memory(err);
		return NULL;
	}
	AUTO(source_close) struct source *source = &text->source;

	source_init(source, &ops);
	strcpy(source->kind, "text");
	source->size = size;
	source->meta.abi = (struct abi){.long_size = 8};
	text->lines = (struct lines){.fd = fd, .size = size};
	text->parser.meta = &source->meta;
	text->parser.addresses.table = &source->meta.kernel;
	if (survey(text, err) || text_rewind(source, err))
		return NULL;
	return take(source);
}
