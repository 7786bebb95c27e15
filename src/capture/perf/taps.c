#include "capture/perf/taps.h"

#include <inttypes.h>
#include <poll.h>
#include <sys/ioctl.h>

#include "base/io.h"
#include "capture/host.h"
#include "capture/setup/buffer_size.h"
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

static void close_rings_from(struct taps *taps, size_t first)
{
	int code = errno;

	while (taps->rings.count > first)
		ring_close(&taps->rings.items[--taps->rings.count]);
	errno = code;
}

/* These return -1 with errno set. */
static int open_rings_on(struct taps *taps, uint32_t cpu)
{
	size_t first = taps->rings.count;
	size_t sizes[] = {MIN(taps->ring_size / 2, TASK_RING_SIZE),
			  taps_take_stacks_on(taps, cpu) ? taps->ring_size : (size_t)getpagesize()};

	if (!array_reserve(&taps->rings, first + COUNT_OF(sizes)))
		return -1;
	for (size_t i = 0; i < COUNT_OF(sizes); i++) {
		if (ring_open(&taps->rings.items[taps->rings.count], cpu, sizes[i], taps->clock)) {
			close_rings_from(taps, first);
			return -1;
		}
		taps->rings.count++;
	}
	return 0;
}

static int open_rings(struct taps *taps, const struct ids *cpus)
{
	array_each (cpu, cpus) {
		if (open_rings_on(taps, *cpu)) {
			close_rings_from(taps, 0);
			return -1;
		}
		taps->rings.items[taps->rings.count - 2].is_served = true;
	}
	return 0;
}

/* The ring of the CPU's task records, which that of its stacks follows; or NULL. */
static struct ring *ring_of(const struct taps *taps, uint32_t cpu)
{
	array_each (ring, &taps->rings)
		if (ring->cpu == cpu)
			return ring;
	return NULL;
}

static bool writes_to(const struct taps *taps, const struct tap *tap, const struct ring *ring)
{
	if (tap->attr.sample_type & PERF_SAMPLE_CALLCHAIN)
		return !ring_holds_tasks(taps, ring) && taps_take_stacks_on(taps, ring->cpu);
	return ring_holds_tasks(taps, ring);
}

/* Old kernels lack some of what is asked for. */
static int open_as_able(struct perf_event_attr *attr, pid_t pid, uint32_t cpu)
{
	int fd = perf_open(attr, pid, (int)cpu);

	if (fd < 0 && errno == EINVAL && attr->read_format) {
		attr->read_format = 0;
		fd = perf_open(attr, pid, (int)cpu);
	}
	if (fd < 0 && errno == EINVAL && attr->ksymbol) {
		attr->ksymbol = 0;
		fd = perf_open(attr, pid, (int)cpu);
	}
	return fd;
}

static int open_event(struct taps *taps, struct tap *tap, pid_t pid, const struct ring *ring)
{
	CLEANUP(close_at) int fd = open_as_able(&tap->attr, pid, ring->cpu);
	struct tap_event event = {fd, ring - taps->rings.items, tap->attr.enable_on_exec};
	uint64_t id;

	if (fd < 0)
		return errno == ESRCH ? 0 : -1;
	if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) || ioctl(fd, PERF_EVENT_IOC_ID, &id) ||
	    (tap->filter && ioctl(fd, PERF_EVENT_IOC_SET_FILTER, tap->filter)) ||
	    !map_put(&taps->by_id, id, tap) || !array_add(&taps->events, event))
		return -1;
	take_fd(&fd);
	return 0;
}

static int open_on_ring(struct taps *taps, struct tap *tap, const struct ring *ring)
{
	const struct part_targets *targets = taps->targets;

	if (targets->whole_machine)
		return open_event(taps, tap, -1, ring);
	array_each (thread, &taps->threads)
		if (open_event(taps, tap, *thread, ring))
			return -1;
	if (!targets->command)
		return 0;
	/* Until its exec, the command is a copy of ktr, whose stacks are of no interest. */
	tap->attr.enable_on_exec = !ring_holds_tasks(taps, ring);

	int status = open_event(taps, tap, targets->command, ring);

	tap->attr.enable_on_exec = 0;
	return status;
}

