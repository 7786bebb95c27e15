/* Recordings that the kernel keeps by itself, with no ktr running: start, stop and extract. */
#pragma once

#include "capture/capture.h"

/* Sets tracing going, and leaves it so. Waits for the command, if any, and returns its status. */
int saved_start(const struct plan *plan, const struct warnings *warnings, struct error *err);

struct saved;

/* Stops what saved_start() began. The plan is placed, and outlasts the result. */
struct saved *saved_open_started(const struct plan *plan, const struct warnings *warnings,
				 struct error *err);
/* Pauses an instance that someone else set up, or with NULL the top level. */
struct saved *saved_open_instance(const struct plan *plan, const char *name, bool snapshot,
				  char **command_line, const struct warnings *warnings,
				  struct error *err);
/* It is the same for each try to stop what was started. */
const char *saved_name(const struct saved *saved);
/* How many bytes the events take in the kernel. */
uint64_t saved_size(const struct saved *saved);
/* Moves the events to the sink, and gives it all but its finish. */
int saved_write(struct saved *saved, struct sink *sink, struct capture_totals *totals,
		struct error *err);
/* Once the events are safe. Until then, what was started stays for another try. */
void saved_forget(struct saved *saved);
/* Lets a paused instance go on, or removes one that was started and is forgotten. */
void saved_close(struct saved *saved);
DEFINE_AUTO(struct saved *, saved_close)
