/*
 * The recording fills a window. With a condition it also goes down a pipe, to a watch on this
 * thread. The saver gets the watch's incidents, and the requests that SIGUSR2 makes.
 */
#include "cli/flight/flight.h"

#include "capture/command/signals.h"
#include "engine/producers.h"
#include "session/destination.h"
#include "session/flight/saver.h"
#include "session/live.h"
#include "session/patience.h"
#include "session/terminal.h"

#define LARGEST_DEFAULT_CAPACITY (256 << 20)
#define DEFAULT_LEAD_NS NS_PER_S
/* The longest span that is surely saved with its beginning, if twice the threshold is not more. */
#define LONGEST_SPAN_NS (20 * NS_PER_S)
/* From a request or an incident until the saver has copied its events. */
#define SAVING_DELAY_NS (3 * NS_PER_S)

struct flight {
	const struct flight_settings *settings;
	const struct recording_settings *recording;
	struct saver_settings saving;
	struct saver *saver;
	struct condition_watch condition_watch;
	struct warnings warnings; /* for a plugin that makes the span */
	bool has_begun, was_stopped;
};

static void flight_free(struct flight *flight)
{
	window_free(flight->saving.window);
	condition_watch_free(&flight->condition_watch);
	backlog_close(flight->saving.lines);
	backlog_close(flight->saving.messages);
}

static void announce(const struct flight_settings *settings, struct backlog *messages)
{
	if (settings->when.text)
		say_by(messages, "waiting for %s; kill -USR2 %d saves a file at once",
		       settings->when.text, getpid());
	else
		say_by(messages, "keeping the last %s; kill -USR2 %d saves it",
		       (settings->last_ns ? show_duration(settings->last_ns)
					  : show_size(settings->last_bytes))
			       .text,
		       getpid());
}

static void on_watermark(void *context, uint64_t ts)
{
	struct flight *flight = context;

	if (!flight->has_begun)
		announce(flight->settings, flight->saving.messages);
	flight->has_begun = true;
	if (signals_take_save_request())
		saver_add_request(flight->saver);
	saver_set_watermark(flight->saver, ts);
}

static void on_incident(void *context, const struct incident *incident)
{
	saver_add_incident(((struct flight *)context)->saver, incident);
}

static struct sink *open_sink(void *window, int fd, struct error *err)
{
	return window_open_sink(window, fd, err);
}

static int record_and_watch(struct flight *flight, struct error *err)
{
	struct recording_use use = {.no_file = true,
				    .no_status_line = true,
				    .open_live = open_sink,
				    .context = flight->saving.window,
				    .messages = flight->saving.messages};
	AUTO(live_free) struct live *live = live_start(flight->recording, &use, err);

	if (!live)
		return -1;
	struct source *source = live_source(live);
	int status = live_finish(
		live, source ? condition_watch_run(&flight->condition_watch, source, err) : -1,
		err);

	flight->was_stopped = use.totals.was_stopped;
	return status;
}

static int record_only(struct flight *flight, struct error *err)
{
	AUTO(sink_free) struct sink *sink = window_open_sink(flight->saving.window, -1, err);
	struct recording_use use = {sink, .no_file = true, .no_status_line = true,
				    .messages = flight->saving.messages};

	return sink ? recording_run(flight->recording, &use, err) : -1;
}

static int end_watch(struct flight *flight, const struct saver_totals *totals, struct error *err)
{
	CLEANUP(buffer_free) struct buffer line = {0};

	/* Ctrl-C ends a `| tee` as well, and the files and the status matter all the same. */
	if (flight->settings->when.kind == WHEN_SPAN &&
	    flight_sum_up(&flight->condition_watch, err) && err->code != EPIPE)
		return -1;
	buffer_printf(&line, "%s incident%s",
		      totals->incidents ? show_count(totals->incidents).text : "no",
		      plural(totals->incidents));
	if (totals->incidents)
		buffer_printf(&line, ", %s kept", show_count(totals->kept).text);
	if (totals->kept) {
		buffer_add_text(&line, "\nNext: ktr why");
		add_path_for_shell(&line, totals->worst);
	}
	say("%s", buffer_text(&line));
	return 0;
}

