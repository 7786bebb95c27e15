/* The columns that stand before an event's text, told by their shape and not by their place. */
#pragma once

#include "base/bytes.h"

/* The columns that a task's name is right-aligned in. Android's names overflow them. */
#define COMM_WIDTH 16
#define LATENCY_COMM_WIDTH 8

enum time_kind {
	TIME_ABSENT,
	TIME_NANOSECONDS,
	TIME_TICKS,
};

struct head {
	struct bytes instance; /* trace-cmd's prefix; empty for the main buffer */
	struct bytes comm;
	int32_t pid, tgid;
	uint32_t buffer; /* for the caller to set */
	uint32_t cpu;
	uint64_t ts;
	enum time_kind time;
	uint8_t flags, preempt_count;
	bool has_task, has_cpu, has_flags;
	bool is_overlong; /* more stands before the pid than the name's column holds */
};

/* What function_graph has beside those. */
struct graph_columns {
	bool has_any;
	bool has_duration;
	uint64_t duration;
	uint32_t depth;
	bool is_indented; /* the depth comes from the blanks, of which the rest tells */
	bool has_bar, lacks_margin, has_tabs;
};

/* Takes "comm-12 [000] d..2. 1.500000: ", or the latency format's form of it, off the line. */
bool head_scan(struct bytes *line, struct head *head);
/* "CPU:1 ts:5 ffffffff81000010 ffffffff81000420 ", of pstore's own function tracer. */
bool head_scan_pstore(struct bytes *line, struct head *head);
/* Takes whichever of function_graph's columns the line has, and its indentation. */
void head_scan_graph(struct bytes *line, struct head *head, struct graph_columns *columns);
/* Only the duration and the indentation, which trace-cmd prints after an ordinary head. */
void head_scan_duration(struct bytes *text, struct graph_columns *columns);
/* All of the text as "comm-12". */
bool head_parse_task(struct bytes text, struct head *head);
