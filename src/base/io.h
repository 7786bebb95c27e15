/* Whole reads and writes, which fail with -1 and errno set, and the clocks. */
#pragma once

#include <sys/types.h>
#include <time.h>

#include "base/buffer.h"

int write_all(int fd, const void *data, size_t size);
/* These return fewer bytes than asked only at the end of the file. */
ssize_t read_all(int fd, void *data, size_t size);
ssize_t pread_all(int fd, void *data, size_t size, uint64_t offset);
/* Appends a whole file, also one of /proc or tracefs that states no size. */
int read_file(const char *path, struct buffer *contents);
/* A nameless file in $TMPDIR, else /var/tmp, else /tmp. */
int open_scratch_file(void);

uint64_t timespec_ns(struct timespec time);
/* These give 0 for a clock or a process that is not there. */
uint64_t clock_ns(clockid_t clock);
uint64_t process_cpu_ns(pid_t process);
uint64_t monotonic_ns(void);
