/* What a flight recorder waits for, and one case of it. */
#pragma once

#include "file/meta.h"

struct condition {
	const char *text; /* as it was typed; NULL for none */
	char *subject;    /* a SPAN, or a pattern of events */
	bool is_span;
	uint64_t threshold_ns; /* a span must be longer */
};

struct incident {
	const struct condition *condition;
	char name[256]; /* of the span or the event */
	char comm[COMM_SIZE];
	int32_t pid;
	uint64_t start, end;
};

static inline uint64_t incident_length(const struct incident *incident)
{
	return incident->end - incident->start;
}
