/* Times within a recording at which the kernel had been told to write nothing, or less. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"

#define PAUSE_UNENDED UINT64_MAX

enum pause_cause {
	PAUSE_TRACING_OFF, /* nothing is recorded; under the others, only calls are not */
	PAUSE_FTRACE_DISABLED,
	PAUSE_KPROBES_DISABLED,
	PAUSE_CAUSES,
};

struct pause {
	uint64_t from, to;
	enum pause_cause cause;
};

/* In order, and apart. A zeroed list is empty. */
struct pauses {
	struct pause *items;
	size_t count;
	size_t capacity;
};

/* Adds one after the others, or gives the last its end. False when out of memory. */
bool pauses_add(struct pauses *pauses, struct pause pause);
/* The first that ends after `ts`, or NULL. */
const struct pause *pauses_find(const struct pauses *pauses, uint64_t ts);
/* Drops those that had ended by `ts`. */
void pauses_forget(struct pauses *pauses, uint64_t ts);

struct pause_totals {
	uint64_t count[PAUSE_CAUSES], time[PAUSE_CAUSES];
};

/* Adds what lies between `from` and `to`. Returns whether there is any. */
bool pauses_sum(const struct pauses *pauses, uint64_t from, uint64_t to,
		struct pause_totals *totals);

/* For scripts: "tracing_off". */
const char *pause_cause_name(enum pause_cause cause);
/* For people: "tracing was off". */
const char *pause_cause_text(enum pause_cause cause);
/* Appends "tracing was off for 1.20 s, in 3 pauses", and so on for each cause. */
void pause_totals_describe(const struct pause_totals *totals, bool is_nanoseconds,
			   struct buffer *out);
