/* Which file or address each system call of a listing is about. That takes a model beside it. */
#pragma once

#include "model/model.h"

/* A zeroed one knows of none. It must not move. */
struct subjects {
	bool is_on;
	struct arena arena;
	struct model model;
};

/* Stays off unless the trace was recorded for --files or --net. */
int subjects_open(struct subjects *subjects, struct stream *stream, struct error *err);
/* For every item, selected or not. `*subject` is NULL, or lasts until subjects_close(). */
int subjects_take(struct subjects *subjects, const struct item *item, const char **subject);
void subjects_close(struct subjects *subjects);
