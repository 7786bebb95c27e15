#include "file/outbox.h"

#include <stdio.h>

/* The kernel numbers its events from 1, and has some thousands. */
#define FIRST_ID 0x7f00
/* Small enough that the rings outlast the compression of one. */
#define BATCH_BYTES (SINK_BATCH_BYTES / 2)

#define ELEMENTS(name, size)                                                           \
	", __print_array(__get_dynamic_array(" name "), __get_dynamic_array_len(" name \
	") / " #size ", " #size ")"

/* clang-format off */
#define FRAME_FIELDS                                \
	FIELD_LINE("__data_loc u64[] kernel", 12, 4, 0)  \
	FIELD_LINE("__data_loc u64[] user", 16, 4, 0)    \
	FIELD_LINE("__data_loc u32[] objects", 20, 4, 0) \
	FIELD_LINE("u16 cut", 24, 2, 0)
#define FRAME_TEXT "kernel=%s user=%s objects=%s\""
#define FRAME_VALUES ELEMENTS("kernel", 8) ELEMENTS("user", 8) ELEMENTS("objects", 4)

static const struct {
	const char *name, *fields, *print;
} layouts[SIDE_EVENTS] = {
	[SIDE_STACK] = {"stack",
		FRAME_FIELDS
		FIELD_LINE("u16 cause", 26, 2, 0)
		FIELD_LINE("u32 estimated", 28, 4, 0),
		"\"tgid=%d cause=%u cut=%u estimated=%u " FRAME_TEXT
		", REC->tgid, REC->cause, REC->cut, REC->estimated" FRAME_VALUES},
	[SIDE_SAMPLE] = {"sample",
		FRAME_FIELDS
		FIELD_LINE("u32 cpu_ns", 28, 4, 0)
		FIELD_LINE("u64 period", 32, 8, 0),
		"\"tgid=%d period=%llu cut=%u " FRAME_TEXT
		", REC->tgid, REC->period, REC->cut" FRAME_VALUES},
	[SIDE_MMAP] = {"mmap",
		FIELD_LINE("u32 object", 12, 4, 0)
		FIELD_LINE("u64 start", 16, 8, 0)
		FIELD_LINE("u64 end", 24, 8, 0)
		FIELD_LINE("u64 offset", 32, 8, 0),
		"\"tgid=%d object=%u start=0x%llx end=0x%llx offset=0x%llx\", "
		"REC->tgid, REC->object, REC->start, REC->end, REC->offset"},
	[SIDE_FORK] = {"fork",
		FIELD_LINE("int child_pid", 12, 4, 1)
		FIELD_LINE("int child_tgid", 16, 4, 1),
		"\"tgid=%d child_pid=%d child_tgid=%d\", REC->tgid, REC->child_pid, REC->child_tgid"},
	[SIDE_COMM] = {"comm",
		FIELD_LINE("u32 exec", 12, 4, 0)
		FIELD_LINE("char comm[16]", 16, 16, 0),
		"\"tgid=%d exec=%u comm=%s\", REC->tgid, REC->exec, REC->comm"},
	[SIDE_GAP] = {"gap",
		FIELD_LINE("char cause[12]", 12, 12, 0)
		FIELD_LINE("u64 duration_ns", 24, 8, 0),
		"\"tgid=%d cause=%s duration_ns=%llu\", REC->tgid, REC->cause, REC->duration_ns"},
	[SIDE_ASLEEP] = {"asleep",
		FRAME_FIELDS
		FIELD_LINE("char state[2]", 26, 2, 0)
		FIELD_LINE("u32 estimated", 28, 4, 0)
		FIELD_LINE("__data_loc char[] functions", 32, 4, 0),
		"\"tgid=%d state=%s cut=%u estimated=%u " FRAME_TEXT
		", REC->tgid, REC->state, REC->cut, REC->estimated" FRAME_VALUES},
	[SIDE_REGION] = {"region",
		FIELD_LINE("__data_loc char[] name", 12, 4, 0)
		FIELD_LINE("u64 start", 16, 8, 0)
		FIELD_LINE("u64 end", 24, 8, 0),
		"\"tgid=%d start=0x%llx end=0x%llx name=%s\", "
		"REC->tgid, REC->start, REC->end, __get_str(name)"},
};
/* clang-format on */

