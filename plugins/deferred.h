/* Functions that wait and then run, as work items and timers do: one row has both times. */
#pragma once

#include <ktr/plugin.h>

/* A row's `stats` and `unpaired` are of its runs, and `more_stats` of its waits. */
enum {
	UNPAIRED_WAITS,
	DEFERRED_SUMS
};

/* `name` and `title` are string literals. */
#define WAIT_COLUMNS(name, title)                                       \
	{name "_count", NULL, KTR_COUNT, KTR_HIDDEN},                   \
		{name "_total_ns", NULL, KTR_DURATION, KTR_HIDDEN},     \
		{name "_p50_ns", title " P50", KTR_DURATION, KTR_WIDE}, \
		{name "_p99_ns", title " P99", KTR_DURATION},           \
		{name "_max_ns", title " MAX", KTR_DURATION},           \
	{                                                               \
		name "_unpaired", NULL, KTR_COUNT, KTR_HIDDEN           \
	}

struct ktr_row *tally_wait(struct ktr_run *run, struct ktr_tally *tally, const char *key,
			   const struct ktr_span *span);
/* For text, which has no addresses until the kernel can hash them. */
void note_lack_of_addresses(struct ktr_run *run, uint64_t count);
/* Fills WAIT_COLUMNS. */
void put_waits(struct ktr_table *table, const struct ktr_row *row);
