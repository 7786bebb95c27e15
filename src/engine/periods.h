/*
 * Runs views over a trace that may never end, and gives their tables for one period after another.
 * The model lives on, so a span counts, whole, in the period in which it ends.
 */
#pragma once

#include "engine/analysis.h"

struct period {
	uint64_t from, to;    /* on the trace's clock */
	uint64_t since_start; /* of `to` */
	uint64_t events, lost;
	bool is_last; /* and so perhaps shorter */
	struct results results;
};

struct period_reader {
	uint64_t length_ns;
	/* The model starts afresh once the heap has grown by this much; with 0, each period. */
	uint64_t growth_limit;
	/* Takes the period over. These return false to end the run. */
	bool (*on_period)(void *context, struct period *period);
	bool (*before_read)(void *context);
	void *context;
};

/* `analysis` is set up as for analysis_start(), and is for the caller to free. */
int periods_run(struct analysis *analysis, const struct period_reader *reader, struct error *err);

/* Whether a view has weighed stacks, so that period_callers() can serve. */
bool period_has_stacks(const struct period *period);
/* The tables of --callers. They last as long as the period. Only while the run goes on. */
int period_callers(struct period *period, const char *function, struct results *results,
		   struct error *err);
void period_free(struct period *period);
