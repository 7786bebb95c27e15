/* The formats of `ktr export`. Each is a function that turns a stream into a file. */
#pragma once

#include "cli/views.h"
#include "render/outlet.h"

struct export_job {
	struct stream *stream; /* newly opened, on a file */
	const char *input_name;
	struct analysis_options options;
	const char *file_version; /* of a trace.dat; NULL for the default */
	struct outlet outlet;     /* the caller finishes it */
	char *const *words;       /* the command line */
	const struct registry *registry;
	struct input *input; /* for views_warn() */
	/* Set by the format, for the closing message. */
	uint64_t count; /* of its units */
};

/* A format that shapes the trace takes --min and its like; the others copy events. */
struct export_format {
	const char *name;                                        /* also the suffix */
	int (*write)(struct export_job *job, struct error *err); /* NULL for Parquet's folder */
	const char *unit;                                        /* "event" */
	bool shapes, runs_plugins;
	const char *next_step; /* how to look at the file, or NULL */
};

int export_flame_graph(struct export_job *job, struct error *err);
int export_folded(struct export_job *job, struct error *err);
int export_callgrind(struct export_job *job, struct error *err);
int export_pprof(struct export_job *job, struct error *err);
int export_perfetto(struct export_job *job, struct error *err);
int export_chrome(struct export_job *job, struct error *err);
int export_html(struct export_job *job, struct error *err);

/* NULL past the last. */
const char *export_format_name(size_t index);