#define CAUSE_SIZE 12
#define STACK_FRAMES_AT 32
#define SAMPLE_FRAMES_AT 40
#define ASLEEP_FRAMES_AT 40
#define REGION_NAME_AT 32
/* With this, a record fits in the smallest ring-buffer page. */
#define LONGEST_NAME 4000

static int add_format(struct meta *meta, enum side_event event, uint32_t id, struct error *err)
{
	CLEANUP(buffer_free) struct buffer text = {0};

	buffer_printf(&text,
		      "name: %s\nID: %u\nformat:\n" COMMON_FIELD_LINES FIELD_LINE(
			      "int tgid", 8, 4, 1) "%s\nprint fmt: %s\n",
		      layouts[event].name, id, layouts[event].fields, layouts[event].print);
	if (text.failed)
		return fail_memory(err);
	return catalog_add(&meta->catalog, "ktr", buffer_bytes(&text), meta->abi, err);
}

int outbox_declare(struct outbox *outbox, struct meta *meta, unsigned events, struct ids *enabled,
		   struct error *err)
{
	uint32_t id = FIRST_ID;

	for (enum side_event event = 0; event < SIDE_EVENTS; event++) {
		/* A report may select one of the usual events, whether or not it was on. */
		if (!((events | (events & SIDE_OF_TASKS ? SIDE_OF_STACKS : 0)) & SIDE_BIT(event)))
			continue;
		while (catalog_get(&meta->catalog, id))
			id++;
		outbox->ids[event] = id;
		if (events & SIDE_BIT(event) && !array_add(enabled, id))
			return fail_memory(err);
		if (add_format(meta, event, id, err))
			return -1;
	}
	return 0;
}

void outbox_free(struct outbox *outbox)
{
	array_each (lane, &outbox->by_cpu) {
		batch_free(&lane->batch);
		buffer_free(&lane->payload);
	}
	array_free(&outbox->by_cpu);
	array_each (batch, &outbox->aside)
		batch_free(batch);
	array_free(&outbox->aside);
}

static void require(struct outbox *outbox, bool has_memory)
{
	if (!has_memory)
		outbox->failed = true;
}

static void mark_loss(struct outbox *outbox, struct outbox_lane *lane)
{
	struct record loss = {.ts = lane->last_ts, .lost = lane->lost, .kind = RECORD_LOSS};

	if (lane->lost)
		require(outbox, batch_add_copy(&lane->batch, &loss));
	lane->lost = 0;
}

/* An interrupt can put its record before that of the code it interrupted, which is older. */
size_t outbox_reserve(struct outbox *outbox, const struct occasion *at)
{
	struct outbox_lane *lane = array_at(&outbox->by_cpu, at->cpu);

	require(outbox, lane);
	if (!lane)
		return 0;
	mark_loss(outbox, lane);
	lane->last_ts = MAX(at->ts, MAX(lane->last_ts, outbox->earliest));
	require(outbox,
		batch_add_copy(&lane->batch, &(struct record){.ts = lane->last_ts, .data = ""}));
	return lane->batch.records.count - 1;
}

static void fill(struct outbox *outbox, size_t slot, uint32_t cpu, uint16_t id, struct bytes bytes)
{
	if (outbox->failed)
		return;
	struct batch *batch = &outbox->by_cpu.items[cpu].batch;
	struct record record = {.ts = batch->records.items[slot].ts,
				.data = bytes.data,
				.size = bytes.size,
				.kind = id};

	if (batch_add_copy(batch, &record))
		batch->records.items[slot] = batch->records.items[--batch->records.count];
	else
		outbox->failed = true;
}

void outbox_add_event(struct outbox *outbox, const struct occasion *at, uint16_t id,
		      struct bytes record)
{
	fill(outbox, outbox_reserve(outbox, at), at->cpu, id, record);
}

/* An event that is being put together. */
struct draft {
	struct outbox *outbox;
	size_t slot;
	uint32_t cpu;
	uint16_t id;
	struct buffer payload; /* on loan from its lane */
};

