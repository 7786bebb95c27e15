#include "base/io.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

#include "base/units.h"

#define AT_FILE_POSITION UINT64_MAX

int write_all(int fd, const void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t written = write(fd, (const char *)data + done, size - done);

		if (written < 0 && errno != EINTR)
			return -1;
		done += MAX(written, 0);
	}
	return 0;
}

static ssize_t fill(int fd, char *data, size_t size, uint64_t offset)
{
	size_t done = 0;

	while (done < size) {
		ssize_t got = offset == AT_FILE_POSITION
				      ? read(fd, data + done, size - done)
				      : pread(fd, data + done, size - done, (off_t)(offset + done));

		if (!got)
			break;
		if (got < 0 && errno != EINTR)
			return -1;
		done += MAX(got, 0);
	}
	return (ssize_t)done;
}

ssize_t read_all(int fd, void *data, size_t size)
{
	return fill(fd, data, size, AT_FILE_POSITION);
}

ssize_t pread_all(int fd, void *data, size_t size, uint64_t offset)
{
	return offset > (uint64_t)INT64_MAX - size ? 0 : fill(fd, data, size, offset);
}

int read_file(const char *path, struct buffer *contents)
{
	AUTO(close) int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return -1;
	for (size_t step = 4096;; step = MIN(step * 2, 1 << 20)) {
		char *room = buffer_reserve(contents, step);
		ssize_t got = room ? read_all(fd, room, step) : -1;

		if (got < 0)
			return -1;
		contents->size += got;
		if ((size_t)got < step)
			return 0;
	}
}

int open_scratch_file(void)
{
	const char *folders[] = {secure_getenv("TMPDIR"), "/var/tmp", "/tmp"};
	char path[PATH_MAX];

	for (size_t i = 0; i < COUNT_OF(folders); i++) {
		if (!folders[i])
			continue;
		snprintf(path, sizeof(path), "%s/ktr-XXXXXX", folders[i]);
		int fd = mkostemp(path, O_CLOEXEC);

		if (fd >= 0) {
			unlink(path);
			return fd;
		}
	}
	return -1;
}

uint64_t timespec_ns(struct timespec time)
{
	return time.tv_sec * NS_PER_S + time.tv_nsec;
}

uint64_t clock_ns(clockid_t clock)
{
	struct timespec now;

	return clock_gettime(clock, &now) ? 0 : timespec_ns(now);
}

uint64_t process_cpu_ns(pid_t process)
{
	clockid_t clock;

	return clock_getcpuclockid(process, &clock) ? 0 : clock_ns(clock);
}

uint64_t monotonic_ns(void)
{
	return clock_ns(CLOCK_MONOTONIC);
}
