#include "base/backlog.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <time.h>

#include "base/io.h"
#include "base/thread.h"
#include "base/units.h"

/* Small enough that a serial line shows progress every two seconds. */
#define LARGEST_WRITE (16 << 10)

struct parcel {
	struct parcel *next;
	size_t size, written;
	char bytes[];
};

struct backlog {
	int fd;
	pthread_mutex_t lock; /* guards all below */
	pthread_cond_t has_work, is_done;
	struct parcel *first, *last;
	uint64_t size;
	int write_error;
	bool is_closed;
};

static void backlog_free(struct backlog *backlog)
{
	while (backlog->first) {
		struct parcel *parcel = backlog->first;

		backlog->first = parcel->next;
		free(parcel);
	}
	close_at(&backlog->fd);
	pthread_cond_destroy(&backlog->has_work);
	pthread_cond_destroy(&backlog->is_done);
	pthread_mutex_destroy(&backlog->lock);
	free(backlog);
}

/* Another program may have made a shared descriptor non-blocking. */
static ssize_t write_some(int fd, const char *data, size_t size)
{
	ssize_t written;

	while ((written = write(fd, data, size)) < 0 && (errno == EAGAIN || errno == EINTR))
		poll(&(struct pollfd){fd, POLLOUT}, 1, -1);
	return written;
}

/* Called with the lock, which it does without while it writes. */
static void write_next(struct backlog *backlog)
{
	struct parcel *parcel = backlog->first;

	pthread_mutex_unlock(&backlog->lock);
	ssize_t written = write_some(backlog->fd, parcel->bytes + parcel->written,
				     MIN(parcel->size - parcel->written, LARGEST_WRITE));
	int code = errno;

	pthread_mutex_lock(&backlog->lock);
	if (written < 0) {
		backlog->write_error = code;
		return;
	}
	backlog->size -= written;
	parcel->written += written;
	if (parcel->written == parcel->size) {
		backlog->first = parcel->next;
		free(parcel);
	}
}

static bool has_work(const struct backlog *backlog)
{
	return backlog->first && !backlog->write_error;
}

static void *work(void *context)
{
	struct backlog *backlog = context;

	pthread_mutex_lock(&backlog->lock);
	while (has_work(backlog) || !backlog->is_closed) {
		if (has_work(backlog)) {
			write_next(backlog);
			continue;
		}
		pthread_cond_broadcast(&backlog->is_done);
		pthread_cond_wait(&backlog->has_work, &backlog->lock);
	}
	pthread_mutex_unlock(&backlog->lock);
	backlog_free(backlog);
	return NULL;
}

struct backlog *backlog_open(int fd, struct error *err)
{
	struct backlog *backlog = malloc(sizeof(*backlog));
	pthread_condattr_t monotonic;
	pthread_t thread;

	if (!backlog) {
		fail_memory(err);
		return NULL;
	}
	*backlog = (struct backlog){fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1),
				    PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
	pthread_condattr_init(&monotonic);
	pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
	pthread_cond_init(&backlog->is_done, &monotonic);
	if (backlog->fd >= 0 && !(errno = start_thread_without_signals(&thread, work, backlog))) {
		pthread_detach(thread);
		return backlog;
	}
	fail_errno(err, "cannot start a thread to write with");
	backlog_free(backlog);
	return NULL;
}

int backlog_add(struct backlog *backlog, struct bytes bytes)
{
	AUTO(free) struct parcel *parcel = malloc(sizeof(*parcel) + bytes.size);

	if (!parcel)
		return -1;
	*parcel = (struct parcel){.size = bytes.size};
	memcpy(parcel->bytes, bytes.data, bytes.size);
	pthread_mutex_lock(&backlog->lock);
	int code = backlog->write_error;

	if (!code && bytes.size) {
		*(backlog->first ? &backlog->last->next : &backlog->first) = parcel;
		backlog->last = take(parcel);
		backlog->size += bytes.size;
		pthread_cond_signal(&backlog->has_work);
	}
	pthread_mutex_unlock(&backlog->lock);
	errno = code;
	return code ? -1 : 0;
}

uint64_t backlog_size(struct backlog *backlog)
{
	pthread_mutex_lock(&backlog->lock);
	uint64_t size = backlog->write_error ? 0 : backlog->size;

	pthread_mutex_unlock(&backlog->lock);
	return size;
}

int64_t backlog_wait(struct backlog *backlog, uint64_t ns)
{
	uint64_t end = monotonic_ns() + ns;
	struct timespec limit = {end / NS_PER_S, end % NS_PER_S};

	pthread_mutex_lock(&backlog->lock);
	while (has_work(backlog) &&
	       !pthread_cond_timedwait(&backlog->is_done, &backlog->lock, &limit))
		;
	int64_t left = backlog->write_error ? -1 : (int64_t)backlog->size;

	errno = backlog->write_error;
	pthread_mutex_unlock(&backlog->lock);
	return left;
}

void backlog_close(struct backlog *backlog)
{
	if (!backlog)
		return;
	pthread_mutex_lock(&backlog->lock);
	backlog->is_closed = true;
	pthread_cond_signal(&backlog->has_work);
	pthread_mutex_unlock(&backlog->lock);
}
