/*
 * The records of --switch-events. They tell a preemption from a sleep, but have neither the kind of
 * sleep nor priorities, and for chosen tasks they do not say who else had the CPU.
 */
#include "file/perf/conversion.h"

/* Plus the CPU. No real pid is as high. */
#define OTHERS_PID 9000000
#define OTHERS_NAME "<others>"
#define NO_PRIORITY INT32_MIN
#define LARGEST_SWITCH 256

enum {
	STATE_SLEEPING = 0x1,
	STATE_DEAD = 0x10,
	STATE_PREEMPTED = 0x100,
};

struct side {
	int32_t pid;
	const char *name;
};

int declare_switches(struct conversion *conversion, uint16_t id, struct error *err)
{
	/* clang-format off */
	static const char fields[] =
		COMMON_FIELD_LINES
		FIELD_LINE("char prev_comm[16]", 8, 16, 0)
		FIELD_LINE("pid_t prev_pid", 24, 4, 1)
		FIELD_LINE("int prev_prio", 28, 4, 1)
		FIELD_LINE("int prev_state", 32, 4, 1)
		FIELD_LINE("char next_comm[16]", 36, 16, 0)
		FIELD_LINE("pid_t next_pid", 52, 4, 1)
		FIELD_LINE("int next_prio", 56, 4, 1)
		"\nprint fmt: \"prev_comm=%s prev_pid=%d prev_state=%s ==> next_comm=%s next_pid=%d\", "
		"REC->prev_comm, REC->prev_pid, REC->prev_state & 0x11 ? "
		"__print_flags(REC->prev_state, \"|\", { 0x01, \"S\" }, { 0x10, \"X\" }) : \"R\", "
		"REC->next_comm, REC->next_pid\n";
	/* clang-format on */
	CLEANUP(buffer_free) struct buffer text = {0};
	struct meta *meta = conversion->meta;

	buffer_printf(&text, "name: sched_switch\nID: %u\nformat:\n%s", id, fields);
	if (text.failed || !array_add(&meta->buffers.items[0].enabled, id))
		return fail_memory(err);
	if (catalog_add(&meta->catalog, "sched", buffer_bytes(&text), meta->abi, err))
		return -1;
	conversion->sched_switch = catalog_get(&meta->catalog, id);
	return 0;
}

struct payload {
	const struct format *format;
	char bytes[LARGEST_SWITCH];
	size_t size;
};

/* NULL if the format, which may be the file's, has no usable field of that name. */
static const struct field *place_of(struct payload *payload, const char *name)
{
	const struct field *field = format_field(payload->format, name);

	if (!field || field->place != FIELD_FIXED || !field->size ||
	    (uint64_t)field->offset + field->size > LARGEST_SWITCH)
		return NULL;
	payload->size = MAX(payload->size, roundup(field->offset + field->size, 4U));
	return field;
}

static void put_number(struct payload *payload, const char *name, int64_t value)
{
	const struct field *field = place_of(payload, name);

	if (field && is_integer_size(field->size))
		store_uint(payload->bytes + field->offset, value, field->size, field->big_endian);
}

static void put_name(struct payload *payload, const char *name, const char *text)
{
	const struct field *field = place_of(payload, name);

	if (field)
		bytes_copy(payload->bytes + field->offset, field->size, bytes_of(text));
}

static void add_switch(struct conversion *conversion, struct side prev, int state, struct side next,
		       const struct occasion *at)
{
	struct payload payload = {conversion->sched_switch, .size = sizeof(struct common_fields)};

	put_number(&payload, "common_type", payload.format->id);
	put_number(&payload, "common_pid", prev.pid);
	put_name(&payload, "prev_comm", prev.name);
	put_number(&payload, "prev_pid", prev.pid);
	put_number(&payload, "prev_prio", NO_PRIORITY);
	put_number(&payload, "prev_state", state);
	put_name(&payload, "next_comm", next.name);
	put_number(&payload, "next_pid", next.pid);
	put_number(&payload, "next_prio", NO_PRIORITY);
	outbox_add_event(&conversion->events, at, payload.format->id,
			 (struct bytes){payload.bytes, payload.size});
	conversion->cpus.items[at->cpu].current = next.pid;
}

