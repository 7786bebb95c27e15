#include "capture/perf/taps.h"

#include <poll.h>
#include <sched.h>
#include <sys/ioctl.h>

#include "base/io.h"
#include "capture/host.h"
#include "capture/setup/buffer_size.h"
#include "capture/tasks.h"

#define TASK_RING_SIZE (512 << 10)
#define USUAL_RING (16 << 20)
#define USUAL_RING_WITHOUT_COPIES (2 << 20)

#define FORMAT_LOST (1U << 4) /* PERF_FORMAT_LOST, which older headers lack */
#define ANY_TASK (-1)

long long kernel_setting(const char *name)
{
	CLEANUP(buffer_free) struct buffer text = {0};

	return read_file(TEXT("/proc/sys/kernel/%s", name), &text)
		       ? 0
		       : strtoll(buffer_text(&text), NULL, 10);
}

int taps_fail(struct error *err)
{
	fail_errno(err, "cannot open a perf event");
	if (err->code == ENOSYS)
		return error_hint(err,
				  "The kernel lacks CONFIG_PERF_EVENTS, or a sandbox hides it.");
	if (err->code == EACCES || err->code == EPERM)
		return error_hint(
			err,
			"It takes root or CAP_PERFMON, or a lower kernel.perf_event_paranoid (now %lld).",
			kernel_setting("perf_event_paranoid"));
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
	size_t first = taps->rings.count, size = taps_record_on(taps, cpu) ? taps->ring_size : 0;
	size_t sizes[RING_ROLES] = {[RING_TASKS] = MIN(taps->ring_size / 2, TASK_RING_SIZE),
				    [RING_STACKS] = taps->takes_stacks ? size : 0,
				    [RING_PROBES] = taps->takes_probes ? size : 0};

	if (!array_reserve(&taps->rings, first + RING_ROLES))
		return -1;
	for (size_t i = 0; i < RING_ROLES; i++) {
		struct ring *ring = &taps->rings.items[taps->rings.count];

		*ring = (struct ring){.fd = -1, .cpu = cpu};
		if (sizes[i] && ring_open(ring, cpu, sizes[i], taps->clock)) {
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
		taps->rings.items[taps->rings.count - RING_ROLES].is_served = true;
	}
	return 0;
}

/* The first of the CPU's rings, or NULL. */
static struct ring *rings_of(const struct taps *taps, uint32_t cpu)
{
	for (size_t i = 0; i < taps->rings.count; i += RING_ROLES)
		if (taps->rings.items[i].cpu == cpu)
			return &taps->rings.items[i];
	return NULL;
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

static bool has_pid_filter(const struct taps *taps, const struct tap *tap)
{
	return tap->pid_field && !tap->by_task && !taps->targets->whole_machine;
}

bool taps_filter_pids(const struct taps *taps)
{
	array_each (tap, &taps->kinds)
		if (has_pid_filter(taps, *tap))
			return true;
	return false;
}

static int set_filter(const struct taps *taps, const struct tap *tap, int fd)
{
	CLEANUP(buffer_free) struct buffer text = {0};

	if (has_pid_filter(taps, tap))
		pid_filter_print(taps->pid_filter, tap->pid_field, &text);
	if (tap->filter)
		buffer_printf(&text, "%s(%s)", text.size ? " && " : "", tap->filter);
	if (text.failed)
		return -1;
	return text.size ? ioctl(fd, PERF_EVENT_IOC_SET_FILTER, buffer_text(&text)) : 0;
}

/* `rings` are those of one CPU. */
static int open_event(struct taps *taps, struct tap *tap, pid_t pid, const struct ring *rings)
{
	const struct ring *ring = &rings[tap->ring];

	if (!ring->size)
		return 0;
	CLEANUP(close_at) int fd = open_as_able(&tap->attr, pid, ring->cpu);
	struct tap_event event = {fd, 0, tap, ring - taps->rings.items, tap->attr.enable_on_exec};

	if (fd < 0)
		return errno == ESRCH ? 0 : -1;
	if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) ||
	    ioctl(fd, PERF_EVENT_IOC_ID, &event.id) || set_filter(taps, tap, fd) ||
	    !map_put(&taps->by_id, event.id, tap) || !array_add(&taps->events, event))
		return -1;
	take_fd(&fd);
	return 0;
}

