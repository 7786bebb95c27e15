#include "event/enumerators.h"

#include "base/util.h"

/* Only those whose value has been the same in every such kernel. */
static const struct {
	const char *name;
	int value;
} enumerators[] = {
	{"false", 0},
	{"true", 1},
	{"NULL", 0},
	{"HI_SOFTIRQ", 0},
	{"TIMER_SOFTIRQ", 1},
	{"NET_TX_SOFTIRQ", 2},
	{"NET_RX_SOFTIRQ", 3},
	{"BLOCK_SOFTIRQ", 4},
	{"BLOCK_IOPOLL_SOFTIRQ", 5},
	{"IRQ_POLL_SOFTIRQ", 5},
	{"TASKLET_SOFTIRQ", 6},
	{"SCHED_SOFTIRQ", 7},
	{"HRTIMER_SOFTIRQ", 8},
	{"RCU_SOFTIRQ", 9},
	{"IOPRIO_CLASS_NONE", 0},
	{"IOPRIO_CLASS_RT", 1},
	{"IOPRIO_CLASS_BE", 2},
	{"IOPRIO_CLASS_IDLE", 3},
	{"IOPRIO_CLASS_INVALID", 7},
	{"HRTIMER_MODE_ABS", 0},
	{"HRTIMER_MODE_REL", 1},
	{"HRTIMER_MODE_ABS_PINNED", 2},
	{"HRTIMER_MODE_REL_PINNED", 3},
	{"HRTIMER_MODE_ABS_SOFT", 4},
	{"HRTIMER_MODE_REL_SOFT", 5},
	{"HRTIMER_MODE_ABS_PINNED_SOFT", 6},
	{"HRTIMER_MODE_REL_PINNED_SOFT", 7},
	{"HRTIMER_MODE_ABS_HARD", 8},
	{"HRTIMER_MODE_REL_HARD", 9},
	{"HRTIMER_MODE_ABS_PINNED_HARD", 10},
	{"HRTIMER_MODE_REL_PINNED_HARD", 11},
	{"TCP_ESTABLISHED", 1},
	{"TCP_SYN_SENT", 2},
	{"TCP_SYN_RECV", 3},
	{"TCP_FIN_WAIT1", 4},
	{"TCP_FIN_WAIT2", 5},
	{"TCP_TIME_WAIT", 6},
	{"TCP_CLOSE", 7},
	{"TCP_CLOSE_WAIT", 8},
	{"TCP_LAST_ACK", 9},
	{"TCP_LISTEN", 10},
	{"TCP_CLOSING", 11},
	{"TCP_NEW_SYN_RECV", 12},
	{"PM_QOS_ADD_REQ", 0},
	{"PM_QOS_UPDATE_REQ", 1},
	{"PM_QOS_REMOVE_REQ", 2},
};

bool known_enumerator(struct bytes name, int64_t *value)
{
	for (size_t i = 0; i < COUNT_OF(enumerators); i++) {
		if (bytes_equal(name, enumerators[i].name)) {
			*value = enumerators[i].value;
			return true;
		}
	}
	return false;
}
