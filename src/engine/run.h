/* One plugin at work, as the engine's own files see it. */
#pragma once

#include "engine/analysis.h"

struct ktr_run {
	struct analysis *analysis;
	struct arena *arena;
	struct model *model;
	struct view view;
	void *state;
	struct section section;
	ARRAY(struct ktr_table *) tables;
	ARRAY(struct ktr_profile *) profiles;
	bool is_restart;     /* for another period: the model has its callbacks already */
	struct map *sources; /* the files that ktr_source_line() has read */
};

enum grouping {
	BY_NOTHING,
	BY_PID,
	BY_TGID,
	BY_COMM,
	BY_CPU,
	BY_LABEL,
};

struct ktr_group {
	enum grouping by;
	const struct ktr_task *task; /* for a process or a name, one that stands for it */
	uint32_t cpu;
	const char *label;
};

enum grouping grouping_named(const char *by);
enum grouping tally_grouping(const struct ktr_tally *tally);
const char *name_of_process(const struct model *model, const struct task *member);
/* Once the trace is read: equal for the tasks of one name, or of one process. */
uint64_t group_final_key(const struct model *model, const struct ktr_group *group);

/* The note of ktr_note_unpaired(). */
const char *unpaired_note(struct arena *arena, const struct model *model, uint64_t count,
			  const char *what);
/* Has the plugin make its tables, and adds them to the results. */
void finish_view(struct ktr_run *run);
/* Sorts and limits the run's tables, and moves them to its section. */
void finish_tables(struct ktr_run *run);

/* NULL if the trace has what the view needs; else the events that it lacks. */
const char *needs_missing(const struct ktr_run *run, bool has_been_read);
/* Ends the run with an error that says how to record them. */
__attribute__((noreturn)) void needs_refuse(struct ktr_run *run, const char *missing);
/* Notes whatever about the recording makes the view's figures partial. */
void needs_note_gaps(struct ktr_run *run);
/* For a comma list of patterns, where "probes" stands for ktr's own. */
bool trace_has(const struct model *model, const char *patterns, bool has_been_read);

/* `weight` is NULL for that of the options, or else for the first that the trace has. */
struct ktr_profile *profile_start(struct analysis *analysis, const char *weight, bool is_optional);
/* Once the trace is read. False if an optional profile cannot be had: it is then empty. */
bool profile_settle(struct ktr_profile *profile);
const struct stack_tree *profile_tree(struct ktr_profile *profile, unsigned flags);
/* Notes what makes its figures partial. */
void profile_explain(const struct ktr_profile *profile, struct ktr_run *run);

void call_graph_start(struct analysis *analysis);
void call_graph_take_loss(struct graph *graph, const struct item *item);
void call_graph_free(struct graph *graph);

void tracks_start(struct analysis *analysis);
void tracks_take_loss(struct tracker *tracker, const struct item *item);
void tracks_finish(struct tracker *tracker);
void tracks_free(struct tracker *tracker);