static int open_for_targets(struct taps *taps, struct tap *tap, const struct ring *rings)
{
	pid_t command = taps->targets->command;

	if (!tap->by_task)
		return open_event(taps, tap, ANY_TASK, rings);
	array_each (thread, &taps->threads)
		if (open_event(taps, tap, (pid_t)*thread, rings))
			return -1;
	if (!command)
		return 0;
	/* Until its exec, the command is a copy of ktr, whose doings are of no interest. */
	tap->attr.enable_on_exec = tap->ring != RING_TASKS;

	int status = open_event(taps, tap, command, rings);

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

void taps_drop_from(struct taps *taps, size_t kind)
{
	size_t first = taps->events.count;

	while (first && taps->events.items[first - 1].tap->number >= kind)
		first--;
	close_events_from(taps, first);
	while (taps->kinds.count > kind) {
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

/* A CPU that is offline may refuse an event, and then gets it when it comes. */
static int open_on_all_cpus(struct taps *taps, struct tap *tap)
{
	for (size_t i = 0; i < taps->rings.count; i += RING_ROLES) {
		struct ring *rings = &taps->rings.items[i];

		if (!open_for_targets(taps, tap, rings))
			continue;
		if (is_online(rings->cpu))
			return -1;
		rings->is_served &= !tap->by_task;
	}
	return 0;
}

int taps_add(struct taps *taps, const struct tap *wanted, const char *filter)
{
	struct tap *tap = malloc(sizeof(*tap));

	if (!tap || !array_add(&taps->kinds, tap)) {
		free(tap);
		return -1;
	}
	*tap = *wanted;
	tap->number = taps->kinds.count - 1;
	tap->by_task = !taps->targets->whole_machine && (tap->by_task || !taps->by_cpu);
	tap->attr.sample_type |=
		PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_STREAM_ID;
	tap->attr.read_format = FORMAT_LOST;
	tap->attr.inherit = tap->by_task;
	tap->attr.disabled = 1;
	tap->attr.sample_id_all = 1;
	tap->attr.use_clockid = 1;
	tap->attr.clockid = taps->clock;
	if ((!filter || (tap->filter = strdup(filter))) && !open_on_all_cpus(taps, tap))
		return 0;
	taps_drop_from(taps, tap->number);
	return -1;
}

static bool can_open_inherited(uint64_t sample_type)
{
	struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
				       .config = PERF_COUNT_SW_DUMMY,
				       .sample_type = sample_type,
				       .disabled = 1,
				       .inherit = 1,
				       .exclude_kernel = 1};
	AUTO(close) int fd = perf_open(&attr, 0, -1);

	return fd >= 0;
}

/* A count that is read for each thread forbids the swap. A kernel that knows it asks for the id. */
bool tasks_can_keep_their_events(void)
{
	return can_open_inherited(PERF_SAMPLE_READ | PERF_SAMPLE_TID) &&
	       !can_open_inherited(PERF_SAMPLE_READ);
}

int taps_anchor(struct taps *taps, uint32_t id)
{
	struct perf_event_attr attr = {.type = PERF_TYPE_TRACEPOINT, .config = id, .disabled = 1};
	CLEANUP(close_at) int fd = perf_open(&attr, ANY_TASK, MAX(sched_getcpu(), 0));

	if (fd < 0 || !array_add(&taps->anchors, fd))
		return -1;
	take_fd(&fd);
	return 0;
}

void taps_drop_anchors(struct taps *taps)
{
	int code = errno;

	array_each (fd, &taps->anchors)
		close(*fd);
	array_free(&taps->anchors);
	errno = code;
}

static int add_task_tap(struct taps *taps, enum tap_role role)
{
	const struct tap tasks = {
		.role = role,
		.by_task = role == TAP_HEIRS,
		.attr = {.type = PERF_TYPE_SOFTWARE,
			 .config = PERF_COUNT_SW_DUMMY,
			 .sample_type = taps->pins_events ? PERF_SAMPLE_READ : 0,
			 .exclude_kernel = 1,
			 .mmap = 1,
			 .mmap2 = 1,
			 .mmap_data = taps->tells_of_data && role == TAP_TASKS,
			 .ksymbol = taps->names_code && role == TAP_TASKS,
			 .comm = 1,
			 .comm_exec = 1,
			 .task = 1},
	};

	return taps_add(taps, &tasks, NULL);
}

/* A task's events can wait for a CPU that is offline, and then miss nothing. */
static int list_cpus(const struct taps *taps, struct ids *cpus, struct error *err)
{
	CLEANUP(buffer_free) struct buffer text = {0};

	if (!taps_bind_tasks(taps) || read_file("/sys/devices/system/cpu/present", &text))
		return read_online_cpus(cpus, err);
	text.size = strcspn(buffer_text(&text), "\n");
	return parse_ids(buffer_text(&text), MAX_CPUS - 1, cpus, err);
}

/* Without privilege, one may watch only one's own tasks. */
static bool may_watch_cpus(void)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY, .disabled = 1};
	AUTO(close) int fd = perf_open(&attr, ANY_TASK, MAX(sched_getcpu(), 0));

	return fd >= 0;
}

