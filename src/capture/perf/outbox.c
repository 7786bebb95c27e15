#include "capture/perf/outbox.h"

#include <stdio.h>

/* The kernel numbers its events from 1, and has some thousands. */
#define FIRST_ID 0x7f00
/* Small enough that the rings outlast the compression of one. */
#define BATCH_BYTES (SINK_BATCH_BYTES / 2)

#define FIELD(declaration, offset, size, is_signed) \
	"\tfield:" declaration ";\toffset:" #offset ";\tsize:" #size ";\tsigned:" #is_signed ";\n"
#define ELEMENTS(name, size)                                                           \
	", __print_array(__get_dynamic_array(" name "), __get_dynamic_array_len(" name \
	") / " #size ", " #size ")"

/* clang-format off */
#define COMMON_FIELDS                                        \
	FIELD("unsigned short common_type", 0, 2, 0)         \
	FIELD("unsigned char common_flags", 2, 1, 0)         \
	FIELD("unsigned char common_preempt_count", 3, 1, 0) \
	FIELD("int common_pid", 4, 4, 1)                     \
	"\n"                                                 \
	FIELD("int tgid", 8, 4, 1)
#define FRAME_FIELDS                                \
	FIELD("__data_loc u64[] kernel", 12, 4, 0)  \
	FIELD("__data_loc u64[] user", 16, 4, 0)    \
	FIELD("__data_loc u32[] objects", 20, 4, 0) \
	FIELD("u16 cut", 24, 2, 0)
#define FRAME_TEXT "cut=%u kernel=%s user=%s objects=%s\""
#define FRAME_VALUES ", REC->cut" ELEMENTS("kernel", 8) ELEMENTS("user", 8) ELEMENTS("objects", 4)

static const struct {
	const char *name, *fields, *print;
} layouts[SIDE_EVENTS] = {
	[SIDE_STACK] = {"stack",
		FRAME_FIELDS
		FIELD("u16 cause", 26, 2, 0),
		"\"tgid=%d cause=%u " FRAME_TEXT ", REC->tgid, REC->cause" FRAME_VALUES},
	[SIDE_SAMPLE] = {"sample",
		FRAME_FIELDS
		FIELD("u32 cpu_ns", 28, 4, 0)
		FIELD("u64 period", 32, 8, 0),
		"\"tgid=%d period=%llu " FRAME_TEXT ", REC->tgid, REC->period" FRAME_VALUES},
	[SIDE_MMAP] = {"mmap",
		FIELD("u32 object", 12, 4, 0)
		FIELD("u64 start", 16, 8, 0)
		FIELD("u64 end", 24, 8, 0)
		FIELD("u64 offset", 32, 8, 0),
		"\"tgid=%d object=%u start=0x%llx end=0x%llx offset=0x%llx\", "
		"REC->tgid, REC->object, REC->start, REC->end, REC->offset"},
	[SIDE_FORK] = {"fork",
		FIELD("int child_pid", 12, 4, 1)
		FIELD("int child_tgid", 16, 4, 1),
		"\"tgid=%d child_pid=%d child_tgid=%d\", REC->tgid, REC->child_pid, REC->child_tgid"},
	[SIDE_COMM] = {"comm",
		FIELD("u32 exec", 12, 4, 0)
		FIELD("char comm[16]", 16, 16, 0),
		"\"tgid=%d exec=%u comm=%s\", REC->tgid, REC->exec, REC->comm"},
	[SIDE_GAP] = {"gap",
		FIELD("char cause[12]", 12, 12, 0)
		FIELD("u64 duration_ns", 24, 8, 0),
		"\"tgid=%d cause=%s duration_ns=%llu\", REC->tgid, REC->cause, REC->duration_ns"},
};
/* clang-format on */

#define CAUSE_SIZE 12
#define STACK_FRAMES_AT 32
#define SAMPLE_FRAMES_AT 40

static int add_format(struct meta *meta, enum side_event event, uint32_t id, struct error *err)
{
	CLEANUP(buffer_free) struct buffer text = {0};

	buffer_printf(&text, "name: %s\nID: %u\nformat:\n" COMMON_FIELDS "%s\nprint fmt: %s\n",
		      layouts[event].name, id, layouts[event].fields, layouts[event].print);
	if (text.failed)
		return fail_memory(err);
	return catalog_add(&meta->catalog, "ktr", buffer_bytes(&text), meta->abi, err);
}

