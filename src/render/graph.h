/* The call graph as text in the kernel's layout, or as a table of calls in JSON or CSV. */
#pragma once

#include "render/outlet.h"
#include "result/graph.h"

struct graph_renderer {
	struct graph_sink sink;
	struct outlet *outlet;
	struct time_style time;
	bool is_live; /* one line a call, as it returns */
	uint64_t rows;
	enum graph_context context;  /* of the row before */
	uint32_t cpu;                /* the same */
	size_t duration_at, code_at; /* where the outlet's text has these parts of that row */
};

/* In JSON, the table `calls` becomes a member of the open object. */
void graph_renderer_init(struct graph_renderer *renderer, struct outlet *outlet,
			 struct time_style time, bool is_live);
void graph_renderer_finish(struct graph_renderer *renderer);
