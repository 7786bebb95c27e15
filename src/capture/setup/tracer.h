/* The function tracers, and the others. */
#pragma once

#include "capture/setup/instance.h"

/* The settings of a plan, checked against this kernel. A zeroed one is no tracer. */
struct tracer {
	const char *name;
	const struct tracer_settings *settings;
	const struct ids *cpus;            /* empty for all */
	struct strings only, never, roots; /* as the kernel's files take them */
	struct strings awaited;            /* the modules among them that are not loaded */
	const char *anchor;                /* one more for `only`, or NULL */
};

int tracer_check(struct tracer *tracer, const struct plan *plan, const struct tracedir *top,
		 struct error *err);
void tracer_free(struct tracer *tracer);

/* Whether it heeds set_ftrace_pid. */
bool tracer_follows_tasks(const struct tracer *tracer);
/* Whether it keeps only the worst case, in a buffer that the kernel gives out as text alone. */
bool tracer_keeps_worst_case(const struct tracer *tracer);
/* Whether --threshold has the kernel turn its instance off. */
bool tracer_stops_at_threshold(const struct tracer *tracer);
bool tracer_runs_in(const char *name, const struct tracedir *dir);

/* Sets its filters and options. The caller holds the lock on shared settings. */
int tracer_prepare(const struct tracer *tracer, const struct instance *instance,
		   const struct tracedir *top, struct error *err);
int tracer_start(const struct tracer *tracer, const struct instance *instance, struct error *err);
/* Applies one -O to those of the instances that have it. */
int apply_trace_option(const char *option, struct instance *const *instances, size_t count,
		       const struct tracedir *top, struct error *err);
