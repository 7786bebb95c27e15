#include "session/flight/store.h"

#include <sys/statvfs.h>

#include "session/destination.h"
#include "session/flight/excerpt.h"
#include "session/terminal.h"

#define PLENTY_OF_ROOM (1ULL << 30)

struct attempt {
	const char *path;
	uint64_t from; /* as asked, and then as held */
	bool is_spare; /* so it replaces nothing */
	bool is_trial; /* only to learn whether it fits */

	uint64_t size; /* of what was written */
	bool has_no_events;
};

static void announce(const struct store_order *order, const struct destination *destination,
		     const struct snapshot *snapshot, uint64_t events)
{
	struct capture_totals totals = {snapshot->to - snapshot->from, events};
	struct warnings warnings = warnings_by(order->messages);

	say_saved(destination, &totals, order->view);
	if (order->asked_ns && snapshot->lacks_room)
		warn(&warnings,
		     "memory had room for only %s of the %s\n"
		     "Allow more by adding a size, as in --last 1G, or record less.",
		     show_duration(totals.elapsed_ns).text, show_duration(order->asked_ns).text);
}

/* The file gets its name only once it is whole, and on the disk. */
static int keep(const struct store_order *order, const struct attempt *attempt,
		struct destination *destination, struct stored *stored, struct error *err)
{
	struct output *ktr = &destination->ktr, *dat = &destination->dat;

	ktr->is_numbered = dat->is_numbered = order->last_number || attempt->is_spare;
	ktr->number = dat->number = order->last_number ? *order->last_number : 0;
	int result = destination_save(destination, err);
	const struct output *file = dat->is_open && !result ? dat : ktr;

	if (!destination->is_saved)
		return -1;
	if (order->last_number)
		*order->last_number = file->number;
	stored->from = attempt->from;
	stored->path = strdup(file->path);
	fstat(file->fd, &stored->file);
	return stored->path ? result : fail_memory(err);
}

static int try_to_store(const struct store_order *order, struct attempt *attempt,
			struct stored *stored, struct error *err)
{
	CLEANUP(snapshot_close) struct snapshot snapshot = {attempt->from, order->to};
	CLEANUP(destination_close) struct destination destination = {order->messages};
	struct stat written;
	uint64_t events = 0;

	if (window_snapshot(order->window, &snapshot, err))
		return -1;
	attempt->from = snapshot.from;
	attempt->has_no_events =
		snapshot.from > (order->incident ? order->incident->end : snapshot.to);
	if (attempt->has_no_events)
		return fail(err, "cannot save a file: its events have left memory already\n"
				 "Allow more with a size for --last, or record less.");
	if (destination_open(&destination, attempt->path, err))
		return -1;
	bool failed = destination_begin(&destination, err) ||
		      excerpt_write(&snapshot, order->incident, destination.sink, &events, err) ||
		      sink_finish(destination.sink, err);

	attempt->size = fstat(destination.ktr.fd, &written) ? 0 : written.st_size;
	if (failed || attempt->is_trial)
		return failed ? -1 : 0;
	if (keep(order, attempt, &destination, stored, err))
		return -1;
	if (!order->incident)
		announce(order, &destination, &snapshot, events);
	return 0;
}

/* The earliest start that fits, by bisection; 0 for none. It ends once the room is nearly used. */
static uint64_t find_start(const struct store_order *order, struct attempt trial, uint64_t latest)
{
	uint64_t too_early = trial.from, fitting = 0, used = 0, room = 0;
	struct error failure;

	trial.is_trial = true;
	while (latest > too_early + NS_PER_US && !(used && room && used > room - room / 16)) {
		uint64_t middle = trial.from = too_early + (latest - too_early) / 2;

		if (!try_to_store(order, &trial, NULL, &failure)) {
			fitting = latest = middle;
			used = trial.size;
		} else if (is_lack_of_room(&failure)) {
			too_early = middle;
			room = trial.size;
		} else {
			break;
		}
	}
	return fitting;
}

/* Others may be filling the disk too, so what fitted a moment ago may have to shrink. */
static void store_newest(const struct store_order *order, struct attempt attempt,
			 struct stored *stored)
{
	uint64_t latest = order->incident ? order->incident->end : order->to;
	uint64_t from = find_start(order, attempt, latest);
	struct error ignored;

	for (; from && from < latest && !stored->path; from = latest - (latest - from) / 2) {
		attempt.from = from;
		try_to_store(order, &attempt, stored, &ignored);
	}
}

/* A watch may save many files, and must not fill up a place that others need. */
static bool has_room_to_spare(const char *folder)
{
	struct statvfs system;

	return !statvfs(folder, &system) &&
	       (system.f_bavail >= system.f_blocks / 2 ||
		(uint64_t)system.f_bavail * system.f_frsize >= PLENTY_OF_ROOM);
}

static void store_in_spare_folder(const struct store_order *order, uint64_t from, bool is_whole,
				  struct stored *stored)
{
	struct error ignored;

	for (size_t i = 0; spare_folder(i) && !stored->path; i++) {
		CLEANUP(buffer_free) struct buffer path = {0};

		add_spare_path(&path, spare_folder(i), order->output);
		struct attempt attempt = {buffer_text(&path), from, .is_spare = true};

		if (is_stream(attempt.path) ||
		    (order->incident && !has_room_to_spare(spare_folder(i))))
			continue;
		if (is_whole)
			try_to_store(order, &attempt, stored, &ignored);
		else
			store_newest(order, attempt, stored);
	}
}

int store(const struct store_order *order, struct stored *stored, struct error *err)
{
	struct attempt first = {order->output, order->from};

	*stored = (struct stored){0};
	if (!try_to_store(order, &first, stored, err))
		return 0;
	if (stored->path || first.has_no_events)
		return -1;
	if (!strstr(err->message, order->output) && !is_stream(order->output))
		error_context(err, "%s", order->output);
	bool lacks_room = is_lack_of_room(err);

	/* Even a reader that has gone is worth a word now. */
	err->code = 0;
	store_in_spare_folder(order, first.from, true, stored);
	if (stored->path)
		return error_hint(err, "All of it is saved in %s instead.", stored->path);
	if (lacks_room && !is_stream(order->output))
		store_newest(order, first, stored);
	store_in_spare_folder(order, first.from, false, stored);
	if (stored->path)
		return error_hint(err, "Only the newest %s are saved in %s, as no more fitted.",
				  show_duration(order->to - stored->from).text, stored->path);
	return lacks_room ? error_hint(err, "Make room, or name another place with -o or TMPDIR.")
			  : -1;
}
