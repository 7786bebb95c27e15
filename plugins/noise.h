/* The events in which the timerlat and osnoise tracers say what took the CPU from their threads. */
#pragma once

#include <ktr/plugin.h>

#define NOISE_EVENTS "osnoise:*_noise"

struct noise {
	const char *source;   /* "irq", "softirq", "thread" or "nmi" */
	const char *name;     /* equal names, and equal sources, have equal addresses */
	uint64_t duration_ns; /* less the noise that interrupted it */
};

struct noise_fields {
	const struct ktr_field *irq_name, *softirq_vector, *thread_name;
	const struct ktr_field *irq_ns, *softirq_ns, *thread_ns, *nmi_ns;
};

struct noise_fields noise_fields_of(struct ktr_run *run);
struct noise noise_in(const struct noise_fields *fields, const struct ktr_event *event);
