/* The call graph: rows that are rendered as they arrive, and never kept. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "result/listing.h"

enum graph_kind {
	GRAPH_ENTER, /* f() { */
	GRAPH_LEAVE, /* } */
	GRAPH_LEAF,  /* f(); */
	GRAPH_HIT,   /* f(), whose return is not traced */
	GRAPH_EVENT, /* another event, in its place */
	GRAPH_LOSS,
};

enum graph_context {
	GRAPH_IN_TASK,
	GRAPH_IN_SOFTIRQ,
	GRAPH_IN_HARDIRQ,
	GRAPH_IN_NMI,
};

struct graph_row {
	enum graph_kind kind;
	uint64_t ts; /* when the call began, except in the text of GRAPH_LEAVE, which has `end` */
	uint64_t end;
	uint32_t cpu, depth;
	int32_t pid;
	const char *comm;
	const char *name, *object;
	const char *arguments; /* of a call, or the text of an event; NULL if none */
	const char *result;    /* NULL if none */
	bool is_cut;           /* its duration is unknown */
	bool sums_up;          /* of a call's rows, the one that knows all about it */
	bool stands_alone;     /* GRAPH_LEAVE: its start is not shown, or is far away */
	bool has_overhead;
	bool shows_overhead; /* the same in all rows: the trace tells what its calls cost */
	uint64_t duration_ns, self_ns, overhead_ns;
	const struct listing_row *loss;
	enum graph_context context;
};

struct graph_sink {
	/* False once nothing more can be written. */
	bool (*row)(struct graph_sink *sink, const struct graph_row *row);
};
