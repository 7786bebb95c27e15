/* What saved.c and started.c share. */
#pragma once

#include "capture/pauses/watch.h"
#include "capture/saved.h"
#include "capture/setup/setup.h"

struct saved {
	const struct warnings *warnings;
	struct tracedir *top;
	struct journal *journal;
	bool leaves_journal; /* so that a `stop` that fails can be tried again */
	struct tracedir *dirs[MAX_INSTANCES];
	size_t dir_count, buffer_count;
	bool is_snapshot;
	const struct placement *placement;
	struct collector collector;
	struct sink *string_cutter;
	struct sink *last_boot;          /* NULL unless the events are from before a reboot */
	struct pause_watch *pause_watch; /* of what was started */
	struct buffer state;             /* that it was kept with */
	size_t meta_at;                  /* in that */
	bool was_on[MAX_INSTANCES];      /* before it was halted to be saved */
	uint64_t halted_at;
};

/* Takes up what was started, and changes nothing. The collector's news are its metadata. */
struct saved *saved_take_up(const struct plan *plan, const struct warnings *warnings,
			    struct error *err);
/* Stops it, and gets ready to read. */
int saved_halt(struct saved *saved, struct error *err);
/* The instance of setup/snapshots.h, or NULL. */
struct tracedir *saved_snapshot_dir(const struct saved *saved);
