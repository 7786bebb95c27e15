#include "session/snapshot_file.h"

#include <fcntl.h>

#include "base/io.h"
#include "capture/saved.h"
#include "capture/setup/snapshots.h"
#include "session/destination.h"
#include "session/recording.h"
#include "session/terminal.h"
#include "tracefs/events.h"

/* A trigger fires even while tracing is off, and would swap the buffer that is being read. */
static void remove_triggers(const struct tracedir *dir)
{
	CLEANUP(strings_free) struct strings events = {0};
	struct error ignored;

	tracedir_read_words(dir, "set_event", &events, &ignored);
	array_each (event, &events)
		tracedir_append(dir, event_file(*event, "trigger").path, "!snapshot", &ignored);
}

/* In place of events, the kernel then tells how to take one. */
static bool is_empty(const struct tracedir *dir)
{
	struct error ignored;
	AUTO(close) int fd = tracedir_open_file(dir, "snapshot", O_RDONLY, &ignored);
	char head[128] = "";

	return read_all(fd, head, sizeof(head) - 1) <= 0 || strstr(head, "# * Snapshot is");
}

static void add_name(struct buffer *path, const char *output)
{
	const char *name = is_stream(output) ? DEFAULT_RECORDING : output;
	const char *suffix = ends_with(name, ".dat") ? ".dat" : ".ktr";

	buffer_add(path, name, strlen(name) - (ends_with(name, suffix) ? strlen(suffix) : 0));
	buffer_printf(path, ".snapshot%s", suffix);
}

static int save(const struct plan *plan, const char *instance, const char *output,
		struct backlog *messages, struct error *err)
{
	const struct warnings warnings = warnings_by(messages);
	CLEANUP(destination_close) struct destination destination = {messages};
	CLEANUP(buffer_free) struct buffer path = {0};
	struct capture_totals totals = {0};
	AUTO(saved_close)
	struct saved *saved =
		saved_open_instance(plan, instance, true, plan->command_line, &warnings, err);

	add_name(&path, output);
	if (!saved || destination_open(&destination, buffer_text(&path), err) ||
	    destination_begin(&destination, err) ||
	    saved_write(saved, destination.sink, &totals, err) ||
	    sink_finish(destination.sink, err) || destination_save(&destination, err))
		return -1;
	say_saved(&destination, &totals, NULL);
	return 0;
}

void save_snapshot(const struct plan *plan, const char *recording, const char *output,
		   struct backlog *messages)
{
	const char *name = TEXT("%s" SNAPSHOT_SUFFIX, recording);
	struct error err;
	AUTO(tracedir_close) struct tracedir *top = tracedir_open_top(&err);
	AUTO(tracedir_close)
	struct tracedir *dir = top ? tracedir_open_instance(top, name, &err) : NULL;

	if (!dir)
		return;
	remove_triggers(dir);
	if (is_empty(dir))
		say_by(messages, "no snapshot was taken");
	else if (save(plan, name, output, messages, &err))
		say_by(messages, "warning: cannot save the snapshot: %s", err.message);
}
