#include "capture/sideband/taps.h"

#include <inttypes.h>
#include <sys/ioctl.h>

#include "base/io.h"
#include "capture/buffer_size.h"
#include "capture/host.h"
#include "capture/tasks.h"

/* Every record takes this much of its ring, and time to copy. Events come far more often. */
#define STACK_COPY_AT_EVENT 8192
#define STACK_COPY_AT_SAMPLE 32768

#define TASK_RING_SIZE (512 << 10)
#define USUAL_RING (16 << 20)
#define USUAL_RING_WITHOUT_COPIES (2 << 20)

#define FORMAT_LOST (1U << 4) /* PERF_FORMAT_LOST, which older headers lack */

static long long read_setting(const char *name)
{
	CLEANUP(buffer_free) struct buffer path = {0};
	CLEANUP(buffer_free) struct buffer text = {0};

	buffer_printf(&path, "/proc/sys/kernel/%s", name);
	return read_file(buffer_text(&path), &text) ? 0 : strtoll(buffer_text(&text), NULL, 10);
}

static int fail_to_open(struct error *err)
{
	fail_errno(err, "cannot open a perf event");
	if (err->code == ENOSYS)
		return error_hint(err,
				  "The kernel lacks CONFIG_PERF_EVENTS, or a sandbox hides it.");
	if (err->code == EACCES || err->code == EPERM)
		return error_hint(
			err,
			"It takes root or CAP_PERFMON, or a lower kernel.perf_event_paranoid (now %lld).",
			read_setting("perf_event_paranoid"));
	if (err->code == EMFILE)
		return error_hint(
			err, "Each thread takes some for each CPU: raise 'ulimit -n', or use -a.");
	return -1;
}

static bool takes_stacks_on(const struct taps *taps, uint32_t cpu)
{
	return !taps->cpus->count || ids_contain(taps->cpus, cpu);
}

static void close_rings(struct taps *taps)
{
	int code = errno;

	array_each (ring, &taps->rings)
		ring_close(ring);
	taps->rings.count = 0;
	errno = code;
}

static int open_rings(struct taps *taps, const struct ids *online, size_t size)
{
	array_each (cpu, online) {
		size_t sizes[] = {MIN(size / 2, TASK_RING_SIZE),
				  takes_stacks_on(taps, *cpu) ? size : (size_t)getpagesize()};

		for (size_t i = 0; i < COUNT_OF(sizes); i++) {
			if (ring_open(&taps->rings.items[taps->rings.count], *cpu, sizes[i],
				      taps->clock)) {
				close_rings(taps);
				return -1;
			}
			taps->rings.count++;
		}
	}
	return 0;
}

/* Returns -1 with errno set. */
static int open_event(struct taps *taps, struct tap *tap, pid_t pid, struct ring *ring,
		      const char *filter)
{
	/* Until its exec, the command is a copy of ktr, whose stacks are of no interest. */
	tap->attr.enable_on_exec = !ring_holds_tasks(taps, ring) && pid == taps->targets->command;

	CLEANUP(close_at) int fd = perf_open(&tap->attr, pid, ring->cpu);
	uint64_t id;

	if (fd < 0 && errno == EINVAL && tap->attr.read_format) {
		tap->attr.read_format = 0;
		fd = perf_open(&tap->attr, pid, ring->cpu);
	}
	if (fd < 0)
		return errno == ESRCH ? 0 : -1;
	if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) || ioctl(fd, PERF_EVENT_IOC_ID, &id) ||
	    (filter && ioctl(fd, PERF_EVENT_IOC_SET_FILTER, filter)) ||
	    !map_put(&taps->by_id, id, tap) ||
	    !array_add(&taps->events, (struct tap_event){fd, ring, tap->attr.enable_on_exec}))
		return -1;
	take_fd(&fd);
	return 0;
}

