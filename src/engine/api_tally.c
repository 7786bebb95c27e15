/* <ktr/table.h>: rows that are found by key. */
#include "engine/run.h"

#include "result/histogram.h"

struct entry {
	struct ktr_row row;
	struct ktr_group group;
	uint64_t group_key;
	struct entry *same_hash, *next;
};

struct entries {
	struct map *by_hash;
	struct entry *first, *last;
};

struct ktr_tally {
	struct ktr_run *run;
	enum grouping by;
	struct entries entries;
	bool is_settled;
	/* By key, with and without the group: `data` is the largest row, by the sum last asked
	 * about. */
	struct entries largest;
	size_t largest_sum;
};

enum grouping tally_grouping(const struct ktr_tally *tally)
{
	return tally ? tally->by : BY_NOTHING;
}

struct ktr_tally *ktr_tally_new(struct ktr_run *run, const char *by, bool obeys_by)
{
	struct ktr_tally *tally = arena_new(run->arena, struct ktr_tally);
	const char *asked = run->analysis->options.by;

	if (grouping_named(by) == BY_LABEL)
		ktr_fail(run, "%s groups by '%s', which is not pid, tgid, comm or cpu",
			 run->view.plugin->name, by);
	*tally = (struct ktr_tally){
		run, grouping_named(obeys_by && asked ? asked : by), {arena_map(run->arena)}};
	return tally;
}

static inline uint64_t hash_of(const void *key, const void *subkey, uint64_t group_key)
{
	return (uintptr_t)key + (uintptr_t)subkey * 0x9e3779b97f4a7c15ULL +
	       group_key * 0xc2b2ae3d27d4eb4fULL;
}

static inline struct entry *look_up(const struct entries *entries, const void *key,
				    const void *subkey, uint64_t group_key)
{
	struct entry *entry = map_get(entries->by_hash, hash_of(key, subkey, group_key));

	while (entry && unlikely(entry->row.key != key || entry->row.subkey != subkey ||
				 entry->group_key != group_key))
		entry = entry->same_hash;
	return entry;
}

static __attribute__((noinline)) struct entry *find_entry(struct arena *arena,
							  struct entries *entries, const void *key,
							  const void *subkey, uint64_t group_key,
							  const struct ktr_group *group)
{
	uint64_t hash = hash_of(key, subkey, group_key);
	struct entry *entry = look_up(entries, key, subkey, group_key);

	if (entry)
		return entry;
	entry = arena_new(arena, struct entry);
	*entry = (struct entry){
		{key, subkey, &entry->group}, *group, group_key, map_get(entries->by_hash, hash)};
	arena_require(arena, map_put(entries->by_hash, hash, entry));
	*(entries->last ? &entries->last->next : &entries->first) = entry;
	return entries->last = entry;
}

/* A task's process and last name may not be known yet, so rows stay apart by task until the end. */
struct ktr_row *ktr_tally_row(struct ktr_tally *tally, const void *key, const void *subkey,
			      const struct ktr_task *task, uint32_t cpu, const char *label)
{
	uint64_t group_key = tally->by == BY_NOTHING ? 0
			     : tally->by == BY_CPU   ? cpu
			     : tally->by == BY_LABEL ? (uintptr_t)label
						     : (uintptr_t)task;
	struct entry *entry = look_up(&tally->entries, key, subkey, group_key);

	if (unlikely(!entry))
		entry = find_entry(tally->run->arena, &tally->entries, key, subkey, group_key,
				   &(struct ktr_group){tally->by, task, cpu, label});
	return &entry->row;
}

struct ktr_row *ktr_tally_span(struct ktr_tally *tally, const void *key, const void *subkey,
			       const struct ktr_span *span)
{
	struct ktr_row *row = ktr_tally_row(tally, key, subkey, span->task, span->cpu, span->label);

	if (span->is_paired)
		ktr_stats_add(tally->run, &row->stats, span->duration_ns, span->start_ns);
	else
		row->unpaired++;
	return row;
}

static bool has_late_groups(const struct ktr_tally *tally)
{
	return tally->by == BY_TGID || tally->by == BY_COMM;
}

static const void *final_key(const struct model *model, const void *key)
{
	for (const void *same; model->aliases && (same = map_get(model->aliases, (uintptr_t)key));)
		key = same;
	return key;
}

static void settle(struct ktr_tally *tally)
{
	struct entries merged = {arena_map(tally->run->arena)};

	for (const struct entry *from = tally->entries.first; from; from = from->next) {
		struct entry *into = find_entry(
			tally->run->arena, &merged, final_key(tally->run->model, from->row.key),
			from->row.subkey,
			has_late_groups(tally) ? group_final_key(tally->run->model, &from->group)
					       : from->group_key,
			&from->group);

		ktr_stats_merge(tally->run, &into->row.stats, from->row.stats);
		into->row.squares += from->row.squares;
		into->row.data = into->row.data ? into->row.data : from->row.data;
		into->row.unpaired += from->row.unpaired;
		for (size_t i = 0; i < KTR_SUMS; i++)
			into->row.sums[i] += from->row.sums[i];
	}
	tally->entries = merged;
}

const struct ktr_row *ktr_tally_next(struct ktr_tally *tally, const struct ktr_row *previous)
{
	if (!tally->is_settled && (has_late_groups(tally) || tally->run->model->aliases))
		settle(tally);
	tally->is_settled = true;

	const struct entry *next =
		previous ? ((const struct entry *)previous)->next : tally->entries.first;

	return next ? &next->row : NULL;
}

static struct ktr_row *largest_slot(struct ktr_tally *tally, const void *key,
				    const struct ktr_group *group)
{
	uint64_t group_key = group ? container_of(group, const struct entry, group)->group_key : 0;

	return &find_entry(tally->run->arena, &tally->largest, key, group ? tally : NULL, group_key,
			   &(struct ktr_group){0})
			->row;
}

static void find_largest(struct ktr_tally *tally, size_t sum)
{
	tally->largest = (struct entries){arena_map(tally->run->arena)};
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
	if (!tally->largest.by_hash || tally->largest_sum != sum)
		find_largest(tally, sum);
	return largest_slot(tally, key, group)->data;
}
