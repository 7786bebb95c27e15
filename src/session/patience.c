#include "session/patience.h"

#include <poll.h>

#include "base/io.h"
#include "base/thread.h"
#include "capture/command/signals.h"
#include "session/terminal.h"

#define GRACE_NS (3 * NS_PER_S)
/* sudo and timeout can each deliver one signal twice. */
#define ECHO_NS NS_PER_S

bool patience_lasts(struct patience *patience, bool has_progressed)
{
	uint64_t now = monotonic_ns();

	if (signals_take_stop()) {
		if (patience->asked_ns && now - patience->asked_ns > ECHO_NS)
			return false;
		if (!patience->asked_ns)
			patience->asked_ns = patience->progress_ns = now;
	}
	if (has_progressed)
		patience->progress_ns = now;
	return !patience->asked_ns || now - patience->progress_ns < GRACE_NS;
}

void patience_end(const struct patience *patience)
{
	if (patience->asked_ns)
		signals_put_stop_back();
}

int await_reader(struct backlog *backlog, struct error *err)
{
	CLEANUP(patience_end) struct patience patience = {0};
	int64_t left;

	for (int64_t before = 0; (left = backlog_wait(backlog, PATIENCE_STEP_NS)) > 0;
	     before = left)
		if (!patience_lasts(&patience, left < before))
			return fail(err,
				    "gave up on the output's reader, which has %s left to take",
				    show_size(left).text);
	return left ? fail_errno(err, "cannot write the recording") : 0;
}

struct watch {
	int screen;
	bool is_asked;
};

/* Counts only the time in which an output is full, so that no work is cut short. */
static void *watch(void *context)
{
	const struct watch *given = context;
	bool is_asked = given->is_asked;
	int screen = given->screen;

	free(context);
	for (uint64_t waited = 0; waited < GRACE_NS; usleep(PATIENCE_STEP_NS / NS_PER_US)) {
		is_asked = is_asked || signals_have_stop();
		if (is_asked &&
		    (is_full(STDOUT_FILENO) || is_full(STDERR_FILENO) || is_full(screen)))
			waited += PATIENCE_STEP_NS;
	}
	/* A terminal is most likely the one that is stuck. */
	if (!isatty(STDERR_FILENO) && !is_full(STDERR_FILENO))
		say("gave up on the output's reader");
	signals_die();
	return NULL;
}

void end_if_stuck(int screen)
{
	struct watch *given = malloc(sizeof(*given));
	pthread_t thread;

	if (!given)
		return;
	*given = (struct watch){screen, signals_have_stop()};
	if (start_thread_without_signals(&thread, watch, given))
		free(given);
	else
		pthread_detach(thread);
}