static int open_on_ring(struct taps *taps, struct tap *tap, struct ring *ring, const char *filter)
{
	const struct part_targets *targets = taps->targets;

	tap->attr.inherit = !targets->whole_machine;
	if (targets->whole_machine)
		return open_event(taps, tap, -1, ring, filter);
	array_each (thread, &taps->threads)
		if (open_event(taps, tap, *thread, ring, filter))
			return -1;
	return targets->command ? open_event(taps, tap, targets->command, ring, filter) : 0;
}

static void close_events_from(struct taps *taps, size_t first)
{
	int code = errno;

	while (taps->events.count > first)
		close(taps->events.items[--taps->events.count].fd);
	errno = code;
}

/* Returns -1 with errno set. */
static int add_tap(struct taps *taps, const struct tap *wanted, const char *filter)
{
	bool has_stack = wanted->attr.sample_type & PERF_SAMPLE_CALLCHAIN;
	size_t first = taps->events.count;
	struct tap *tap = malloc(sizeof(*tap));

	if (!tap || !array_add(&taps->kinds, tap)) {
		free(tap);
		return -1;
	}
	*tap = *wanted;
	tap->attr.sample_type |=
		PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_STREAM_ID;
	tap->attr.read_format = FORMAT_LOST;
	tap->attr.disabled = 1;
	tap->attr.sample_id_all = 1;
	tap->attr.use_clockid = 1;
	tap->attr.clockid = taps->clock;
	array_each (ring, &taps->rings) {
		if (ring_holds_tasks(taps, ring) == has_stack ||
		    (has_stack && !takes_stacks_on(taps, ring->cpu)))
			continue;
		if (open_on_ring(taps, tap, ring, filter)) {
			close_events_from(taps, first);
			return -1;
		}
	}
	return 0;
}

int taps_open(struct taps *taps, uint64_t ring_size, struct error *err)
{
	const struct tap tasks = {
		.role = TAP_TASKS,
		.attr = {.type = PERF_TYPE_SOFTWARE,
			 .config = PERF_COUNT_SW_DUMMY,
			 .exclude_kernel = 1,
			 .mmap = 1,
			 .mmap2 = 1,
			 .comm = 1,
			 .comm_exec = 1,
			 .task = 1},
	};
	CLEANUP(ids_free) struct ids online = {0};
	uint64_t usual = taps->machine ? USUAL_RING : USUAL_RING_WITHOUT_COPIES;

	allow_many_files();
	if (read_online_cpus(&online, err))
		return -1;
	if (!array_reserve(&taps->rings, 2 * online.count))
		return fail_memory(err);
	/* Without privilege, the limit on locked memory decides. */
	for (size_t size = perf_ring_size(ring_size, usual, available_memory(), online.count);
	     open_rings(taps, &online, size); size /= 2)
		if (size == SMALLEST_PERF_RING || (errno != EPERM && errno != ENOMEM))
			return fail_to_open(err);
	/* As late as can be: a thread that is born before its parent has the events gets none. */
	array_each (process, &taps->targets->processes)
		if (process_list_threads((pid_t)*process, &taps->threads) && errno != ENOENT)
			return fail_errno(err, "cannot list the threads of process %u", *process);
	return add_tap(taps, &tasks, NULL) ? fail_to_open(err) : 0;
}

static void ask_for_stack(const struct taps *taps, struct perf_event_attr *attr, uint32_t copy)
{
	attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
	if (!taps->machine)
		return;
	attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	attr->sample_regs_user = taps->machine->perf_mask;
	attr->sample_stack_user = copy;
}

/* Asking for the period gets one record from an event that counts as many, as sched_stat's do. */
static struct tap tracepoint(enum tap_role role, uint32_t id)
{
	return (struct tap){.role = role,
			    .attr = {.type = PERF_TYPE_TRACEPOINT,
				     .config = id,
				     .sample_period = 1,
				     .sample_type = PERF_SAMPLE_RAW | PERF_SAMPLE_PERIOD}};
}

int taps_add_tracepoint(struct taps *taps, enum tap_role role, uint32_t id, struct error *err)
{
	struct tap tap = tracepoint(role, id);

	return add_tap(taps, &tap, NULL) ? fail_to_open(err) : 0;
}

