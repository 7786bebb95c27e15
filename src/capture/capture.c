#include "capture/capture.h"

#include <poll.h>

#include "base/io.h"
#include "capture/command/exit_watch.h"
#include "capture/overhead/usage.h"
#include "capture/pauses/watch.h"
#include "capture/probes/counted_strings.h"
#include "capture/probes/sieve.h"
#include "capture/setup/setup.h"
#include "capture/setup/snapshots.h"
#include "file/census.h"

#define FILE_PERIOD_NS (500 * NS_PER_MS)
#define LIVE_PERIOD_NS (125 * NS_PER_MS)
/* A flush can take a while, and none should hold up the end. */
#define LAST_FLUSH_NS (200 * NS_PER_MS)

/* Counts what the parts write, on its way to the sink. */
struct tally {
	struct sink sink;
	struct sink *onward;
	uint32_t stacks_buffer;
	_Atomic uint64_t events, lost, lost_stacks;
};

struct capture {
	struct setup setup;
	struct tally tally;
	struct exit_watch *exit_watch;   /* if only the command is recorded */
	struct pause_watch *pause_watch; /* unless there is no tracefs */
	struct sink *string_cutter;
	struct sieve *sieve; /* or NULL */
	struct usage usage;
	int signals;
	struct stop_signal stop;
	uint64_t started_ns;
	uint64_t drained_to, watermark;
	struct buffer worst_case;
};

/* Declares `at`, a pointer to each part that has `hook`. */
/* NOLINTBEGIN(bugprone-macro-parentheses): these are names */
#define each_part_with(at, setup, hook)                                                          \
	for (struct joined_part *at = (setup)->parts; at < (setup)->parts + (setup)->part_count; \
	     at++)                                                                               \
		if (at->part->hook)
/* NOLINTEND(bugprone-macro-parentheses) */

struct capture *capture_open(const struct plan *plan, const struct warnings *warnings,
			     struct error *err)
{
	struct capture *capture = calloc(1, sizeof(*capture));

	if (!capture) {
		fail_memory(err);
		return NULL;
	}
	capture->setup = (struct setup){plan, SETUP_TO_RECORD, warnings};
	capture->signals = signals_open(err);
	if (capture->signals >= 0 && !setup_build(&capture->setup, err)) {
		if (!signals_take(capture->signals).number)
			return capture;
		fail(err, "interrupted before the recording began");
	}
	capture_close(capture);
	return NULL;
}

static int tally_batch(struct sink *sink, const struct batch *batch, struct error *err)
{
	struct tally *tally = container_of(sink, struct tally, sink);
	struct lane_census census = census_of_batch(batch);

	tally->events += census.events;
	*(batch->buffer == tally->stacks_buffer ? &tally->lost_stacks : &tally->lost) +=
		census.lost;
	return sink_batch(tally->onward, batch, err);
}

static int watch_pauses(struct capture *capture, struct error *err)
{
	struct setup *setup = &capture->setup;
	const struct tracedir *dirs[MAX_INSTANCES];

	if (!setup->buffer_count)
		return 0;
	for (size_t i = 0; i < setup->buffer_count; i++)
		dirs[i] = setup->instances[i]->dir;
	capture->pause_watch = pause_watch_open(setup->top, dirs, setup->buffer_count,
						&setup->collector.news, setup->warnings, err);
	return capture->pause_watch ? 0 : -1;
}

/*
 * The start is stated again, as writing the header and readying the parts can take seconds. Readers
 * would count those as time in which nothing happened.
 */
static int begin(struct capture *capture, struct error *err)
{
	struct setup *setup = &capture->setup;

	if (!usage_start(&capture->usage, &setup->collector.news))
		return fail_memory(err);
	if (collector_mark_start(&setup->collector, setup_main_dir(setup), err))
		return -1;
	uint64_t ts = meta_get_number(&setup->collector.news, META_START);

	members_start(setup->members, ts);
	each_part_with(at, setup, start) if (at->part->start(at->state, ts, err)) return -1;
	capture->started_ns = monotonic_ns();
	if (setup_turn_on(setup, err))
		return -1;
	pause_watch_follow(capture->pause_watch, ts);
	each_part_with(at, setup,
		       tracing_is_on) if (at->part->tracing_is_on(at->state, err)) return -1;
	return setup_let_command_go(setup, err);
}