static void close_events_from(struct taps *taps, size_t first)
{
	int code = errno;

	while (taps->events.count > first)
		close(taps->events.items[--taps->events.count].fd);
	errno = code;
}

/* Their events were never on, so no record refers to them. */
static void drop_kinds_from(struct taps *taps, size_t first)
{
	while (taps->kinds.count > first) {
		struct tap *tap = taps->kinds.items[--taps->kinds.count];

		free(tap->filter);
		free(tap);
	}
}

static bool is_online(uint32_t cpu)
{
	CLEANUP(ids_free) struct ids online = {0};
	struct error ignored;
	int code = errno;
	bool found = read_online_cpus(&online, &ignored) || ids_contain(&online, cpu);

	errno = code;
	return found;
}

/* A CPU that is offline may refuse an event, and then gets them all when it comes. */
static int open_on_all_rings(struct taps *taps, struct tap *tap)
{
	array_each (ring, &taps->rings) {
		if (!writes_to(taps, tap, ring) || !open_on_ring(taps, tap, ring))
			continue;
		if (is_online(ring->cpu))
			return -1;
		ring_of(taps, ring->cpu)->is_served = false;
	}
	return 0;
}

static int add_tap(struct taps *taps, const struct tap *wanted, const char *filter)
{
	size_t first = taps->events.count;
	struct tap *tap = malloc(sizeof(*tap));

	if (!tap || !array_add(&taps->kinds, tap)) {
		free(tap);
		return -1;
	}
	*tap = *wanted;
	tap->number = taps->kinds.count - 1;
	tap->attr.sample_type |=
		PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_STREAM_ID;
	tap->attr.read_format = FORMAT_LOST;
	tap->attr.inherit = !taps->targets->whole_machine;
	tap->attr.disabled = 1;
	tap->attr.sample_id_all = 1;
	tap->attr.use_clockid = 1;
	tap->attr.clockid = taps->clock;
	if ((!filter || (tap->filter = strdup(filter))) && !open_on_all_rings(taps, tap))
		return 0;
	close_events_from(taps, first);
	drop_kinds_from(taps, tap->number);
	return -1;
}

static int add_task_tap(struct taps *taps)
{
	const struct tap tasks = {
		.role = TAP_TASKS,
		.attr = {.type = PERF_TYPE_SOFTWARE,
			 .config = PERF_COUNT_SW_DUMMY,
			 .exclude_kernel = 1,
			 .mmap = 1,
			 .mmap2 = 1,
			 .ksymbol = taps->takes_stacks,
			 .comm = 1,
			 .comm_exec = 1,
			 .task = 1},
	};

	return add_tap(taps, &tasks, NULL);
}

/* A task's events can wait for a CPU that is offline, and then miss nothing. */
static int list_cpus(const struct taps *taps, struct ids *cpus, struct error *err)
{
	CLEANUP(buffer_free) struct buffer text = {0};

	if (taps->targets->whole_machine || read_file("/sys/devices/system/cpu/present", &text))
		return read_online_cpus(cpus, err);
	text.size = strcspn(buffer_text(&text), "\n");
	return parse_ids(buffer_text(&text), MAX_CPUS - 1, cpus, err);
}

int taps_open(struct taps *taps, uint64_t ring_size, struct error *err)
{
	CLEANUP(ids_free) struct ids cpus = {0};
	uint64_t usual = taps->machine ? USUAL_RING : USUAL_RING_WITHOUT_COPIES;

	allow_many_files();
	if (list_cpus(taps, &cpus, err))
		return -1;
	/* Without privilege, the limit on locked memory decides. */
	for (taps->ring_size = perf_ring_size(ring_size, usual, available_memory(), cpus.count);
	     open_rings(taps, &cpus); taps->ring_size /= 2)
		if (taps->ring_size == SMALLEST_PERF_RING || (errno != EPERM && errno != ENOMEM))
			return fail_to_open(err);
	array_each (process, &taps->targets->processes)
		if (process_list_threads((pid_t)*process, &taps->threads) && errno != ENOENT)
			return fail_errno(err, "cannot list the threads of process %u", *process);
	return add_task_tap(taps) ? fail_to_open(err) : 0;
}

