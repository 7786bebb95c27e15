/* What to record, of whom and how, as asked for. A zeroed plan is empty. It owns its lists. */
#pragma once

#include "base/units.h"

/* One -e, with the -f and -R that follow it. */
struct event_choice {
	const char *patterns; /* separated by commas */
	bool excludes;
	const char *filter;
	struct strings triggers;
	/* Or one -l FUNC:COMMAND, which is a trigger on a probe that is yet to be made. */
	char *functions, *probe;
};

/* An event that an analysis reads. The strings must outlive the plan. */
struct event_need {
	const char *name;   /* a pattern, as for -e */
	const char *filter; /* or NULL */
	bool optional;      /* a kernel may lack it */
	bool machine_wide;  /* of no use under a pid filter */
	bool wants_stack;
	const char *analysis; /* whose need it is; may be NULL */
	bool is_alternative;  /* optional, but the analysis must have one of those so marked */
};

struct thread_priority {
	const char *text; /* as it was typed; NULL for the kernel's choice */
	int policy;
	int value; /* the niceness under SCHED_OTHER */
};

struct tracer_settings {
	const char *name;        /* -p */
	struct strings only;     /* -l */
	struct strings never;    /* -n */
	struct strings roots;    /* -g */
	struct strings options;  /* -O */
	uint64_t max_depth;      /* 0 for any */
	uint64_t threshold_ns;   /* 0 for none */
	bool stack_per_function; /* --func-stack */

	/* Of timerlat and osnoise. What is not set stays as found, unless `is_for_analysis`. */
	uint64_t period_ns, runtime_ns;
	struct thread_priority priority;
	bool is_for_analysis;
};

/* Whether it is timerlat or osnoise, which run a thread on each CPU. `name` may be NULL. */
bool tracer_measures_noise(const char *name);

/* One -f. Several probes that share it have the same `text`. */
struct probe_filter {
	const char *probe; /* as it was typed; NULL until the command says whose it is */
	const char *text;
};

struct probe_settings {
	struct strings kprobes;
	struct strings uprobes;
	ARRAY(struct probe_filter) filters;
	const char *latest; /* the probe that a -f would be for; NULL after a -e */
	uint64_t min_ns;    /* shorter calls are left out */
	bool force;
};

enum unwind_method {
	UNWIND_DWARF,
	UNWIND_FRAME_POINTERS,
};

#define DEFAULT_PROFILE_HZ 999
/* A perf record has at most 64 KB, and the kernel shortens the copy to suit. */
#define LARGEST_STACK_COPY 65528

struct perf_settings {
	enum unwind_method unwind;
	uint64_t profile_hz;       /* 0 for no sampling */
	const char *profile_event; /* NULL for the CPU clock */
	uint64_t stack_size;       /* of the copy of a user stack; 0 for the usual ones */
	bool has_budget;           /* the stacks of short sleeps may be estimated */
};

struct plan {
	/* What. */
	ARRAY(struct event_choice) choices;
	bool excluding; /* -v was seen */
	ARRAY(struct event_need) needs;
	bool stack_per_event; /* -T */
	bool watches_cgroups; /* of all tasks, and not only of the chosen */
	bool syscall_buffers; /* keep the kernel's copies of them */
	struct tracer_settings tracer;
	struct probe_settings probes;
	struct perf_settings perf;

	/* Who. */
	char **command;  /* ends with NULL; NULL for none */
	struct ids pids; /* processes, as this pid namespace numbers them */
	struct strings cgroups, comms;
	bool all_tasks;  /* -a */
	struct ids cpus; /* empty for all */

	/* How. */
	uint64_t duration_ns;  /* 0 for no limit */
	uint64_t buffer_bytes; /* per CPU; 0 to choose */
	const char *clock;     /* NULL for the default: use plan_clock() */
	const char *user;      /* who runs the command */
	bool output_to_stderr; /* the command's, since the trace goes to standard output */
	bool is_flight;        /* only the latest events are kept */
	char **command_line;   /* ktr's own, to be stored */

	/* Where ktr itself runs. */
	struct ids recorder_cpus;    /* empty to choose */
	uint64_t recorder_priority;  /* -r; 0 for none */
	struct placement *placement; /* set by plan_place() */
};

/* False when out of memory. */
bool plan_need(struct plan *plan, const struct event_need *need);
/* Whether anything was asked for besides a profile. */
bool plan_needs_ftrace(const struct plan *plan);
/* Whether nothing at all was asked for. */
bool plan_is_empty(const struct plan *plan);
/* Unless `is_dry`, also moves the calling thread there. Call it before any other starts. */
int plan_place(struct plan *plan, bool is_dry, struct error *err);
void plan_free(struct plan *plan);

/* Whether tasks that are not born of the chosen ones can come to be among them. */
static inline bool plan_lets_tasks_join(const struct plan *plan)
{
	return plan->cgroups.count || plan->comms.count;
}

/* Then a command only says how long to record. */
static inline bool plan_names_tasks(const struct plan *plan)
{
	return plan->pids.count || plan_lets_tasks_join(plan);
}

static inline const char *plan_naming_flag(const struct plan *plan)
{
	return plan->pids.count ? "-P" : plan->cgroups.count ? "--cgroup" : "--comm";
}

static inline bool plan_covers_machine(const struct plan *plan)
{
	return plan->all_tasks || (!plan->command && !plan_names_tasks(plan));
}

static inline bool plan_has_probes(const struct plan *plan)
{
	return plan->probes.kprobes.count || plan->probes.uprobes.count;
}

static inline bool plan_selects_calls(const struct plan *plan)
{
	return plan->probes.filters.count || plan->probes.min_ns;
}

static inline bool plan_samples(const struct plan *plan)
{
	return plan->perf.profile_hz || plan->perf.profile_event;
}

static inline const char *plan_clock(const struct plan *plan)
{
	return plan->clock ? plan->clock : "mono";
}
