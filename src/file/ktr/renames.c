#include "file/ktr/renames.h"

#include <xxhash.h>

#include "event/naming.h"

#define MOST_NAMES 65536
#define RECENT_SLOTS 256

/* Spares hashing a name whose field is as it was the last time. */
struct recent {
	char field[TASK_NAME_SIZE];
	uint32_t pid;
	uint32_t place; /* in the list */
};

static uint64_t hash_of(uint32_t pid, struct bytes name)
{
	return XXH3_64bits_withSeed(name.data, name.size, pid);
}

static bool watch_format(struct name_watch *watch, const struct format *format)
{
	struct naming naming = naming_of(format), **slot;
	struct error ignored;

	if (!naming.count && !naming.exec_file)
		return true;
	if (catalog_add(&watch->catalog, format->system, bytes_of(format->text), format->abi,
			&ignored) ||
	    !(slot = array_at(&watch->namings, format->id)) || !(*slot = malloc(sizeof(**slot))))
		return false;
	**slot = naming_of(catalog_get(&watch->catalog, format->id));
	return true;
}

static void give_up(struct name_watch *watch)
{
	watch->has_given_up = true;
	map_free_values(&watch->notes);
	map_free_values(&watch->sightings);
}

static bool take_formats(struct name_watch *watch, const struct catalog *catalog)
{
	array_each (format, &catalog->formats) {
		struct naming naming = naming_of(*format);

		if (catalog_get(&watch->catalog, (*format)->id))
			continue;
		/* Other threads may be scanning by now. */
		if (watch->is_open ? naming.count || naming.exec_file
				   : !watch_format(watch, *format))
			return false;
	}
	watch->is_open = true;
	return true;
}

static bool take_notes(struct name_watch *watch, const struct map *notes)
{
	map_each (slot, notes) {
		const struct task_note *note = slot->value;

		if (!*note->comm)
			continue;
		uint64_t *name = map_obtain(&watch->notes, slot->key, sizeof(*name));

		if (!name)
			return false;
		*name = hash_of(slot->key, bytes_of(note->comm));
	}
	return watch->notes.count <= MOST_NAMES;
}

void name_watch_take_meta(struct name_watch *watch, const struct meta *news)
{
	if (!watch->has_given_up &&
	    !(take_formats(watch, &news->catalog) && take_notes(watch, &news->tasks)))
		give_up(watch);
}

static void widen(struct sighting *sighting, uint64_t first, uint64_t last)
{
	sighting->first = MIN(sighting->first, first);
	sighting->last = MAX(sighting->last, last);
}

static bool add_sighting(struct sightings *found, uint32_t pid, struct bytes name, uint64_t ts)
{
	if (!pid || !name.size)
		return false;
	bool added = array_add(&found->list, (struct sighting){pid, hash_of(pid, name), ts, ts});

	found->failed |= !added;
	return added;
}