int taps_open(struct taps *taps, uint64_t ring_size, struct error *err)
{
	CLEANUP(ids_free) struct ids cpus = {0};
	uint64_t usual =
		taps->machine || taps->takes_probes ? USUAL_RING : USUAL_RING_WITHOUT_COPIES;
	unsigned large_rings = taps->takes_stacks && taps->takes_probes ? 2 : 1;

	allow_many_files();
	taps->by_cpu = taps->targets->whole_machine || (taps->pid_filter && may_watch_cpus());
	if (list_cpus(taps, &cpus, err))
		return -1;
	/* Without privilege, the limit on locked memory decides. */
	for (taps->ring_size = perf_ring_size(ring_size, usual, available_memory(),
					      (uint64_t)cpus.count * large_rings);
	     open_rings(taps, &cpus); taps->ring_size /= 2)
		if (taps->ring_size == SMALLEST_PERF_RING || (errno != EPERM && errno != ENOMEM))
			return taps_fail(err);
	array_each (process, &taps->targets->processes)
		if (process_list_threads((pid_t)*process, &taps->threads) && errno != ENOENT)
			return fail_errno(err, "cannot list the threads of process %u", *process);
	if (add_task_tap(taps, TAP_TASKS) ||
	    (taps->by_cpu && taps_bind_tasks(taps) && add_task_tap(taps, TAP_HEIRS)))
		return taps_fail(err);
	return 0;
}

static bool suits_mode(const struct taps *taps, const struct tap_event *event)
{
	unsigned modes = taps_modes(taps, taps->rings.items[event->ring].cpu);

	return !(event->tap->needs_modes & ~modes) && !(event->tap->shuns_modes & modes);
}

static void turn_on(const struct taps *taps, const struct tap_event *event)
{
	if (suits_mode(taps, event) && !event->waits_for_exec)
		ioctl(event->fd, PERF_EVENT_IOC_ENABLE, 0);
}

/*
 * The kind that tells of forks comes last, so that a child which it tells of has inherited all.
 * `only` is the rings of one CPU, or NULL for all that are served.
 */
