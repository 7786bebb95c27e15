/*
 * Pairs starts with ends. The kernel never frees an entry of a table, so one that went by pid or
 * sector would fill up. A start is therefore kept in a slot that others share, along with its id.
 * Two that are under way in one slot are both unpaired, and never taken for each other.
 */
#pragma once

#include "hist/triggers.h"

/* One end of a span. Its texts are fields, or expressions where that is said. */
struct edge {
	const struct format *format;
	const char *id;     /* which span it is; an expression if it is relayed */
	const char *filter; /* or NULL */
	const char *tag;    /* of a start, an expression */
	const char *task;   /* of an end, if the span is not of the task that started it */
	const char *time;   /* NULL for the event's own */
	const char *labels[MOST_LABELS]; /* expressions; set by bind_labels() */
};

struct edges {
	struct edge *items;
	size_t count, capacity;
};

struct pairing {
	struct edge start, end;
	uint64_t slots;     /* 0 for the size that was asked for */
	bool ids_are_dense; /* as those of tasks and CPUs are, which then share slots the least */
	bool starts_may_lapse; /* a start without an end is no span that was missed */

	/* The start's variables, once it has been added. */
	struct result kept;
	const char *kept_id;
};

/* Takes each field of --by from all the starts, or else from all the ends. */
void bind_labels(struct design *design, struct edges starts, struct edges ends);
/* Returns an edge that stands for all of these, or that happens before a start on its event. */
struct edge join_edges(struct design *design, const char *name, struct edges edges);

/* The triggers of an event fire in the order in which they are added. */
void add_start(struct design *design, struct pairing *pairing);
/* Has `edge` forget the start of its id. If `first` is given, only where that can be found. */
void add_cancel(struct design *design, const struct pairing *pairing, struct edge edge,
		const char *first);
void add_end(struct design *design, const struct pairing *pairing);

static inline struct edges one_edge(struct edge *edge)
{
	return (struct edges){edge, 1};
}
