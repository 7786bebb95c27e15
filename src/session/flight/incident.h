/* What a flight recorder waits for, and one case of it. */
#pragma once

#include "file/meta.h"

enum condition_kind {
	WHEN_EVENT,
	WHEN_SPAN,
	WHEN_VALUE,
};

/* A field may be signed, or use all of its 64 bits. */
struct amount {
	uint64_t magnitude;
	bool is_negative;
};

struct condition {
	const char *text; /* as it was typed; NULL for none */
	char *subject;    /* a pattern of events, a SPAN, or EVENT.FIELD */
	enum condition_kind kind;
	uint64_t threshold_ns; /* a span must be longer */
	struct amount limit;   /* a value must lie on one of these sides of it */
	bool below, equal, above;
	/* Whose incidents count, by thread or by process; both empty for anybody's. */
	struct ids pids;
	struct strings comms;
};

struct incident {
	const struct condition *condition;
	char name[256]; /* of the span, the event or its field */
	char comm[COMM_SIZE];
	int32_t pid;
	uint64_t start, end;
	struct amount value;
	uint64_t severity; /* a span's length, or how far a value is past its limit; else 0 */
};

/* If not, the first incidents are kept, and not the worst. */
static inline bool condition_ranks(const struct condition *condition)
{
	return condition->kind == WHEN_SPAN || condition->below != condition->above;
}

static inline uint64_t incident_length(const struct incident *incident)
{
	return incident->end - incident->start;
}
