#include "session/destination.h"

#include "base/io.h"
#include "session/convert.h"
#include "session/patience.h"
#include "session/recording.h"
#include "session/terminal.h"

static bool may_block(int fd)
{
	struct stat status;

	return fstat(fd, &status) || !S_ISREG(status.st_mode);
}

int destination_open(struct destination *destination, const char *path, struct error *err)
{
	CLEANUP(buffer_free) struct buffer name = {0};
	bool is_dat = ends_with(path, ".dat");

	buffer_printf(&name, "%s%s", path, is_dat ? ".ktr" : "");
	if (name.failed)
		return fail_memory(err);
	if ((is_dat && output_open(&destination->dat, path, err)) ||
	    output_open(&destination->ktr, buffer_text(&name), err))
		return -1;
	if (!may_block(destination->ktr.fd))
		return 0;
	destination->backlog = backlog_open(destination->ktr.fd, err);
	return destination->backlog ? 0 : -1;
}

static int deliver(void *context, struct bytes bytes)
{
	struct destination *destination = context;

	if (destination->keeps_copy)
		buffer_add(&destination->copy, bytes.data, bytes.size);
	if (!destination->write_error &&
	    (destination->backlog ? backlog_add(destination->backlog, bytes)
				  : write_all(destination->ktr.fd, bytes.data, bytes.size)))
		destination->write_error = errno;
	/* Where not even the header fits, it is better not to begin. */
	if (destination->sink && destination->keeps_copy && !destination->copy.failed)
		return 0;
	errno = destination->write_error;
	return errno ? -1 : 0;
}

int destination_begin(struct destination *destination, struct error *err)
{
	destination->sink = ktr_sink_open_with(deliver, destination, err);
	return destination->sink ? 0 : error_context(err, "%s", destination_path(destination));
}

int destination_publish(struct destination *destination, struct error *err)
{
	struct warnings warnings = warnings_by(destination->messages);

	if (output_publish(&destination->ktr, &warnings, err))
		return -1;
	/* The run that has the name of the .ktr is going to take that of the .dat too. */
	destination->dat.is_numbered |= destination->ktr.number > 0;
	return 0;
}

static int convert(struct destination *destination, struct error *err)
{
	struct warnings warnings = warnings_by(destination->messages);
	struct converted done;

	if (convert_trace(destination->ktr.fd, destination->dat.fd, TRACE_DAT_7, &done, err) ||
	    output_finish(&destination->dat, &warnings, err))
		return -1;
	destination->size = done.bytes;
	output_remove(&destination->ktr);
	return 0;
}

static int save_ktr(struct destination *destination, struct error *err)
{
	struct warnings warnings = warnings_by(destination->messages);

	destination->size = destination->sink->bytes_written;
	if (destination->backlog && await_reader(destination->backlog, err))
		return -1;
	return output_finish(&destination->ktr, &warnings, err);
}

int destination_save(struct destination *destination, struct error *err)
{
	struct error lesser;

	errno = destination->write_error;
	if (errno)
		return fail_errno(err, "cannot write the recording");
	if (!destination->dat.is_open)
		destination->is_saved = !save_ktr(destination, err);
	else if (!convert(destination, err))
		destination->is_saved = true;
	else if ((destination->is_saved = !save_ktr(destination, &lesser)))
		return error_hint(err, "The recording is whole in %s, for 'ktr export'.",
				  destination->ktr.path);
	return destination->is_saved ? 0 : -1;
}

const char *destination_path(const struct destination *destination)
{
	return destination->dat.is_open ? destination->dat.path : destination->ktr.path;
}

bool is_lack_of_room(const struct error *err)
{
	return err->code == ENOSPC || err->code == EDQUOT || err->code == EFBIG;
}

int destination_explain(const struct destination *destination, struct error *err)
{
	if (is_lack_of_room(err))
		error_hint(err, "Make room, or save elsewhere with -o.");
	if (!destination->sink || destination->ktr.awaits_name || destination->is_saved)
		return -1;
	return error_hint(err, "%s holds the recording up to here, and can be read.",
			  destination->ktr.is_file ? destination->ktr.path : "The output");
}

void destination_close(struct destination *destination)
{
	sink_free(take(destination->sink));
	backlog_close(take(destination->backlog));
	buffer_free(&destination->copy);
	output_close(&destination->ktr);
	output_close(&destination->dat);
}

const char *spare_folder(size_t index)
{
	static const char *const usual[] = {"/var/tmp", "/tmp", "/dev/shm"};
	const char *chosen = secure_getenv("TMPDIR");

	if (chosen && *chosen)
		return index ? NULL : chosen;
	return index < COUNT_OF(usual) ? usual[index] : NULL;
}

void add_spare_path(struct buffer *to, const char *folder, const char *output)
{
	buffer_printf(to, "%s/%s%s", folder,
		      is_stream(output) ? DEFAULT_RECORDING : basename(output),
		      !is_stream(output) && ends_with(output, ".dat") ? ".ktr" : "");
}

void say_losses(struct backlog *messages, const struct capture_totals *totals, const char *advice)
{
	struct warnings warnings = warnings_by(messages);
	/* Only ftrace's losses are counted by CPU, and uprobes come through perf. */
	const char *where = totals->lossy_cpus ? TEXT(" on %u CPU%s", totals->lossy_cpus,
						      plural(totals->lossy_cpus))
					       : "";

	if (totals->lost)
		warn(&warnings, "lost %s event%s%s, as the kernel's buffer overflowed\n%s",
		     show_count(totals->lost).text, plural(totals->lost), where, advice);
	if (totals->lost_stacks)
		warn(&warnings,
		     "lost %s stack%s or sample%s, as perf's buffer overflowed\n"
		     "Use a larger -b, or --unwind fp.",
		     show_count(totals->lost_stacks).text, plural(totals->lost_stacks),
		     plural(totals->lost_stacks));
	if (totals->bad_pages)
		warn(&warnings, "%s page%s from the kernel could be read only in part",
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
	const char *path = destination_path(destination);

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
	say_by(destination->messages, "%s", buffer_text(&line));
}
