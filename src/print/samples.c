/* The samples of the latency tracers, as the kernel prints them. */
#include <inttypes.h>

#include "print/style.h"

static uint64_t number(const struct style *style, const struct scope *scope, const char *name)
{
	return field_number(format_field(style->format, name), scope->record);
}

static const char *print_timerlat(const struct style *style, struct scope *scope,
				  struct buffer *out)
{
	static const char *const contexts[] = {"irq", "thread", "user-ret"};
	uint64_t context = number(style, scope, "context");

	buffer_printf(out, "#%-5" PRIu64 " context %6s timer_latency %9" PRIu64 " ns",
		      number(style, scope, "seqnum"),
		      context < COUNT_OF(contexts) ? contexts[context] : "?",
		      number(style, scope, "timer_latency"));
	return "";
}

static const char *print_osnoise(const struct style *style, struct scope *scope, struct buffer *out)
{
	static const char *const counts[] = {"hw_count", "nmi_count", "irq_count", "softirq_count",
					     "thread_count"};
	uint64_t runtime = number(style, scope, "runtime"), noise = number(style, scope, "noise");
	/* The share of the CPU that was available, in percent with five decimals. */
	uint64_t share = runtime > noise ? (runtime - noise) * 10000000 / runtime : 0;

	buffer_printf(out, "%" PRIu64 " %10" PRIu64 " %3" PRIu64 ".%05" PRIu64 " %7" PRIu64,
		      runtime, noise, share / 100000, share % 100000,
		      number(style, scope, "max_sample"));
	for (size_t i = 0; i < COUNT_OF(counts); i++)
		buffer_printf(out, " %6" PRIu64, number(style, scope, counts[i]));
	return "";
}

static const char *print_hwlat(const struct style *style, struct scope *scope, struct buffer *out)
{
	uint64_t nmis = number(style, scope, "nmi_count");

	buffer_printf(out,
		      "#%-5" PRIu64 " inner/outer(us): %4" PRIu64 "/%-5" PRIu64 " ts:%" PRIu64
		      ".%09" PRIu64 " count:%" PRIu64,
		      number(style, scope, "seqnum"), number(style, scope, "duration"),
		      number(style, scope, "outer_duration"), number(style, scope, "tv_sec"),
		      number(style, scope, "tv_nsec"), number(style, scope, "count"));
	if (nmis)
		buffer_printf(out, " nmi-total:%" PRIu64 " nmi-count:%" PRIu64,
			      number(style, scope, "nmi_total_ts"), nmis);
	return "";
}

bool style_for_sample(struct style *style)
{
	static const struct {
		const char *name, *field;
		style_printer *print;
	} events[] = {
		{"ftrace:timerlat", "timer_latency", print_timerlat},
		{"ftrace:osnoise", "runtime", print_osnoise},
		{"ftrace:hwlat", "tv_sec", print_hwlat},
	};

	for (size_t i = 0; i < COUNT_OF(events); i++)
		if (!strcmp(style->format->full_name, events[i].name) &&
		    format_field(style->format, events[i].field))
			style->print = events[i].print;
	return style->print;
}
