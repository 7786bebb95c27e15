/* Opens the counters, waits for the end, and reads them. */
#include "capture/counting/counting.h"

#include <poll.h>
#include <sys/ioctl.h>

#include "base/io.h"
#include "capture/host.h"
#include "capture/sideband/ring.h"
#include "capture/tasks.h"
#include "capture/workload.h"

#define MAX_LISTINGS 8
/* Nothing signals the end of a process that is not ktr's child. */
#define CHECK_EVERY_NS (50 * NS_PER_MS)

struct session {
	struct counting *counting;
	const struct plan *plan;
	struct workload workload;
	struct ids processes;
	struct ids places; /* CPUs for the whole machine, else threads */
	bool starts_at_exec;
	int signals;
};

static void close_counts(struct counting *counting)
{
	array_each (count, &counting->counts) {
		array_each (fd, &count->fds)
			close(*fd);
		array_free(&count->fds);
	}
}

static int open_at(const struct session *session, const struct count *count, uint32_t place)
{
	bool is_cpu = plan_covers_machine(session->plan);
	struct perf_event_attr attr = {
		.type = count->type,
		.config = count->config,
		.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
		.disabled = 1,
		.inherit = !is_cpu,
		.enable_on_exec = session->starts_at_exec,
		/* A clock runs on in the kernel whatever is asked, so this only spares it root. */
		.exclude_kernel = count->is_user_only || (count->is_time && !count->needs_kernel),
		.exclude_hv = count->is_user_only,
	};

	return perf_open(&attr, is_cpu ? -1 : (pid_t)place, is_cpu ? (int)place : -1);
}

static int fail_to_count(const struct session *session, const struct count *count,
			 struct error *err)
{
	fail_errno(err, "cannot count %s", count->name);
	if (err->code == ENOSYS)
		return error_hint(err,
				  "The kernel lacks CONFIG_PERF_EVENTS, or a sandbox hides it.");
	if (err->code == EMFILE)
		return error_hint(err, "Each counter takes a file for each thread or CPU: "
				       "name fewer, or raise 'ulimit -n'.");
	if (err->code != EACCES && err->code != EPERM)
		return -1;
	return error_hint(
		err, "It takes root or CAP_PERFMON, or %s.",
		plan_covers_machine(session->plan)
			? "kernel.perf_event_paranoid of 0 or less"
			: "a process of your own and kernel.perf_event_paranoid of 2 or less");
}

static bool means_unsupported(int code)
{
	return code == ENOENT || code == EOPNOTSUPP || code == EINVAL || code == ENXIO ||
	       code == ENODEV;
}

static int open_count(const struct session *session, struct count *count, struct error *err)
{
	array_each (place, &session->places) {
		CLEANUP(close_at) int fd = open_at(session, count, *place);

		if (fd < 0 && errno == EACCES && !count->is_user_only && !count->fds.count) {
			count->is_user_only = true;
			fd = open_at(session, count, *place);
		}
		if (fd < 0 && errno == ESRCH)
			continue;
		if (fd < 0 && (count->fds.count || !means_unsupported(errno)))
			return fail_to_count(session, count, err);
		if (fd < 0 || (count->is_user_only && count->needs_kernel)) {
			count->state = fd < 0 ? COUNT_UNSUPPORTED : COUNT_FORBIDDEN;
			return 0;
		}
		if (!array_add(&count->fds, fd))
			return fail_memory(err);
		take_fd(&fd);
	}
	return 0;
}

static int open_counts(const struct session *session, struct error *err)
{
	array_each (count, &session->counting->counts)
		if (open_count(session, count, err))
			return -1;
	return 0;
}

static int list_cpus(struct session *session, struct error *err)
{
	CLEANUP(ids_free) struct ids online = {0};
	const struct ids *asked = &session->plan->cpus;

	if (read_online_cpus(&online, err))
		return -1;
	array_each (cpu, asked->count ? asked : &online) {
		if (!ids_contain(&online, *cpu))
			return fail(err, "CPU %u is not online\nThe last that is online is CPU %u.",
				    *cpu, online.items[online.count - 1]);
		if (!array_add(&session->places, *cpu))
			return fail_memory(err);
	}
	return 0;
}