struct trace_buffer *outbox_declare(struct outbox *outbox, struct meta *meta, bool has_stacks,
				    bool has_samples, struct error *err)
{
	uint32_t id = FIRST_ID;

	outbox->buffer = meta->buffers.count;

	struct trace_buffer *buffer = meta_buffer(meta, outbox->buffer);

	for (enum side_event event = 0; event < SIDE_EVENTS; event++) {
		bool is_on = event == SIDE_STACK ? has_stacks : event != SIDE_SAMPLE || has_samples;

		while (catalog_get(&meta->catalog, id))
			id++;
		outbox->ids[event] = id;
		if (!buffer || (is_on && !array_add(&buffer->enabled, id))) {
			fail_memory(err);
			return NULL;
		}
		if (add_format(meta, event, id, err))
			return NULL;
	}
	snprintf(buffer->name, sizeof(buffer->name), STACKS_BUFFER);
	return buffer;
}

void outbox_free(struct outbox *outbox)
{
	array_each (lane, &outbox->by_cpu)
		batch_free(&lane->batch);
	array_free(&outbox->by_cpu);
	buffer_free(&outbox->payload);
}

static void put(struct outbox *outbox, uint64_t value, size_t size)
{
	buffer_put_uint(&outbox->payload, value, size, HOST_IS_BIG_ENDIAN);
}

static void begin(struct outbox *outbox, enum side_event event, const struct occasion *at)
{
	outbox->payload.size = 0;
	put(outbox, outbox->ids[event], 2);
	put(outbox, at->flags, 1);
	put(outbox, at->preempt_count, 1);
	put(outbox, (uint32_t)at->pid, 4);
	put(outbox, (uint32_t)at->tgid, 4);
}

static void mark_loss(struct outbox *outbox, struct outbox_lane *lane)
{
	struct record loss = {.ts = lane->last_ts, .lost = lane->lost, .kind = RECORD_LOSS};

	if (lane->lost)
		outbox->failed |= !batch_add_copy(&lane->batch, &loss);
	lane->lost = 0;
}

/* An interrupt can put its record before that of the code it interrupted, which is older. */
static void end(struct outbox *outbox, enum side_event event, const struct occasion *at)
{
	struct outbox_lane *lane = array_at(&outbox->by_cpu, at->cpu);

	if (!lane || outbox->payload.failed) {
		outbox->failed = true;
		return;
	}
	mark_loss(outbox, lane);
	lane->last_ts = MAX(at->ts, MAX(lane->last_ts, outbox->earliest));

	struct record record = {.ts = lane->last_ts,
				.data = outbox->payload.data,
				.size = outbox->payload.size,
				.kind = outbox->ids[event]};

	outbox->failed |= !batch_add_copy(&lane->batch, &record);
}

static void put_frame_fields(struct outbox *outbox, const struct taken_stack *stack, size_t offset)
{
	size_t sizes[] = {stack->kernel_depth * 8, stack->user.depth * 8, stack->user.depth * 4};

	for (size_t i = 0; i < COUNT_OF(sizes); offset += sizes[i++])
		put(outbox, sizes[i] << 16 | offset, 4);
	put(outbox, stack->user.is_cut, 2);
}

static void put_frames(struct outbox *outbox, const struct taken_stack *stack)
{
	buffer_add(&outbox->payload, stack->kernel, stack->kernel_depth * 8);
	buffer_add(&outbox->payload, stack->user.addresses, stack->user.depth * 8);
	buffer_add(&outbox->payload, stack->user.objects, stack->user.depth * 4);
}

void outbox_add_stack(struct outbox *outbox, const struct occasion *at,
		      const struct taken_stack *stack, uint16_t cause)
{
	begin(outbox, SIDE_STACK, at);
	put_frame_fields(outbox, stack, STACK_FRAMES_AT);
	put(outbox, cause, 2);
	put(outbox, 0, 4);
	put_frames(outbox, stack);
	end(outbox, SIDE_STACK, at);
}

