/*
 * Switches and wakeups, as the ftrace events from which Perfetto makes its tables `sched` and
 * `thread_state`. Most take the compact form: columns of numbers, in a bundle for each CPU.
 */
#include <sched.h>

#include "render/perfetto/parts.h"

#define EVENTS_IN_BUNDLE 4096
#define MOST_WAITING 1024
#define IDLE_PRIORITY 120
#define HARDIRQ_FLAG 0x08
#define SOFTIRQ_FLAG 0x10

enum bundle_field {
	BUNDLE_CPU = 1,
	BUNDLE_EVENT = 2,
	BUNDLE_HAS_LOST = 3,
	BUNDLE_COMPACT = 4,
};

/* The fields of CompactSched. */
enum column {
	SWITCH_TIME = 1,
	SWITCH_STATE,
	SWITCH_PID,
	SWITCH_PRIORITY,
	NAME_TABLE,
	SWITCH_NAME,
	WAKING_TIME,
	WAKING_PID,
	WAKING_CPU,
	WAKING_PRIORITY,
	WAKING_NAME,
	WAKING_FLAGS,
	COLUMNS,
};

enum event_field {
	EVENT_TIME = 1,
	EVENT_PID = 2,
	EVENT_SCHED_SWITCH = 4,
	EVENT_BLOCKED_REASON = 18,
	EVENT_SCHED_WAKING = 20,
	EVENT_TASK_NEWTASK = 235,
	EVENT_PROCESS_FREE = 240,
};

/* The fields of those events. */
enum {
	SWITCH_PREV_COMM = 1,
	SWITCH_PREV_PRIO = 3,
	SWITCH_PREV_STATE = 4,
	SWITCH_NEXT_COMM = 5,
	SWITCH_NEXT_PID = 6,
	SWITCH_NEXT_PRIO = 7,
	REASON_PID = 1,
	REASON_CALLER = 2,
	TASK_COMM = 1,
	TASK_PID = 2,
	TASK_PRIO = 3,
	TASK_TARGET_CPU = 5,
	NEWTASK_PID = 1,
	NEWTASK_COMM = 2,
	NEWTASK_FLAGS = 3,
};

/* Perfetto takes a bundle's events of one time in this order. */
enum form {
	COMPACT_SWITCH,
	COMPACT_WAKING,
	IN_FULL,
};

struct waking {
	uint64_t ts;
	const char *comm;
	int32_t waker, pid, priority;
	uint32_t target_cpu, flags;
	bool is_birth, is_thread;
};

struct cpu {
	uint32_t number;
	/* The open bundle. */
	struct buffer columns[COLUMNS], events;
	struct map names; /* each one's index, plus one */
	uint64_t switch_ts, waking_ts, last_ts;
	enum form last_form;
	size_t count;
	bool has_lost;

	bool has_switched;
	int32_t pid; /* who has it */
	uint64_t newest_ts;
	/* A compact waking is of whoever has the CPU, which is not sure until the next switch. */
	ARRAY(struct waking) waiting;
};

bool sched_numbers_states_anew(const char *release)
{
	char *end;
	unsigned long major = *release >= '0' && *release <= '9' ? strtoul(release, &end, 10) : 0;

	if (!major || major > INT16_MAX || *end != '.' || end[1] < '0' || end[1] > '9')
		return false;
	unsigned long minor = strtoul(end + 1, &end, 10);

	return *end == '.' && minor <= INT16_MAX && (major > 4 || (major == 4 && minor >= 14));
}

/* Perfetto goes by the kernel that the file names, and takes it for Linux 4.4 if there is none. */
static uint64_t state_number(const struct perfetto *perfetto, const char *state)
{
	static const struct {
		char letter;
		uint16_t numbers[2];
	} letters[] = {
		{'S', {1, 1}},       {'R', {0, 0}},        {'+', {0x800, 0x100}},
		{'D', {2, 2}},       {'I', {0x402, 0x80}}, {'T', {4, 4}},
		{'t', {8, 8}},       {'X', {0x10, 0x10}},  {'Z', {0x20, 0x20}},
		{'x', {0x40, 0x10}}, {'P', {0x200, 0x40}}, {'K', {0x80, 0}},
		{'W', {0x100, 0}},   {'N', {0x400, 0}},
	};
	uint64_t number = 0;

	for (const char *at = state; *at; at++)
		for (size_t i = 0; i < COUNT_OF(letters); i++)
			if (letters[i].letter == *at) {
				number |= letters[i].numbers[perfetto->has_new_states];
				break;
			}
	return number || *state == 'R' ? number : letters[0].numbers[0];
}

