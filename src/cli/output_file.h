/*
 * A file that ktr writes for the user. It has mode 0600, and belongs to whoever called sudo.
 * It gets its name only in output_publish(), so that a command which fails early leaves an
 * existing file alone.
 */
#pragma once

#include "base/error.h"

struct output {
	int fd;
	char *path;
	char *temporary; /* its name until then, where the file system needs one */
	bool is_open, awaits_name;
};

/* "-", and its other names. */
bool is_standard_output(const char *path);
/* Whether this names no file that ktr would make: a descriptor, a pipe or a device. */
bool is_stream(const char *path);

/* The first refuses a terminal. */
int output_open(struct output *output, const char *path, struct error *err);
int output_open_text(struct output *output, const char *path, struct error *err);
/* Gives the file its name, an existing one becoming PATH.old. Writing may go on. */
int output_publish(struct output *output, struct error *err);
/* Removes the file unless it was published. Takes a zeroed output too. */
void output_close(struct output *output);
