/* Opens the counters, waits for the end, and reads them. */
#include "counters/counting.h"

#include <poll.h>

#include "base/io.h"
#include "capture/command/workload.h"
#include "capture/host.h"
#include "capture/members/choice.h"
#include "capture/perf/cpu_watch.h"
#include "capture/perf/drain.h"
#include "capture/perf/strays.h"
#include "capture/setup/buffer_size.h"
#include "capture/tasks.h"
#include "counters/events.h"
#include "event/context.h"

#define MAX_LISTINGS 8
/* Nothing signals a CPU's coming, a set-user-id exec, or the end of a process that is no child. */
#define CHECK_EVERY_NS (25 * NS_PER_MS)

struct session {
	struct counting *counting;
	const struct plan *plan;
	int signals;
	struct workload workload;
	struct count_events events;
	struct cpu_watch cpus;

	struct choice choice;
	struct part_targets targets;
	struct taps taps; /* they tell of tasks that lose their counters */
	struct drain drain;
	struct strays strays;
};

static int attach_to_cpus(struct session *session, struct error *err)
{
	const struct ids *asked = &session->plan->cpus, *online = &session->cpus.online;

	if (cpu_watch_poll(&session->cpus, monotonic_ns(), err))
		return -1;
	array_each (cpu, asked)
		if (!ids_contain(online, *cpu))
			return fail(err, "CPU %u is not online\nThe last that is online is CPU %u.",
				    *cpu, online->items[online->count - 1]);
	return count_events_open(&session->events, asked->count ? asked : online, err);
}

/*
 * A thread born meanwhile may or may not have inherited the counters, so all start over. Offspring
 * from `tick` on is taken too. Leaves `threads` at those that have them.
 */
static int attach_to_family(struct session *session, struct ids *processes, uint64_t tick,
			    struct ids *threads, struct error *err)
{
	CLEANUP(ids_free) struct ids listed = {0};

	for (int listing = 0; listing <= MAX_LISTINGS; listing++) {
		bool has_new = false;

		if (!strays_list(&session->strays, processes, tick, &listed))
			return fail_memory(err);
		array_each (thread, &listed)
			has_new |= !ids_contain(threads, *thread);
		session->counting->gaps[GAP_BIRTH].times += has_new && listing == MAX_LISTINGS;
		if (!has_new || listing == MAX_LISTINGS)
			break;
		threads->count = 0;
		count_events_drop(&session->events);
		if (!copy_ids(threads, &listed))
			return fail_memory(err);
		if (count_events_open(&session->events, threads, err))
			return -1;
	}
	return 0;
}

static int note_record(void *context, const struct pending *next, struct error *err)
{
	struct session *session = context;

	return strays_note(&session->strays, next->ring, next->record) ? 0 : fail_memory(err);
}

static void watch_tasks(struct session *session, const struct warnings *warnings)
{
	struct error err;

	session->taps = (struct taps){.targets = &session->targets, .clock = CLOCK_MONOTONIC};
	session->drain = (struct drain){note_record, session};
	if (taps_open(&session->taps, 8 * SMALLEST_PERF_RING, &err))
		warn(warnings, "a set-user-id program would go uncounted, and unnoticed: %s",
		     err.message);
	taps_enable(&session->taps, true);
}

static int attach_to_tasks(struct session *session, const struct warnings *warnings,
			   struct error *err)
{
	struct part_targets *targets = &session->targets;
	CLEANUP(ids_free) struct ids threads = {0};

	if (!list_core_pmus(PMU_FOLDER, &session->events.pmus))
		return fail_memory(err);
	if (session->plan->pids.count) {
		if (choice_open(&session->choice, session->plan, err))
			return -1;
		if (!choice_list(&session->choice, &targets->processes))
			return fail_memory(err);
		if (attach_to_family(session, &targets->processes, UINT64_MAX, &threads, err))
			return -1;
	} else {
		targets->command = session->workload.pid;
		session->events.starts_at_exec = true;
		if (!array_add(&threads, (uint32_t)targets->command))
			return fail_memory(err);
		if (count_events_open(&session->events, &threads, err))
			return -1;
	}
	watch_tasks(session, warnings);
	return 0;
}

static int attach(struct session *session, const struct warnings *warnings, struct error *err)
{
	allow_many_files();
	session->events =
		(struct count_events){session->counting, plan_covers_machine(session->plan)};
	array_each (count, &session->counting->counts)
		count->fires_elsewhere = !session->events.is_machine &&
					 count->type == PERF_TYPE_TRACEPOINT &&
					 event_fires_elsewhere(count->name);
	return session->events.is_machine ? attach_to_cpus(session, err)
					  : attach_to_tasks(session, warnings, err);
}

static void note_gap(struct session *session, enum count_gap_cause cause, uint64_t from,
		     bool is_mended)
{
	struct count_gaps *gaps = &session->counting->gaps[cause];

	count_events_keep(&session->events);
	gaps->times++;
	gaps->unmended += !is_mended;
	gaps->total_ns += is_mended ? monotonic_ns() - from : 0;
}

