#include "cli/record/destination.h"

#include "cli/convert.h"
#include "cli/record/recording.h"
#include "cli/terminal.h"

int destination_open(struct destination *destination, const char *path, struct error *err)
{
	CLEANUP(buffer_free) struct buffer name = {0};
	bool is_dat = ends_with(path, ".dat");

	destination->path = path;
	buffer_printf(&name, "%s%s", path, is_dat ? ".ktr" : "");
	if (name.failed)
		return fail_memory(err);
	if ((is_dat && output_open(&destination->dat, path, err)) ||
	    output_open(&destination->ktr, buffer_text(&name), err))
		return -1;
	destination->sink = ktr_sink_open(destination->ktr.fd, err);
	return destination->sink ? 0 : error_context(err, "%s", path);
}

int destination_publish(struct destination *destination, struct error *err)
{
	return output_publish(&destination->ktr, err);
}

int destination_finish(struct destination *destination, struct error *err)
{
	if (sink_finish(destination->sink, err))
		return destination_explain(destination, err);
	destination->size = destination->sink->bytes_written;
	return 0;
}

int destination_convert(struct destination *destination, struct error *err)
{
	struct converted done;

	if (!destination->dat.is_open)
		return 0;
	if (convert_trace(destination->ktr.fd, destination->dat.fd, TRACE_DAT_7, &done, err) ||
	    output_publish(&destination->dat, err))
		return error_hint(err, "The recording is whole in %s, for 'ktr export'.",
				  destination->ktr.path);
	destination->size = done.bytes;
	unlink(destination->ktr.path);
	return 0;
}

int destination_explain(const struct destination *destination, struct error *err)
{
	if (err->code == ENOSPC || err->code == EDQUOT || err->code == EFBIG)
		error_hint(err, "Make room, or save elsewhere with -o.");
	if (!destination->sink || destination->ktr.awaits_name)
		return -1;
	return error_hint(err, "%s holds the recording up to here, and can be read.",
			  is_stream(destination->ktr.path) ? "The output" : destination->ktr.path);
}

void destination_close(struct destination *destination)
{
	sink_free(take(destination->sink));
	output_close(&destination->ktr);
	output_close(&destination->dat);
}

void say_losses(const struct capture_totals *totals, const char *advice)
{
	if (totals->lost)
		warn(&terminal_warnings,
		     "lost %s event%s on %u CPU%s, as the kernel's buffer overflowed\n%s",
		     show_count(totals->lost).text, plural(totals->lost), totals->lossy_cpus,
		     plural(totals->lossy_cpus), advice);
	if (totals->lost_stacks)
		warn(&terminal_warnings,
		     "lost %s stack%s or sample%s, as perf's buffer overflowed\n"
		     "Use a larger -b, or --unwind fp.",
		     show_count(totals->lost_stacks).text, plural(totals->lost_stacks),
		     plural(totals->lost_stacks));
	if (totals->bad_pages)
		warn(&terminal_warnings, "%s page%s from the kernel could be read only in part",
		     show_count(totals->bad_pages).text, plural(totals->bad_pages));
}

void add_path_for_shell(struct buffer *line, const char *path)
{
	const char *quote = strpbrk(path, " \t*?[]{}$&;()<>|\\\"'`#!~") ? "'" : "";

	buffer_printf(line, " %s%s", quote, *path == '-' ? "./" : "");
	for (const char *at = path; *at; at++) {
		if (*at == '\'')
			buffer_add_text(line, "'\\'");
		buffer_add_char(line, *at);
	}
	buffer_add_text(line, quote);
}

void say_saved(const struct destination *destination, const struct capture_totals *totals,
	       const char *view)
{
	CLEANUP(buffer_free) struct buffer line = {0};
	const char *path = destination->path;

	buffer_printf(&line, "saved %s event%s", show_count(totals->events).text,
		      plural(totals->events));
	if (totals->elapsed_ns)
		buffer_printf(&line, " over %s", show_duration(totals->elapsed_ns).text);
	buffer_printf(&line, " to %s (%s)", is_standard_output(path) ? "standard output" : path,
		      show_size(destination->size).text);
	if (view && totals->events && !is_stream(path)) {
		buffer_add_text(&line, "\nNext: ktr report");
		if (strcmp(path, DEFAULT_RECORDING) != 0)
			add_path_for_shell(&line, path);
		buffer_printf(&line, "%s%s", *view ? " " : "", view);
	}
	say("%s", buffer_text(&line));
}
