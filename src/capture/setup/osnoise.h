/* The timerlat and osnoise tracers, whose threads and settings serve the whole machine. */
#pragma once

#include "capture/setup/tracer.h"
#include "file/meta.h"

/* For any tracer or none, since the others take none of these settings. */
int osnoise_check(const struct tracer *tracer, struct error *err);
/* Before the tracer starts. The caller holds the lock on shared settings. */
int osnoise_prepare(const struct tracer *tracer, const struct instance *instance,
		    const struct tracedir *top, struct error *err);
/* Once it has started. */
int osnoise_set_priority(const char *tracer, const struct thread_priority *priority,
			 struct error *err);
/* The kernel starts new threads whenever their buffer is turned on, so the priority is kept. */
bool osnoise_note_priority(const struct thread_priority *priority, struct meta *meta);
int osnoise_renew_priority(const struct tracedir *dir, const struct meta *meta, struct error *err);
/* Continues its line of --dry-run. */
void osnoise_describe(const struct tracer *tracer, struct buffer *out);