static struct cpu *cpu_of(struct perfetto *perfetto, uint32_t number)
{
	struct cpu *cpu = arena_map_at(perfetto->arena, &perfetto->cpus, number, sizeof(*cpu));

	cpu->number = number;
	return cpu;
}

static void move_bytes(struct buffer *out, struct buffer *from)
{
	buffer_add(out, from->data, from->size);
	out->failed |= from->failed;
	from->size = 0;
}

static void close_bundle(struct perfetto *perfetto, struct cpu *cpu)
{
	struct buffer *out = &perfetto->packets;
	struct packet packet = packet_open(perfetto, NO_TIME, PACKET_FTRACE_EVENTS);

	proto_number(out, BUNDLE_CPU, cpu->number);
	if (cpu->has_lost)
		proto_number(out, BUNDLE_HAS_LOST, true);
	move_bytes(out, &cpu->events);
	size_t compact = proto_open(out, BUNDLE_COMPACT);

	move_bytes(out, &cpu->columns[NAME_TABLE]);
	for (enum column column = SWITCH_TIME; column < COLUMNS; column++) {
		if (cpu->columns[column].size)
			proto_bytes(out, column, buffer_bytes(&cpu->columns[column]));
		out->failed |= cpu->columns[column].failed;
		cpu->columns[column].size = 0;
	}
	proto_close(out, compact);
	packet_close(perfetto, packet);
	map_free(&cpu->names);
	cpu->switch_ts = cpu->waking_ts = cpu->count = 0;
	cpu->has_lost = false;
}

/* Comes before each event. Text has only microseconds, so many events share their time. */
static void keep_order(struct perfetto *perfetto, struct cpu *cpu, uint64_t ts, enum form form)
{
	/* Behind a later event, it is not known what came last at this time. */
	bool may_overtake =
		ts == cpu->last_ts ? form < cpu->last_form : ts < cpu->last_ts && form != IN_FULL;

	if (cpu->count == EVENTS_IN_BUNDLE || (cpu->count && may_overtake))
		close_bundle(perfetto, cpu);
	if (!cpu->count++ || ts >= cpu->last_ts) {
		cpu->last_ts = ts;
		cpu->last_form = form;
	}
}

static uint64_t name_index(struct perfetto *perfetto, struct cpu *cpu, const char *name)
{
	uintptr_t index = (uintptr_t)map_get(&cpu->names, (uintptr_t)name);

	if (unlikely(!index)) {
		index = cpu->names.count + 1;
		/* NOLINTNEXTLINE(performance-no-int-to-ptr): the map's value is a mere number */
		arena_require(perfetto->arena,
			      map_put(&cpu->names, (uintptr_t)name, (void *)index));
		proto_text(&cpu->columns[NAME_TABLE], NAME_TABLE, bytes_of(name));
	}
	return index - 1;
}

static struct packet open_event(struct perfetto *perfetto, struct cpu *cpu, uint64_t ts,
				int32_t pid, enum event_field kind)
{
	keep_order(perfetto, cpu, ts, IN_FULL);
	size_t start = proto_open(&cpu->events, BUNDLE_EVENT);

	proto_number(&cpu->events, EVENT_TIME, ts);
	proto_number(&cpu->events, EVENT_PID, (uint32_t)pid);
	return (struct packet){start, proto_open(&cpu->events, kind)};
}

static void close_event(struct cpu *cpu, struct packet event)
{
	proto_close(&cpu->events, event.message);
	proto_close(&cpu->events, event.start);
}

