#include "noise.h"

#include <string.h>

struct noise_fields noise_fields_of(struct ktr_run *run)
{
	return (struct noise_fields){
		ktr_field_of(run, "osnoise:irq_noise", "desc"),
		ktr_field_of(run, "osnoise:softirq_noise", "vector"),
		ktr_field_of(run, "osnoise:thread_noise", "comm"),
		ktr_field_of(run, "osnoise:irq_noise", "duration"),
		ktr_field_of(run, "osnoise:softirq_noise", "duration"),
		ktr_field_of(run, "osnoise:thread_noise", "duration"),
		ktr_field_of(run, "osnoise:nmi_noise", "duration"),
	};
}

static const char *softirq_name(uint64_t vector)
{
	static const char *const names[] = {"HI",       "TIMER",   "NET_TX", "NET_RX",  "BLOCK",
					    "IRQ_POLL", "TASKLET", "SCHED",  "HRTIMER", "RCU"};

	return vector < sizeof(names) / sizeof(*names) ? names[vector] : "[unknown]";
}

struct noise noise_in(const struct noise_fields *fields, const struct ktr_event *event)
{
	const char *kind = ktr_event_name(event);

	if (!strcmp(kind, "osnoise:irq_noise"))
		return (struct noise){"irq", ktr_event_text(event, fields->irq_name),
				      ktr_event_number(event, fields->irq_ns)};
	if (!strcmp(kind, "osnoise:thread_noise"))
		return (struct noise){"thread", ktr_event_text(event, fields->thread_name),
				      ktr_event_number(event, fields->thread_ns)};
	if (!strcmp(kind, "osnoise:softirq_noise"))
		return (struct noise){"softirq",
				      softirq_name(ktr_event_number(event, fields->softirq_vector)),
				      ktr_event_number(event, fields->softirq_ns)};
	return (struct noise){"nmi", "NMI", ktr_event_number(event, fields->nmi_ns)};
}