int capture_start(struct capture *capture, struct sink *sink, struct error *err)
{
	static const struct sink_ops tally_ops = {.batch = tally_batch};
	struct setup *setup = &capture->setup;

	if (watch_pauses(capture, err))
		return -1;
	capture->sieve = take(setup->context.sieve);
	if (!(capture->string_cutter = counted_strings_sink(sieve_sink(capture->sieve, sink))))
		return fail_memory(err);
	sink = pause_watch_sink(capture->pause_watch, capture->string_cutter);
	capture->tally.sink.ops = &tally_ops;
	capture->tally.onward = sink;
	capture->tally.stacks_buffer = setup->context.stacks_buffer;
	setup->context.sink = &capture->tally.sink;
	capture->usage = (struct usage){&setup->targets, setup->workload.pid};
	if (setup->workload.pid &&
	    !meta_set_number(&setup->collector.news, META_COMMAND_PID, setup->targets.command))
		return fail_memory(err);
	if (collector_mark_start(&setup->collector, setup_main_dir(setup), err) ||
	    collector_start(&setup->collector, sink, err))
		return -1;
	each_part_with(at, setup, get_ready) if (at->part->get_ready(at->state, err)) return -1;
	if (setup->targets.shared.command && !setup->targets.shared.whole_machine)
		capture->exit_watch = exit_watch_start(setup->workload.pid);
	return begin(capture, err);
}

static int admit(struct capture *capture, struct error *err)
{
	struct setup *setup = &capture->setup;
	struct newcomers newcomers;

	if (members_admit(setup->members, &newcomers, err))
		return -1;
	array_each (one, &newcomers)
		each_part_with(at, setup, adopt) if (at->part->adopt(at->state, one->process,
								     one->ts, err)) return -1;
	return 0;
}

static int note_tasks_and_usage(struct capture *capture, bool is_last, struct error *err)
{
	struct setup *setup = &capture->setup;

	if (members_flush(setup->members, is_last, err))
		return -1;
	return usage_note(&capture->usage, is_last, &setup->collector.news) ? 0 : fail_memory(err);
}

/*
 * An event gets its time before it can be read, and its writer may be held up in between. So the
 * watermark stays one round behind what has been drained.
 */
static int flush(struct capture *capture, struct error *err)
{
	struct setup *setup = &capture->setup;
	struct collector *collector = &setup->collector;
	uint64_t watermark = capture->drained_to;

	if (collector_now(collector, &capture->drained_to, err) ||
	    readers_drain(collector->readers, capture->drained_to, err) ||
	    note_tasks_and_usage(capture, false, err) || admit(capture, err))
		return -1;
	each_part_with(at, setup, flush) if (at->part->flush(at->state, &watermark, err)) return -1;
	if (collector_write_news(collector, err))
		return -1;
	if (watermark <= capture->watermark)
		return 0;
	capture->watermark = watermark;
	return sink_watermark(collector->sink, watermark, err);
}

static void count(const struct capture *capture, struct capture_totals *totals)
{
	struct sieve_totals sieved = sieve_totals(capture->sieve);

	collector_count(&capture->setup.collector, totals);
	totals->events += capture->tally.events;
	totals->events -= MIN(pause_watch_withheld(capture->pause_watch), totals->events);
	totals->events -= MIN(sieved.dropped + sieved.lost, totals->events);
	totals->lost += capture->tally.lost + sieved.lost;
	totals->lost_stacks = capture->tally.lost_stacks;
	totals->was_stopped = pause_watch_has_stopped(capture->pause_watch);
	totals->buffer_bytes = capture->setup.buffer_size;
}

static bool is_over(struct capture *capture)
{
	const struct setup *setup = &capture->setup;

	capture->stop = signals_take(capture->signals);
	if (capture->stop.number || pause_watch_has_stopped(capture->pause_watch))
		return true;
	return setup->workload.pid ? workload_has_ended(&setup->workload)
				   : targets_are_gone(&setup->targets);
}

