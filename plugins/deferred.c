#include "deferred.h"

struct ktr_row *tally_wait(struct ktr_run *run, struct ktr_tally *tally, const char *key,
			   const struct ktr_span *span)
{
	struct ktr_row *row = ktr_tally_row(tally, key, NULL, span->task, span->cpu, span->label);

	if (span->is_paired)
		ktr_stats_add(run, &row->more_stats, span->duration_ns, span->start_ns);
	else
		row->sums[UNPAIRED_WAITS]++;
	return row;
}

void put_waits(struct ktr_table *table, const struct ktr_row *row)
{
	const struct ktr_stats *waits = row->more_stats;
	uint64_t count = ktr_stats_count(waits);

	ktr_put_number(table, count);
	ktr_put_number_if(table, count, ktr_stats_total(waits));
	ktr_put_number_if(table, count, ktr_stats_percentile(waits, 500));
	ktr_put_number_if(table, count, ktr_stats_percentile(waits, 990));
	ktr_put_number_if(table, count, count ? ktr_stats_at_rank(waits, count) : 0);
	ktr_put_number(table, row->sums[UNPAIRED_WAITS]);
}

void note_lack_of_addresses(struct ktr_run *run, uint64_t count)
{
	ktr_note(run,
		 "Left out: %llu wait%s, as the text has (____ptrval____) for addresses. Save it "
		 "again with the option nohash-ptr.",
		 (unsigned long long)count, count == 1 ? "" : "s");
}