/*
 * The kind that tells of forks comes last, so that a child which it tells of has inherited all.
 * `cpu` is NULL for all that are served.
 */
static int open_every_kind(struct taps *taps, pid_t pid, const uint32_t *cpu)
{
	size_t first = taps->events.count;

	taps->may_overlap |= pid > 0;
	for (size_t kind = taps->kinds.count; kind--;) {
		array_each (ring, &taps->rings) {
			bool is_wanted = cpu ? ring->cpu == *cpu
					     : (ring - !ring_holds_tasks(taps, ring))->is_served;

			if (is_wanted && writes_to(taps, taps->kinds.items[kind], ring) &&
			    open_event(taps, taps->kinds.items[kind], pid, ring)) {
				close_events_from(taps, first);
				return -1;
			}
		}
	}
	for (size_t i = first; i < taps->events.count; i++)
		ioctl(taps->events.items[i].fd, PERF_EVENT_IOC_ENABLE, 0);
	return 0;
}

int taps_add_task(struct taps *taps, pid_t thread)
{
	return open_every_kind(taps, thread, NULL);
}

static uint64_t lost_by(const struct tap_event *event)
{
	uint64_t count_and_lost[2];

	return read(event->fd, count_and_lost, sizeof(count_and_lost)) == sizeof(count_and_lost)
		       ? count_and_lost[1]
		       : 0;
}

static void close_events_if(struct taps *taps, bool (*test)(const struct tap_event *, size_t),
			    size_t ring)
{
	size_t kept = 0;

	array_each (event, &taps->events) {
		if (!test(event, ring)) {
			taps->events.items[kept++] = *event;
			continue;
		}
		taps->rings.items[event->ring].lost_by_closed += lost_by(event);
		close(event->fd);
	}
	taps->events.count = kept;
}

static bool shares_cpu_with(const struct tap_event *event, size_t ring)
{
	return event->ring / 2 == ring / 2;
}

int taps_add_cpu(struct taps *taps, uint32_t cpu, const struct ids *threads)
{
	if (!ring_of(taps, cpu) && open_rings_on(taps, cpu))
		return -1;
	struct ring *ring = ring_of(taps, cpu);

	close_events_if(taps, shares_cpu_with, ring - taps->rings.items);
	if (taps->targets->whole_machine)
		return open_every_kind(taps, -1, &cpu);
	array_each (thread, threads)
		if (open_every_kind(taps, (pid_t)*thread, &cpu))
			return -1;
	ring->is_served = true;
	return 0;
}

bool taps_outlast_hotplug(const struct taps *taps, uint32_t cpu)
{
	const struct ring *ring = ring_of(taps, cpu);

	return !taps->targets->whole_machine && ring && ring->is_served;
}

static bool has_hung_up(const struct tap_event *event, size_t unused)
{
	struct pollfd state = {event->fd};

	return poll(&state, 1, 0) > 0 && state.revents & POLLHUP;
}

void taps_prune(struct taps *taps)
{
	if (taps->may_overlap)
		close_events_if(taps, has_hung_up, 0);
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
	size_t first = taps->events.count, kinds = taps->kinds.count;

	for (size_t i = 0; i < count; i++) {
		if (add_stack(taps, &requests[i])) {
			close_events_from(taps, first);
			drop_kinds_from(taps, kinds);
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
		if (ring_holds_tasks(taps, &taps->rings.items[event->ring]) == tasks &&
		    !event->waits_for_exec)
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
	uint64_t total = ring->lost_by_closed;

	array_each (event, &taps->events)
		if (&taps->rings.items[event->ring] == ring)
			total += lost_by(event);
	return total;
}

void taps_close(struct taps *taps)
{
	close_events_from(taps, 0);
	close_rings_from(taps, 0);
	drop_kinds_from(taps, 0);
	array_free(&taps->kinds);
	array_free(&taps->events);
	array_free(&taps->rings);
	map_free(&taps->by_id);
	ids_free(&taps->threads);
}