static struct side side_of(const struct conversion *conversion, uint32_t id)
{
	const struct perf_thread *thread = map_get(&conversion->threads, id);

	return (struct side){traced_id(conversion, id), !id      ? "swapper"
							: thread ? thread->name
								 : ""};
}

static struct side others(const struct occasion *at)
{
	return (struct side){OTHERS_PID + (int32_t)at->cpu, OTHERS_NAME};
}

bool make_up_cpu(struct conversion *conversion, struct perf_thread *thread)
{
	struct perf_cpu *cpu = array_at(&conversion->cpus, thread->cpu);

	for (uint32_t other = 0; cpu && cpu->is_held && other < MAX_CPUS; other++)
		cpu = array_at(&conversion->cpus, thread->cpu = other);
	if (cpu)
		cpu->is_held = thread->holds_cpu = true;
	return cpu;
}

static void give_back_cpu(struct conversion *conversion, uint32_t id)
{
	struct perf_thread *thread = map_get(&conversion->threads, id);

	if (thread && thread->holds_cpu)
		conversion->cpus.items[thread->cpu].is_held = thread->holds_cpu = false;
}

static void switch_out(struct conversion *conversion, uint32_t id, struct side next, uint16_t misc,
		       const struct occasion *at)
{
	const struct perf_thread *thread = map_get(&conversion->threads, id);
	int32_t current = conversion->cpus.items[at->cpu].current;
	/* A thread that has been reaped has no id any more. */
	bool is_reaped = !id && current > 0;
	int state = misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT    ? STATE_PREEMPTED
		    : is_reaped || (thread && thread->has_exited) ? STATE_DEAD
		    : id                                          ? STATE_SLEEPING
								  : 0;

	add_switch(conversion, is_reaped ? (struct side){current, ""} : side_of(conversion, id),
		   state, next, at);
}

void convert_switch(struct conversion *conversion, struct bytes record, struct perf_task task,
		    const struct occasion *at)
{
	struct cursor in = perf_record_body(record);
	uint16_t misc = perf_record_misc(record);
	bool is_wide = perf_record_type(record) == PERF_RECORD_SWITCH_CPU_WIDE;
	struct side other = is_wide ? side_of(conversion, perf_read_task(&in).thread) : others(at);

	if (!conversion->sched_switch || (is_wide && conversion->has_switch_tracepoint))
		return;
	if (misc & PERF_RECORD_MISC_SWITCH_OUT) {
		if (!conversion->has_switch_tracepoint)
			switch_out(conversion, task.thread, other, misc, at);
		give_back_cpu(conversion, task.thread);
	} else if (conversion->cpus.items[at->cpu].current != at->pid && !(is_wide && other.pid)) {
		/* Some kernels write nothing while the idle task runs, so this is the only half. */
		add_switch(conversion, other, is_wide ? 0 : STATE_SLEEPING,
			   side_of(conversion, task.thread), at);
	}
}

/* A task's own events end here, before its last switch. */
bool convert_exit(struct conversion *conversion, struct bytes record, const struct occasion *at)
{
	struct perf_fork exit;

	if (!perf_read_fork(record, &exit) || !exit.child.thread)
		return true;
	struct perf_thread *thread = perf_thread_of(conversion, exit.child.thread);

	if (!thread)
		return false;
	if (!thread->has_exited && conversion->survey.has_switches && conversion->sched_switch &&
	    conversion->header.coverage == COVERS_TASKS)
		add_switch(conversion, side_of(conversion, exit.child.thread), STATE_DEAD,
			   others(at), at);
	give_back_cpu(conversion, exit.child.thread);
	thread->has_exited = true;
	return true;
}

void note_traced_switch(struct conversion *conversion, struct bytes raw, uint32_t cpu)
{
	if (conversion->survey.has_switches)
		conversion->cpus.items[cpu].current =
			field_number(format_field(conversion->sched_switch, "next_pid"),
				     &(struct record){.data = raw.data, .size = raw.size});
}