static int add_stack(struct taps *taps, const struct stack_request *request)
{
	struct tap tap = tracepoint(TAP_STACK, request->id);
	CLEANUP(buffer_free) struct buffer filter = {0};

	ask_for_stack(taps, &tap.attr, STACK_COPY_AT_EVENT);
	tap.comes_twice = starts_with(request->event, "sched:sched_wak") ||
			  starts_with(request->event, "sched:sched_stat_");
	if (!strcmp(request->event, "sched:sched_switch"))
		buffer_add_text(&filter, "prev_pid != 0");
	if (request->filter)
		buffer_printf(&filter, "%s(%s)", filter.size ? " && " : "", request->filter);
	return filter.failed ? -1 : add_tap(taps, &tap, filter.size ? buffer_text(&filter) : NULL);
}

int taps_add_stacks(struct taps *taps, const struct stack_request *requests, size_t count,
		    struct error *err)
{
	size_t first = taps->events.count;

	for (size_t i = 0; i < count; i++) {
		if (add_stack(taps, &requests[i])) {
			close_events_from(taps, first);
			fail_to_open(err);
			return error_context(err, "%s", requests[i].event);
		}
	}
	return 0;
}

int taps_add_samples(struct taps *taps, const struct counter *counter, uint64_t hz,
		     const struct warnings *warnings, struct error *err)
{
	struct tap tap = {
		.role = TAP_SAMPLE,
		.counts_time = counter_is_clock(counter),
		.attr = {.type = counter->type,
			 .config = counter->config,
			 .freq = 1,
			 .sample_freq = hz,
			 .sample_type = PERF_SAMPLE_PERIOD,
			 .exclude_idle = counter_is_clock(counter)},
	};
	uint64_t fastest = read_setting("perf_event_max_sample_rate");

	if (fastest && hz > fastest)
		return fail(err,
			    "%" PRIu64 " samples a second are more than the kernel allows\n"
			    "Use --profile=%" PRIu64
			    ", or raise kernel.perf_event_max_sample_rate.",
			    hz, fastest);
	ask_for_stack(taps, &tap.attr, STACK_COPY_AT_SAMPLE);
	if (!add_tap(taps, &tap, NULL))
		return 0;
	tap.attr.exclude_kernel = tap.attr.exclude_callchain_kernel = tap.attr.exclude_hv = 1;
	if (errno == EACCES && !add_tap(taps, &tap, NULL)) {
		warn(warnings,
		     "time in the kernel is not sampled: that takes root, or kernel.perf_event_paranoid of 1 or less");
		return 0;
	}
	if (errno != ENOENT && errno != EOPNOTSUPP)
		return fail_to_open(err);
	return fail(
		err,
		"this machine cannot sample %s\n"
		"Virtual machines often lack hardware counters; cpu-clock and page-faults need none.",
		counter->name);
}

void taps_enable(struct taps *taps, bool tasks)
{
	array_each (event, &taps->events)
		if (ring_holds_tasks(taps, event->ring) == tasks && !event->waits_for_exec)
			ioctl(event->fd, PERF_EVENT_IOC_ENABLE, 0);
}

void taps_disable(struct taps *taps)
{
	array_each (event, &taps->events)
		ioctl(event->fd, PERF_EVENT_IOC_DISABLE, 0);
}

uint64_t taps_now(const struct taps *taps)
{
	struct timespec now;

	clock_gettime(taps->clock, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}

uint64_t taps_lost(const struct taps *taps, const struct ring *ring)
{
	uint64_t total = 0, count_and_lost[2];

	array_each (event, &taps->events)
		if (event->ring == ring && read(event->fd, count_and_lost,
						sizeof(count_and_lost)) == sizeof(count_and_lost))
			total += count_and_lost[1];
	return total;
}

void taps_close(struct taps *taps)
{
	close_events_from(taps, 0);
	close_rings(taps);
	array_each (tap, &taps->kinds)
		free(*tap);
	array_free(&taps->kinds);
	array_free(&taps->events);
	array_free(&taps->rings);
	map_free(&taps->by_id);
	ids_free(&taps->threads);
}