void outbox_add_sample(struct outbox *outbox, const struct occasion *at,
		       const struct taken_stack *stack, uint64_t period, uint64_t cpu_ns)
{
	begin(outbox, SIDE_SAMPLE, at);
	put_frame_fields(outbox, stack, SAMPLE_FRAMES_AT);
	put(outbox, 0, 2);
	put(outbox, MIN(cpu_ns, UINT32_MAX), 4);
	put(outbox, period, 8);
	put_frames(outbox, stack);
	end(outbox, SIDE_SAMPLE, at);
}

void outbox_add_mmap(struct outbox *outbox, const struct occasion *at,
		     const struct mapping *mapping)
{
	begin(outbox, SIDE_MMAP, at);
	put(outbox, mapping->object, 4);
	put(outbox, mapping->start, 8);
	put(outbox, mapping->end, 8);
	put(outbox, mapping->offset, 8);
	end(outbox, SIDE_MMAP, at);
}

void outbox_add_fork(struct outbox *outbox, const struct occasion *at, int32_t pid, int32_t tgid)
{
	begin(outbox, SIDE_FORK, at);
	put(outbox, (uint32_t)pid, 4);
	put(outbox, (uint32_t)tgid, 4);
	end(outbox, SIDE_FORK, at);
}

static void put_text(struct outbox *outbox, const char *text, size_t size)
{
	size_t length = strnlen(text, size - 1);

	buffer_add(&outbox->payload, text, length);
	buffer_repeat(&outbox->payload, '\0', size - length);
}

void outbox_add_comm(struct outbox *outbox, const struct occasion *at, const char *name,
		     bool is_exec)
{
	begin(outbox, SIDE_COMM, at);
	put(outbox, is_exec, 4);
	put_text(outbox, name, TASK_NAME_SIZE);
	end(outbox, SIDE_COMM, at);
}

/* A loss without a count makes it a hole for every reader. The event ends that, and explains it. */
void outbox_add_gap(struct outbox *outbox, const struct occasion *at, const char *cause,
		    uint64_t since)
{
	struct outbox_lane *lane = array_at(&outbox->by_cpu, at->cpu);

	if (lane) {
		mark_loss(outbox, lane);
		lane->last_ts = MAX(lane->last_ts, since);
		outbox->failed |= !batch_add_copy(
			&lane->batch, &(struct record){.ts = lane->last_ts, .kind = RECORD_LOSS});
	}
	begin(outbox, SIDE_GAP, at);
	put_text(outbox, cause, CAUSE_SIZE);
	put(outbox, at->ts - since, 8);
	end(outbox, SIDE_GAP, at);
}

void outbox_add_loss(struct outbox *outbox, uint32_t cpu, uint64_t count)
{
	struct outbox_lane *lane = array_at(&outbox->by_cpu, cpu);

	if (lane)
		lane->lost += count;
	outbox->failed |= !lane;
}

static int send_lane(struct outbox *outbox, uint32_t cpu, struct sink *sink, struct error *err)
{
	struct batch *batch = &outbox->by_cpu.items[cpu].batch;

	batch->buffer = outbox->buffer;
	batch->cpu = cpu;

	int result = batch->records.count ? sink_batch(sink, batch, err) : 0;

	batch_clear(batch);
	return result;
}

int outbox_send_full(struct outbox *outbox, uint32_t cpu, struct sink *sink, struct error *err)
{
	if (outbox->failed)
		return fail_memory(err);
	if (cpu >= outbox->by_cpu.count ||
	    outbox->by_cpu.items[cpu].batch.storage.size < BATCH_BYTES)
		return 0;
	return send_lane(outbox, cpu, sink, err);
}

int outbox_send(struct outbox *outbox, bool is_last, struct sink *sink, struct error *err)
{
	for (uint32_t cpu = 0; cpu < outbox->by_cpu.count; cpu++) {
		if (is_last)
			mark_loss(outbox, &outbox->by_cpu.items[cpu]);
		if (send_lane(outbox, cpu, sink, err))
			return -1;
	}
	return outbox->failed ? fail_memory(err) : 0;
}
