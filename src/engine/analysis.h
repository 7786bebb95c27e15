/* The one event loop: runs any number of plugins, and a drawing, over one pass of a stream. */
#pragma once

#include <ktr/plugin.h>

#include "engine/group_keys.h"
#include "engine/producers.h"
#include "result/stack_tree.h"
#include "result/table.h"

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
	bool is_dated;      /* the tree is to have its `dates` */

	const struct stack_tree *tree; /* once it has run; lasts until analysis_free() */
	struct ktr_profile *profile;
};

struct analysis_options {
	const char *by, *sort, *weight, *sysroot, *vmlinux; /* or NULL */
	uint64_t top;                                       /* 0 for the default */
	const char *sorted_table; /* that `sort` is for; NULL for each main one */
	bool stacks, invert;
	size_t most_rows; /* that will be shown of any table, so others are only counted; 0 for all
			   */
	bool is_comparison;   /* with another run: tasks go without their ids, and glances are whole
			       */
	bool keeps_addresses; /* for `trees`, as ktr_profile_keep_addresses() */
	struct model_options model;
	struct group_keys keys; /* analysis_start() makes these of `by` */
};

struct analysis;

/* A view that hands its rows to a sink as they come: the call graph, or the tracks. May be zero. */
struct drawing {
	void (*start)(struct analysis *analysis); /* sets `state` */
	void (*free)(void *state);
	void (*draw_value)(void *state, const char *counter, double value); /* may be NULL */
	void *sink, *state;
};

struct analysis {
	/* Set by the caller, the rest being zero. */
	struct stream *stream;
	struct analysis_options options;
	ARRAY(struct view) views;
	ARRAY(struct tree_order) trees;
	struct drawing drawing;
	const struct registry *registry; /* for the spans and counters of plugins; may be NULL */

	struct results results; /* lasts until analysis_free() */
	struct arena arena;
	struct model model;
	ARRAY(struct ktr_run *) runs;
	struct producers producers;
	struct map *warned; /* the results' warnings, by address */
	struct profiles *profiles;
	struct binaries *binaries;
	bool has_stopped; /* the drawing's sink can take no more */
};

/* Checks that the trace can serve, as far as that is known before reading it. */
int analysis_start(struct analysis *analysis, struct error *err);
/* Reads the stream to its end, and makes the results. */
int analysis_run(struct analysis *analysis, struct error *err);
void analysis_free(struct analysis *analysis);
