/* The lines of a file, whichever way they end. */
#pragma once

#include "base/buffer.h"

#define MAX_LINE_SIZE (1U << 20)

/* Start one as {.fd = fd, .size = size}. */
struct lines {
	int fd;
	uint64_t size;   /* where reading ends */
	uint64_t offset; /* of what is yet to be read */
	uint64_t number; /* of the last line, from 1 */
	bool is_unended; /* the last line ran into the end of the file */
	bool after_return;
	struct buffer window;
	size_t at;
};

/*
 * The next line that is not blank, without trailing blanks; it lasts until the next call.
 * Returns 1, or 0 at the end, or -1.
 */
int lines_next(struct lines *lines, struct bytes *line, struct error *err);
/* Goes on with the bytes from `from` up to `to`, which follow so many lines. */
void lines_seek(struct lines *lines, uint64_t from, uint64_t to, uint64_t lines_before);
/* Where in the file the next line begins. */
uint64_t lines_position(const struct lines *lines);
void lines_free(struct lines *lines);
