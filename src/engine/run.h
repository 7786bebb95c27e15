/* One plugin at work, as the engine's own files see it. */
#pragma once

#include "engine/analysis.h"
#include "model/labels.h"
#include "model/recorded.h"

struct ktr_run {
	struct analysis *analysis;
	struct arena *arena;
	struct model *model;
	struct view view;
	void *state;
	struct section section;
	ARRAY(struct ktr_table *) tables;
	ARRAY(struct ktr_profile *) profiles;
	ARRAY(struct ktr_tally *) merging_tallies;
	ARRAY(struct ktr_worst *) worsts_with_rivals;
	struct map *stand_ins; /* by grouping, then by name or process: a task for all of those */
	bool has_news;         /* spans left out or a deadlock, which a summary says without rows */
	bool is_restart;       /* for another period: the model has its callbacks already */
	struct map *sources;   /* the files that ktr_source_line() has read */
	struct producers *producers;
	struct production *production; /* NULL unless this is the run of a plugin's `produce` */
	void *kept;                    /* by ktr_keep() */
	size_t kept_size;
	uint64_t period_start; /* 0 outside `ktr top` */
};

/* A group of BY_SEVERAL. What is no key is zero, and equal ones have equal addresses. */
struct several {
	const struct ktr_task *thread;
	const struct ktr_task *process, *name; /* tasks that stand for these, unless there is one */
	uintptr_t cpu;
	struct label label;
};

struct ktr_group {
	union {
		const struct ktr_task *task; /* for a process or a name, one that stands for it */
		const char *label;
		const struct several *several;
		uintptr_t value; /* any of those, or a CPU */
	};
	enum grouping by;
};

static inline bool groups_tasks(enum grouping by)
{
	return by == BY_PID || by == BY_TGID || by == BY_COMM;
}

enum grouping tally_grouping(const struct ktr_tally *tally);
const char *name_of_process(const struct model *model, const struct ktr_task *member);
/* For a task that is over: the same one for all of its name, or of its process. */
const struct ktr_task *stand_in_for(struct ktr_run *run, enum grouping by,
				    const struct ktr_task *task);
const struct several *several_of(struct ktr_run *run, const struct ktr_task *task, uint32_t cpu,
				 const char *label);
/* The same with stand-ins, once its task is over. */
const struct several *several_merged(struct ktr_run *run, const struct several *several);
/* Between two events, once a task has retired. */
void tally_merge_if_due(struct ktr_tally *tally);
/* For each row of a table of spans, once it has a cell. */
void table_row_is_span(struct ktr_table *table, const char *kind);
void worst_name_rivals(struct ktr_worst *worst);

/* Stacks cost time to read, so only a plugin that records them gets them. */
void follow_stacks_if_needed(struct ktr_run *run);
/* Has the plugin make its tables, and adds them to the results. */
void finish_view(struct ktr_run *run);
/* Sorts and limits the run's tables, and moves them to its section. */
void finish_tables(struct ktr_run *run);

/* NULL if the trace has what the view needs; else the events that it lacks. */
const char *needs_missing(const struct ktr_run *run, bool has_been_read);
/* The same, for any plugin's own needs. */
const char *needs_missing_for(const struct model *model, const struct ktr_plugin *plugin,
			      bool has_been_read);
/* Ends the run with an error that says how to record them. */
__attribute__((noreturn)) void needs_refuse(struct ktr_run *run, const char *missing);
/* Notes whatever about the recording makes the view's figures partial. */
void needs_note_gaps(struct ktr_run *run);

/* `weight` is NULL for that of the options, or else for the first that the trace has. */
struct ktr_profile *profile_start(struct analysis *analysis, const char *weight, bool is_optional);
void profile_keep_dates(struct ktr_profile *profile);
/* Once the trace is read. False if an optional profile cannot be had: it is then empty. */
bool profile_settle(struct ktr_profile *profile);
const struct stack_tree *profile_tree(struct ktr_profile *profile, unsigned flags);
/* Notes what makes its figures partial. */
void profile_explain(const struct ktr_profile *profile, struct ktr_run *run);
