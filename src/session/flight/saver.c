#include "session/flight/saver.h"

#include <inttypes.h>
#include <pthread.h>

#include "base/escape.h"
#include "render/outlet.h"
#include "session/destination.h"
#include "session/flight/store.h"
#include "session/recording.h"
#include "session/terminal.h"
#include "tracefs/tracedir.h"

/* A file goes on for this long after its incident. */
#define TAIL_NS (250 * NS_PER_MS)
/* A flood of lines could block the watch, and would tell no more than their count. */
#define UNSAVED_LINES_A_SECOND 20
#define MOST_UNREAD_BYTES (1 << 20)

struct job {
	struct incident incident; /* without a condition for a request */
	uint64_t number;          /* of the incident */
	uint64_t from, to;
	char *path; /* once it is saved */
	struct stat file;
};

struct jobs {
	struct job *items;
	size_t count, capacity;
};

struct saver {
	struct saver_settings settings;
	pthread_t thread;
	uint64_t last_file_number;

	pthread_mutex_t lock; /* guards all below */
	pthread_cond_t has_news;
	struct jobs waiting, kept; /* in order of arrival; a job stays waiting while it is saved */
	bool is_saving;            /* the first that waits */
	uint64_t watermark;        /* UINT64_MAX at the end */
	uint64_t incidents, failures;
	uint64_t second, lines_in_second;
};

static void print_incident(const struct saver *saver, const struct job *job, const char *outcome)
{
	const struct incident *incident = &job->incident;
	CLEANUP(buffer_free) struct buffer line = {0};

	buffer_printf(&line, "incident %" PRIu64 " at ", job->number);
	add_timestamp(&line, incident->start, (struct time_style){0}, 0);
	buffer_add_text(&line, ": ");
	escape_for_terminal(&line, bytes_of(incident->name));
	if (incident->condition->kind == WHEN_SPAN)
		buffer_printf(&line, " took %s", show_duration(incident_length(incident)).text);
	if (incident->condition->kind == WHEN_VALUE)
		buffer_printf(&line, " was %s%" PRIu64, incident->value.is_negative ? "-" : "",
			      incident->value.magnitude);
	buffer_add_text(&line, " in ");
	escape_for_terminal(&line, bytes_of(incident->comm));
	buffer_printf(&line, "-%d; ", incident->pid);
	escape_for_terminal(&line, bytes_of(outcome));
	buffer_add_char(&line, '\n');
	send_text(saver->settings.lines, buffer_bytes(&line));
}

static void print_unsaved(struct saver *saver, const struct job *job)
{
	pthread_mutex_lock(&saver->lock);
	uint64_t second = MAX(saver->second, job->incident.end / NS_PER_S);
	uint64_t lines = saver->lines_in_second =
		second == saver->second ? saver->lines_in_second + 1 : 1;

	saver->second = second;
	pthread_mutex_unlock(&saver->lock);
	if (lines <= UNSAVED_LINES_A_SECOND &&
	    backlog_size(saver->settings.lines) < MOST_UNREAD_BYTES)
		print_incident(saver, job,
			       TEXT("not among the %s %" PRIu64 "%s",
				    condition_ranks(job->incident.condition) ? "worst" : "first",
				    saver->settings.keep,
				    lines == UNSAVED_LINES_A_SECOND
					    ? "; more like it this second are only counted"
					    : ""));
}

/* Of equals, the earlier counts as worse, so the first few of an event are kept. */
static bool is_worse(const struct job *a, const struct job *b)
{
	uint64_t first = a->incident.severity, second = b->incident.severity;

	return first != second ? first > second : a->number < b->number;
}

static size_t count_worse(const struct jobs *jobs, const struct job *job)
{
	size_t count = 0;

	array_each (other, jobs)
		count += other->number && is_worse(other, job);
	return count;
}

static bool is_outranked(const struct saver *saver, const struct job *job)
{
	return job->number && count_worse(&saver->kept, job) + count_worse(&saver->waiting, job) >=
				      saver->settings.keep;
}

static struct job take_out(struct jobs *jobs, struct job *job)
{
	struct job taken = *job;

	memmove(job, job + 1, (jobs->items + --jobs->count - job) * sizeof(*job));
	return taken;
}

/* Of the incidents from index `first` on. A zeroed job unless there are more than `limit`. */
static struct job take_out_mildest(struct jobs *jobs, size_t first, uint64_t limit)
{
	struct job *mildest = NULL;
	size_t count = 0;

	for (struct job *job = jobs->items + first; job < jobs->items + jobs->count; job++) {
		count += job->number != 0;
		if (job->number && (!mildest || is_worse(mildest, job)))
			mildest = job;
	}
	return mildest && count > limit ? take_out(jobs, mildest) : (struct job){0};
}

void saver_add_incident(struct saver *saver, const struct incident *incident)
{
	uint64_t lead = MIN(saver->settings.lead_ns, incident->start);

	pthread_mutex_lock(&saver->lock);
	struct job job = {*incident, ++saver->incidents, incident->start - lead,
			  incident->end + TAIL_NS};

	if (!is_outranked(saver, &job) && array_add(&saver->waiting, job)) {
		job = take_out_mildest(&saver->waiting, saver->is_saving, saver->settings.keep);
		pthread_cond_signal(&saver->has_news);
	}
	pthread_mutex_unlock(&saver->lock);
	if (job.number)
		print_unsaved(saver, &job);
}

