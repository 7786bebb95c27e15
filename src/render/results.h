/* All that the views of one report found, as one document. */
#pragma once

#include "render/outlet.h"
#include "result/table.h"
#include "result/trace_info.h"

struct showing {
	const struct results *results;
	const struct trace_info *info;
	const struct table *only;          /* or NULL for all; CSV then has the first */
	bool with_head;                    /* text starts with what the trace holds */
	bool after_graph;                  /* the call graph came first */
	const struct trace_info *old_info; /* in a comparison, where `info` is the new trace's */
};

/* Before anything else, the call graph included. */
void render_results_start(struct outlet *outlet);
/* What the trace holds, as text. */
void render_summary_head(struct outlet *outlet, const struct trace_info *info);
void render_results(struct outlet *outlet, const struct showing *showing);
