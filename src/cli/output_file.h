/*
 * A file that ktr writes for the user. It has mode 0600, and belongs to whoever called sudo.
 * It is written under a temporary name until output_publish(), so that a command which fails
 * early leaves an existing file alone.
 */
#pragma once

#include "base/error.h"

struct output {
	int fd;
	char *path;
	char *temporary; /* NULL once published, and for "-", a pipe or a device */
	bool is_open;
};

/* "-" is standard output. */
int output_open(struct output *output, const char *path, struct error *err);
/* Gives the file its name, an existing one becoming PATH.old. Writing may go on. */
int output_publish(struct output *output, struct error *err);
/* Removes the file unless it was published. Takes a zeroed output too. */
void output_close(struct output *output);
