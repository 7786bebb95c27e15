/*
 * How deep a call of function_graph lies. Its indentation tells, unless the spaces were squeezed on
 * the way. Then the braces do, at the cost of two more readings: one to find that out, and one to
 * count the calls that were already open when a task's lines began.
 */
#pragma once

#include "base/array.h"
#include "base/map.h"
#include "file/text/calls.h"

#define MAX_GRAPH_DEPTH 1024

/* A zeroed one is ready for the first reading. */
struct nesting {
	uint64_t right, wrong; /* lines whose indentation could be checked */
	bool has_tabs, has_entries;
	bool is_squeezed;
	struct map opened_before; /* by the place of a run's first line */
};

/* The lines of one task, between two losses. */
struct nesting_run {
	uint64_t place;
	uint32_t base;           /* the calls around `open` */
	ARRAY(uint64_t) open;    /* their functions */
	uint32_t expected_depth; /* of the next entry, right after a "{"; else 0 */
};

void nesting_begin_run(const struct nesting *nesting, struct nesting_run *run, uint64_t place);
/* For each line of the first reading. */
void nesting_check(struct nesting *nesting, struct nesting_run *run, const struct call *call);
/* After it: sets `is_squeezed`. */
void nesting_judge(struct nesting *nesting);
/* Sets the call's depth by the braces. `function` may be 0. False when out of memory. */
bool nesting_count(struct nesting *nesting, struct nesting_run *run, uint64_t function,
		   bool is_survey, struct call *call);
