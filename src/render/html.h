/* The HTML report: one file that holds its data as JSON, and the script that shows it. */
#pragma once

#include "render/outlet.h"
#include "result/overview.h"
#include "result/stack_tree.h"
#include "result/table.h"
#include "result/trace_info.h"

#define HTML_MOST_ROWS 1000

/* What `ktr why` says of the longest spans of one kind. */
struct explanation {
	const char *span; /* or "incident" */
	const struct results *results;
};

/* An option of the export, which the commands that the page offers must repeat. */
struct report_option {
	const char *name;
	char *const *words;
	size_t count;
};

struct report {
	const char *file;   /* the trace's name */
	char *const *words; /* the command line that asked for the report; ends with NULL */
	const struct trace_info *info;
	const struct results *results;
	const struct overview *overview;
	const struct stack_tree *const *trees; /* grouped by task; the first is shown first */
	size_t tree_count;
	const struct explanation *explanations;
	size_t explanation_count;
	const struct results *whatif; /* its candidates; may be NULL */
	const char *whatif_span;      /* that those are about, or NULL for the command */
	const char *whatif_refusal;   /* why there are none, or NULL */
	ARRAY(struct report_option) options;
};

/* Each part has a budget, and says what it left out, so that the file stays under 20 MB. */
int render_html(struct outlet *outlet, const struct report *report, struct error *err);
