#include "tracefs/undo.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/io.h"
#include "tracefs/events.h"
#include "tracefs/ring.h"
#include "tracefs/top_level.h"

/* The files of a killed ktr may be closed a moment after its guard wakes. */
#define BUSY_TRIES 60
#define BUSY_PAUSE_US 50000

struct entry {
	const char *verb, *file, *text, *expected;
	bool failed;
};

/* Returns whether the file has become shorter. */
static bool remove_histograms(const struct tracedir *dir, const char *file)
{
	CLEANUP(buffer_free) struct buffer before = {0}, after = {0};
	struct error ignored;

	if (tracedir_read(dir, file, &before, &ignored))
		return false;
	struct bytes rest = buffer_bytes(&before);

	for (struct bytes line; bytes_next_line(&rest, &line);) {
		CLEANUP(buffer_free) struct buffer removal = {0};
		const char *state = memrchr(line.data, '[', line.size); /* "[active]" */

		if (!state || !bytes_equal((struct bytes){line.data, MIN(line.size, 5)}, "hist:"))
			continue;
		buffer_printf(&removal, "!%.*s", (int)(state - line.data), line.data);
		tracedir_append(dir, file, buffer_text(&removal), &ignored);
	}
	/* This takes any that the kernel prints in a form that it cannot parse. */
	tracedir_write(dir, file, "", &ignored);
	return !tracedir_read(dir, file, &after, &ignored) && after.size < before.size;
}

/* A histogram with variables pins its instance, and can go only after those that use them. */
static void unpin(const struct tracedir *dir)
{
	CLEANUP(strings_free) struct strings events = {0};
	struct error ignored;

	/* With all events off, this lists those that have triggers. */
	tracedir_read_words(dir, "set_event", &events, &ignored);
	for (bool has_progressed = true; has_progressed;) {
		has_progressed = false;
		array_each (event, &events)
			has_progressed |=
				remove_histograms(dir, event_file(*event, "trigger").path);
	}
}

static bool has_synthetic_histogram(const struct tracedir *dir)
{
	CLEANUP(strings_free) struct strings events = {0};
	CLEANUP(buffer_free) struct buffer triggers = {0};
	struct error ignored;

	tracedir_read_words(dir, "set_event", &events, &ignored);
	array_each (event, &events)
		if (starts_with(*event, "synthetic:"))
			tracedir_read(dir, event_file(*event, "trigger").path, &triggers, &ignored);
	return strstr(buffer_text(&triggers), "hist:");
}

static int remove_instance(const struct tracedir *top, const char *name, struct error *err)
{
	struct error ignored;
	AUTO(tracedir_close) struct tracedir *dir = tracedir_open_instance(top, name, &ignored);

	if (dir)
		ring_stop(dir, &ignored);
	/* A histogram that goes with its instance would keep its synthetic event busy for good. */
	if (dir && has_synthetic_histogram(dir))
		unpin(dir);
	if (!unlinkat(top->fd, TEXT("instances/%s", name), AT_REMOVEDIR) || errno == ENOENT)
		return 0;
	fail_errno(err, "cannot remove the tracefs instance %s", name);
	if (!dir)
		return -1;
	/* If someone holds the instance open, it should at least cost nothing. */
	tracedir_write(dir, "set_event", "", &ignored);
	tracedir_write(dir, "current_tracer", "nop", &ignored);
	unpin(dir);
	return -1;
}

static bool was_changed_since(const struct tracedir *top, const struct entry *entry)
{
	struct setting now;
	struct error ignored;

	return *entry->expected && !tracedir_read_setting(top, entry->file, &now, &ignored) &&
	       strcmp(now.text, entry->expected) != 0;
}

/* A trigger on marks may be that of another ktr, which then turns it off in its turn. */
static bool top_level_is_needed(const struct tracedir *top)
{
	CLEANUP(strings_free) struct strings events = {0};
	struct error ignored;

	tracedir_read_words(top, "set_event", &events, &ignored);
	return events.count || !top_level_is_unused(top);
}

