/* What ends each idle period of a CPU, and which task then runs. */
#pragma once

#include <ktr/plugin.h>

/*
 * One CPU's. Some CPUs take the interrupt before they report leaving idle and some after, so it is
 * looked for from the period's start until a task runs or the next one starts.
 */
struct idle_end {
	bool is_sought;
	bool is_settled; /* by a second interrupt or a timer's function */
	const char *cause, *name;
	uint64_t idle_ns;
};

struct idle_ends {
	struct ktr_run *run;
	struct ktr_tally *rows;
	const struct ktr_field *handler, *function, *next_pid;
};

struct idle_ends idle_ends_new(struct ktr_run *run);
/* For a hard interrupt's entry, and an hrtimer's. */
void idle_end_note_interrupt(const struct idle_ends *ends, struct idle_end *end,
			     const struct ktr_event *event);
void idle_end_note_timer(const struct idle_ends *ends, struct idle_end *end,
			 const struct ktr_event *event);
/* Counts it, if it is sought. `event` is a switch, or NULL if no task ran. */
void idle_end_count(const struct idle_ends *ends, struct idle_end *end, uint32_t cpu,
		    uint64_t time_ns, const struct ktr_event *event);
void idle_ends_table(const struct idle_ends *ends);
