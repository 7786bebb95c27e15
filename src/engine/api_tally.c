/* <ktr/table.h>: rows that are found by key. */
#include "engine/run.h"

#include "result/histogram.h"

#define FEWEST_BUCKETS 16
#define FEWEST_TO_MERGE 1024

struct entry {
	struct ktr_row row;
	struct ktr_group group;
	struct entry *same_hash, *next;
};

struct entries {
	struct entry **buckets;
	unsigned shift; /* of a hash, to leave a bucket's number */
	size_t count;
	struct entry *first, *last;
};

struct ktr_tally {
	struct entries entries;
	/* All ones for that which it groups by, and else 0. */
	uintptr_t task_mask, cpu_mask, label_mask;
	struct ktr_run *run;
	enum grouping by;
	bool has_task_keys, is_settled;
	size_t count_when_merged;
	/* By key, with and without the group: `data` is the largest row, by the sum last asked
	 * about. */
	struct entries largest;
	size_t largest_sum;
};

enum grouping tally_grouping(const struct ktr_tally *tally)
{
	return tally ? tally->by : BY_NOTHING;
}

static size_t bucket_count(const struct entries *entries)
{
	return (size_t)1 << (64 - entries->shift);
}

static struct entries no_entries(struct arena *arena, size_t buckets)
{
	return (struct entries){arena_alloc(arena, buckets * sizeof(struct entry *)),
				__builtin_clzll(buckets) + 1};
}

struct ktr_tally *ktr_tally_new(struct ktr_run *run, const char *by, bool obeys_by)
{
	struct ktr_tally *tally = arena_new(run->arena, struct ktr_tally);
	const char *asked = run->analysis->options.by;
	enum grouping grouping = grouping_named(obeys_by && asked ? asked : by);

	if (grouping_named(by) == BY_LABEL)
		ktr_fail(run, "%s groups by '%s', which is not pid, tgid, comm or cpu",
			 run->view.plugin->name, by);
	*tally = (struct ktr_tally){no_entries(run->arena, FEWEST_BUCKETS),
				    -(uintptr_t)groups_tasks(grouping),
				    -(uintptr_t)(grouping == BY_CPU),
				    -(uintptr_t)(grouping == BY_LABEL),
				    run,
				    grouping};
	return tally;
}

static bool has_late_groups(const struct ktr_tally *tally)
{
	return tally->by == BY_TGID || tally->by == BY_COMM;
}

struct ktr_tally *ktr_tally_merging(struct ktr_tally *tally)
{
	if (has_late_groups(tally))
		*arena_push(tally->run->arena, &tally->run->merging_tallies) = tally;
	return tally;
}

static inline struct entry **bucket_for(const struct entries *entries, const void *key,
					const void *subkey, uintptr_t group)
{
	uint64_t mixed = (uint64_t)(uintptr_t)key * 0x01000193 +
			 (uint64_t)(uintptr_t)subkey * 0x61c88647 + group;

	return &entries->buckets[mixed * 0x9e3779b97f4a7c15ULL >> entries->shift];
}

static inline struct entry *look_up(const struct entries *entries, const void *key,
				    const void *subkey, uintptr_t group)
{
	struct entry *entry = *bucket_for(entries, key, subkey, group);

	while (likely(entry) && unlikely(entry->group.value != group || entry->row.key != key ||
					 entry->row.subkey != subkey))
		entry = entry->same_hash;
	return entry;
}

static void link_entry(struct entries *entries, struct entry *entry)
{
	struct entry **bucket =
		bucket_for(entries, entry->row.key, entry->row.subkey, entry->group.value);

	entry->same_hash = *bucket;
	entry->next = NULL;
	*bucket = *(entries->last ? &entries->last->next : &entries->first) = entry;
	entries->last = entry;
	entries->count++;
}

/* Empties the entries, and returns the first of those that they had. */
static struct entry *unlink_all(struct arena *arena, struct entries *entries, size_t buckets)
{
	struct entry *first = entries->first;

	arena_release(arena, entries->buckets, bucket_count(entries) * sizeof(struct entry *));
	*entries = no_entries(arena, buckets);
	return first;
}

static __attribute__((noinline)) struct ktr_row *add_row(struct ktr_tally *tally, const void *key,
							 const void *subkey, uintptr_t group,
							 struct entries *entries)
{
	struct arena *arena = tally->run->arena;
	struct entry *entry = arena_new(arena, struct entry);
	size_t buckets = bucket_count(entries);

	if (entries->count * (buckets < 1 << 14 ? 4 : 1) >= buckets) {
		for (struct entry *old = unlink_all(arena, entries, 2 * buckets), *next; old;
		     old = next) {
			next = old->next;
			link_entry(entries, old);
		}
	}
	*entry = (struct entry){{key, subkey, &entry->group}, {.value = group, .by = tally->by}};
	link_entry(entries, entry);
	return &entry->row;
}

static ALWAYS_INLINE struct ktr_row *row_for(struct ktr_tally *tally, struct entries *entries,
					     const void *key, const void *subkey, uintptr_t group)
{
	struct entry *entry = look_up(entries, key, subkey, group);

	return likely(entry) ? &entry->row : add_row(tally, key, subkey, group, entries);
}

/* A task's process and last name may not be known yet, so rows stay apart by task until it ends. */
static inline uintptr_t group_for(const struct ktr_tally *tally, const struct ktr_task *task,
				  uint32_t cpu, const char *label)
{
	return ((uintptr_t)task & tally->task_mask) | (cpu & tally->cpu_mask) |
	       ((uintptr_t)label & tally->label_mask);
}

