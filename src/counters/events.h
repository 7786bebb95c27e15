/* The perf events behind the counts. A place is a CPU if the machine is counted, else a thread. */
#pragma once

#include "counters/counting.h"

struct count_events {
	struct counting *counting;
	bool is_machine;
	bool starts_at_exec;
	struct ids pmus; /* of the cores */
	bool has_kept_any;
};

/* Opens them at more places, off. The first call finds out how each count can be had. */
int count_events_open(struct count_events *events, const struct ids *places, struct error *err);
/* Turns on those that were opened last, unless they wait for an exec. */
void count_events_keep(struct count_events *events);
/* Or closes them. */
void count_events_drop(struct count_events *events);
/* Turns all off. */
void count_events_stop(const struct count_events *events);
int count_events_read(const struct count_events *events, struct error *err);
