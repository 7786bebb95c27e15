/*
 * Bytes on their way to a descriptor whose reader may be slow, or stuck. A thread of its own writes
 * them, so that adding never waits. For any thread.
 */
#pragma once

#include "base/buffer.h"

struct backlog;

/* Writes to a copy of `fd`. */
struct backlog *backlog_open(int fd, struct error *err);
/* Returns -1, with errno set, once a write has failed. */
int backlog_add(struct backlog *backlog, struct bytes bytes);
/* How many bytes are yet to be written. */
uint64_t backlog_size(struct backlog *backlog);
/* Waits at most so long for all to be written. Returns how much is left, or as backlog_add(). */
int64_t backlog_wait(struct backlog *backlog, uint64_t ns);
/* Does not wait: the thread writes what is left for as long as ktr runs, and closes the copy. */
void backlog_close(struct backlog *backlog);
DEFINE_AUTO(struct backlog *, backlog_close)
