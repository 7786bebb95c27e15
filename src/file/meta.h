/*
 * All that a trace knows besides its events. A zeroed one is empty. Adding what it already holds
 * changes nothing, so a recorder hands over just what is new. Only meta_forget() shrinks it.
 */
#pragma once

#include "base/map.h"
#include "base/units.h"
#include "event/catalog.h"
#include "file/meta_object.h"
#include "file/meta_process.h"
#include "file/pause.h"
#include "symbols/symtab.h"

#define COMM_SIZE 64
/* The buffer of the `ktr` events. A loss in it is one of stacks and samples, not of other events.
 */
#define STACKS_BUFFER "stacks"
/* It tells that a hole in that buffer is no loss. */
#define GAP_EVENT "ktr:gap"

/* Properties of the whole trace. docs/file-format.md says what each holds. */
#define META_KERNEL "kernel"                   /* uname's release */
#define META_KERNEL_BUILD_ID "kernel_build_id" /* in hex */
#define META_KERNEL_TEXT "kernel_text"     /* the address of _text, where symbols may be absent */
#define META_ARCH "arch"                   /* uname's machine */
#define META_HOST "host"                   /* uname's node name */
#define META_CPUS "cpus"                   /* the highest CPU that was online, plus one */
#define META_RECORDER "recorder"           /* "ktr 0.1.0" */
#define META_COMMAND "command"             /* the command line that recorded */
#define META_COMMAND_PID "command_pid"     /* of the COMMAND that it ran */
#define META_START "start_ns"              /* when recording began, on the trace's clock */
#define META_END "end_ns"                  /* and when it ended */
#define META_DATE "date_ns"                /* the time since 1970 at META_START */
#define META_THRESHOLD "threshold_ns"      /* function_graph kept only calls at least this long */
#define META_PROFILE_EVENT "profile_event" /* what ktr:sample counts: "cycles", "cpu-clock" */
#define META_PROFILE_HZ "profile_hz"       /* samples a second of running time */
#define META_THROTTLED "throttled"         /* how often the kernel suspended sampling */
#define META_UNWIND "unwind"               /* "dwarf" or "fp" */
#define META_WORST_CASE "latency_trace"  /* what a latency tracer found, as the kernel prints it */
#define META_HISTOGRAMS "histograms"     /* what hist triggers collected, likewise */
#define META_HEADER_PAGE "header_page"   /* the text of events/header_page */
#define META_HEADER_EVENT "header_event" /* the text of events/header_event */

/* How META_RECORDER starts for what perf has recorded. */
#define PERF_RECORDER "perf"
/* As META_PROFILE_EVENT: a sample's period says how many samples it stands for. */
#define COUNTED_SAMPLES "samples"

#define META_CGROUPS "cgroups"         /* how moves between them are known: "watched" or "polled" */
#define META_UNWATCHED "unwatched"     /* how often tasks may have joined or moved unnoticed */
#define META_OWN_CPU "recorder_cpu_ns" /* of its threads and helper processes */
#define META_OWN_PERIOD "recorder_period_ns" /* the time, from the start, in which it used that */

/* What a flight recorder saved the file for. */
#define META_INCIDENT_WHEN "incident_when"      /* the condition: "wakeup > 5ms" */
#define META_INCIDENT_SPAN "incident_span"      /* its SPAN, or the name of its event */
#define META_INCIDENT_PID "incident_pid"        /* the thread */
#define META_INCIDENT_START "incident_start_ns" /* on the trace's clock */
#define META_INCIDENT_END "incident_end_ns"     /* of an event, the same as the start */

/* A recorder states a task's name, and a process's mappings, this often while they are in use. */
#define RESTATE_AFTER_NS (5 * NS_PER_S)

enum coverage {
	COVERS_UNKNOWN, /* another tool's file does not say */
	COVERS_MACHINE,
	COVERS_TASKS, /* `pids`, with their threads and children */
};

struct trace_buffer {
	char name[64]; /* "" for the main one, which is buffer 0 */
	char clock[32];
	char tracer[32];
	uint32_t page_size;
	uint64_t size_kb; /* per CPU; 0 if unknown */
	enum coverage coverage;
	struct ids pids;
	struct ids cpus;     /* those recorded; empty for all */
	struct ids enabled;  /* ids of the events that were on; empty if unknown */
	struct ids filtered; /* those of them that had a kernel filter */
};

/* The kernel's own loss counters for one lane, as totals. */
struct lane_stats {
	uint64_t overrun; /* overwritten: the same events that loss records mark */
	uint64_t dropped; /* refused: nothing marks these */
};

