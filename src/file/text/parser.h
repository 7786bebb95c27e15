/* Turns lines into events. Each pass runs the same code; only parser_emit() tells them apart. */
#pragma once

#include "file/source.h"
#include "file/text/addresses.h"
#include "file/text/kinds.h"
#include "file/text/log.h"
#include "file/text/nesting.h"
#include "file/text/perf_script.h"
#include "file/text/queue.h"
#include "file/text/seams.h"
#include "file/text/states.h"

#define MAX_STACK_FRAMES 1024
/* Plus the CPU, for a task that function_graph never names. No real pid is as high. */
#define UNNAMED_PID 9000000
/* What the kernel printed as "UNKNOWN TYPE 5". */
#define UNPRINTED_EVENT "unknown_type"

/* What a line turned out to be. */
enum verdict {
	LINE_FAILED = -1, /* `err` is set */
	LINE_READ,
	LINE_FOREIGN, /* not understood */
};

/* The tracer's own events, which are printed by code and not by a format. */
enum own_event {
	OWN_NONE,
	OWN_FUNCTION,
	OWN_REPEATS,
	OWN_MESSAGE,
	OWN_PRINTK, /* a message that trace-cmd labels bprint */
	OWN_KERNEL_STACK,
	OWN_USER_STACK,
	OWN_GRAPH_ENTRY,
	OWN_GRAPH_EXIT,
	OWN_HWLAT,
	OWN_OSNOISE,
	OWN_TIMERLAT,
};

/* A message or a stack, which further lines may continue. */
struct pending {
	enum own_event event;
	struct head head;
	uint64_t writer;
	bool is_printk;
	bool is_open_comment; /* in function_graph's text */
	struct buffer body;
	size_t indent;    /* the size of the log's prefix on its first line */
	size_t sure_size; /* of a message: its first line */
};

struct foreign_lines {
	uint64_t count;
	uint64_t first_number;
	char first[104];
};

struct graph_state {
	struct map first_pids; /* by lane, from the first pass: who ran before the first switch */
	struct map pids;       /* by lane */
	struct map calls;      /* by task or CPU: what is open at each depth */
	uint64_t now;          /* made up, for text without times */
	uint64_t losses;
	struct nesting nesting;
	bool is_expected;

	/* With tracing_thresh, there are only exits. */
	bool has_entries, has_inner_calls;
	bool ends_at_once; /* the times are made up, and all alike */
	uint64_t longest, earliest_call;
	bool lacks_times, lacks_cpus, lacks_durations;
};

enum dump_stage {
	DUMP_UNSEEN,
	DUMP_ANNOUNCED,
	DUMP_INSIDE, /* also after any event, since a log may have lost the heading */
	DUMP_OVER,
};

struct dump_state {
	enum dump_stage stage;
	uint32_t buffer;
	uint64_t sequence, part;
	bool has_fields;
	struct buffer prefix;      /* of the last line that had one */
	struct foreign_lines loss; /* the notice of one that has made no gap yet */
};

static inline bool dump_is_open(const struct dump_state *dump)
{
	return dump->stage == DUMP_ANNOUNCED || dump->stage == DUMP_INSIDE;
}

/* An entry to a system call: one of raw_syscalls, or a named one with its number on x86-64. */
struct numbered_entry {
	uint64_t place, number;
	int32_t pid;
	bool is_raw;
};

struct parser {
	struct meta *meta;
	struct error *err; /* of the current call */
	struct kinds kinds;
	struct queue queue;
	struct addresses addresses;
	struct state_dialect states;
	struct graph_state graph;
	struct dump_state dump;
	struct seams seams;
	struct perf_script script;
	struct map contexts; /* by lane: the FLAGS_CONTEXT that its interrupt events imply */
	struct numbered_entry numbered_entry;
	struct pending pending;
	struct values values; /* of the event in the making */
	uint64_t line_number;
	uint64_t place;    /* counts the lines in the order in which they are read */
	size_t indent;     /* the size of the log's prefix on this one */
	bool is_last_line; /* and it has no newline */

	/* What the first pass found. */
	uint64_t overwritten; /* from the headers */
	uint64_t stated_cpus, highest_cpu;
	uint64_t shortened, unprinted;
	bool has_header, has_overwritten, has_ticks, has_functions, has_wide_arguments, is_cut;
	bool has_prefixes, has_x86_64_numbers, lacks_pointers;
	struct foreign_lines foreign, malformed, unsure, log_losses, absences;
};

