#include "stream/pause_holes.h"

/* A part of a trace has all the pauses of the whole. */
void pause_holes_update(struct pause_holes *holes, const struct source *source, bool has_ended)
{
	const struct meta *meta = &source->meta;

	holes->due = UINT64_MAX;
	if (likely(!meta->pauses.count && !holes->is_open))
		return;
	uint64_t from = MAX(holes->done_to, meta_get_number(meta, META_START));
	uint64_t stated_end = meta_get_number(meta, META_END);
	uint64_t end =
		stated_end || has_ended ? MAX(stated_end, source->census.last_ts) : UINT64_MAX;
	const struct pause *pause = pauses_find(&meta->pauses, from);

	if (holes->is_open) {
		if (pause && pause->from <= holes->pause.from)
			holes->pause.to = pause->to;
		holes->due = MIN(holes->pause.to, end);
	} else if (pause && MAX(pause->from, from) < end) {
		holes->pause = *pause;
		holes->due = holes->pause.from = MAX(pause->from, from);
	}
}

/* A CPU may have come online after the count was taken. */
static uint32_t count_cpus(const struct source *source)
{
	uint64_t count = MAX(meta_get_number(&source->meta, META_CPUS), 1);

	map_each (slot, &source->census.lanes)
		count = MAX(count, (uint32_t)slot->key + 1ULL);
	return MIN(count, MAX_CPUS);
}

void pause_holes_next(struct pause_holes *holes, const struct source *source, bool has_ended,
		      uint64_t now, struct item *item)
{
	if (!holes->is_open && !holes->cpu)
		holes->cpus = count_cpus(source);
	*item = (struct item){
		holes->is_open ? ITEM_LOSS : ITEM_HOLE,
		.cpu = holes->cpu,
		.ts = MAX(holes->due, now),
		.record = {holes->pause.from, .cause = holes->pause.cause, .kind = RECORD_PAUSE},
	};
	if (++holes->cpu < holes->cpus)
		return;
	holes->cpu = 0;
	holes->done_to = holes->is_open ? holes->pause.to : holes->pause.from;
	holes->is_open = !holes->is_open;
	pause_holes_update(holes, source, has_ended);
}
