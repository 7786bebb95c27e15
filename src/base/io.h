/* Whole reads and writes, and the clock. On failure these return -1 with errno set. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"

int write_all(int fd, const void *data, size_t size);
/* These return fewer bytes than asked only at the end of the file. */
ssize_t read_all(int fd, void *data, size_t size);
ssize_t pread_all(int fd, void *data, size_t size, uint64_t offset);
/* Appends a whole file, also one of /proc or tracefs that states no size. */
int read_file(const char *path, struct buffer *contents);
/* A nameless file in $TMPDIR, else /var/tmp, else /tmp. */
int open_scratch_file(void);

uint64_t monotonic_ns(void);