/* parser.c. These return 0 or -1. */
int parser_line(struct parser *parser, struct bytes line, uint64_t number);
int parser_finish(struct parser *parser);
void parser_restart(struct parser *parser);
/* After the first pass: whether it learned of something that changes it, and has been undone. */
bool parser_start_over(struct parser *parser);
void parser_free(struct parser *parser);
void parser_count_line(struct parser *parser, struct foreign_lines *lines, struct bytes line);
/* An event's line that cannot be read is a hole in its lane, which nothing is paired across. */
int parser_note_garbled(struct parser *parser, const struct head *head, struct bytes line);

/* emit.c: each makes an event of `parser->values`. */
enum verdict parser_emit(struct parser *parser, const struct head *head, struct kind *kind);
enum verdict parser_emit_own(struct parser *parser, const struct head *head, enum own_event event);
/* Notes RECORD_LOSS or RECORD_DAMAGE in the head's lane. Returns 0 or -1. */
int parser_hole(struct parser *parser, const struct head *head, uint32_t kind, uint64_t lost);
/* A hole in every lane, from here on. Returns 0 or -1. */
int parser_gap(struct parser *parser);
/* Sets `head->buffer`, moves its time past any seam, and notes the task. Returns 0 or -1. */
int parser_place(struct parser *parser, struct head *head);

static inline uint64_t lane_of_head(const struct head *head)
{
	return map_pair(head->buffer, head->cpu);
}

/* body.c: what follows the head. */
enum verdict body_read(struct parser *parser, const struct head *head, struct bytes body);
/* The text inside a comment of function_graph's. */
enum verdict body_read_comment(struct parser *parser, const struct head *head, struct bytes body);

enum verdict body_read_tracepoint(struct parser *parser, const struct head *head, struct bytes name,
				  struct bytes text);

/* functions.c */
enum verdict function_read(struct parser *parser, const struct head *head, struct bytes text);

/* tracers.c */
enum verdict tracer_read(struct parser *parser, const struct head *head, struct bytes body);
enum verdict tracer_read_labelled(struct parser *parser, const struct head *head,
				  struct bytes label, struct bytes text);
/* Makes the wakeup tracers' events the scheduler's, unless the text has those too. */
void tracer_stand_in_for_scheduler(struct parser *parser);

/* syscalls.c: the events of the system "syscalls". */
enum verdict syscall_read_kernel(struct parser *parser, const struct head *head, struct bytes body);
enum verdict syscall_read_named(struct parser *parser, const struct head *head, struct kind *kind,
				struct bytes text);
/* Where both kinds of entry are on, neighbouring lines show how the calls are numbered. */
void syscall_note_number(struct parser *parser, const struct head *head, uint64_t number,
			 bool is_raw);

/* pending.c */
void pending_begin(struct parser *parser, const struct head *head, enum own_event event);
enum verdict pending_begin_message(struct parser *parser, const struct head *head,
				   struct bytes writer, struct bytes text);
/* False if the line is no frame of a pending stack. */
bool pending_add_frame(struct parser *parser, struct bytes line);
/* False if no message is pending. */
bool pending_add_text(struct parser *parser, struct bytes line);
/* Emits what is pending, if anything. Returns 0 or -1. */
int pending_flush(struct parser *parser);

/* graph.c */
enum verdict graph_read_line(struct parser *parser, struct bytes line);
/* trace-cmd's text for funcgraph_entry and funcgraph_exit. */
enum verdict graph_read_event(struct parser *parser, const struct head *head, struct bytes text);
/* After the first pass: whether the text has to be read in another way. */
bool graph_judge(struct graph_state *graph);
void graph_restart(struct graph_state *graph);
void graph_free(struct graph_state *graph);

/* perf_script.c. A text is of this kind if its first event is. */
enum verdict perf_script_read(struct parser *parser, struct bytes line);
/* Emits the sample or stack whose frames have been read. Returns 0 or -1. */
int perf_script_flush(struct parser *parser);

/* notes.c: headers, losses, and the other lines that hold no event. */
enum verdict notes_read(struct parser *parser, struct bytes line);

/* dumps.c. Those that give no verdict return 0 or -1. */
enum verdict dump_read(struct parser *parser, struct bytes line);
int dump_note_prefix(struct parser *parser, const struct log_prefix *prefix, struct bytes line);
int dump_note_event(struct parser *parser);