/* The counters of a CPU that went offline keep what they had counted. One on its way up refuses. */
static int mend_cpus(struct session *session, bool is_last, struct error *err)
{
	const struct ids *asked = &session->plan->cpus;
	struct error refusal;

	if (cpu_watch_poll(&session->cpus, monotonic_ns(), err))
		return -1;
	array_each (cpu, &session->cpus.cpus) {
		uint32_t id = cpu - session->cpus.cpus.items;

		if (!cpu->missed_from || (asked->count && !ids_contain(asked, id)))
			continue;
		bool is_over =
			!cpu->is_online ||
			!count_events_open(&session->events, &(struct ids){&id, 1}, &refusal);

		if (is_over || is_last) {
			note_gap(session, GAP_CPU, cpu->missed_from, is_over);
			cpu->missed_from = 0;
		}
	}
	return 0;
}

static bool recapture(struct session *session, const struct escape *escape)
{
	CLEANUP(ids_free) struct ids processes = {0}, threads = {0};
	uint64_t tick = proc_tick_at(session->taps.clock, escape->ts);
	struct error refusal;

	if (!array_add(&processes, escape->process))
		return false;
	bool is_mended = !attach_to_family(session, &processes, tick, &threads, &refusal);

	note_gap(session, GAP_EXEC, escape->ts, is_mended);
	for (size_t i = 0; is_mended && i < threads.count; i++) {
		session->strays.has_lost_records |=
			taps_add_task(&session->taps, (pid_t)threads.items[i]);
		if (!strays_follow(&session->strays, threads.items[i]))
			return false;
	}
	taps_prune(&session->taps);
	return true;
}

static int mend_tasks(struct session *session, struct error *err)
{
	if (drain_until(&session->drain, &session->taps, monotonic_ns(), err))
		return -1;
	array_each (escape, &session->strays.escapes)
		if (!recapture(session, escape))
			return fail_memory(err);
	session->strays.escapes.count = 0;
	session->counting->gaps[GAP_UNSEEN].times = session->strays.has_lost_records;
	return 0;
}

static int mend(struct session *session, bool is_last, struct error *err)
{
	return session->events.is_machine ? mend_cpus(session, is_last, err)
					  : mend_tasks(session, err);
}

static bool has_ended(const struct session *session)
{
	if (session->workload.pid)
		return workload_has_ended(&session->workload);
	return processes_are_gone(&session->choice.named);
}

static int await_end(struct session *session, uint64_t started, struct stop_signal *stop,
		     struct error *err)
{
	uint64_t limit = session->plan->duration_ns ? session->plan->duration_ns : UINT64_MAX;

	for (;;) {
		uint64_t elapsed = monotonic_ns() - started;

		*stop = signals_take(session->signals);
		if (stop->number || elapsed >= limit || has_ended(session))
			return 0;
		ppoll(&(struct pollfd){session->signals, POLLIN}, 1,
		      &(struct timespec){0, MIN(limit - elapsed, CHECK_EVERY_NS)}, NULL);
		if (mend(session, false, err))
			return -1;
	}
}

static int count_until_end(struct session *session, const struct warnings *warnings,
			   struct error *err)
{
	struct workload *workload = &session->workload;
	uint64_t started = monotonic_ns();
	struct stop_signal stop = {0};

	count_events_keep(&session->events);
	if (workload->pid && workload_release(workload, err))
		return -1;
	bool has_failed = await_end(session, started, &stop, err);

	count_events_stop(&session->events);
	session->counting->elapsed_ns = monotonic_ns() - started;
	has_failed = has_failed || mend(session, true, err);

	int status = !workload->pid ? 0
		     : !stop.number && workload_has_ended(workload)
			     ? workload_wait(workload)
			     : workload_end(workload, stop, warnings);

	return has_failed || count_events_read(&session->events, err) ? -1 : status;
}

static void session_free(struct session *session)
{
	workload_free(&session->workload);
	ids_free(&session->events.pmus);
	cpu_watch_free(&session->cpus);
	ids_free(&session->targets.processes);
	choice_free(&session->choice);
	taps_close(&session->taps);
	drain_free(&session->drain);
	strays_free(&session->strays);
	close_at(&session->signals);
	signals_unblock();
}

int counting_run(struct counting *counting, const struct plan *plan,
		 const struct warnings *warnings, struct error *err)
{
	CLEANUP(session_free)
	struct session session = {counting, plan, .signals = signals_open(err)};

	if (session.signals < 0)
		return -1;
	session.workload.placement = plan->placement;
	if (plan->command && (workload_find(&session.workload, plan->command, plan->user, err) ||
			      workload_fork(&session.workload, -1, plan->output_to_stderr, err)))
		return -1;
	return attach(&session, warnings, err) ? -1 : count_until_end(&session, warnings, err);
}

void counting_free(struct counting *counting)
{
	array_each (count, &counting->counts) {
		array_each (fd, &count->fds)
			close(*fd);
		array_free(&count->fds);
		array_free(&count->parts);
		free(count->name);
	}
	array_free(&counting->counts);
}
