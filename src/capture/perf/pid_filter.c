#include "capture/perf/pid_filter.h"

#include "base/util.h"

/* The kernel tests these one by one, at each event of every task. */
#define MOST_RANGES 16
#define MOST_EXCLUDED 24
/* Forks that are under way tell of their ids out of order. */
#define DISORDER 64
#define NOISY_TOTAL 1000
#define NOISY_THREAD 50

/* Threads further apart than this get a range each. */
static bool find_widest_bridge(const struct ids *threads, uint32_t *widest)
{
	CLEANUP(ids_free) struct ids gaps = {0};

	for (size_t i = 1; i < threads->count; i++)
		if (!array_add(&gaps, threads->items[i] - threads->items[i - 1]))
			return false;
	array_sort(&gaps, compare_ids);
	*widest = gaps.count < MOST_RANGES ? 1 : MAX(gaps.items[gaps.count - MOST_RANGES], 1);
	return true;
}

static bool add_threads(struct pid_filter *filter, struct ids *threads)
{
	uint32_t widest;

	array_sort(threads, compare_ids);
	if (!find_widest_bridge(threads, &widest))
		return false;
	array_each (id, threads) {
		if (id > threads->items && *id - id[-1] <= widest)
			filter->ranges.items[filter->ranges.count - 1].last = *id;
		else if (!array_add(&filter->ranges, (struct pid_range){*id, *id}))
			return false;
	}
	return true;
}

static bool add_coming_ids(struct pid_filter *filter)
{
	uint32_t first = filter->newest - MIN(filter->newest - 1, DISORDER);
	uint32_t last = filter->newest + filter->pid_max / 2;

	return array_add(&filter->ranges, (struct pid_range){first, last}) &&
	       (last < filter->pid_max ||
		array_add(&filter->ranges, (struct pid_range){1, last - filter->pid_max + 1}));
}

static bool is_in_range(const struct pid_filter *filter, uint32_t id)
{
	array_each (range, &filter->ranges)
		if (id >= range->first && id <= range->last)
			return true;
	return false;
}

static bool exclude(struct pid_filter *filter, const struct ids *threads, uint32_t id)
{
	bool is_chosen = threads->count &&
			 bsearch(&id, threads->items, threads->count, sizeof(id), compare_ids);

	return is_chosen || filter->excluded.count == MOST_EXCLUDED ||
	       !pid_filter_passes(filter, id) || array_add(&filter->excluded, id);
}

bool pid_filter_make(struct pid_filter *filter, struct ids *threads)
{
	CLEANUP(ids_free) struct ids before = filter->excluded;

	filter->excluded = (struct ids){0};
	filter->ranges.count = 0;
	filter->newest = MAX(filter->newest, 1);
	if (!add_threads(filter, threads) || !add_coming_ids(filter))
		return false;
	map_each (slot, &filter->noise)
		if ((uintptr_t)slot->value >= NOISY_THREAD && !exclude(filter, threads, slot->key))
			return false;
	array_each (id, &before)
		if (*id && !exclude(filter, threads, *id))
			return false;
	map_free(&filter->noise);
	filter->noise_count = 0;
	filter->newest_when_made = filter->newest;
	filter->is_stale = false;
	return true;
}

bool pid_filter_note_stranger(struct pid_filter *filter, uint32_t id)
{
	filter->noise_count++;
	return map_put(&filter->noise, id, (void *)((uintptr_t)map_get(&filter->noise, id) + 1));
}

void pid_filter_note_birth(struct pid_filter *filter, uint32_t id)
{
	uint32_t advance = (id + filter->pid_max - filter->newest_when_made) % filter->pid_max;

	filter->newest = id;
	filter->is_stale |= advance > filter->pid_max / 8 && advance < filter->pid_max - DISORDER;
}

/* An id that is free again may go to a chosen task. */
void pid_filter_note_exit(struct pid_filter *filter, uint32_t id)
{
	map_remove(&filter->noise, id);
	array_each (excluded, &filter->excluded) {
		if (*excluded == id) {
			*excluded = 0;
			filter->is_stale = true;
		}
	}
}

bool pid_filter_passes(const struct pid_filter *filter, uint32_t id)
{
	return is_in_range(filter, id) && !ids_contain(&filter->excluded, id);
}

bool pid_filter_is_noisy(const struct pid_filter *filter)
{
	return filter->noise_count >= NOISY_TOTAL;
}

void pid_filter_print(const struct pid_filter *filter, const char *field, struct buffer *out)
{
	array_each (range, &filter->ranges) {
		buffer_add_text(out, range == filter->ranges.items ? "(" : " || ");
		if (range->first == range->last)
			buffer_printf(out, "%s == %u", field, range->first);
		else
			buffer_printf(out, "(%s >= %u && %s <= %u)", field, range->first, field,
				      range->last);
	}
	buffer_add_char(out, ')');
	array_each (id, &filter->excluded)
		if (*id)
			buffer_printf(out, " && %s != %u", field, *id);
}

void pid_filter_free(struct pid_filter *filter)
{
	array_free(&filter->ranges);
	ids_free(&filter->excluded);
	map_free(&filter->noise);
}
