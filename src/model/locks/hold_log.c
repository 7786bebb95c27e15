#include "model/locks/hold_log.h"

#include "base/sorted.h"

/* Those holds of one priority that are longer than all its later ones, by their numbers. */
struct hold_level {
	int32_t priority;
	ARRAY(uint64_t) numbers;
};

static const struct ktr_hold *numbered(const struct hold_log *log, uint64_t number)
{
	return &log->holds.items[number - log->first_number];
}

static struct hold_level *level_of(struct arena *arena, struct hold_log *log, int32_t priority)
{
	array_each (level, &log->levels)
		if (level->priority == priority)
			return level;
	struct hold_level *level = arena_push(arena, &log->levels);

	level->priority = priority;
	return level;
}

static void rank(struct arena *arena, struct hold_log *log, size_t index)
{
	const struct ktr_hold *hold = &log->holds.items[index];

	/* No kernel has more priorities than these, but a file may. */
	if (hold->priority < -1 || hold->priority > UINT8_MAX)
		return;
	struct hold_level *level = level_of(arena, log, hold->priority);

	while (level->numbers.count &&
	       numbered(log, level->numbers.items[level->numbers.count - 1])->duration_ns <=
		       hold->duration_ns)
		level->numbers.count--;
	*arena_push(arena, &level->numbers) = log->first_number + index;
}

static void rank_anew(struct arena *arena, struct hold_log *log)
{
	array_each (level, &log->levels)
		level->numbers.count = 0;
	for (size_t i = 0; i < log->holds.count; i++)
		rank(arena, log, i);
}

void hold_log_add(struct arena *arena, struct hold_log *log, struct ktr_hold hold, uint64_t end)
{
	*arena_push(arena, &log->holds) = hold;
	*arena_push(arena, &log->ends) = end;
	*arena_push(arena, &log->releases) = (struct ktr_release){0};
	rank(arena, log, log->holds.count - 1);
}

void hold_log_restart(struct hold_log *log, uint64_t first_number)
{
	log->holds.count = log->ends.count = log->releases.count = 0;
	log->first_number = first_number;
	array_each (level, &log->levels)
		level->numbers.count = 0;
}

#define drop_first(array, dropped)                                                        \
	((array)->count -= (dropped), memmove((array)->items, (array)->items + (dropped), \
					      (array)->count * sizeof(*(array)->items)))

void hold_log_trim(struct hold_log *log, uint64_t ts)
{
	size_t over = hold_log_find(log, ts);

	if (over * 2 <= log->holds.count)
		return;
	drop_first(&log->holds, over);
	drop_first(&log->ends, over);
	drop_first(&log->releases, over);
	log->first_number += over;
	array_each (level, &log->levels) {
		size_t gone = count_values_up_to(&level->numbers, log->first_number - 1);

		if (gone)
			drop_first(&level->numbers, gone);
	}
}

struct ktr_hold hold_cut_to(struct ktr_hold hold, uint64_t ns)
{
	hold.preempted_ns -= MIN(hold.preempted_ns, hold.duration_ns - MIN(ns, hold.duration_ns));
	hold.preempted_by = hold.preempted_ns ? hold.preempted_by : NULL;
	hold.duration_ns = ns;
	return hold;
}

void hold_log_merge(struct arena *arena, struct hold_log *into, const struct hold_log *from)
{
	size_t ours = into->holds.count, theirs = from->holds.count, had = ours;

	for (size_t i = 0; i < theirs; i++) {
		arena_push(arena, &into->holds);
		arena_push(arena, &into->ends);
		arena_push(arena, &into->releases);
	}
	struct ktr_hold *holds = into->holds.items;
	uint64_t *ends = into->ends.items;

	for (size_t at = ours + theirs; theirs;) {
		bool is_ours = ours && ends[ours - 1] > from->ends.items[theirs - 1];

		at--;
		holds[at] = is_ours ? holds[--ours] : from->holds.items[--theirs];
		ends[at] = is_ours ? ends[ours] : from->ends.items[theirs];
		into->releases.items[at] =
			is_ours ? into->releases.items[ours] : from->releases.items[theirs];
	}
	for (size_t i = MAX(ours, 1); i < into->holds.count; i++)
		holds[i] = hold_cut_to(holds[i], ends[i] - ends[i - 1]);
	if (ours < had) {
		into->first_number += had;
		rank_anew(arena, into);
		return;
	}
	for (size_t i = had; i < into->holds.count; i++)
		rank(arena, into, i);
}

uint64_t hold_log_end(const struct hold_log *log)
{
	return log->ends.count ? log->ends.items[log->ends.count - 1] : 0;
}

size_t hold_log_find(const struct hold_log *log, uint64_t ts)
{
	return count_values_up_to(&log->ends, ts);
}

const struct ktr_hold *hold_log_longest(const struct hold_log *log, size_t from, int32_t priority)
{
	const struct ktr_hold *longest = NULL;
	uint64_t first = log->first_number + from;

	array_each (level, &log->levels) {
		if (level->priority <= priority)
			continue;
		size_t earlier = first ? count_values_up_to(&level->numbers, first - 1) : 0;
		const struct ktr_hold *hold = earlier < level->numbers.count
						      ? numbered(log, level->numbers.items[earlier])
						      : NULL;

		if (hold && (!longest || hold->duration_ns > longest->duration_ns))
			longest = hold;
	}
	return longest;
}
