/* <ktr/table.h>: rows that are found by key. */
#include "engine/run.h"

#include <stdalign.h>

#include "result/histogram.h"

#define FEWEST_BUCKETS 16
#define FEWEST_TO_MERGE 1024
#define SMALLEST_SLAB 1024
#define LARGEST_SLAB (256 << 10)

/* That of a tally of counts ends after its row's first sum. */
struct entry {
	struct entry *same_hash, *next;
	struct ktr_group group;
	struct ktr_row row;
};

/* Entries lie together, so that their memory can go to the tables that are made of them. */
struct slab {
	struct slab *next;
	size_t size, used;
	alignas(struct entry) char entries[];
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
	bool has_task_keys, has_counts, has_merged, is_settled;
	struct slab *first_slab, *last_slab;
	struct entry *spare;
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
	enum grouping asked = run->analysis->options.keys.whole;
	enum grouping grouping = obeys_by && asked ? asked : grouping_named(by);

	if (grouping_named(by) > BY_CPU)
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
	const struct group_keys *keys = &tally->run->analysis->options.keys;

	if (tally->by == BY_SEVERAL)
		return keys_have(keys, BY_TGID) || keys_have(keys, BY_COMM);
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

static size_t entry_size(const struct ktr_tally *tally)
{
	return tally->has_counts ? offsetof(struct entry, row.sums[1]) : sizeof(struct entry);
}

static struct entry *new_entry(struct ktr_tally *tally)
{
	struct entry *entry = tally->spare;
	struct slab *slab = tally->last_slab;

	if (entry) {
		tally->spare = entry->next;
		return memset(entry, 0, entry_size(tally));
	}
	if (!slab || slab->size - slab->used < sizeof(*slab) + sizeof(*entry)) {
		size_t size = slab ? MIN(2 * slab->size, LARGEST_SLAB) : SMALLEST_SLAB;

		slab = arena_alloc(tally->run->arena, size);
		slab->size = size;
		tally->last_slab =
			*(tally->last_slab ? &tally->last_slab->next : &tally->first_slab) = slab;
	}
	entry = (struct entry *)(slab->entries + slab->used);
	slab->used += entry_size(tally);
	return entry;
}

static __attribute__((noinline)) struct ktr_row *add_row(struct ktr_tally *tally, const void *key,
							 const void *subkey, uintptr_t group,
							 struct entries *entries)
{
	struct arena *arena = tally->run->arena;
	struct entry *entry =
		entries == &tally->entries ? new_entry(tally) : arena_new(arena, struct entry);
	size_t buckets = bucket_count(entries);

	if (entries->count * (buckets < 1 << 14 ? 4 : 1) >= buckets) {
		for (struct entry *old = unlink_all(arena, entries, 2 * buckets), *next; old;
		     old = next) {
			next = old->next;
			link_entry(entries, old);
		}
	}
	entry->group = (struct ktr_group){.value = group, .by = tally->by};
	entry->row.key = key;
	entry->row.subkey = subkey;
	entry->row.group = &entry->group;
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
	if (unlikely(tally->by == BY_SEVERAL))
		return (uintptr_t)several_of(tally->run, task, cpu, label);
	return ((uintptr_t)task & tally->task_mask) | (cpu & tally->cpu_mask) |
	       ((uintptr_t)label & tally->label_mask);
}

struct ktr_row *ktr_tally_row(struct ktr_tally *tally, const void *key, const void *subkey,
			      const struct ktr_task *task, uint32_t cpu, const char *label)
{
	return row_for(tally, &tally->entries, key, subkey, group_for(tally, task, cpu, label));
}

struct ktr_tally *ktr_tally_of_counts(struct ktr_run *run, const char *by, bool keys_are_tasks)
{
	struct ktr_tally *tally = ktr_tally_new(run, by, false);

	tally->has_counts = true;
	tally->has_task_keys = keys_are_tasks;
	return ktr_tally_merging(tally);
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

static void drop_stats(struct arena *arena, struct ktr_stats *stats)
{
	if (stats)
		stats_clear(arena, stats);
	arena_delete(arena, stats);
}

static void add_details(struct ktr_run *run, struct ktr_row *into, const struct ktr_row *from)
{
	ktr_stats_merge(run, &into->stats, from->stats);
	ktr_stats_merge(run, &into->more_stats, from->more_stats);
	into->squares += from->squares;
	into->data = into->data ? into->data : from->data;
	into->unpaired += from->unpaired;
	for (size_t i = 1; i < KTR_SUMS; i++)
		into->sums[i] += from->sums[i];
}

static void drop_details(const struct ktr_tally *tally, const struct ktr_row *row)
{
	if (tally->has_counts)
		return;
	drop_stats(tally->run->arena, row->stats);
	drop_stats(tally->run->arena, row->more_stats);
}

static void merge_row(struct ktr_tally *tally, struct ktr_row *into, struct entry *from)
{
	into->sums[0] += from->row.sums[0];
	if (!tally->has_counts)
		add_details(tally->run, into, &from->row);
	tally->has_merged = true;
	/* At the end, an analysis may still hold it. */
	if (tally->is_settled)
		return;
	drop_details(tally, &from->row);
	from->next = tally->spare;
	tally->spare = from;
}

static bool can_merge(const struct ktr_tally *tally, const struct ktr_task *task)
{
	return task && has_late_groups(tally) &&
	       (tally->is_settled || (task->has_retired && !task->thread));
}

static const struct ktr_task *merged_task(struct ktr_tally *tally, const struct ktr_task *task)
{
	return can_merge(tally, task) ? stand_in_for(tally->run, tally->by, task) : task;
}

static void merge_group(struct ktr_tally *tally, struct ktr_group *group)
{
	if (groups_tasks(tally->by))
		group->task = merged_task(tally, group->task);
	else if (tally->by == BY_SEVERAL &&
		 can_merge(tally, group->several->process ?: group->several->name))
		group->several = several_merged(tally->run, group->several);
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
		merge_group(tally, &entry->group);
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
	const struct entry *next = previous ? container_of(previous, const struct entry, row)->next
					    : tally->entries.first;

	return next ? &next->row : NULL;
}

static bool holds(const struct slab *slab, const struct ktr_row *row)
{
	return (uintptr_t)row - (uintptr_t)slab < slab->size;
}

const struct ktr_row *ktr_tally_drain(struct ktr_tally *tally, const struct ktr_row *previous)
{
	const struct ktr_row *next = ktr_tally_next(tally, previous);
	struct arena *arena = tally->run->arena;

	if (!previous && next) {
		unlink_all(arena, &tally->entries, FEWEST_BUCKETS);
		tally->spare = NULL;
	}
	/* A comparison tells noise from change by the statistics behind a table's rows. */
	if (previous && !tally->run->analysis->options.is_comparison)
		drop_details(tally, previous);
	/* Unless some were used again, rows come in the order of their slabs. */
	for (struct slab *slab;
	     (slab = tally->first_slab) && (!next || (!tally->has_merged && !holds(slab, next)));) {
		tally->first_slab = slab->next;
		tally->last_slab = slab->next ? tally->last_slab : NULL;
		arena_release(arena, slab, slab->size);
	}
	return next;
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