static void put(struct draft *draft, uint64_t value, size_t size)
{
	buffer_put_uint(&draft->payload, value, size, HOST_IS_BIG_ENDIAN);
}

static struct draft begin_in(struct outbox *outbox, size_t slot, enum side_event event,
			     const struct occasion *at)
{
	struct draft draft = {outbox, slot, at->cpu, outbox->ids[event]};

	if (at->cpu < outbox->by_cpu.count)
		draft.payload = outbox->by_cpu.items[at->cpu].payload;
	draft.payload.size = 0;
	put(&draft, draft.id, 2);
	put(&draft, at->flags, 1);
	put(&draft, at->preempt_count, 1);
	put(&draft, (uint32_t)at->pid, 4);
	put(&draft, (uint32_t)at->tgid, 4);
	return draft;
}

static struct draft begin(struct outbox *outbox, enum side_event event, const struct occasion *at)
{
	return begin_in(outbox, outbox_reserve(outbox, at), event, at);
}

static void commit(struct draft *draft)
{
	struct outbox *outbox = draft->outbox;

	require(outbox, !draft->payload.failed);
	fill(outbox, draft->slot, draft->cpu, draft->id, buffer_bytes(&draft->payload));
	if (draft->cpu < outbox->by_cpu.count)
		outbox->by_cpu.items[draft->cpu].payload = draft->payload;
	else
		buffer_free(&draft->payload);
}

/* Returns the offset after the frames. */
static size_t put_frame_fields(struct draft *draft, const struct taken_stack *stack, size_t offset)
{
	size_t sizes[] = {stack->kernel_depth * 8, stack->user.depth * 8, stack->user.depth * 4};

	for (size_t i = 0; i < COUNT_OF(sizes); offset += sizes[i++])
		put(draft, sizes[i] << 16 | offset, 4);
	put(draft, stack->user.is_cut, 2);
	return offset;
}

static void put_frames(struct draft *draft, const struct taken_stack *stack)
{
	buffer_add(&draft->payload, stack->kernel, stack->kernel_depth * 8);
	buffer_add(&draft->payload, stack->user.addresses, stack->user.depth * 8);
	buffer_add(&draft->payload, stack->user.objects, stack->user.depth * 4);
}

/* With a NUL, and more of them up to `size`. */
static void put_text(struct draft *draft, const char *text, size_t size)
{
	size_t length = strnlen(text, size - 1);

	buffer_add(&draft->payload, text, length);
	buffer_repeat(&draft->payload, '\0', size - length);
}

void outbox_fill_stack(struct outbox *outbox, size_t slot, const struct occasion *at,
		       const struct taken_stack *stack, uint16_t cause)
{
	struct draft draft = begin_in(outbox, slot, SIDE_STACK, at);

	put_frame_fields(&draft, stack, STACK_FRAMES_AT);
	put(&draft, cause, 2);
	put(&draft, stack->is_estimated, 4);
	put_frames(&draft, stack);
	commit(&draft);
}

void outbox_fill_sample(struct outbox *outbox, size_t slot, const struct occasion *at,
			const struct taken_stack *stack, uint64_t period, uint64_t cpu_ns)
{
	struct draft draft = begin_in(outbox, slot, SIDE_SAMPLE, at);

	put_frame_fields(&draft, stack, SAMPLE_FRAMES_AT);
	put(&draft, 0, 2);
	put(&draft, MIN(cpu_ns, UINT32_MAX), 4);
	put(&draft, period, 8);
	put_frames(&draft, stack);
	commit(&draft);
}

void outbox_add_asleep(struct outbox *outbox, const struct occasion *at,
		       const struct taken_stack *stack, char state, struct bytes kernel)
{
	struct draft draft = begin(outbox, SIDE_ASLEEP, at);
	size_t text_at = put_frame_fields(&draft, stack, ASLEEP_FRAMES_AT);

	put_text(&draft, &state, 2);
	put(&draft, stack->is_estimated, 4);
	put(&draft, (kernel.size + 1) << 16 | text_at, 4);
	put(&draft, 0, 4);
	put_frames(&draft, stack);
	buffer_add(&draft.payload, kernel.data, kernel.size);
	put_text(&draft, "", 4 - kernel.size % 4);
	commit(&draft);
}

