/* Turns lines into events. Each pass runs the same code; only parser_emit() tells them apart. */
#pragma once

#include "file/text/addresses.h"
#include "file/text/kinds.h"
#include "file/text/queue.h"
#include "file/text/states.h"

#define MAX_STACK_FRAMES 1024
#define MAX_GRAPH_DEPTH 1024
/* Plus the CPU, for a task that function_graph never names. No real pid is as high. */
#define UNNAMED_PID 9000000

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
	OWN_MESSAGE,
	OWN_PRINTK, /* a message that trace-cmd labels bprint */
	OWN_KERNEL_STACK,
	OWN_USER_STACK,
	OWN_GRAPH_ENTRY,
	OWN_GRAPH_EXIT,
};

/* A message or a stack, which further lines may continue. */
struct pending {
	enum own_event event;
	struct head head;
	uint64_t writer;
	bool is_printk;
	bool is_open_comment; /* in function_graph's text */
	struct buffer body;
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
	bool is_expected, has_entries;
	bool lacks_times, lacks_cpus, lacks_durations;
};

struct parser {
	struct meta *meta;
	struct error *err; /* of the current call */
	struct kinds kinds;
	struct queue queue;
	struct addresses addresses;
	struct state_dialect states;
	struct graph_state graph;
	struct map contexts; /* by lane: the FLAGS_CONTEXT that its interrupt events imply */
	struct pending pending;
	struct values values; /* of the event in the making */
	bool is_last_line;    /* and it has no newline */

	/* What the first pass found. */
	uint64_t kept, written; /* from the header */
	uint64_t stated_cpus, highest_cpu;
	uint64_t shortened;
	bool has_header, has_overwritten, has_ticks, has_functions, has_wide_arguments, is_cut;
	struct foreign_lines foreign, malformed, unsure;
};

/* parser.c. These return 0 or -1. */
int parser_line(struct parser *parser, struct bytes line, uint64_t number);
int parser_finish(struct parser *parser);
void parser_restart(struct parser *parser);
void parser_free(struct parser *parser);

/* emit.c: each makes an event of `parser->values`. */
enum verdict parser_emit(struct parser *parser, const struct head *head, struct kind *kind);
enum verdict parser_emit_own(struct parser *parser, const struct head *head, enum own_event event);
/* Notes RECORD_LOSS or RECORD_DAMAGE in the head's lane. Returns 0 or -1. */
int parser_hole(struct parser *parser, const struct head *head, uint32_t kind, uint64_t lost);
/* Sets `head->buffer`, and notes the task. Returns 0 or -1. */
int parser_place(struct parser *parser, struct head *head);

static inline uint64_t lane_of_head(const struct head *head)
{
	return map_pair(head->buffer, head->cpu);
}

/* body.c: what follows the head. */
enum verdict body_read(struct parser *parser, const struct head *head, struct bytes body);
/* The text inside a comment of function_graph's. */
enum verdict body_read_comment(struct parser *parser, const struct head *head, struct bytes body);

/* syscalls.c: the events of the system "syscalls". */
enum verdict syscall_read_kernel(struct parser *parser, const struct head *head, struct bytes body);
enum verdict syscall_read_named(struct parser *parser, const struct head *head, struct kind *kind,
				struct bytes text);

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
void graph_restart(struct graph_state *graph);
void graph_free(struct graph_state *graph);

/* notes.c: headers, losses, and the other lines that hold no event. */
enum verdict notes_read(struct parser *parser, struct bytes line);
