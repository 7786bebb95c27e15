/* Counting without recording: perf's counters, for a command, some processes or the machine. */
#pragma once

#include "capture/plan.h"
#include "counters/cores.h"

enum count_state {
	COUNT_OPEN,
	COUNT_UNSUPPORTED, /* the machine has no such counter */
	COUNT_FORBIDDEN,   /* it counts only in the kernel, which this user may not watch */
};

/* What the kernel says of a counter on one thread or CPU, in the layout of its read(). */
struct count_reading {
	uint64_t value, enabled_ns, running_ns;
};

struct count {
	char *name;
	uint32_t type;
	uint64_t config;
	bool is_time;         /* it counts nanoseconds */
	bool needs_kernel;    /* it would always be 0 in user space */
	bool fires_elsewhere; /* also outside the tasks that it is about, where they cannot count it
			       */
	enum count_state state;
	bool is_user_only;
	struct count_parts parts;
	ARRAY(int) fds; /* for each thread or CPU, one for each part */
	size_t kept_fds;

	struct count_reading sum;
	/* Of the threads or CPUs where it did run: their values, each scaled, and their time. */
	double scaled;
	uint64_t scaled_ns;
};

enum count_gap_cause {
	GAP_CPU,    /* it came online */
	GAP_EXEC,   /* of a set-user-id program */
	GAP_BIRTH,  /* threads were born while they were given counters */
	GAP_UNSEEN, /* the records that tell of such an exec were lost */
	GAP_CAUSES,
};

/* The times at which something was not counted. */
struct count_gaps {
	uint64_t times;
	uint64_t unmended; /* those that lasted to its end */
	uint64_t total_ns; /* of the others */
};

/* A zeroed one is empty. */
struct counting {
	ARRAY(struct count) counts;
	uint64_t elapsed_ns;
	struct count_gaps gaps[GAP_CAUSES];
};

/* `names` are comma lists of counters and of event patterns. With none, the usual ones. */
int counting_choose(struct counting *counting, const struct strings *names, struct error *err);
/* Obeys the plan's WHO, its duration and its user. Returns the command's status, or -1. */
int counting_run(struct counting *counting, const struct plan *plan,
		 const struct warnings *warnings, struct error *err);
void counting_free(struct counting *counting);

struct count_reading count_join_parts(struct count_reading a, struct count_reading b);
void count_add_reading(struct count *count, struct count_reading reading);
/* Scaled up for the time in which others had the hardware. False if it never had its turn. */
bool count_estimate(const struct count *count, uint64_t *estimate);

struct count_ratio {
	const char *name;    /* "ipc" */
	const char *wording; /* follows the number: " instructions per cycle" */
	double value;
};

/* False if the count has no ratio, or what it would be divided by is missing or 0. */
bool count_ratio(const struct counting *counting, const struct count *count,
		 struct count_ratio *ratio);