static int carry_out(const struct tracedir *top, const struct entry *entry, struct error *err)
{
	if (!strcmp(entry->verb, UNDO_INSTANCE))
		return remove_instance(top, entry->file, err);
	if (!strcmp(entry->verb, UNDO_EVENT))
		return tracedir_append(top, entry->file, TEXT("-:%s", entry->text), err);
	if (!strcmp(entry->verb, UNDO_APPEND))
		return tracedir_append(top, entry->file, entry->text, err);
	if (!strcmp(entry->verb, UNDO_OFF))
		return top_level_is_needed(top) ? 0 : tracedir_write(top, entry->file, "0", err);
	if (strcmp(entry->verb, UNDO_WRITE) != 0)
		return fail(err, "the journal has an entry '%s', from a newer ktr", entry->verb);
	if (was_changed_since(top, entry))
		return 0;
	return tracedir_write(top, entry->file, entry->text, err);
}

/* `patience` is shared by all entries, so that a stuck journal delays ktr only so long. */
static void undo(const struct tracedir *top, struct entry *entry, int *patience,
		 const struct warnings *warnings)
{
	struct error err;

	/* An entry is written before its change, so there may be nothing to undo. */
	while (carry_out(top, entry, &err) && err.code != ENOENT) {
		if (err.code != EBUSY || --*patience < 0) {
			entry->failed = true;
			warn(warnings, "%s\nOnce nothing else uses it, run 'ktr reset'.",
			     err.message);
			return;
		}
		usleep(BUSY_PAUSE_US);
	}
}

/* If a tracer cannot be stopped, its filters stay too: without them it would trace everything. */
static void undo_settings(const struct tracedir *top, struct entry *entries, size_t count,
			  int *patience, const struct warnings *warnings)
{
	bool tracer_is_stuck = false;

	while (count--) {
		struct entry *entry = &entries[count];

		if (!strcmp(entry->verb, UNDO_EVENT) || !strcmp(entry->verb, UNDO_OFF))
			continue;
		if (tracer_is_stuck && strcmp(entry->verb, UNDO_INSTANCE) != 0)
			entry->failed = true;
		else
			undo(top, entry, patience, warnings);
		tracer_is_stuck |= entry->failed && ends_with(entry->file, "current_tracer");
	}
}

static const char *next_part(char **line)
{
	return *line ? strsep(line, "\t") : "";
}

static struct entry parse_entry(char *line)
{
	struct entry entry = {.verb = next_part(&line)};

	entry.file = next_part(&line);
	entry.text = next_part(&line);
	entry.expected = "";
	return entry;
}

static void print_entry(struct buffer *out, const struct entry *entry)
{
	buffer_printf(out, "%s\t%s\t%s\n", entry->verb, entry->file, entry->text);
	if (*entry->expected)
		buffer_printf(out, UNDO_ONLY_IF "\t%s\t%s\n", entry->file, entry->expected);
}

static char *read_journal(int fd)
{
	struct stat about;
	char *text = fstat(fd, &about) ? NULL : calloc(1, about.st_size + 1);

	if (text && pread_all(fd, text, about.st_size, 0) < 0) {
		free(text);
		return NULL;
	}
	return text;
}

bool undo_entries(const struct tracedir *top, int journal_fd, bool is_top_borrowed,
		  const struct warnings *warnings)
{
	AUTO(free) char *text = read_journal(journal_fd);
	CLEANUP(buffer_free) struct buffer left = {0};
	ARRAY(struct entry) entries = {0};
	int patience = BUSY_TRIES;
	bool ok = text;

	/* A line without its end was cut short, before its change was made. */
	for (char *line = text, *end; ok && (end = strchr(line, '\n')); line = end + 1) {
		*end = '\0';
		struct entry entry = parse_entry(line);

		if (entries.count && !strcmp(entry.verb, UNDO_ONLY_IF))
			entries.items[entries.count - 1].expected = entry.text;
		else
			ok = array_add(&entries, entry);
	}
	if (ok)
		undo_settings(top, entries.items, entries.count, &patience, warnings);
	/* Only now is all that is left in the top level someone else's. */
	array_each (entry, &entries)
		if (ok && !is_top_borrowed && !strcmp(entry->verb, UNDO_OFF))
			undo(top, entry, &patience, warnings);
	/* An event can go only once no instance has it on. */
	for (size_t i = entries.count; ok && i--;)
		if (!strcmp(entries.items[i].verb, UNDO_EVENT))
			undo(top, &entries.items[i], &patience, warnings);
	array_each (entry, &entries)
		if (entry->failed)
			print_entry(&left, entry);
	array_free(&entries);
	return ok && !left.failed && !ftruncate(journal_fd, 0) &&
	       !write_all(journal_fd, left.data, left.size) && !left.size;
}
