/* The file that a recording is saved in. A trace.dat is first recorded as FILE.ktr. */
#pragma once

#include "base/backlog.h"
#include "capture/capture.h"
#include "session/output_file.h"

/* A zeroed one may be closed. */
struct destination {
	/* These two are the caller's to set. */
	struct backlog *messages; /* or NULL */
	bool keeps_copy;          /* of all that the sink writes, which then outlasts a failure */

	struct output ktr, dat;
	struct backlog *backlog; /* in front of a pipe, so that the sink never waits */
	struct sink *sink;
	struct buffer copy;
	int write_error;
	bool is_saved; /* if only as FILE.ktr */
	uint64_t size; /* once it is */
};

/* For a stream this starts a thread. */
int destination_open(struct destination *destination, const char *path, struct error *err);
/* Makes the sink. */
int destination_begin(struct destination *destination, struct error *err);
/* Gives the file its name early, so that it outlasts a kill. */
int destination_publish(struct destination *destination, struct error *err);
/* Once the sink is finished: makes the trace.dat, if any, and waits for the disk or the reader. */
int destination_save(struct destination *destination, struct error *err);
/* It may be another than was asked for. */
const char *destination_path(const struct destination *destination);
/* Adds to an error of a recording under way what has become of the file. Returns -1. */
int destination_explain(const struct destination *destination, struct error *err);
void destination_close(struct destination *destination);

bool is_lack_of_room(const struct error *err);
/* Where a recording goes that cannot go where it should. NULL past the last. */
const char *spare_folder(size_t index);
/* The .ktr file in `folder` that stands in for `output`. */
void add_spare_path(struct buffer *to, const char *folder, const char *output);

/* Adds a space and the path, so that a suggested command can be pasted. */
void add_path_for_shell(struct buffer *line, const char *path);
/* The closing lines: what was lost and what to do about it, and what was saved. */
void say_losses(struct backlog *messages, const struct capture_totals *totals, const char *advice);
void say_saved(const struct destination *destination, const struct capture_totals *totals,
	       const char *view);