/* Saving takes as much again, and a small board has little to spare. */
static uint64_t default_capacity(void)
{
	uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);

	return MIN(LARGEST_DEFAULT_CAPACITY, memory / 16);
}

static struct window_settings size_window(struct flight *flight)
{
	const struct flight_settings *settings = flight->settings;
	struct window_settings window = {settings->last_ns, settings->last_bytes, on_watermark,
					 flight};

	if (settings->when.text && !settings->last_bytes)
		window.length_ns = flight->saving.lead_ns +
				   MAX(LONGEST_SPAN_NS, 2 * settings->when.threshold_ns);
	else if (settings->when.text)
		window.length_ns = 0;
	window.length_ns += window.length_ns ? SAVING_DELAY_NS : 0;
	window.capacity = window.capacity ? window.capacity : default_capacity();
	return window;
}

/* Also when the recording has failed: the moments before that are what --last is for. */
static int land(struct flight *flight, int status, struct saver_totals *totals, struct error *err)
{
	const struct saver_settings *saving = &flight->saving;
	bool is_watch = flight->settings->when.text;
	struct error lesser;

	if (status >= 0 && is_watch && (signals_take_save_request() || flight->was_stopped))
		saver_add_request(flight->saver);
	saver_finish(flight->saver, totals);
	if (!is_watch && (status >= 0 || flight->has_begun) &&
	    save_the_last(saving, recording_view(flight->recording).text,
			  status < 0 ? &lesser : err)) {
		if (status < 0)
			say_by(saving->messages, "%s", lesser.message);
		status = -1;
	}
	end_if_stuck(-1);
	await_text(saving->lines);
	await_text(saving->messages);
	return status;
}

static void listen_for_spans(void *context, struct model *model, span_handler *handle,
			     void *listener)
{
	struct flight *flight = context;
	struct producers *producers = arena_new(model->arena, struct producers);

	*producers =
		(struct producers){model, &flight->recording->registry, NULL, &flight->warnings};
	producers_listen(producers, flight->settings->when.subject, handle, listener);
}

/* An incident's files and connections have names only if it holds a list of those that are open. */
static uint64_t default_lead(const struct plan *plan)
{
	array_each (need, &plan->needs)
		if (!strcmp(need->name, "ktr:descriptor"))
			return RESTATE_AFTER_NS + DEFAULT_LEAD_NS;
	return DEFAULT_LEAD_NS;
}

static int fly(const struct flight_settings *settings, const struct recording_settings *recording,
	       struct error *err)
{
	CLEANUP(flight_free)
	struct flight flight = {
		settings,
		recording,
		{NULL, recording->output, settings->keep,
		 settings->last_ns ? settings->last_ns : default_lead(&recording->plan),
		 settings->last_ns},
		.condition_watch = {&settings->when, on_incident, &flight, listen_for_spans,
				    settings->watches_self},
	};
	struct window_settings window = size_window(&flight);
	struct saver_totals totals;

	/* Now, rather than when the one incident of the week has come. */
	if (output_check(recording->output, err) ||
	    !(flight.saving.lines = backlog_open(STDOUT_FILENO, err)) ||
	    !(flight.saving.messages = backlog_open(STDERR_FILENO, err)))
		return -1;
	flight.warnings = warnings_by(flight.saving.messages);
	if (!(flight.saving.window = window_new(&window)))
		return fail_memory(err);
	signals_block();
	if (!(flight.saver = saver_start(&flight.saving, err)))
		return -1;
	int status =
		settings->when.text ? record_and_watch(&flight, err) : record_only(&flight, err);

	status = land(&flight, status, &totals, err);
	if (status < 0 || (settings->when.text && end_watch(&flight, &totals, err)))
		return -1;
	return totals.failures ? fail(err, "%s file%s could not be saved as asked",
				      show_count(totals.failures).text, plural(totals.failures))
			       : status;
}

int flight_run(struct flight_settings *flight, struct recording_settings *recording,
	       struct error *err)
{
	if (flight_settle(flight, recording, err))
		return -1;
	return recording->dry_run ? recording_run(recording, &(struct recording_use){0}, err)
				  : fly(flight, recording, err);
}
