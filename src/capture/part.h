/* How an optional part, such as the probes or perf's stacks and samples, joins a recording. */
#pragma once

#include "capture/names/kernel_symbols.h"
#include "capture/plan.h"
#include "file/sink.h"
#include "tracefs/journal.h"

/* An event that perf is asked to take, or to take a stack at. */
struct event_request {
	const char *event;  /* "system:name" */
	uint32_t id;        /* of its format, which is also perf's number for the tracepoint */
	const char *filter; /* or NULL */
	bool wants_stack;   /* of a uprobe */
};

struct event_requests {
	struct event_request *items;
	size_t count, capacity;
};

/* A kernel filter for an event that a part has defined. */
struct defined_filter {
	const char *event; /* "system:name" */
	const char *text;
};

/* Shared by the parts, and valid until they are released. */
struct part_context {
	const struct plan *plan;
	const struct ids *processes; /* as in struct part_targets */
	const struct tracedir *top;
	const struct warnings *warnings;
	/* NULL in a dry run, where prepare() changes nothing, and only release() follows it. */
	struct journal *journal;
	/* prepare() adds a line for each thing that it does, for --dry-run to print. */
	struct buffer description;

	/* prepare() adds the "system:name" of events that it defined. They are then turned on. */
	struct strings defined_events;
	ARRAY(struct defined_filter) defined_filters;
	struct sieve *sieve; /* for -f and --min on probes, or NULL; the recording takes it */
	struct event_requests stack_requests; /* by analyses */
	struct event_requests
		user_stack_requests;   /* by -T, which has the kernel's half from ftrace */
	struct event_requests uprobes; /* ktr's own, which are still off at attach() */
	bool main_buffer_is_free;      /* ftrace has nothing else to write to it */
	/* Set by attach() of a part that serves those. If not, ftrace does. */
	bool stacks_served, user_stacks_served, uprobes_served;
	uint32_t stacks_buffer; /* its index, or MAX_BUFFERS */

	/*
	 * Metadata not yet written, for use within a hook only. It goes to the sink after attach(),
	 * then after each flush() and stop(), and is emptied each time. Until the first time it
	 * holds the ABI and the ftrace buffers: a part adds a buffer of its own, at index
	 * `news->buffers.count`, and its formats in prepare() or attach().
	 */
	struct meta *news;
	/* From start() on, any thread may call sink_batch() on it. Nothing else. */
	struct sink *sink;
	struct kernel_symbols *symbols;
};

/* Whom the recording covers. Ids are those of ktr's pid namespace, as perf and /proc want them. */
struct part_targets {
	bool whole_machine;
	pid_t command;         /* forked, and held before its exec; 0 for none */
	pid_t command_traced;  /* the same task as ftrace numbers it */
	struct ids processes;  /* all that -P, --cgroup and --comm chose; adopt() brings more */
	bool in_pid_namespace; /* ftrace's ids are not these */
};

/* For a buffer's CPUs and tasks. False when out of memory. */
static inline bool copy_ids(struct ids *to, const struct ids *from)
{
	array_each (id, from)
		if (!array_add(to, *id))
			return false;
	return true;
}

/* Hooks are called in this order, from one thread. Any but prepare() may be NULL. */
struct part {
	/* Leaves `*state` NULL to stay out of this recording. If set, release() always follows. */
	int (*prepare)(struct part_context *context, void **state, struct error *err);
	/* Not called by `ktr start`, nor are the others up to stop(). */
	int (*attach)(void *state, const struct part_targets *targets, struct error *err);
	/* The last chance for slow work, which does not count as recorded time. */
	int (*get_ready)(void *state, struct error *err);
	/* The recording began at `ts`. Tracing goes on, and the command is let go, right after. */
	int (*start)(void *state, uint64_t ts, struct error *err);
	/* Between those two. */
	int (*tracing_is_on)(void *state, struct error *err);
	/*
	 * A process that no followed one gave birth to has joined the chosen ones, at `ts` on
	 * CLOCK_MONOTONIC, which may be a little while ago. Comes between any two flushes.
	 */
	int (*adopt)(void *state, pid_t process, uint64_t ts, struct error *err);
	/*
	 * Before each watermark, 1 to 10 times a second. Hands the sink all that is older than
	 * `*watermark`, or lowers that; and adds the metadata that those events need to `news`.
	 */
	int (*flush)(void *state, uint64_t *watermark, struct error *err);
	/* Tracing has just gone off: what happens from now on is left out. Must not wait. */
	void (*halt)(void *state);
	/* Tracing is off, and the probes still exist. Hands over the rest, and ends its threads. */
	int (*stop)(void *state, struct error *err);
	/* Before the journal is undone. After a failure, it may come without stop(). */
	void (*release)(void *state);
};

extern const struct part probe_part;
extern const struct part perf_part;
extern const struct part snapshot_part;
