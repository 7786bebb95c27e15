/*
 * Stack records turned into named frames, from the trace's own metadata alone.
 *
 * A record of ktr:stack or ktr:sample stands alone, so it can be read in any order and any window.
 * Only ftrace:user_stack and user data addresses need the mappings that frames_note() follows.
 */
#pragma once

#include "file/meta.h"

#define KERNEL_OBJECT UINT32_MAX /* with its modules: their addresses do not collide */
#define NO_OBJECT 0

/* One for each name of each (object, address). It and its strings last as long as `struct frames`.
 */
struct frame {
	/* The object's own address, as objdump shows it. For a caller, one within the call. */
	uint64_t address;
	uint64_t function_start; /* `address` if that is unknown */
	uint64_t function_key;   /* with `object`, the function's identity */
	uint32_t object;         /* a key of meta->objects, or one of the two above */
	uint32_t index; /* frames are numbered from 0 as they appear, for a user's own tables */
	bool is_kernel;
	bool has_symbol;
	bool is_inlined;         /* into the next frame, whose address it shares. It has no start */
	bool is_tracer;          /* a function of the kernel's that takes stacks */
	const char *name;        /* without a symbol, "libc.so.6+0x1234" or the address in hex */
	const char *object_name; /* "libc.so.6", "[kernel]", "[ext4]", "[unknown]" */
	const char *object_path; /* "" unless it is a user object */
	const char *file;        /* where the function is defined; "" if unknown */
	uint32_t line;
	uint32_t inlined_count; /* so many frames follow it in memory, innermost first */
};

enum stack_origin {
	STACK_NONE,          /* the format is not a stack's */
	STACK_AT_EVENT,      /* ktr:stack: kernel and user frames, taken at a tracepoint */
	STACK_SAMPLE,        /* ktr:sample: the same, taken by a timer or a counter */
	STACK_ASLEEP,        /* ktr:asleep: the same, taken from outside of a thread that sleeps */
	STACK_FTRACE_KERNEL, /* ftrace:kernel_stack */
	STACK_FTRACE_USER,   /* ftrace:user_stack */
};

/*
 * All but a sample and a sleeper's follow the event that caused them, on the same CPU, with its pid
 * and its FLAGS_CONTEXT. A ktr:stack is in another buffer than its event. For sched_switch, it is
 * the stack of the task that leaves.
 */
struct stack {
	const struct frame *const *frames; /* innermost first; valid until the next read */
	uint32_t depth;
	uint32_t kernel_depth; /* the first so many are the kernel's */
	enum stack_origin origin;
	bool is_cut; /* outer frames are missing */
	bool is_estimated;
	int32_t tgid;   /* 0 if unknown */
	uint32_t cause; /* STACK_AT_EVENT: the id of the event's format */
	/* STACK_SAMPLE: what it stands for, as a count of META_PROFILE_EVENT and as CPU time. */
	uint64_t period;
	uint64_t cpu_ns; /* 0 if the counter is neither cycles nor a clock */
};

struct frames;

/* `meta` may grow meanwhile. NULL when out of memory. */
struct frames *frames_new(struct meta *meta);
void frames_free(struct frames *frames);
DEFINE_AUTO(struct frames *, frames_free)

enum stack_origin frames_origin(const struct format *format);

static inline bool stack_follows_event(enum stack_origin origin)
{
	return origin != STACK_NONE && origin != STACK_SAMPLE && origin != STACK_ASLEEP;
}

/* Whether frames_note() has a use for records of this format. */
bool frames_wants(const struct format *format);

/* Takes such records in time order, and ignores others. False when out of memory. */
bool frames_note(struct frames *frames, const struct format *format, const struct record *record);

/* Leaves out the tracer's own frames. Any other record is an empty stack. False if out of memory */
bool frames_read(struct frames *frames, const struct format *format, const struct record *record,
		 struct stack *stack);

/*
 * "ledger_lock" or "table+0x40" for an address in the kernel at `ts`, or in thread `pid` as of the
 * last record noted. NULL if no symbol holds it. The text lasts as long as `frames`.
 */
const char *frames_data_symbol(struct frames *frames, int32_t pid, uint64_t address, uint64_t ts);