static struct job request_for_now(const struct saver_settings *settings)
{
	uint64_t now = window_now(settings->window), length = settings->last_ns;

	return (struct job){.from = length ? now - MIN(now, length) : 0, .to = now};
}

void saver_add_request(struct saver *saver)
{
	struct job job = request_for_now(&saver->settings);

	pthread_mutex_lock(&saver->lock);
	saver->failures += !array_add(&saver->waiting, job);
	pthread_mutex_unlock(&saver->lock);
}

void saver_set_watermark(struct saver *saver, uint64_t ts)
{
	pthread_mutex_lock(&saver->lock);
	saver->watermark = ts;
	if (saver->waiting.count || ts == UINT64_MAX)
		pthread_cond_signal(&saver->has_news);
	pthread_mutex_unlock(&saver->lock);
}

static struct store_order order_for(const struct saver_settings *settings, const struct job *job)
{
	return (struct store_order){settings->window, job->from,
				    job->to,          job->number ? &job->incident : NULL,
				    settings->output, settings->messages,
				    settings->last_ns};
}

int save_the_last(const struct saver_settings *settings, const char *view, struct error *err)
{
	struct job job = request_for_now(settings);
	struct store_order order = order_for(settings, &job);
	struct stored stored;

	order.view = view;
	int result = store(&order, &stored, err);

	free(stored.path);
	return result;
}

static void keep_file(struct saver *saver, struct job job, bool is_cut)
{
	CLEANUP(buffer_free) struct buffer outcome = {0};

	buffer_printf(&outcome, "saved to %s%s", job.path, is_cut ? " without its beginning" : "");
	pthread_mutex_lock(&saver->lock);
	take_out(&saver->waiting, saver->waiting.items);
	saver->is_saving = false;
	bool is_listed = array_add(&saver->kept, job);
	struct job surplus = take_out_mildest(&saver->kept, 0, saver->settings.keep);

	pthread_mutex_unlock(&saver->lock);
	if (surplus.path && remove_own_file(surplus.path, &surplus.file))
		buffer_printf(&outcome, ", in place of %s", surplus.path);
	print_incident(saver, &job, buffer_text(&outcome));
	free(is_listed ? surplus.path : job.path);
}

/* A file of an earlier run is never replaced: it may be the only one of its incident. */
static struct stored save_numbered(struct saver *saver, const struct job *job)
{
	struct store_order order = order_for(&saver->settings, job);
	struct stored stored;
	struct error err;

	if (is_stream(order.output))
		order.output = DEFAULT_RECORDING;
	order.last_number = &saver->last_file_number;
	if (!store(&order, &stored, &err))
		return stored;
	say_by(saver->settings.messages, "%s", err.message);
	pthread_mutex_lock(&saver->lock);
	saver->failures++;
	pthread_mutex_unlock(&saver->lock);
	return stored;
}

static void do_job(struct saver *saver, struct job job, bool is_wanted)
{
	struct stored stored = is_wanted ? save_numbered(saver, &job) : (struct stored){0};

	job.path = stored.path;
	job.file = stored.file;
	if (job.number && job.path) {
		keep_file(saver, job, stored.from > job.incident.start);
		return;
	}
	if (!is_wanted)
		print_unsaved(saver, &job);
	else if (job.number)
		print_incident(saver, &job, "not saved");
	free(job.path);
	pthread_mutex_lock(&saver->lock);
	take_out(&saver->waiting, saver->waiting.items);
	saver->is_saving = false;
	pthread_mutex_unlock(&saver->lock);
}

static void *work(void *context)
{
	struct saver *saver = context;
	const struct jobs *waiting = &saver->waiting;

	pthread_mutex_lock(&saver->lock);
	while (waiting->count || saver->watermark != UINT64_MAX) {
		if (!waiting->count || waiting->items->to >= saver->watermark) {
			pthread_cond_wait(&saver->has_news, &saver->lock);
			continue;
		}
		struct job job = waiting->items[0];
		bool is_wanted = !is_outranked(saver, &job);

		saver->is_saving = true;
		pthread_mutex_unlock(&saver->lock);
		do_job(saver, job, is_wanted);
		pthread_mutex_lock(&saver->lock);
	}
	pthread_mutex_unlock(&saver->lock);
	return NULL;
}

struct saver *saver_start(const struct saver_settings *settings, struct error *err)
{
	AUTO(free) struct saver *saver = calloc(1, sizeof(*saver));

	if (!saver) {
		fail_memory(err);
		return NULL;
	}
	*saver = (struct saver){*settings, .lock = PTHREAD_MUTEX_INITIALIZER,
				.has_news = PTHREAD_COND_INITIALIZER};
	errno = pthread_create(&saver->thread, NULL, work, saver);
	if (!errno)
		return take(saver);
	fail_errno(err, "cannot start a thread");
	return NULL;
}

void saver_finish(struct saver *saver, struct saver_totals *totals)
{
	const struct job *worst = NULL;

	saver_set_watermark(saver, UINT64_MAX);
	pthread_join(saver->thread, NULL);
	*totals = (struct saver_totals){saver->incidents, saver->kept.count, saver->failures};
	array_each (job, &saver->kept)
		worst = !worst || is_worse(job, worst) ? job : worst;
	snprintf(totals->worst, sizeof(totals->worst), "%s", worst ? worst->path : "");
	array_each (job, &saver->kept)
		free(job->path);
	array_free(&saver->kept);
	array_free(&saver->waiting);
	free(saver);
}