void outbox_add_mmap(struct outbox *outbox, const struct occasion *at,
		     const struct mapping *mapping)
{
	struct draft draft = begin(outbox, SIDE_MMAP, at);

	put(&draft, mapping->object, 4);
	put(&draft, mapping->start, 8);
	put(&draft, mapping->end, 8);
	put(&draft, mapping->offset, 8);
	commit(&draft);
}

void outbox_add_region(struct outbox *outbox, const struct occasion *at, uint64_t start,
		       uint64_t end, const char *name)
{
	struct draft draft = begin(outbox, SIDE_REGION, at);
	size_t size = strnlen(name, LONGEST_NAME) + 1;

	put(&draft, size << 16 | REGION_NAME_AT, 4);
	put(&draft, start, 8);
	put(&draft, end, 8);
	put_text(&draft, name, (size + 3) & ~(size_t)3);
	commit(&draft);
}

void outbox_add_fork(struct outbox *outbox, const struct occasion *at, int32_t pid, int32_t tgid)
{
	struct draft draft = begin(outbox, SIDE_FORK, at);

	put(&draft, (uint32_t)pid, 4);
	put(&draft, (uint32_t)tgid, 4);
	commit(&draft);
}

void outbox_add_comm(struct outbox *outbox, const struct occasion *at, const char *name,
		     bool is_exec)
{
	struct draft draft = begin(outbox, SIDE_COMM, at);

	put(&draft, is_exec, 4);
	put_text(&draft, name, TASK_NAME_SIZE);
	commit(&draft);
}

/* A loss without a count makes it a hole for every reader. The event ends that, and explains it. */
void outbox_add_gap(struct outbox *outbox, const struct occasion *at, const char *cause,
		    uint64_t since)
{
	struct outbox_lane *lane = array_at(&outbox->by_cpu, at->cpu);

	if (lane) {
		mark_loss(outbox, lane);
		lane->last_ts = MAX(lane->last_ts, since);
		require(outbox,
			batch_add_copy(&lane->batch,
				       &(struct record){.ts = lane->last_ts, .kind = RECORD_LOSS}));
	}
	struct draft draft = begin(outbox, SIDE_GAP, at);

	put_text(&draft, cause, CAUSE_SIZE);
	put(&draft, at->ts - since, 8);
	commit(&draft);
}

void outbox_add_loss(struct outbox *outbox, uint32_t cpu, uint64_t count)
{
	struct outbox_lane *lane = array_at(&outbox->by_cpu, cpu);

	if (lane)
		lane->lost += count;
	require(outbox, lane);
}

static int send_batch(struct outbox *outbox, struct batch *batch, uint32_t cpu, struct sink *sink,
		      struct error *err)
{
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
	if (outbox->has_aside || cpu >= outbox->by_cpu.count ||
	    outbox->by_cpu.items[cpu].batch.storage.size < BATCH_BYTES)
		return 0;
	return send_batch(outbox, &outbox->by_cpu.items[cpu].batch, cpu, sink, err);
}

void outbox_set_aside(struct outbox *outbox, bool is_last)
{
	array_each (lane, &outbox->by_cpu) {
		struct batch *aside = array_at(&outbox->aside, lane - outbox->by_cpu.items);

		require(outbox, aside);
		if (!aside)
			return;
		if (is_last)
			mark_loss(outbox, lane);
		struct batch empty = *aside;

		*aside = lane->batch;
		lane->batch = empty;
	}
	outbox->has_aside = true;
}

int outbox_send_aside(struct outbox *outbox, struct sink *sink, struct error *err)
{
	for (uint32_t cpu = 0; cpu < outbox->aside.count; cpu++)
		if (send_batch(outbox, &outbox->aside.items[cpu], cpu, sink, err))
			return -1;
	outbox->has_aside = false;
	return outbox->failed ? fail_memory(err) : 0;
}
