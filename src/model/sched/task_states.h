/* What sched_switch's prev_state means. Its bits differ between kernels, so its format tells. */
#pragma once

#include "event/format.h"

struct task_states {
	char letters[64]; /* by bit; 0 for a bit that is no state, such as "preempted" */
};

#define STATE_TEXT_SIZE 16

void task_states_parse(struct task_states *states, const struct format *sched_switch);
/* "S" or "D|K"; "" for a task that can still run. */
void task_states_name(const struct task_states *states, uint64_t state, char text[STATE_TEXT_SIZE]);