static void write_in_full(struct perfetto *perfetto, struct cpu *cpu, const struct waking *waking)
{
	struct buffer *out = &cpu->events;
	struct packet event =
		open_event(perfetto, cpu, waking->ts, waking->waker,
			   waking->is_birth ? EVENT_TASK_NEWTASK : EVENT_SCHED_WAKING);

	if (waking->is_birth) {
		proto_number(out, NEWTASK_PID, waking->pid);
		proto_text(out, NEWTASK_COMM, bytes_of(waking->comm));
		proto_number(out, NEWTASK_FLAGS, waking->is_thread ? CLONE_THREAD : 0);
	} else {
		proto_text(out, TASK_COMM, bytes_of(waking->comm));
		proto_number(out, TASK_PID, waking->pid);
		proto_number(out, TASK_PRIO, waking->priority);
		proto_number(out, TASK_TARGET_CPU, waking->target_cpu);
	}
	close_event(cpu, event);
}

static void write_compact(struct perfetto *perfetto, struct cpu *cpu, const struct waking *waking)
{
	keep_order(perfetto, cpu, waking->ts, COMPACT_WAKING);
	proto_varint(&cpu->columns[WAKING_TIME], waking->ts - cpu->waking_ts);
	proto_varint(&cpu->columns[WAKING_PID], waking->pid);
	proto_varint(&cpu->columns[WAKING_CPU], waking->target_cpu);
	proto_varint(&cpu->columns[WAKING_PRIORITY], waking->priority);
	proto_varint(&cpu->columns[WAKING_NAME], name_index(perfetto, cpu, waking->comm));
	proto_varint(&cpu->columns[WAKING_FLAGS], waking->flags);
	cpu->waking_ts = waking->ts;
}

/* Writes the wakeups up to `ts`. With `is_sure`, no switch will come before that time. */
static void write_waiting(struct perfetto *perfetto, struct cpu *cpu, uint64_t ts, bool is_sure)
{
	struct waking *waiting = cpu->waiting.items;
	size_t done = 0;

	for (; done < cpu->waiting.count && waiting[done].ts <= ts; done++) {
		const struct waking *waking = &waiting[done];
		bool needs_no_waker = waking->flags || (is_sure && waking->waker == cpu->pid);

		if (cpu->has_switched && needs_no_waker && !waking->is_birth)
			write_compact(perfetto, cpu, waking);
		else
			write_in_full(perfetto, cpu, waking);
	}
	cpu->waiting.count -= done;
	if (done && cpu->waiting.count)
		memmove(waiting, waiting + done, cpu->waiting.count * sizeof(*waiting));
}

static int32_t tid_of(struct perfetto *perfetto, const struct track *track, uint64_t ts)
{
	return track ? thread_of_track(perfetto, track, ts)->tid : 0;
}

void sched_wake(struct perfetto *perfetto, const struct track_wakeup *wakeup)
{
	const struct known_thread *child =
		wakeup->is_birth && wakeup->waker ? thread_born(perfetto, wakeup) : NULL;
	struct cpu *cpu = cpu_of(perfetto, wakeup->cpu);
	struct waking waking = {
		wakeup->ts,
		wakeup->comm,
		.priority = wakeup->priority,
		.target_cpu = wakeup->target_cpu,
		.flags = !wakeup->is_by_irq ? 0
			 : wakeup->is_soft  ? SOFTIRQ_FLAG
					    : HARDIRQ_FLAG,
		.is_birth = child,
		.is_thread = child && child->tid != child->process->pid,
	};

	waking.waker = tid_of(perfetto, wakeup->waker, wakeup->ts);
	waking.pid = tid_of(perfetto, wakeup->woken, wakeup->ts);
	if (unlikely(waking.ts < cpu->newest_ts)) {
		write_in_full(perfetto, cpu, &waking);
		return;
	}
	cpu->newest_ts = waking.ts;
	*arena_push(perfetto->arena, &cpu->waiting) = waking;
	if (unlikely(cpu->waiting.count == MOST_WAITING))
		write_waiting(perfetto, cpu, UINT64_MAX, false);
}

