/*
 * A format that has neither an index nor names is converted once, to a .ktr in a scratch file. That
 * is then the source, however often it is read.
 */
#pragma once

#include <time.h>

#include "file/sink.h"
#include "file/source.h"

struct import {
	int fd; /* a regular file of `size` bytes */
	uint64_t size;
	int folder;                         /* that was named in its place; or -1 */
	struct timespec written_at;         /* of the file as it was named */
	const struct binary_search *search; /* NULL if code needs no names */

	/* For the importer. The metadata goes to the sink before the first batch, as it is then. */
	struct sink *sink;
	struct source draft; /* takes the kind, the metadata, faults and remarks */
};

typedef int importer(struct import *import, struct error *err);

/* Does not close `fd`. */
struct source *import_source(struct import *import, importer *convert, struct error *err);
