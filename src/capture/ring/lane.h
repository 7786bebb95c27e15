/* Reading one CPU's ring buffer of one instance. A lane belongs to one thread at a time. */
#pragma once

#include "capture/ring/repeats.h"
#include "tracefs/ring.h"

struct lane_totals {
	uint64_t events;
	uint64_t overrun, dropped;
	uint64_t bad_pages;
};

struct lane {
	const struct tracedir *dir;
	struct page_layout layout;
	uint32_t buffer, cpu;
	struct repeats *repeats; /* lent for each batch; or NULL */
	int fd;
	bool is_absent;      /* the CPU has no buffer, as it has not been online */
	uint64_t last_ts;    /* of the latest event */
	uint64_t drained_to; /* all that is older has been read */
	uint64_t missed;     /* events before the first, whose loss is yet to be marked */
	struct lane_totals totals;
};

enum lane_state {
	LANE_FAILED = -1,
	LANE_EMPTY,
	LANE_CAUGHT_UP, /* with `until`, or else with the writer */
	LANE_HAS_MORE,
};

/* The caller has set the members before `fd`. */
int lane_open(struct lane *lane, bool snapshot, struct error *err);
/* Counts as lost what an earlier reader took, and with it the marks of earlier losses. */
int lane_resume(struct lane *lane, struct error *err);
void lane_close(struct lane *lane);
/* Fills `batch` from about `limit` bytes of pages, or fewer if they reach `until`, unless it is 0.
 */
enum lane_state lane_read(struct lane *lane, struct batch *batch, size_t limit, uint64_t until,
			  struct error *err);

/*
 * Gives the loss record at `index` a count, where `unmarked` events have been overwritten that no
 * earlier record stands for. Returns how many of them are now marked.
 */
uint64_t count_loss(struct batch *batch, size_t index, uint64_t unmarked);