struct ktr_row *ktr_tally_row(struct ktr_tally *tally, const void *key, const void *subkey,
			      const struct ktr_task *task, uint32_t cpu, const char *label)
{
	return row_for(tally, &tally->entries, key, subkey, group_for(tally, task, cpu, label));
}

struct ktr_row *ktr_tally_between(struct ktr_tally *tally, const struct ktr_task *key,
				  const void *subkey, const struct ktr_task *task)
{
	tally->has_task_keys = true;
	return row_for(tally, &tally->entries, key, subkey, (uintptr_t)task & tally->task_mask);
}

struct ktr_row *ktr_tally_span(struct ktr_tally *tally, const void *key, const void *subkey,
			       const struct ktr_span *span)
{
	struct ktr_row *row = row_for(tally, &tally->entries, key, subkey,
				      group_for(tally, span->task, span->cpu, span->label));

	if (unlikely(!span->is_paired))
		row->unpaired++;
	else if (unlikely(!row->stats))
		ktr_stats_add(tally->run, &row->stats, span->duration_ns, span->start_ns);
	else
		stats_add(tally->run->arena, row->stats, span->duration_ns, span->start_ns);
	return row;
}

static const void *final_key(const struct model *model, const void *key)
{
	for (const void *same; model->aliases && (same = map_get(model->aliases, (uintptr_t)key));)
		key = same;
	return key;
}

static void merge_stats(struct ktr_tally *tally, struct ktr_stats **into, struct ktr_stats *from)
{
	ktr_stats_merge(tally->run, into, from);
	if (!from || tally->is_settled)
		return;
	stats_clear(tally->run->arena, from);
	arena_delete(tally->run->arena, from);
}

static void merge_row(struct ktr_tally *tally, struct ktr_row *into, struct entry *from)
{
	merge_stats(tally, &into->stats, from->row.stats);
	merge_stats(tally, &into->more_stats, from->row.more_stats);
	into->squares += from->row.squares;
	into->data = into->data ? into->data : from->row.data;
	into->unpaired += from->row.unpaired;
	for (size_t i = 0; i < KTR_SUMS; i++)
		into->sums[i] += from->row.sums[i];
	/* At the end, an analysis may still hold it. */
	if (!tally->is_settled)
		arena_delete(tally->run->arena, from);
}

static const struct ktr_task *merged_task(struct ktr_tally *tally, const struct ktr_task *task)
{
	if (!task || !has_late_groups(tally) ||
	    !(tally->is_settled || (task->has_retired && !task->thread)))
		return task;
	return stand_in_for(tally->run, tally->by, task);
}

static void merge_rows(struct ktr_tally *tally)
{
	struct entries *entries = &tally->entries;

	for (struct entry *entry = unlink_all(tally->run->arena, entries, bucket_count(entries)),
			  *next;
	     entry; entry = next) {
		struct ktr_row *row = &entry->row;

		next = entry->next;
		row->key = tally->has_task_keys ? merged_task(tally, row->key)
						: final_key(tally->run->model, row->key);
		if (groups_tasks(tally->by))
			entry->group.task = merged_task(tally, entry->group.task);
		struct entry *same = look_up(entries, row->key, row->subkey, entry->group.value);

		if (same)
			merge_row(tally, &same->row, entry);
		else
			link_entry(entries, entry);
	}
	tally->count_when_merged = entries->count;
}

void tally_merge_if_due(struct ktr_tally *tally)
{
	if (!tally->is_settled &&
	    tally->entries.count >= 2 * tally->count_when_merged + FEWEST_TO_MERGE)
		merge_rows(tally);
}

const struct ktr_row *ktr_tally_next(struct ktr_tally *tally, const struct ktr_row *previous)
{
	if (!tally->is_settled) {
		tally->is_settled = true;
		if (has_late_groups(tally) || tally->run->model->aliases)
			merge_rows(tally);
	}
	const struct entry *next =
		previous ? ((const struct entry *)previous)->next : tally->entries.first;

	return next ? &next->row : NULL;
}

static struct ktr_row *largest_slot(struct ktr_tally *tally, const void *key,
				    const struct ktr_group *group)
{
	return row_for(tally, &tally->largest, key, group ? tally : NULL, group ? group->value : 0);
}

static void find_largest(struct ktr_tally *tally, size_t sum)
{
	tally->largest = no_entries(tally->run->arena, FEWEST_BUCKETS);
	tally->largest_sum = sum;
	for (const struct ktr_row *row = NULL; (row = ktr_tally_next(tally, row));) {
		struct ktr_row *slots[] = {largest_slot(tally, row->key, NULL),
					   largest_slot(tally, row->key, row->group)};

		for (size_t i = 0; i < COUNT_OF(slots); i++)
			if (!slots[i]->data ||
			    row->sums[sum] > ((const struct ktr_row *)slots[i]->data)->sums[sum])
				slots[i]->data = (void *)row;
	}
}

const struct ktr_row *ktr_tally_largest(struct ktr_tally *tally, const void *key,
					const struct ktr_group *group, size_t sum)
{
	if (sum >= KTR_SUMS)
		ktr_fail(tally->run, "%s asks for sum %zu of %d", tally->run->view.plugin->name,
			 sum, KTR_SUMS);
	if (!tally->largest.buckets || tally->largest_sum != sum)
		find_largest(tally, sum);
	return largest_slot(tally, key, group)->data;
}
