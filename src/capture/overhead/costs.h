/*
 * What each event takes from the task that causes it. ktr times its own calls with and without
 * tracing, before the recording begins. What it cannot measure gets no estimate.
 */
#pragma once

#include "capture/part.h"
#include "capture/setup/event_set.h"
#include "capture/setup/instance.h"

/* In nanoseconds; 0 if unknown. */
struct costs {
	uint32_t event;         /* any record in a ring buffer */
	uint32_t graph;         /* a call under function_graph */
	uint64_t plain_syscall; /* while the events are off */
};

/* These need an instance that has its clock and is otherwise fresh, and leave it so. */
int costs_measure_event(struct costs *costs, const struct instance *instance, struct error *err);
int costs_measure_graph(struct costs *costs, const struct instance *instance, struct error *err);
void costs_measure_before_events(struct costs *costs);

/* Once the events are on: measures the kinds of probe in use, and adds each event's cost. */
int costs_state(const struct costs *costs, const struct event_set *chosen,
		const struct part_context *context, struct error *err);
