/* What can be done to the recording of saved_start() without ending it. */
#pragma once

#include "capture/saved.h"

/* These two return 1, or 0 if it was so already, or -1. */
int started_pause(const struct warnings *warnings, struct error *err);
int started_resume(const struct warnings *warnings, struct error *err);

struct started_text {
	uint64_t events; /* in the buffers */
	bool is_off;
	bool is_cut; /* events came faster than they could be read */
};

/* Writes the kernel's text of its buffers, or of their snapshots, to `fd`. They keep the events. */
int started_show(int fd, bool snapshot, struct started_text *text, const struct warnings *warnings,
		 struct error *err);

/* As saved_open_started(), to be followed by started_go_on(). */
struct saved *started_interrupt(const struct plan *plan, const struct warnings *warnings,
				struct error *err);
/* With `was_read`, a new recording begins here. Returns 1, or 0 if tracing had been off, or -1. */
int started_go_on(struct saved *saved, bool was_read, struct error *err);
