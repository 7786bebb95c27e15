#include "tracefs/orphans.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "tracefs/break_trigger.h"
#include "tracefs/events.h"
#include "tracefs/undo.h"

static int open_instance(const struct tracedir *top, const char *name)
{
	return openat(top->fd, TEXT("instances/%s", name), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static bool is_sticky(int fd)
{
	struct stat about;

	return !fstat(fd, &about) && about.st_mode & S_ISVTX;
}

static int set_sticky(int fd, bool on)
{
	struct stat about;

	return fstat(fd, &about) ? -1 : fchmod(fd, (about.st_mode & 0777) | (on ? S_ISVTX : 0));
}

int orphan_hold(const struct tracedir *top, const char *instance)
{
	AUTO(close) int fd = open_instance(top, instance);

	return flock(fd, LOCK_EX | LOCK_NB) || set_sticky(fd, true) ? -1 : take_fd(&fd);
}

void orphan_exempt(int lock)
{
	set_sticky(lock, false);
}

int orphan_take(const struct tracedir *top, const char *instance)
{
	AUTO(close) int fd = starts_with(instance, "ktr_") ? open_instance(top, instance) : -1;

	/* The second look is for one that `ktr start` has exempted and left meanwhile. */
	return is_sticky(fd) && !flock(fd, LOCK_EX | LOCK_NB) && is_sticky(fd) ? take_fd(&fd) : -1;
}

/* A line is like "r512:GROUP/NAME PLACE ARGUMENTS", or "s:synthetic/NAME FIELDS". */
static void list_probes(const struct tracedir *top, const char *file, const char *prefix,
			struct buffer *entries)
{
	CLEANUP(strings_free) struct strings words = {0};
	struct error ignored;

	tracedir_read_words(top, file, &words, &ignored);
	array_each (word, &words) {
		const char *colon = strchr(*word, ':');

		if (colon && starts_with(colon + 1, prefix))
			buffer_printf(entries, UNDO_EVENT "\t%s\t%s\n", file, colon + 1);
	}
}

static void list_break_trigger(const struct tracedir *top, const char *event,
			       struct buffer *entries)
{
	if (tracedir_has(top, TEXT("events/synthetic/%s", event)))
		buffer_printf(entries, UNDO_APPEND "\t%s\t%s\n",
			      event_file(MARKER_EVENT, "trigger").path,
			      BREAK_TRIGGER_REMOVAL(event));
}

void orphan_list_entries(const struct tracedir *top, const char *instance, struct buffer *entries)
{
	CLEANUP(strings_free) struct strings names = {0};
	struct error ignored;

	list_break_trigger(top, TEXT("%s" BREAK_SUFFIX, instance), entries);
	tracedir_list(top, "instances", &names, &ignored);
	array_each (name, &names)
		if (!strcmp(*name, instance) || starts_with(*name, TEXT("%s_", instance)))
			buffer_printf(entries, UNDO_INSTANCE "\t%s\t\n", *name);
	list_probes(top, "kprobe_events", TEXT("%s/", instance), entries);
	list_probes(top, "uprobe_events", TEXT("%s/", instance), entries);
	list_probes(top, "dynamic_events", TEXT("synthetic/%s_", instance), entries);
}
