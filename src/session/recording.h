/* A recording from start to end: what it is to hold, and the run itself. */
#pragma once

#include "base/backlog.h"
#include "base/intern.h"
#include "capture/capture.h"
#include "engine/registry.h"

#define DEFAULT_RECORDING "trace.ktr"
#define ARGUMENTS_LEFT_OUT "..." /* COMMAND's may hold a password */

struct recording_settings {
	struct plan plan;
	const char *output;
	bool dry_run, why, stores_arguments;
	char **shortened_line;   /* or NULL */
	struct strings analyses; /* by name */
	struct strings plugin_files;
	struct intern implied_events;
	bool has_no_default;      /* a span will say what to record */
	struct registry registry; /* holds the names of the plan's needs */
};

static inline bool plan_has_graph(const struct plan *plan)
{
	const struct tracer_settings *tracer = &plan->tracer;

	return tracer->roots.count || (tracer->name && !strcmp(tracer->name, "function_graph"));
}

/* Records what the plugin's needs name. Its name and those must outlive the plan. */
int plan_add_needs(struct plan *plan, const struct ktr_plugin *plugin, struct error *err);
/* Whether no WHAT was given. Before recording_settle(). */
bool recording_lacks_what(const struct recording_settings *settings);
/* Takes the COMMAND, which may be empty, checks the flags together, and fills in the defaults. */
int recording_settle(struct recording_settings *settings, char **command, char **command_line,
		     struct error *err);
/* After that: also records what a built-in analysis reads. */
int recording_add_analysis(struct recording_settings *settings, const char *name,
			   struct error *err);
/* The view of `ktr report` that suits what is recorded: "--sched", or "" for the listing. */
struct shown recording_view(const struct recording_settings *settings);
void recording_settings_free(void *settings);

/* A zeroed one is a plain `ktr record`. */
struct recording_use {
	/*
	 * Also gets the trace, from several threads, and is finished unless the set-up fails. If it
	 * fails, the recording ends in good order, and its error is returned.
	 */
	struct sink *live;
	/* If `live` writes to this, it is spared the events that its reader has no time for. */
	struct backlog *live_backlog;
	/* For live_start(), which otherwise writes to its pipe with a plain .ktr sink. */
	struct sink *(*open_live)(void *context, int fd, struct error *err);
	void *context;
	bool no_file;
	bool no_status_line;
	const char *next_view; /* to suggest in place of recording_view() */
	/* Of a caller that has more to save afterwards, and so calls end_if_stuck() itself. */
	struct backlog *messages;
	int screen;      /* for end_if_stuck(), or 0 */
	int *saved_file; /* if set, gets a descriptor of the .ktr file, unless that is a stream */

	/* Set by the run. */
	struct capture_totals totals;
	uint64_t live_lost; /* events that only `live` lacks */
};

/*
 * Records, or with --dry-run prints what it would, after recording_settle(). Returns the command's
 * status, or -1. SIGINT or SIGTERM, sent to the process, ends it. To run it in a thread of its own,
 * call signals_block() of capture/command/signals.h before starting any thread.
 */
int recording_run(const struct recording_settings *settings, struct recording_use *use,
		  struct error *err);
