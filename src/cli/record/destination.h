/* The file that a recording is saved in. A trace.dat is first recorded as FILE.ktr. */
#pragma once

#include "capture/capture.h"
#include "cli/output_file.h"

/* A zeroed one may be closed. */
struct destination {
	const char *path;
	struct output ktr, dat;
	struct sink *sink;
	uint64_t size; /* once it is finished */
};

int destination_open(struct destination *destination, const char *path, struct error *err);
/* Gives the file its name, once the recording has started. */
int destination_publish(struct destination *destination, struct error *err);
/* Makes the .ktr file whole. */
int destination_finish(struct destination *destination, struct error *err);
/* Then makes the trace.dat, if one was asked for. */
int destination_convert(struct destination *destination, struct error *err);
/* Adds to an error of a recording under way what has become of the file. Returns -1. */
int destination_explain(const struct destination *destination, struct error *err);
void destination_close(struct destination *destination);

/* Adds a space and the path, so that a suggested command can be pasted. */
void add_path_for_shell(struct buffer *line, const char *path);
/* The closing lines: what was lost and what to do about it, and what was saved. */
void say_losses(const struct capture_totals *totals, const char *advice);
void say_saved(const struct destination *destination, const struct capture_totals *totals,
	       const char *view);