/* Replaces `places`. Returns whether any is new, or -1. */
static int list_threads(struct session *session, struct error *err)
{
	CLEANUP(ids_free) struct ids before = session->places;
	bool has_new = false;

	session->places = (struct ids){0};
	array_each (process, &session->processes)
		if (process_list_threads((pid_t)*process, &session->places) && errno == ENOMEM)
			return fail_memory(err);
	array_each (thread, &session->places)
		has_new |= !ids_contain(&before, *thread);
	return has_new;
}

/* A thread born meanwhile may or may not have inherited the counters, so all start over. */
static int attach_to_processes(struct session *session, const struct warnings *warnings,
			       struct error *err)
{
	if (processes_find(&session->plan->pids, &session->processes, err))
		return -1;
	for (int listing = 0; listing < MAX_LISTINGS; listing++) {
		int has_new = list_threads(session, err);

		if (has_new <= 0)
			return has_new;
		close_counts(session->counting);
		if (open_counts(session, err))
			return -1;
	}
	warn(warnings, "threads keep being born, so some from just now may not be counted");
	return 0;
}

static int attach(struct session *session, const struct warnings *warnings, struct error *err)
{
	allow_many_files();
	if (session->plan->pids.count)
		return attach_to_processes(session, warnings, err);
	if (plan_covers_machine(session->plan))
		return list_cpus(session, err) ? -1 : open_counts(session, err);
	session->starts_at_exec = true;
	if (!array_add(&session->places, (uint32_t)session->workload.pid))
		return fail_memory(err);
	return open_counts(session, err);
}

static void switch_counts(const struct counting *counting, unsigned long request)
{
	array_each (count, &counting->counts)
		array_each (fd, &count->fds)
			ioctl(*fd, request, 0);
}

static bool has_ended(const struct session *session)
{
	if (session->workload.pid)
		return workload_has_ended(&session->workload);
	return processes_are_gone(&session->processes);
}

static struct stop_signal await_end(const struct session *session, uint64_t started)
{
	uint64_t limit = session->plan->duration_ns ? session->plan->duration_ns : UINT64_MAX;

	for (;;) {
		struct stop_signal stop = signals_take(session->signals);
		uint64_t elapsed = monotonic_ns() - started;

		if (stop.number || elapsed >= limit || has_ended(session))
			return stop;
		uint64_t pause = MIN(limit - elapsed,
				     session->processes.count ? CHECK_EVERY_NS : 60 * NS_PER_S);

		ppoll(&(struct pollfd){session->signals, POLLIN}, 1,
		      &(struct timespec){pause / NS_PER_S, pause % NS_PER_S}, NULL);
	}
}

static int read_counts(struct counting *counting, struct error *err)
{
	array_each (count, &counting->counts) {
		array_each (fd, &count->fds) {
			struct count_reading reading;

			if (read(*fd, &reading, sizeof(reading)) != sizeof(reading))
				return fail_errno(err, "cannot read the counter %s", count->name);
			count_add_reading(count, reading);
		}
	}
	return 0;
}

static int count_until_end(struct session *session, const struct warnings *warnings,
			   struct error *err)
{
	struct workload *workload = &session->workload;
	uint64_t started = monotonic_ns();

	if (!session->starts_at_exec)
		switch_counts(session->counting, PERF_EVENT_IOC_ENABLE);
	if (workload->pid && workload_release(workload, err))
		return -1;
	struct stop_signal stop = await_end(session, started);

	switch_counts(session->counting, PERF_EVENT_IOC_DISABLE);
	session->counting->elapsed_ns = monotonic_ns() - started;

	int status = !workload->pid ? 0
		     : !stop.number && workload_has_ended(workload)
			     ? workload_wait(workload)
			     : workload_end(workload, stop, warnings);

	return read_counts(session->counting, err) ? -1 : status;
}

static void session_free(struct session *session)
{
	workload_free(&session->workload);
	ids_free(&session->processes);
	ids_free(&session->places);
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
	if (plan->command && (workload_find(&session.workload, plan->command, plan->user, err) ||
			      workload_fork(&session.workload, -1, plan->output_to_stderr, err)))
		return -1;
	return attach(&session, warnings, err) ? -1 : count_until_end(&session, warnings, err);
}

void counting_free(struct counting *counting)
{
	close_counts(counting);
	array_each (count, &counting->counts)
		free(count->name);
	array_free(&counting->counts);
}
