/* Choosing analyses on the command line, running them, and showing their results. */
#pragma once

#include "cli/input.h"
#include "cli/screen.h"
#include "engine/analysis.h"
#include "engine/registry.h"

struct view_settings {
	struct strings runs; /* each "NAME" or "NAME=VALUE" */
	struct strings plugin_files;
	bool summary, graph;
	const char *table;
	struct analysis_options options;
};

/* Both fill a struct view_settings. */
extern const struct flag view_flags[], shaping_flags[];

/* False if the listing is wanted. */
bool views_are_asked(const struct view_settings *views);
/* Fills the registry, and adds the views that were asked for to the analysis. */
int views_choose(const struct view_settings *views, struct registry *registry,
		 struct analysis *analysis, struct error *err);
/* Runs the views over a newly opened stream, and shows the results. */
int views_show(const struct view_settings *views, struct input *input, struct stream *stream,
	       const struct screen_options *screen, struct time_style time, struct error *err);
/* Sets `table` to that of --table, if one was named. */
int views_find_table(const struct view_settings *views, const struct results *results,
		     const struct table **table, struct error *err);
/* Shows an analysis that has run, then its warnings, and gives input_verdict(). */
int views_show_answer(const struct view_settings *views, const struct analysis *analysis,
		      struct input *input, const struct screen_options *screen, struct error *err);
/* Prints the analyses' warnings, and leaves word of them for input_verdict(). */
void views_warn(const struct results *results, struct input *input);
void views_free(struct view_settings *views);