static inline void see(struct sightings *found, struct recent *recents,
		       const struct name_fields *fields, const struct record *record)
{
	uint32_t pid = field_number(fields->pid, record);
	struct recent *recent = &recents[pid % RECENT_SLOTS];
	struct bytes raw = field_bytes(fields->comm, record);
	char field[TASK_NAME_SIZE] = {0};

	if (!pid)
		return;
	if (likely(raw.size == sizeof(field)))
		memcpy(field, raw.data, sizeof(field));
	else
		memcpy(field, raw.data, MIN(raw.size, sizeof(field)));
	if (likely(recent->pid == pid && raw.size <= sizeof(field) &&
		   !memcmp(recent->field, field, sizeof(field)))) {
		widen(&found->list.items[recent->place], record->ts, record->ts);
	} else if (add_sighting(found, pid, field_string(fields->comm, record), record->ts) &&
		   raw.size <= sizeof(field)) {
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
	if (!watch->namings.count)
		return;
	array_each (record, &block->records) {
		const struct naming *naming = record->kind < watch->namings.count
						      ? watch->namings.items[record->kind]
						      : NULL;

		if (!naming)
			continue;
		for (size_t i = 0; i < naming->count; i++)
			see(found, recents, &naming->names[i], record);
		if (unlikely(naming->exec_file))
			add_sighting(found,
				     field_number(catalog_get(&watch->catalog, record->kind)->pid,
						  record),
				     naming_after_exec(naming, record), record->ts);
	}
}

static bool take_sightings(struct name_watch *watch, const struct sightings *found)
{
	array_each (sighting, &found->list) {
		struct sighting *known =
			map_obtain(&watch->sightings, sighting->name, sizeof(*known));

		if (!known)
			return false;
		if (known->pid)
			widen(known, sighting->first, sighting->last);
		else
			*known = *sighting;
	}
	return !found->failed && watch->sightings.count <= MOST_NAMES;
}

void name_watch_take_block(struct name_watch *watch, const struct sightings *found)
{
	watch->blocks++;
	if (!watch->has_given_up && !take_sightings(watch, found))
		give_up(watch);
}

static int by_pid_and_time(const void *left, const void *right)
{
	const struct sighting *a = left, *b = right;

	return a->pid != b->pid ? COMPARE(a->pid, b->pid) : COMPARE(a->first, b->first);
}

static int by_time(const void *left, const void *right)
{
	return COMPARE(((const struct rename_period *)left)->first,
		       ((const struct rename_period *)right)->first);
}

/* A name is news when it is first seen, and for as long as it takes turns with an earlier one. */
static bool find_periods(const struct name_watch *watch, const struct sightings *sorted,
			 struct renames *found)
{
	uint64_t earlier_until = 0;

	array_each (sighting, &sorted->list) {
		bool is_first = sighting == sorted->list.items || sighting[-1].pid != sighting->pid;
		const uint64_t *note = map_get(&watch->notes, sighting->pid);
		struct rename_period period = {sighting->first, sighting->first};

		if (!is_first && sighting->first <= earlier_until)
			period.last = MAX(sighting->last, earlier_until);
		earlier_until = is_first ? sighting->last : MAX(earlier_until, sighting->last);
		/* Without a note, a reader looks for the first name when it needs it. */
		if ((!is_first || (note && *note != sighting->name)) &&
		    !array_add(&found->periods, period))
			return false;
	}
	array_sort(&found->periods, by_time);
	return true;
}

static void put_periods(const struct renames *renames, struct buffer *out)
{
	const struct rename_period *periods = renames->periods.items;
	uint64_t previous = 0;

	for (size_t i = 0; i < renames->periods.count;) {
		struct rename_period joined = periods[i++];

		for (; i < renames->periods.count && periods[i].first <= joined.last; i++)
			joined.last = MAX(joined.last, periods[i].last);
		buffer_put_varint(out, joined.first - previous);
		buffer_put_varint(out, joined.last - joined.first);
		previous = joined.last;
	}
}

bool name_watch_encode(const struct name_watch *watch, struct buffer *out)
{
	struct sightings all = {0};
	struct renames found = {0};

	if (watch->has_given_up || !watch->sightings.count)
		return false;
	map_each (slot, &watch->sightings)
		all.failed |= !array_add(&all.list, *(struct sighting *)slot->value);
	array_sort(&all.list, by_pid_and_time);

	bool ok = !all.failed && find_periods(watch, &all, &found);

	buffer_put_varint(out, watch->blocks);
	put_periods(&found, out);
	array_free(&all.list);
	array_free(&found.periods);
	return ok && !out->failed;
}

void name_watch_free(struct name_watch *watch)
{
	give_up(watch);
	array_each (naming, &watch->namings)
		free(*naming);
	array_free(&watch->namings);
	catalog_free(&watch->catalog);
}

bool renames_decode(struct renames *renames, struct bytes encoded)
{
	struct cursor in = cursor_over(encoded, false);
	uint64_t blocks = cursor_varint(&in);
	struct rename_period period = {0};

	renames->blocks = renames->periods.count = 0;
	while (in.left && !in.failed) {
		period.first = period.last + cursor_varint_up_to(&in, UINT64_MAX - period.last);
		period.last = period.first + cursor_varint_up_to(&in, UINT64_MAX - period.first);
		if (renames->periods.count == MOST_NAMES || !array_add(&renames->periods, period))
			return false;
	}
	renames->blocks = in.failed ? 0 : blocks;
	return !in.failed;
}

static size_t count_ended_before(const struct renames *renames, uint64_t ts)
{
	size_t low = 0, high = renames->periods.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (renames->periods.items[middle].last < ts)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

bool renames_at(const struct renames *renames, uint64_t ts, struct rename_period *same)
{
	const struct rename_period *periods = renames->periods.items;
	size_t next = count_ended_before(renames, ts);
	bool has_next = next < renames->periods.count;

	if (has_next && periods[next].first <= ts) {
		*same = periods[next];
		return true;
	}
	*same = (struct rename_period){next ? periods[next - 1].last + 1 : 0,
				       has_next ? periods[next].first - 1 : UINT64_MAX};
	return false;
}
