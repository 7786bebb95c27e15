#include "file/perf/records.h"

#include <sys/sysmacros.h>

#include "symbols/kallsyms.h"

/* These are newer than some systems' headers. */
#define CONTEXT_USER_DEFERRED ((uint64_t)-640)
#define FORMAT_LOST (1U << 4)
#define BRANCH_HW_INDEX (1U << 17)
#define BRANCH_COUNTERS (1U << 19)
#define MISC_MMAP_BUILD_ID (1U << 14)

#define BUILD_ID_ROOM 20

struct cursor perf_record_body(struct bytes record)
{
	struct cursor in = cursor_over(record, HOST_IS_BIG_ENDIAN);

	cursor_bytes(&in, sizeof(struct perf_event_header));
	return in;
}

uint64_t perf_record_lost(struct bytes record)
{
	struct cursor in = perf_record_body(record);

	cursor_uint(&in, 8);
	return cursor_uint(&in, 8);
}

/* A task that has been reaped has the id -1. */
static uint32_t read_id(struct cursor *in)
{
	int32_t id = cursor_uint(in, 4);

	return MAX(id, 0);
}

struct perf_task perf_read_task(struct cursor *in)
{
	struct perf_task task;

	task.process = read_id(in);
	task.thread = read_id(in);
	return task;
}

static uint64_t read_if(struct cursor *in, bool is_there)
{
	return is_there ? cursor_uint(in, 8) : 0;
}

static struct bytes read_array(struct cursor *in, uint64_t count, size_t size)
{
	return cursor_bytes(in, MIN(count, UINT32_MAX) * size);
}

size_t perf_count_size(const struct perf_event_attr *attr)
{
	return 8 * (1 + __builtin_popcountll(attr->read_format & (PERF_FORMAT_ID | FORMAT_LOST)));
}

static void read_counts(struct cursor *in, struct perf_sample *sample)
{
	uint64_t format = sample->attr->read_format;
	uint64_t count = format & PERF_FORMAT_GROUP ? cursor_uint(in, 8) : 1;

	read_if(in, format & PERF_FORMAT_TOTAL_TIME_ENABLED);
	read_if(in, format & PERF_FORMAT_TOTAL_TIME_RUNNING);

	struct bytes counts = read_array(in, count, perf_count_size(sample->attr));

	/* Outside a group, the times stand between the value and the id. */
	if (format & PERF_FORMAT_GROUP && format & PERF_FORMAT_ID)
		sample->counts = counts;
}

static void read_chains(struct cursor *in, struct perf_sample *sample)
{
	struct bytes bytes = read_array(in, cursor_uint(in, 8), 8);
	struct chain *current = NULL;

	for (size_t at = 0; at < bytes.size; at += 8) {
		uint64_t word = load_uint(bytes.data + at, 8, HOST_IS_BIG_ENDIAN);

		if (word < (uint64_t)PERF_CONTEXT_MAX) {
			if (current)
				current->count++;
			continue;
		}
		if (word == CONTEXT_USER_DEFERRED && at + 8 < bytes.size) {
			sample->cookie = load_uint(bytes.data + at + 8, 8, HOST_IS_BIG_ENDIAN);
			return;
		}
		current = word == (uint64_t)PERF_CONTEXT_KERNEL ? &sample->kernel
			  : word == (uint64_t)PERF_CONTEXT_USER ? &sample->user
								: NULL;
		if (current)
			*current = (struct chain){(const void *)(bytes.data + at + 8), 0};
	}
}

static void read_branches(struct cursor *in, struct perf_sample *sample)
{
	uint64_t count = cursor_uint(in, 8), parts = sample->attr->branch_sample_type;

	read_if(in, parts & BRANCH_HW_INDEX);
	sample->branches = read_array(in, count, sizeof(struct perf_branch_entry));
	read_array(in, parts & BRANCH_COUNTERS ? count : 0, 8);
}

/* The sample may have more registers than unwinding needs, or fewer. */
static void read_registers(struct cursor *in, const struct machine *machine,
			   struct perf_sample *sample)
{
	uint64_t abi = cursor_uint(in, 8), left = abi ? sample->attr->sample_regs_user : 0;
	uint64_t known = machine ? machine->perf_mask : 0;

	for (; left; left &= left - 1) {
		uint64_t bit = left & -left, value = cursor_uint(in, 8);

		if (bit & known)
			sample->state.registers[machine->from_perf[__builtin_popcountll(
				known & (bit - 1))]] = value;
	}
	sample->has_state = machine && abi == PERF_SAMPLE_REGS_ABI_64;
	if (sample->has_state)
		sample->state.stack_address = sample->state.registers[machine->sp];
}

static void read_stack(struct cursor *in, struct perf_sample *sample)
{
	struct bytes stack = cursor_bytes(in, cursor_uint(in, 8));
	uint64_t copied = read_if(in, stack.size);

	if (sample->has_state)
		sample->state.stack = (struct bytes){stack.data, MIN(stack.size, copied)};
}

