#include "file/ktr/name_watch.h"

#include <xxhash.h>

#include "event/naming.h"

#define RECENT_SLOTS 256
#define FEW_NAMES 4096        /* with more, those of idle tasks are forgotten */
#define MOST_NAMES (1U << 20) /* in use at once */
#define RECORDS_FOR_A_NAME 16 /* before the names are judged again */

/* Spares hashing a name whose field is as it was the last time. */
struct recent {
	char field[TASK_NAME_SIZE];
	uint32_t pid;
	uint32_t place; /* in the list */
};

static void give_up(struct name_watch *watch)
{
	watch->has_given_up = true;
	map_free_values(&watch->sightings);
	array_free(&watch->found.periods);
}

static bool take_formats(struct name_watch *watch, const struct catalog *catalog)
{
	struct error ignored;

	array_each (entry, &catalog->formats) {
		const struct format *format = *entry;

		if (!format->naming || (!format->naming->count && !format->naming->exec_file) ||
		    catalog_get(&watch->catalog, format->id))
			continue;
		/* Other threads may be scanning by now. */
		if (watch->is_open || catalog_add(&watch->catalog, format->system,
						  bytes_of(format->text), format->abi, &ignored))
			return false;
	}
	watch->is_open = true;
	return true;
}

void name_watch_take_meta(struct name_watch *watch, const struct meta *news)
{
	if (!watch->has_given_up && !take_formats(watch, &news->catalog))
		give_up(watch);
}

static void widen(struct sighting *sighting, uint64_t first, uint64_t last)
{
	sighting->first = MIN(sighting->first, first);
	sighting->last = MAX(sighting->last, last);
}

static bool add_sighting(struct sightings *found, uint32_t pid, struct bytes name,
			 const struct batch *block, const struct record *record)
{
	if (!pid || !name.size)
		return false;
	bool added = array_add(&found->list,
			       (struct sighting){pid, record - block->records.items,
						 XXH3_64bits_withSeed(name.data, name.size, pid),
						 record->ts, record->ts});

	found->failed |= !added;
	return added;
}

static inline void see(struct sightings *found, struct recent *recents,
		       const struct name_fields *fields, const struct batch *block,
		       const struct record *record)
{
	uint32_t pid = field_number(fields->pid, record);
	struct recent *recent = &recents[pid % RECENT_SLOTS];
	char field[TASK_NAME_SIZE] = {0};
	size_t size = sizeof(field);

	if (!pid)
		return;
	if (likely(fields->comm_end <= record->size)) {
		memcpy(field, record->data + fields->comm_end - size, size);
	} else {
		struct bytes raw = field_bytes(fields->comm, record);

		size = raw.size;
		memcpy(field, raw.data, MIN(size, sizeof(field)));
	}
	if (likely(recent->pid == pid && size <= sizeof(field) &&
		   !memcmp(recent->field, field, sizeof(field)))) {
		widen(&found->list.items[recent->place], record->ts, record->ts);
	} else if (add_sighting(found, pid, field_string(fields->comm, record), block, record) &&
		   size <= sizeof(field)) {
		memcpy(recent->field, field, sizeof(field));
		recent->pid = pid;
		recent->place = found->list.count - 1;
	}
}

void name_watch_scan(const struct name_watch *watch, const struct batch *block,
		     struct sightings *found)
{
	struct recent recents[RECENT_SLOTS] = {0};

	found->list.count = 0;
	if (!watch->catalog.formats.count)
		return;
	array_each (record, &block->records) {
		const struct format *format = catalog_get(&watch->catalog, record->kind);

		if (!format)
			continue;
		const struct naming *naming = format->naming;

		for (size_t i = 0; i < naming->count; i++)
			see(found, recents, &naming->names[i], block, record);
		if (unlikely(naming->exec_file))
			add_sighting(found, field_number(format->pid, record),
				     naming_after_exec(naming, record), block, record);
	}
}

static bool keep_news(struct name_watch *watch, const struct batch *block, struct sightings *found)
{
	size_t kept = 0;

	array_each (sighting, &found->list) {
		uint32_t kind = block->records.items[sighting->record].kind;
		struct sighting *known =
			map_obtain(&watch->sightings, sighting->name, sizeof(*known));

		if (!known)
			return false;
		if (!known->pid)
			*known = *sighting;
		/* No reader that follows tasks skips a birth or an exec. */
		bool is_news = sighting->first <= known->first &&
			       !catalog_get(&watch->catalog, kind)->naming->tells_identity;

		widen(known, sighting->first, sighting->last);
		if (is_news)
			found->list.items[kept++] = *sighting;
	}
	found->list.count = kept;
	return !found->failed && watch->sightings.count <= MOST_NAMES;
}

void name_watch_take_block(struct name_watch *watch, const struct batch *block,
			   struct sightings *found)
{
	watch->found.blocks++;
	watch->unjudged += block->records.count;
	if (!watch->has_given_up && !keep_news(watch, block, found))
		give_up(watch);
	if (watch->has_given_up)
		found->list.count = 0;
}

static int by_pid_and_time(const void *left, const void *right)
{
	const struct sighting *a = left, *b = right;

	return a->pid != b->pid ? COMPARE(a->pid, b->pid) : COMPARE(a->first, b->first);
}

/*
 * Of one pid's sightings. Where two names take turns, any event may be the one that changes it.
 * A name that is forgotten is news when it comes again, and none is while an older one is kept.
 */
static bool judge_pid(struct name_watch *watch, const struct sighting *first,
		      const struct sighting *end, uint64_t watermark, uint64_t idle_since)
{
	uint64_t until = first->last;

	for (const struct sighting *next = first + 1; next < end; next++) {
		bool overlaps = next->first <= until;

		until = MAX(until, next->last);
		if (overlaps &&
		    !array_add(&watch->found.periods, (struct rename_period){next->first, until}))
			return false;
	}
	for (; first < end; first++)
		if (first->last < MIN(until, watermark) || first->last < idle_since)
			free(map_remove(&watch->sightings, first->name));
	return watch->found.periods.count <= MOST_RENAME_PERIODS;
}

static bool judge(struct name_watch *watch, uint64_t watermark)
{
	uint64_t idle_since = watch->sightings.count > FEW_NAMES ? watch->judged_at : 0;
	struct sightings all = {0};

	map_each (slot, &watch->sightings)
		all.failed |= !array_add(&all.list, *(struct sighting *)slot->value);
	array_sort(&all.list, by_pid_and_time);
	for (size_t first = 0, end = 0; !all.failed && first < all.list.count; first = end) {
		while (end < all.list.count && all.list.items[end].pid == all.list.items[first].pid)
			end++;
		all.failed = !judge_pid(watch, all.list.items + first, all.list.items + end,
					watermark, idle_since);
	}
	array_free(&all.list);
	watch->judged_at = watermark;
	watch->unjudged = 0;
	return !all.failed;
}

void name_watch_take_watermark(struct name_watch *watch, uint64_t ts)
{
	if (!watch->has_given_up && ts >= watch->judged_at &&
	    watch->unjudged >= RECORDS_FOR_A_NAME * MIN(watch->sightings.count, FEW_NAMES) &&
	    watch->unjudged >= watch->sightings.count && !judge(watch, ts))
		give_up(watch);
}

bool name_watch_encode(struct name_watch *watch, struct buffer *out)
{
	if (watch->has_given_up || !watch->catalog.formats.count || !judge(watch, 0))
		return false;
	renames_encode(&watch->found, out);
	return !out->failed;
}

void name_watch_free(struct name_watch *watch)
{
	give_up(watch);
	catalog_free(&watch->catalog);
}
