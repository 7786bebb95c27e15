/* Pairs the probes' entries and returns as they are recorded, and rules on each call as a whole. */
#pragma once

#include "capture/probes/rules.h"

enum fate {
	FATE_KEPT,
	FATE_DROPPED,
	FATE_PENDING,   /* an entry, until its return or enough time tells */
	FATE_WITHDRAWN, /* an unwanted return, whose entry could wait no longer and was kept */
};

/* Of one record. It must stay in place while it is pending. */
struct ruling {
	enum fate fate;
	uint32_t kind;
	struct ruling *stack; /* shares a pending one's fate */
};

/* Start one with `rules` and `patience`. */
struct judge {
	const struct probe_rules *rules;
	uint64_t patience; /* how long an entry may be pending */
	struct map open;   /* the calls of one site in one thread or goroutine */
	struct map tgids;  /* by pid */
	bool out_of_memory;
};

/* Goroutines of different processes may have one address. */
void judge_note_tasks(struct judge *judge, const struct meta *news);
/* Events come in order of time. */
void judge_event(struct judge *judge, const struct record *record, uint32_t cpu,
		 struct ruling *ruling);
/*
 * All events before `now` have come. Returns the time of the oldest entry that is still pending,
 * or else `now`. With `is_last`, none is left so.
 */
uint64_t judge_catch_up(struct judge *judge, uint64_t now, bool is_last);
void judge_free(struct judge *judge);

/* Each CPU has an idle task of its own. */
static inline uint64_t thread_of_record(const struct record *record, uint32_t cpu)
{
	uint32_t pid = record->size >= USUAL_PID_OFFSET + 4
			       ? load_uint(record->data + USUAL_PID_OFFSET, 4, HOST_IS_BIG_ENDIAN)
			       : 0;

	return pid ? pid : ~cpu;
}
