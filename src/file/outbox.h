/* The events of the system `ktr`, and their way to the sink. docs/file-format.md has their layout.
 */
#pragma once

#include "event/naming.h"
#include "file/sink.h"
#include "symbols/unwind/mappings.h"
#include "symbols/unwind/unwind.h"

/* With MAX_USER_FRAMES, this keeps a record within the smallest ring-buffer page. */
#define MAX_KERNEL_FRAMES 127

enum side_event {
	SIDE_STACK,
	SIDE_SAMPLE,
	SIDE_MMAP,
	SIDE_FORK,
	SIDE_COMM,
	SIDE_GAP,
	SIDE_ASLEEP,
	SIDE_REGION,
	SIDE_EVENTS,
};

#define SIDE_BIT(event) (1U << (event))
#define SIDE_OF_STACKS (SIDE_BIT(SIDE_STACK) | SIDE_BIT(SIDE_SAMPLE))
#define SIDE_OF_TASKS (SIDE_BIT(SIDE_MMAP) | SIDE_BIT(SIDE_FORK) | SIDE_BIT(SIDE_COMM))

/* Every tracepoint's record starts so, as do ours. */
struct common_fields {
	uint16_t type;
	uint8_t flags, preempt_count;
	int32_t pid;
};

/* For the text of a format. */
#define FIELD_LINE(declaration, offset, size, is_signed) \
	"\tfield:" declaration ";\toffset:" #offset ";\tsize:" #size ";\tsigned:" #is_signed ";\n"
/* clang-format off */
#define COMMON_FIELD_LINES                                        \
	FIELD_LINE("unsigned short common_type", 0, 2, 0)         \
	FIELD_LINE("unsigned char common_flags", 2, 1, 0)         \
	FIELD_LINE("unsigned char common_preempt_count", 3, 1, 0) \
	FIELD_LINE("int common_pid", 4, 4, 1)                     \
	"\n"
/* clang-format on */

/* When, where and to whom an event happened. Ids are ftrace's. */
struct occasion {
	uint64_t ts;
	uint32_t cpu;
	int32_t pid, tgid;
	uint8_t flags, preempt_count;
};

struct taken_stack {
	uint64_t kernel[MAX_KERNEL_FRAMES];
	uint32_t kernel_depth;
	struct user_stack user;
	bool is_estimated;
};

struct outbox_lane {
	struct batch batch;
	uint64_t last_ts;
	uint64_t lost; /* since the last event */
	struct buffer payload;
};

/*
 * A zeroed one is empty. When memory runs out, `failed` is set and stays set. Several threads may
 * fill and send lanes at once, each its own.
 */
struct outbox {
	uint32_t buffer;
	uint16_t ids[SIDE_EVENTS];
	ARRAY(struct outbox_lane) by_cpu;
	uint64_t earliest;         /* a later event that is older is moved up to this time */
	ARRAY(struct batch) aside; /* by CPU */
	_Atomic bool has_aside;    /* which must go before anything later */
	_Atomic bool failed;
};

/* Adds the formats of a set of SIDE_BIT(), and their ids to `enabled`. */
int outbox_declare(struct outbox *outbox, struct meta *meta, unsigned events, struct ids *enabled,
		   struct error *err);
void outbox_free(struct outbox *outbox);

/* Keeps a place in the order of events, which must be filled before the lane is sent. */
size_t outbox_reserve(struct outbox *outbox, const struct occasion *at);
void outbox_fill_stack(struct outbox *outbox, size_t slot, const struct occasion *at,
		       const struct taken_stack *stack, uint16_t cause);
void outbox_fill_sample(struct outbox *outbox, size_t slot, const struct occasion *at,
			const struct taken_stack *stack, uint64_t period, uint64_t cpu_ns);

/* An event of the kernel's, as ftrace would have had it. */
void outbox_add_event(struct outbox *outbox, const struct occasion *at, uint16_t id,
		      struct bytes record);
/* `kernel` has a line for each frame. */
void outbox_add_asleep(struct outbox *outbox, const struct occasion *at,
		       const struct taken_stack *stack, char state, struct bytes kernel);
void outbox_add_mmap(struct outbox *outbox, const struct occasion *at,
		     const struct mapping *mapping);
void outbox_add_region(struct outbox *outbox, const struct occasion *at, uint64_t start,
		       uint64_t end, const char *name);
void outbox_add_fork(struct outbox *outbox, const struct occasion *at, int32_t pid, int32_t tgid);
void outbox_add_comm(struct outbox *outbox, const struct occasion *at, const char *name,
		     bool is_exec);
/* Stacks and samples were not taken from `since` until `at`. */
void outbox_add_gap(struct outbox *outbox, const struct occasion *at, const char *cause,
		    uint64_t since);
void outbox_add_loss(struct outbox *outbox, uint32_t cpu, uint64_t count);

/* Hands over one lane, if it holds enough for a good batch. */
int outbox_send_full(struct outbox *outbox, uint32_t cpu, struct sink *sink, struct error *err);
/* Empties all lanes. A loss waits for the event that ends it, unless `is_last`. */
void outbox_set_aside(struct outbox *outbox, bool is_last);
/* Hands that over. Packing takes long, so other threads may go on filling the lanes meanwhile. */
int outbox_send_aside(struct outbox *outbox, struct sink *sink, struct error *err);