bool perf_read_sample(struct bytes record, const struct perf_event_attr *attr,
		      const struct machine *machine, struct perf_sample *sample)
{
	struct cursor in = perf_record_body(record);
	uint64_t parts = attr->sample_type;

	*sample = (struct perf_sample){attr};
	read_if(&in, parts & PERF_SAMPLE_IDENTIFIER);
	sample->ip = read_if(&in, parts & PERF_SAMPLE_IP);
	if (parts & PERF_SAMPLE_TID)
		sample->task = perf_read_task(&in);
	read_array(&in,
		   __builtin_popcountll(parts &
					(PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | PERF_SAMPLE_ID)),
		   8);
	sample->stream = read_if(&in, parts & PERF_SAMPLE_STREAM_ID);
	read_if(&in, parts & PERF_SAMPLE_CPU);
	sample->period = read_if(&in, parts & PERF_SAMPLE_PERIOD);
	if (parts & PERF_SAMPLE_READ)
		read_counts(&in, sample);
	if (parts & PERF_SAMPLE_CALLCHAIN)
		read_chains(&in, sample);
	if (parts & PERF_SAMPLE_RAW)
		sample->raw = cursor_bytes(&in, cursor_uint(&in, 4));
	if (parts & PERF_SAMPLE_BRANCH_STACK)
		read_branches(&in, sample);
	if (parts & PERF_SAMPLE_REGS_USER)
		read_registers(&in, machine, sample);
	if (parts & PERF_SAMPLE_STACK_USER)
		read_stack(&in, sample);
	return !in.failed;
}

void perf_kernel_frames(const struct perf_sample *sample, struct taken_stack *stack)
{
	struct chain chain = sample->kernel;

	/* On arm64, a tracepoint's caller comes as the program counter, and again from the frame.
	 */
	if (sample->raw.size && chain.count > 1 && chain.addresses[0] == chain.addresses[1])
		chain.addresses++, chain.count--;
	stack->kernel_depth = MIN(chain.count, MAX_KERNEL_FRAMES);
	for (uint32_t i = 0; i < stack->kernel_depth; i++)
		stack->kernel[i] = chain.addresses[i] - !!i;
}

static void read_identity(struct cursor *in, uint16_t misc, struct mapped_file *file)
{
	if (misc & MISC_MMAP_BUILD_ID) {
		size_t size = (uint8_t)*cursor_bytes(in, 4).data;

		file->build_id = cursor_bytes(in, BUILD_ID_ROOM);
		file->build_id.size = MIN(file->build_id.size, size);
	} else {
		uint32_t major = cursor_uint(in, 4), minor = cursor_uint(in, 4);

		file->device = makedev(major, minor);
		file->inode = cursor_uint(in, 8);
		file->generation = cursor_uint(in, 8);
	}
	cursor_bytes(in, 8); /* the protection and the flags */
}

bool perf_read_mmap(struct bytes record, struct perf_task *task, struct mapped_file *file)
{
	struct cursor in = perf_record_body(record);

	*task = perf_read_task(&in);
	*file = (struct mapped_file){.process = task->process};
	file->start = cursor_uint(&in, 8);
	file->end = file->start + cursor_uint(&in, 8);
	file->offset = cursor_uint(&in, 8);
	if (perf_record_type(record) == PERF_RECORD_MMAP2)
		read_identity(&in, perf_record_misc(record), file);
	file->is_code = !(perf_record_misc(record) & PERF_RECORD_MISC_MMAP_DATA);
	file->path = cursor_string(&in);
	return !in.failed;
}

bool perf_read_comm(struct bytes record, struct perf_comm *comm)
{
	struct cursor in = perf_record_body(record);

	comm->task = perf_read_task(&in);
	comm->name = cursor_string(&in);
	comm->is_exec = perf_record_misc(record) & PERF_RECORD_MISC_COMM_EXEC;
	return !in.failed;
}

bool perf_read_fork(struct bytes record, struct perf_fork *fork)
{
	struct cursor in = perf_record_body(record);

	fork->child.process = read_id(&in);
	fork->parent.process = read_id(&in);
	fork->child.thread = read_id(&in);
	fork->parent.thread = read_id(&in);
	return !in.failed;
}

bool perf_read_ksymbol(struct bytes record, uint64_t ts, struct symbol *symbol)
{
	struct cursor in = perf_record_body(record);

	*symbol = (struct symbol){.since = ts, .is_code = true};
	symbol->start = cursor_uint(&in, 8);
	symbol->size = cursor_uint(&in, 4);
	symbol->module = cursor_uint(&in, 2) == PERF_RECORD_KSYMBOL_TYPE_BPF ? BPF_MODULE : "";

	bool is_freed = cursor_uint(&in, 2) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;

	symbol->name = is_freed ? "" : cursor_string(&in);
	return !in.failed && symbol->size;
}
