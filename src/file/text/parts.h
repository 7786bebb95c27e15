/* pstore keeps a log in parts, the newest first. This reads their lines in the order of time. */
#pragma once

#include "base/array.h"
#include "file/text/lines.h"

struct text_part {
	uint64_t from, to;
	uint64_t lines_before;
	uint64_t dump, number;
};

/* Any other text has no parts, and is read as it stands. */
struct parts {
	ARRAY(struct text_part) all;
	size_t next;
};

/* Leaves `lines` anywhere. */
int parts_find(struct parts *parts, struct lines *lines, struct error *err);
void parts_rewind(struct parts *parts, struct lines *lines);
/* As lines_next(). */
int parts_next_line(struct parts *parts, struct lines *lines, struct bytes *line,
		    struct error *err);
