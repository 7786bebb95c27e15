/*
 * A command that runs in a process of its own. So it can be stopped at any moment, gives its memory
 * back, and waits by itself while nobody reads on.
 */
#pragma once

#include <sys/types.h>

#include "cli/relay.h"
#include "cli/words.h"

struct child {
	pid_t pid; /* 0 unless it runs */
	int frames, messages;
	struct buffer inbox;
	size_t taken;
};

/* `relay` has its input, its source and a width. */
int child_start(struct child *child, const struct words *words, struct relay relay,
		struct error *err);
/* Waits for more frames until `deadline`. Returns their size: 0 at the deadline, -1 at their end.
 */
ssize_t child_read(struct child *child, uint64_t deadline);
/* The next of the frames that were read. It lasts until the next read. */
bool child_next_frame(struct child *child, enum frame_type *type, struct bytes *content);
/* At the end of its frames. Appends what it said, a line a message, and returns its exit status. */
int child_finish(struct child *child, struct buffer *messages);
/* Takes one that does not run, too. */
void child_kill(struct child *child);