static int follow(struct capture *capture, const struct capture_watcher *watcher, struct error *err)
{
	enum {
		SIGNALS,
		ALARM,
		JOINS
	};
	struct pollfd waits[] = {
		[SIGNALS] = {capture->signals, POLLIN},
		[ALARM] = {readers_alarm(capture->setup.collector.readers), POLLIN},
		[JOINS] = {-1},
	};
	uint64_t period = watcher->is_live ? LIVE_PERIOD_NS : FILE_PERIOD_NS;
	uint64_t limit = capture->setup.plan->duration_ns, due = period;
	struct capture_totals totals;

	for (limit = limit ? limit : UINT64_MAX; !is_over(capture);) {
		uint64_t now = monotonic_ns() - capture->started_ns;

		if (now >= limit)
			break;
		if (due + LAST_FLUSH_NS > limit)
			due = limit;
		if (now < due && !waits[ALARM].revents) {
			uint64_t patience = members_await(capture->setup.members, &waits[JOINS]);
			uint64_t ns = MIN(due - now, patience);
			struct timespec pause = {ns / NS_PER_S, ns % NS_PER_S};

			if (ppoll(waits, COUNT_OF(waits), &pause, NULL) < 0 && errno != EINTR)
				return fail_errno(err, "cannot wait for the recording to end");
			if (admit(capture, err))
				return -1;
			continue;
		}
		if (flush(capture, err))
			return -1;
		due = now + period;
		count(capture, &totals);
		totals.elapsed_ns = monotonic_ns() - capture->started_ns;
		if (watcher->progress)
			watcher->progress(watcher->context, &totals);
	}
	return 0;
}

static int finish(struct capture *capture, struct error *err)
{
	struct setup *setup = &capture->setup;
	struct collector *collector = &setup->collector;

	each_part_with(at, setup, halt) at->part->halt(at->state);
	if (collector_mark_end(collector, setup_main_dir(setup),
			       exit_watch_ago(capture->exit_watch), err))
		return -1;
	each_part_with(at, setup, stop) if (at->part->stop(at->state, err)) return -1;
	if (tracer_keeps_worst_case(&setup->tracer) &&
	    collector_add_worst_case(collector, setup->tracer_instance->dir, &capture->worst_case,
				     err))
		return -1;
	const struct tracedir *dirs[] = {setup->own.dir, setup->unfiltered.dir,
					 setup->snapshot.dir};

	if (plan_has_histograms(setup->plan) &&
	    collector_add_histograms(collector, dirs, COUNT_OF(dirs), &capture->worst_case, err))
		return -1;
	/* Packing what is left is part of the recorder's work. */
	if (readers_drain(collector->readers, UINT64_MAX, err) ||
	    note_tasks_and_usage(capture, true, err))
		return -1;
	return collector_finish(collector, err) ? -1 : sieve_finish(capture->sieve, err);
}

int capture_run(struct capture *capture, const struct capture_watcher *watcher,
		struct capture_totals *totals, struct error *err)
{
	struct error later;
	int status = follow(capture, watcher, err);
	const struct tracer *tracer = &capture->setup.tracer;

	/* A tracer's own threads end when it does, so look their names up first. */
	if (!status && tracer->name && !tracer_follows_tasks(tracer))
		status = flush(capture, err);
	uint64_t elapsed =
		monotonic_ns() - capture->started_ns - exit_watch_ago(capture->exit_watch);

	pause_watch_halt(capture->pause_watch);
	if (setup_halt(&capture->setup, status ? &later : err) || status || finish(capture, err))
		status = -1;
	count(capture, totals);
	totals->elapsed_ns = elapsed;
	/* After a failure too, no thread may go on writing to the sink. */
	setup_release(&capture->setup);
	return status;
}

const char *capture_worst_case(struct capture *capture)
{
	return capture->worst_case.size ? buffer_text(&capture->worst_case) : NULL;
}

const char *capture_snapshot_owner(const struct capture *capture)
{
	return capture->setup.snapshot.dir ? journal_name(capture->setup.journal) : NULL;
}

int capture_close(struct capture *capture)
{
	struct setup *setup = &capture->setup;
	const struct warnings *warnings = setup->warnings;
	struct workload workload = {0};
	int status = 0;

	/* The kernel first: the command may take its time to end. */
	if (!setup->workload.is_held) {
		workload = setup->workload;
		setup->workload = (struct workload){0};
	}
	bool has_ended = workload.pid && !capture->stop.number && workload_has_ended(&workload);

	exit_watch_free(capture->exit_watch);
	setup_release(setup);
	pause_watch_close(capture->pause_watch);
	sink_free(capture->string_cutter);
	sieve_free(capture->sieve);
	setup_free(setup);
	if (workload.pid)
		status = has_ended ? workload_wait(&workload)
				   : workload_end(&workload, capture->stop, warnings);
	workload_free(&workload);
	close_at(&capture->signals);
	buffer_free(&capture->worst_case);
	free(capture);
	return status;
}
