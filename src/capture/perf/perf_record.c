#include "capture/perf/perf_record.h"

#include <sys/sysmacros.h>

#include "base/cursor.h"
#include "symbols/kallsyms.h"

/* A sample starts with its id, task and time. Other records end with the time and two ids. */
#define SAMPLE_TIME_AT 24
#define TRAILER_TIME_AT 24

static struct cursor body_of(struct bytes record)
{
	struct cursor in = cursor_over(record, HOST_IS_BIG_ENDIAN);

	cursor_bytes(&in, sizeof(struct perf_event_header));
	return in;
}

static const struct perf_event_header *header_of(struct bytes record)
{
	return (const struct perf_event_header *)record.data;
}

uint32_t perf_record_type(struct bytes record)
{
	return header_of(record)->type;
}

static uint64_t common_field(struct bytes record, size_t in_sample, size_t from_end, size_t size)
{
	if (record.size < SAMPLE_TIME_AT + 8)
		return 0;
	size_t at =
		perf_record_type(record) == PERF_RECORD_SAMPLE ? in_sample : record.size - from_end;

	return load_uint(record.data + at, size, HOST_IS_BIG_ENDIAN);
}

uint64_t perf_record_time(struct bytes record)
{
	return common_field(record, SAMPLE_TIME_AT, TRAILER_TIME_AT, 8);
}

uint64_t perf_record_event(struct bytes record)
{
	return common_field(record, sizeof(struct perf_event_header), 8, 8);
}

uint32_t perf_record_thread(struct bytes record)
{
	int32_t id = common_field(record, SAMPLE_TIME_AT - 4, TRAILER_TIME_AT + 4, 4);

	return MAX(id, 0);
}

uint64_t perf_record_lost(struct bytes record)
{
	struct cursor in = body_of(record);

	cursor_uint(&in, 8);
	return cursor_uint(&in, 8);
}

/* A task that has been reaped has the id -1. */
static uint32_t read_id(struct cursor *in)
{
	int32_t id = cursor_uint(in, 4);

	return MAX(id, 0);
}

static struct perf_task read_task(struct cursor *in)
{
	struct perf_task task;

	task.process = read_id(in);
	task.thread = read_id(in);
	return task;
}

static void read_chains(struct cursor *in, struct perf_sample *sample)
{
	struct bytes bytes = cursor_bytes(in, cursor_uint(in, 8) * 8);
	const uint64_t *words = (const uint64_t *)bytes.data;
	struct chain *current = NULL;

	for (size_t i = 0; i < bytes.size / 8; i++) {
		if (words[i] < (uint64_t)PERF_CONTEXT_MAX) {
			if (current)
				current->count++;
			continue;
		}
		current = words[i] == (uint64_t)PERF_CONTEXT_KERNEL ? &sample->kernel
			  : words[i] == (uint64_t)PERF_CONTEXT_USER ? &sample->user
								    : NULL;
		if (current)
			*current = (struct chain){words + i + 1, 0};
	}
}

static void read_state(struct cursor *in, const struct machine *machine, struct perf_sample *sample)
{
	struct thread_state *state = &sample->state;
	uint64_t abi = cursor_uint(in, 8);

	if (abi != PERF_SAMPLE_REGS_ABI_64)
		return;
	struct bytes values = cursor_bytes(in, 8 * machine->register_count);

	for (size_t i = 0; i < values.size / 8; i++)
		memcpy(&state->registers[machine->from_perf[i]], values.data + 8 * i, 8);
	state->stack_address = state->registers[machine->sp];
	state->stack = cursor_bytes(in, cursor_uint(in, 8));
	if (state->stack.size) {
		uint64_t copied = cursor_uint(in, 8);

		state->stack.size = MIN(state->stack.size, copied);
	}
	sample->has_state = true;
}

bool perf_read_sample(struct bytes record, const struct taps *taps, struct perf_sample *sample)
{
	struct cursor in = body_of(record);

	*sample = (struct perf_sample){.tap = map_get(&taps->by_id, cursor_uint(&in, 8))};
	if (!sample->tap)
		return false;
	uint64_t parts = sample->tap->attr.sample_type;

	sample->task = read_task(&in);
	cursor_uint(&in, 8);
	sample->stream = cursor_uint(&in, 8);
	if (parts & PERF_SAMPLE_PERIOD)
		sample->period = cursor_uint(&in, 8);
	if (parts & PERF_SAMPLE_CALLCHAIN)
		read_chains(&in, sample);
	if (parts & PERF_SAMPLE_RAW)
		sample->raw = cursor_bytes(&in, cursor_uint(&in, 4));
	if (parts & PERF_SAMPLE_REGS_USER)
		read_state(&in, taps->machine, sample);
	return !in.failed;
}

bool perf_read_mmap(struct bytes record, struct perf_task *task, struct mapped_file *file)
{
	struct cursor in = body_of(record);

	*task = read_task(&in);
	*file = (struct mapped_file){.process = task->process};
	file->start = cursor_uint(&in, 8);
	file->end = file->start + cursor_uint(&in, 8);
	file->offset = cursor_uint(&in, 8);

	uint32_t major = cursor_uint(&in, 4), minor = cursor_uint(&in, 4);

	file->device = makedev(major, minor);
	file->inode = cursor_uint(&in, 8);
	cursor_bytes(&in, 16); /* the inode's generation, the protection and the flags */
	file->is_code = !(header_of(record)->misc & PERF_RECORD_MISC_MMAP_DATA);
	file->path = cursor_string(&in);
	return !in.failed;
}

bool perf_read_comm(struct bytes record, struct perf_comm *comm)
{
	struct cursor in = body_of(record);

	comm->task = read_task(&in);
	comm->name = cursor_string(&in);
	comm->is_exec = header_of(record)->misc & PERF_RECORD_MISC_COMM_EXEC;
	return !in.failed;
}

bool perf_read_fork(struct bytes record, struct perf_fork *fork)
{
	struct cursor in = body_of(record);

	fork->child.process = read_id(&in);
	fork->parent.process = read_id(&in);
	fork->child.thread = read_id(&in);
	fork->parent.thread = read_id(&in);
	return !in.failed;
}

bool perf_read_ksymbol(struct bytes record, struct symbol *symbol)
{
	struct cursor in = body_of(record);

	*symbol = (struct symbol){.since = perf_record_time(record), .is_code = true};
	symbol->start = cursor_uint(&in, 8);
	symbol->size = cursor_uint(&in, 4);
	symbol->module = cursor_uint(&in, 2) == PERF_RECORD_KSYMBOL_TYPE_BPF ? BPF_MODULE : "";

	bool is_freed = cursor_uint(&in, 2) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;

	symbol->name = is_freed ? "" : cursor_string(&in);
	return !in.failed && symbol->size;
}
