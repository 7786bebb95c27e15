/*
 * A file that ktr writes for the user. It has mode 0600, and belongs to whoever called sudo.
 * It gets its name only when it is published or finished, so that a command which fails early
 * leaves an existing file alone.
 */
#pragma once

#include <sys/stat.h>

#include "session/rotation.h"

struct output {
	int fd;
	char *path; /* it changes if the file gets another name than was asked for */

	/* The caller may set these after opening. */
	enum backup_style backup_style;
	bool is_numbered; /* "trace.ktr" gives the first free name of trace-1.ktr, trace-2.ktr... */
	uint64_t number;  /* the last one used */

	int folder;
	char temporary[48]; /* its name until then, where the file system needs one */
	bool is_open, awaits_name;
	bool is_file; /* one that ktr made, and no stream */
};

/* "-", and its other names. */
bool is_standard_output(const char *path);
/* Whether this names no file that ktr would make: a descriptor, a pipe or a device. */
bool is_stream(const char *path);

/* The first refuses a terminal. */
int output_open(struct output *output, const char *path, struct error *err);
int output_open_text(struct output *output, const char *path, struct error *err);
/* Fails where output_open() would, but waits for no pipe's reader. */
int output_check(const char *path, struct error *err);
/*
 * Gives the file its name, and rotates an existing one. If that is being written, the file takes
 * a numbered name, and says so. Writing may go on.
 */
int output_publish(struct output *output, const struct warnings *warnings, struct error *err);
/* Once all is written: sees to it that the file is on the disk, under its `path`. */
int output_finish(struct output *output, const struct warnings *warnings, struct error *err);
/* Removes a file that was published. */
void output_remove(struct output *output);
/* Removes the file unless it was published. Takes a zeroed output too. */
void output_close(struct output *output);

/* Removes `path`, if it is still the file that fstat() described so. Returns whether it did. */
bool remove_own_file(const char *path, const struct stat *written);