static int open_every_kind(struct taps *taps, pid_t pid, const struct ring *only)
{
	size_t first = taps->events.count;

	taps->may_overlap |= pid != ANY_TASK;
	for (size_t kind = taps->kinds.count; kind--;) {
		struct tap *tap = taps->kinds.items[kind];

		for (size_t i = 0; tap->by_task == (pid != ANY_TASK) && i < taps->rings.count;
		     i += RING_ROLES) {
			const struct ring *rings = &taps->rings.items[i];

			if ((only ? rings == only : rings->is_served) &&
			    open_event(taps, tap, pid, rings)) {
				close_events_from(taps, first);
				return -1;
			}
		}
	}
	for (size_t i = first; i < taps->events.count; i++)
		turn_on(taps, &taps->events.items[i]);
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

static void close_events_if(struct taps *taps,
			    bool (*test)(const struct taps *, const struct tap_event *, size_t),
			    size_t rings)
{
	size_t kept = 0;

	array_each (event, &taps->events) {
		if (!test(taps, event, rings)) {
			taps->events.items[kept++] = *event;
			continue;
		}
		taps->rings.items[event->ring].lost_by_closed += lost_by(event);
		close(event->fd);
	}
	taps->events.count = kept;
}

static bool went_with_cpu(const struct taps *taps, const struct tap_event *event, size_t rings)
{
	return event->ring / RING_ROLES == rings / RING_ROLES &&
	       !(event->tap->by_task && taps->rings.items[rings].is_served);
}

int taps_add_cpu(struct taps *taps, uint32_t cpu, const struct ids *threads)
{
	if (!rings_of(taps, cpu) && open_rings_on(taps, cpu))
		return -1;
	struct ring *rings = rings_of(taps, cpu);

	close_events_if(taps, went_with_cpu, rings - taps->rings.items);
	if (open_every_kind(taps, ANY_TASK, rings))
		return -1;
	array_each (thread, threads)
		if (!rings->is_served && open_every_kind(taps, (pid_t)*thread, rings))
			return -1;
	rings->is_served = true;
	return 0;
}

bool taps_serve_tasks_on(const struct taps *taps, uint32_t cpu)
{
	const struct ring *rings = rings_of(taps, cpu);

	return taps_bind_tasks(taps) && rings && rings->is_served;
}

static bool has_hung_up(const struct taps *taps, const struct tap_event *event, size_t unused)
{
	struct pollfd state = {event->fd};

	return event->tap->by_task && poll(&state, 1, 0) > 0 && state.revents & POLLHUP;
}

void taps_prune(struct taps *taps)
{
	if (taps->may_overlap)
		close_events_if(taps, has_hung_up, 0);
}

static void *close_retired(void *argument)
{
	const struct taps *taps = argument;

	array_each (event, &taps->retired)
		close(event->fd);
	return NULL;
}

/* By now their last records have left the rings. */
static void forget_retired(struct taps *taps)
{
	if (taps->has_closer)
		pthread_join(taps->closer, NULL);
	array_each (event, &taps->retired)
		map_remove(&taps->by_id, event->id);
	taps->retired.count = 0;
	taps->has_closer = false;
}

/* The new one goes on before the old goes off. One of a CPU that is offline stays. */
static int replace_event(struct taps *taps, size_t index)
{
	struct tap_event old = taps->events.items[index];
	struct ring *ring = &taps->rings.items[old.ring];
	size_t count = taps->events.count;

	if (!array_reserve(&taps->retired, taps->retired.count + 1) ||
	    open_event(taps, old.tap, ANY_TASK, ring - old.tap->ring))
		return is_online(ring->cpu) ? -1 : 0;
	taps->events.items[index] = taps->events.items[count];
	taps->events.count = count;
	turn_on(taps, &taps->events.items[index]);
	ioctl(old.fd, PERF_EVENT_IOC_DISABLE, 0);
	ring->lost_by_closed += lost_by(&old);
	taps->retired.items[taps->retired.count++] = old;
	return 0;
}

/* On PREEMPT_RT each close waits for RCU, which the rings cannot. */
int taps_refilter(struct taps *taps)
{
	int status = 0;

	forget_retired(taps);
	for (size_t i = 0; !status && i < taps->events.count; i++)
		if (has_pid_filter(taps, taps->events.items[i].tap))
			status = replace_event(taps, i);
	int code = errno;

	taps->has_closer = !pthread_create(&taps->closer, NULL, close_retired, taps);
	if (!taps->has_closer)
		close_retired(taps);
	errno = code;
	return status;
}

void taps_enable(struct taps *taps, bool tasks)
{
	array_each (event, &taps->events)
		if ((event->tap->ring == RING_TASKS) == tasks)
			turn_on(taps, event);
}

/* What takes over goes on first, so that no switch falls between the two. */
bool taps_set_mode(struct taps *taps, uint32_t cpu, enum cpu_mode mode, bool is_set)
{
	uint8_t *modes = array_at(&taps->modes, cpu);

	if (!modes)
		return false;
	*modes = is_set ? *modes | mode : *modes & ~mode;
	for (int is_on = 1; is_on >= 0; is_on--)
		array_each (event, &taps->events)
			if (taps->rings.items[event->ring].cpu == cpu &&
			    (event->tap->needs_modes | event->tap->shuns_modes) & mode &&
			    suits_mode(taps, event) == is_on)
				ioctl(event->fd,
				      is_on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
	return true;
}

void taps_disable(struct taps *taps)
{
	array_each (event, &taps->events)
		ioctl(event->fd, PERF_EVENT_IOC_DISABLE, 0);
}

uint64_t taps_now(const struct taps *taps)
{
	return clock_ns(taps->clock);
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
	forget_retired(taps);
	close_events_from(taps, 0);
	taps_drop_anchors(taps);
	close_rings_from(taps, 0);
	taps_drop_from(taps, 0);
	array_free(&taps->kinds);
	array_free(&taps->events);
	array_free(&taps->retired);
	array_free(&taps->rings);
	array_free(&taps->modes);
	map_free(&taps->by_id);
	ids_free(&taps->threads);
}
