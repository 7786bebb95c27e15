/* The one event loop: runs any number of plugins, and the call graph, over one pass of a stream. */
#pragma once

#include <ktr/plugin.h>

#include "engine/producers.h"
#include "result/graph.h"
#include "result/stack_tree.h"
#include "result/table.h"
#include "result/tracks.h"

struct view {
	const struct ktr_plugin *plugin;
	const char *argument; /* or NULL */
	/* For a summary: only its first rows, and nothing if the trace is not of its kind. */
	bool is_glance;
	bool is_optional; /* in full, but likewise nothing if the trace is not of its kind */
};

/* Asks for a stack tree. Any number of them share the pass with the views. */
struct tree_order {
	const char *weight; /* as for --weight; NULL for the options', or else what the trace has */
	unsigned flags;     /* of enum ktr_tree_flags */
	bool is_optional;   /* a trace that cannot give it is no error, and leaves `tree` NULL */

	const struct stack_tree *tree; /* once it has run; lasts until analysis_free() */
	struct ktr_profile *profile;
};

struct analysis_options {
	const char *by, *sort, *weight, *sysroot, *vmlinux; /* or NULL */
	uint64_t top;                                       /* 0 for the default */
	bool stacks, invert;
	bool is_comparison; /* with another run: tasks go without their ids, and glances keep their
			       notes */
	bool keeps_addresses; /* for `trees`, as ktr_profile_keep_addresses() */
	struct model_options model;
};

struct analysis {
	/* Set by the caller, the rest being zero. */
	struct stream *stream;
	struct analysis_options options;
	ARRAY(struct view) views;
	ARRAY(struct tree_order) trees;
	struct graph_sink *graph;        /* NULL for none */
	struct track_sink *tracks;       /* NULL for none; not together with a graph */
	bool graph_is_live;              /* each call as it returns, and no other events */
	const struct registry *registry; /* for the spans and counters of plugins; may be NULL */

	struct results results; /* lasts until analysis_free() */
	struct arena arena;
	struct model model;
	ARRAY(struct ktr_run *) runs;
	struct producers producers;
	struct map *warned; /* the results' warnings, by address */
	struct profiles *profiles;
	struct binaries *binaries;
	struct graph *graph_state;
	struct tracker *tracker;
	bool has_stopped; /* the graph or the tracks can take no more */
};

/* Checks that the trace can serve, as far as that is known before reading it. */
int analysis_start(struct analysis *analysis, struct error *err);
/* Reads the stream to its end, and makes the results. */
int analysis_run(struct analysis *analysis, struct error *err);
void analysis_free(struct analysis *analysis);