struct task_note {
	uint64_t stated_at; /* for whoever forgets old notes */
	int32_t tgid;       /* 0 if unknown */
	uint8_t bits;       /* 32 if it was seen to run such a program, else 64; 0 if unknown */
	char comm[];        /* "" if unknown; at most COMM_SIZE bytes */
};

enum probe_role {
	PROBE_POINT, /* an entry or a line, with no return to pair it with */
	PROBE_ENTRY,
	PROBE_RETURN,
};

/* Fields that ktr adds to its probes. All others are the function's arguments. */
#define PROBE_FIELD_RESULT "ret"
#define PROBE_FIELD_STACK "__ktr_sp" /* the stack pointer, which pairs a return with its entry */
#define PROBE_FIELD_FIBER "__ktr_g"  /* the goroutine, in its place, where stacks move */

struct probe_note {
	uint32_t site; /* shared by the entry and return events of one function */
	enum probe_role role;
	bool is_user;
	uint64_t address; /* of the function, in the kernel or in its object */
	uint64_t missed;  /* hits that the kernel could not record */
	const char *function;
	const char *object; /* a path, a module, or "" for the kernel proper */
	const char *file;   /* where the function is defined; "" if unknown */
	uint32_t line;
};

/* What recording one event takes from the task that causes it, as measured on that machine. */
struct event_cost {
	uint32_t ns;
	uint32_t inside_ns; /* of a call's exit: how much of both its events its duration holds */
};

struct property {
	const char *key;
	const char *value;
};

struct meta {
	struct abi abi; /* `long_size` is 0 until it is known */
	ARRAY(struct property) properties;
	ARRAY(struct trace_buffer) buffers;
	struct catalog catalog;
	struct map lane_stats; /* map_pair(buffer, cpu) to struct lane_stats */
	struct map tasks;      /* pid to struct task_note */
	struct map probes;     /* event id to struct probe_note */
	struct map printk;     /* a kernel address to its string, unescaped */
	struct map objects;    /* a user object's number to struct object_note */
	struct map processes;  /* pid to struct process_note */
	struct map costs;      /* event id to struct event_cost */
	struct map own;        /* the set of ktr's own processes */
	struct pauses pauses;
	struct symtab kernel;
	struct intern strings;  /* holds the strings above */
	uint64_t now, swept_at; /* of meta_forget() */
};

/* These copy what they are given, replace an older value, and are false when out of memory. */
bool meta_set(struct meta *meta, const char *key, struct bytes value);
bool meta_set_number(struct meta *meta, const char *key, uint64_t value);
/* An empty `comm` or a zero `tgid` leaves what is known of it. */
bool meta_set_task(struct meta *meta, int32_t pid, int32_t tgid, struct bytes comm);
/* Of a task that has been set. 0 changes nothing, and neither does 64 after 32. */
void meta_set_task_bits(struct meta *meta, int32_t pid, uint64_t bits);
bool meta_set_lane_stats(struct meta *meta, uint32_t buffer, uint32_t cpu, struct lane_stats stats);
bool meta_set_probe(struct meta *meta, uint32_t event_id, const struct probe_note *probe);
bool meta_set_cost(struct meta *meta, uint32_t event_id, struct event_cost cost);
bool meta_set_own(struct meta *meta, int32_t process);
bool meta_set_printk(struct meta *meta, uint64_t address, struct bytes text);

/* NULL or 0 if absent. */
const char *meta_get(const struct meta *meta, const char *key);
uint64_t meta_get_number(const struct meta *meta, const char *key);

static inline bool meta_is_from_perf(const struct meta *meta)
{
	return starts_with(meta_get(meta, META_RECORDER) ?: "", PERF_RECORDER);
}

/* Adds buffers up to `index` if need be. NULL when out of memory, or past MAX_BUFFERS. */
struct trace_buffer *meta_buffer(struct meta *meta, uint32_t index);
/* The main buffer's clock, or "" if unknown. */
const char *meta_clock(const struct meta *meta);
/* False for a clock that counts ticks, such as "counter" or "x86-tsc". */
bool clock_is_nanoseconds(const char *clock);

/*
 * For a reader of a recording under way, at each watermark `now`: frees the tasks, objects and
 * pauses that no event from `oldest` on has a use for.
 */
void meta_forget(struct meta *meta, uint64_t now, uint64_t oldest);
/* Does what lookups would put off, so that they only read, and threads may share them. */
void meta_settle(struct meta *meta);
void meta_free(struct meta *meta);
