/*
 * The sleeps and waits whose length is unknown. That turns out only as they end, and a viewer must
 * be told as they start, so a pass of their own finds them first.
 */
#pragma once

#include "engine/analysis.h"

/* Start one as {0}. */
struct unknowns {
	ARRAY(struct unknown_start) starts;
};

/* Reads the source of a stream that has yet to be read, and rewinds it. */
int unknowns_find(struct unknowns *unknowns, const struct stream *stream, struct error *err);
bool unknowns_include(const struct unknowns *unknowns, const struct ktr_task *task,
		      enum ktr_state state, uint64_t start);
void unknowns_free(struct unknowns *unknowns);
