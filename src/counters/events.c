#include "counters/events.h"

#include <sys/ioctl.h>

#include "capture/host.h"
#include "capture/perf/ring.h"

static int open_part(const struct count_events *events, const struct count *count,
		     const struct count_part *part, uint32_t place)
{
	struct perf_event_attr attr = {
		.type = count->type,
		.config = part->config,
		.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
		.disabled = 1,
		.inherit = !events->is_machine,
		.enable_on_exec = events->starts_at_exec,
		/* A clock runs on in the kernel whatever is asked, so this only spares it root. */
		.exclude_kernel = count->is_user_only || (count->is_time && !count->needs_kernel),
		.exclude_hv = count->is_user_only,
	};

	return events->is_machine ? perf_open(&attr, -1, (int)place)
				  : perf_open(&attr, (pid_t)place, part->cpu);
}

static void close_from(struct count *count, size_t first)
{
	while (count->fds.count > first)
		close_at(&count->fds.items[--count->fds.count]);
}

/* All its parts or none. Returns -1 with errno set. */
static int open_at(const struct count_events *events, struct count *count, uint32_t place)
{
	size_t first = count->fds.count;

	if (!array_reserve(&count->fds, first + count->parts.count))
		return -1;
	array_each (part, &count->parts) {
		int fd = open_part(events, count, part, place);

		if (fd < 0) {
			close_from(count, first);
			return -1;
		}
		count->fds.items[count->fds.count++] = fd;
	}
	return 0;
}

static int fail_to_count(const struct count_events *events, const struct count *count,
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
		events->is_machine
			? "kernel.perf_event_paranoid of 0 or less"
			: "a process of your own and kernel.perf_event_paranoid of 2 or less");
}

static bool means_unsupported(int code)
{
	return code == ENOENT || code == EOPNOTSUPP || code == EINVAL || code == ENXIO ||
	       code == ENODEV;
}

/* Returns -1 with errno set. */
static int open_as_allowed(const struct count_events *events, struct count *count, uint32_t place)
{
	if (!open_at(events, count, place))
		return 0;
	if (errno != EACCES || count->is_user_only)
		return -1;
	count->is_user_only = true;
	return open_at(events, count, place);
}

/* The same. An event that is bound to a CPU finds the PMU of that one by itself. */
static int open_first(const struct count_events *events, struct count *count, uint32_t place)
{
	CLEANUP(ids_free) struct ids cpus = {0};
	struct error ignored;

	if (!parts_by_pmu(count->type, count->config, events->is_machine ? &cpus : &events->pmus,
			  &count->parts))
		return -1;
	if (!open_as_allowed(events, count, place))
		return 0;
	if (count->parts.count == 1 || !means_unsupported(errno) ||
	    read_online_cpus(&cpus, &ignored) || !parts_by_cpu(count->config, &cpus, &count->parts))
		return -1;
	return open_as_allowed(events, count, place);
}

static int open_count(const struct count_events *events, struct count *count,
		      const struct ids *places, struct error *err)
{
	for (size_t i = 0; count->state == COUNT_OPEN && i < places->count; i++) {
		bool is_first = !count->fds.count && !events->has_kept_any;
		int status = (is_first ? open_first : open_at)(events, count, places->items[i]);

		if (status && errno == ESRCH)
			continue;
		if (status && (events->has_kept_any || !means_unsupported(errno)))
			return fail_to_count(events, count, err);
		/* Even if only one kind of core lacks it: the others' share is no count. */
		if (status || (count->is_user_only && count->needs_kernel)) {
			count->state = status ? COUNT_UNSUPPORTED : COUNT_FORBIDDEN;
			close_from(count, 0);
		}
	}
	return 0;
}

int count_events_open(struct count_events *events, const struct ids *places, struct error *err)
{
	array_each (count, &events->counting->counts) {
		if (open_count(events, count, places, err)) {
			count_events_drop(events);
			return -1;
		}
	}
	return 0;
}

void count_events_keep(struct count_events *events)
{
	array_each (count, &events->counting->counts)
		for (; count->kept_fds < count->fds.count; count->kept_fds++)
			if (!events->starts_at_exec)
				ioctl(count->fds.items[count->kept_fds], PERF_EVENT_IOC_ENABLE, 0);
	events->has_kept_any = true;
	events->starts_at_exec = false;
}

void count_events_drop(struct count_events *events)
{
	array_each (count, &events->counting->counts)
		close_from(count, count->kept_fds);
}

void count_events_stop(const struct count_events *events)
{
	array_each (count, &events->counting->counts)
		array_each (fd, &count->fds)
			ioctl(*fd, PERF_EVENT_IOC_DISABLE, 0);
}

static int read_place(struct count *count, const int *fds, struct error *err)
{
	struct count_reading whole = {.enabled_ns = UINT64_MAX}, part;

	for (size_t i = 0; i < count->parts.count; i++) {
		if (read(fds[i], &part, sizeof(part)) != sizeof(part))
			return fail_errno(err, "cannot read the counter %s", count->name);
		whole = count_join_parts(whole, part);
	}
	count_add_reading(count, whole);
	return 0;
}

int count_events_read(const struct count_events *events, struct error *err)
{
	array_each (count, &events->counting->counts)
		for (size_t at = 0; at < count->fds.count; at += count->parts.count)
			if (read_place(count, count->fds.items + at, err))
				return -1;
	return 0;
}
