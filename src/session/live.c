#include "session/live.h"

#include <fcntl.h>
#include <pthread.h>

#include "capture/command/signals.h"

/* Room for a burst, where there is no backlog. */
#define PIPE_SIZE (1 << 20)

struct live {
	const struct recording_settings *settings;
	struct recording_use *use;
	int read_end, write_end;
	pthread_t thread;
	_Atomic bool has_ended;
	int status;
	struct error failure;
	struct source *source;
	struct error source_failure;
};

static int add_to_backlog(void *backlog, struct bytes bytes)
{
	return backlog_add(backlog, bytes);
}

static struct sink *open_sink(struct recording_use *use, int fd, struct error *err)
{
	if (use->open_live)
		return use->open_live(use->context, fd, err);
	use->live_backlog = backlog_open(fd, err);
	return use->live_backlog ? ktr_sink_open_with(add_to_backlog, use->live_backlog, err)
				 : NULL;
}

static void *record(void *context)
{
	struct live *live = context;
	struct recording_use *use = live->use;
	AUTO(close) int write_end = take_fd(&live->write_end);

	use->live = open_sink(use, write_end, &live->failure);
	live->status = use->live ? recording_run(live->settings, use, &live->failure) : -1;
	sink_free(take(use->live));
	backlog_close(take(use->live_backlog));
	live->has_ended = true;
	return NULL;
}

struct live *live_start(const struct recording_settings *settings, struct recording_use *use,
			struct error *err)
{
	AUTO(live_free) struct live *live = calloc(1, sizeof(*live));
	int ends[2];

	if (!live) {
		fail_memory(err);
		return NULL;
	}
	*live = (struct live){settings, use, -1, -1};
	if (pipe2(ends, O_CLOEXEC)) {
		fail_errno(err, "cannot make a pipe");
		return NULL;
	}
	live->read_end = ends[0];
	live->write_end = ends[1];
	if (use->open_live)
		fcntl(live->write_end, F_SETPIPE_SZ, PIPE_SIZE);
	signals_block();
	errno = pthread_create(&live->thread, NULL, record, live);
	if (!errno)
		return take(live);
	fail_errno(err, "cannot start a thread");
	return NULL;
}

struct source *live_source(struct live *live)
{
	if (!live->source)
		live->source = source_open_fd(fcntl(live->read_end, F_DUPFD_CLOEXEC, 0),
					      SOURCE_ONCE, &live->source_failure);
	return live->source;
}

/* Ends the recording as SIGTERM would. Its last events are still to be read. */
static void live_stop(struct live *live)
{
	if (!live->has_ended)
		signals_request_stop();
}

int live_finish(struct live *live, int result, struct error *err)
{
	char unread[16 << 10];

	live_stop(live);
	/* The recording must not be left waiting for a reader. */
	while (read(live->read_end, unread, sizeof(unread)) > 0)
		;
	pthread_join(live->thread, NULL);
	if (!live->use->messages)
		signals_unblock();
	if (live->status < 0)
		*err = live->failure;
	else if (!live->source)
		*err = live->source_failure;
	return !live->source || result < 0 ? -1 : live->status;
}

void live_free(struct live *live)
{
	if (!live)
		return;
	source_close(live->source);
	close_at(&live->read_end);
	close_at(&live->write_end);
	free(live);
}