/* Perfetto passes over a CPU's first switch if it is compact. */
static void write_first_switch(struct perfetto *perfetto, struct cpu *cpu, uint64_t ts, int32_t pid,
			       const char *comm, int32_t priority)
{
	struct buffer *out = &cpu->events;
	struct packet event = open_event(perfetto, cpu, ts, 0, EVENT_SCHED_SWITCH);

	proto_text(out, SWITCH_PREV_COMM, bytes_of("swapper"));
	proto_number(out, SWITCH_PREV_PRIO, IDLE_PRIORITY);
	proto_number(out, SWITCH_PREV_STATE, 0);
	proto_text(out, SWITCH_NEXT_COMM, bytes_of(comm));
	proto_number(out, SWITCH_NEXT_PID, pid);
	proto_number(out, SWITCH_NEXT_PRIO, priority);
	close_event(cpu, event);
}

void sched_switch(struct perfetto *perfetto, const struct track_switch *change)
{
	int32_t pid = tid_of(perfetto, change->next, change->ts);
	int32_t priority = pid ? change->priority : IDLE_PRIORITY;
	const char *comm = pid ? change->comm : "swapper";
	struct cpu *cpu = cpu_of(perfetto, change->cpu);

	if (likely(cpu->has_switched)) {
		write_waiting(perfetto, cpu, change->ts, true);
		keep_order(perfetto, cpu, change->ts, COMPACT_SWITCH);
		proto_varint(&cpu->columns[SWITCH_TIME], change->ts - cpu->switch_ts);
		proto_varint(&cpu->columns[SWITCH_STATE], state_number(perfetto, change->state));
		proto_varint(&cpu->columns[SWITCH_PID], pid);
		proto_varint(&cpu->columns[SWITCH_PRIORITY], priority);
		proto_varint(&cpu->columns[SWITCH_NAME], name_index(perfetto, cpu, comm));
		cpu->switch_ts = change->ts;
	} else {
		if (change->ts)
			write_waiting(perfetto, cpu, change->ts - 1, true);
		write_first_switch(perfetto, cpu, change->ts, pid, comm, priority);
	}
	cpu->has_switched = true;
	cpu->pid = pid;
	cpu->newest_ts = MAX(cpu->newest_ts, change->ts);
}

void sched_place(struct perfetto *perfetto, const struct track_row *sleep)
{
	uint64_t place = intern_text(perfetto, INTERNED_PLACE, sleep->place);
	int32_t pid = tid_of(perfetto, sleep->track, sleep->start);
	struct cpu *cpu = cpu_of(perfetto, sleep->cpu);
	struct packet event = open_event(perfetto, cpu, sleep->start, pid, EVENT_BLOCKED_REASON);

	proto_number(&cpu->events, REASON_PID, pid);
	proto_number(&cpu->events, REASON_CALLER, place);
	close_event(cpu, event);
}

void sched_end_thread(struct perfetto *perfetto, int32_t tid, uint64_t ts, uint32_t number)
{
	struct cpu *cpu = cpu_of(perfetto, number);
	struct packet event = open_event(perfetto, cpu, ts, 0, EVENT_PROCESS_FREE);

	proto_number(&cpu->events, TASK_PID, tid);
	close_event(cpu, event);
}

void sched_note_loss(struct perfetto *perfetto, uint32_t cpu)
{
	cpu_of(perfetto, cpu)->has_lost = true;
}

void sched_finish(struct perfetto *perfetto)
{
	map_each (slot, &perfetto->cpus) {
		write_waiting(perfetto, slot->value, UINT64_MAX, true);
		close_bundle(perfetto, slot->value);
		packets_flush_if_full(perfetto);
	}
}

void sched_free(struct perfetto *perfetto)
{
	map_each (slot, &perfetto->cpus) {
		struct cpu *cpu = slot->value;

		for (size_t i = 0; i < COLUMNS; i++)
			buffer_free(&cpu->columns[i]);
		buffer_free(&cpu->events);
		map_free(&cpu->names);
	}
}
