#include "hist/sums.h"

#include <inttypes.h>

#include "hist/dump.h"
#include "hist/triggers.h"

/* As add_result_table() has the kernel print them. */
enum {
	HITS,
	SUM,
	LEAST,
};

struct reader {
	struct arena *arena;
	const struct design *design;
	struct sums sums;
	struct map *rows, *names;
};

static const char *name_of(struct reader *reader, const struct family *family, uint64_t tag)
{
	const char **name = arena_map_at(reader->arena, reader->names, tag, sizeof(*name));
	int64_t number = (int64_t)(tag % (1ULL << TAG_NUMBER_BITS)) - (int64_t)TAG_ZERO;

	if (!*name)
		*name = family->name ?: family->name_of(reader->arena, number);
	return *name;
}

static const char *label_text(struct arena *arena, const struct field *field, const char *printed)
{
	uint64_t number = strtoull(printed, NULL, 10);

	if (field->shape == FIELD_STRING)
		return printed;
	if (field->is_pointer)
		return arena_format(arena, "0x%" PRIx64, number);
	return field->is_signed ? arena_format(arena, "%" PRId64, (int64_t)number) : printed;
}

/* A row has one name, which the most telling of its keys brings. */
static void fill_keys(struct reader *reader, struct sum_row *row, uint32_t pid, uint32_t cpu)
{
	const struct design *design = reader->design;
	struct hist_tasks *tasks = &reader->sums.tasks;

	row->pid = keys_have(design, KEY_PID) ? pid : 0;
	row->tgid = keys_have(design, KEY_TGID) ? tasks_process(tasks, pid) : 0;
	row->cpu = keys_have(design, KEY_CPU) ? cpu : 0;
	if (!design->keyed_by_task)
		return;
	if (keys_have(design, KEY_COMM) || keys_have(design, KEY_PID))
		row->comm = tasks_name(tasks, pid);
	else if (keys_have(design, KEY_TGID))
		row->comm = tasks_name(tasks, row->tgid);
}

/* All its texts but the name are interned. */
static struct sum_row *find_row(struct reader *reader, const struct sum_row *like)
{
	const char *identity =
		arena_format(reader->arena, "%u %u %u %p %p %p %s", like->pid, like->tgid,
			     like->cpu, (const void *)like->comm, (const void *)like->labels[0],
			     (const void *)like->labels[1], like->name);
	struct sum_row *row =
		arena_map_at(reader->arena, reader->rows, (uintptr_t)identity, sizeof(*row));

	if (!row->name) {
		*row = *like;
		*arena_push(reader->arena, &reader->sums.rows) = row;
	}
	return row;
}

/* Both maxima are printed with all that is saved. */
static struct bin bin_of(const struct design *design, const struct dump_entry *entry,
			 enum sign sign)
{
	size_t saved = design->has_spans ? 3 : 2;
	const uint64_t *most = &entry->numbers[LEAST + 1 + saved];
	uint64_t offset = sign != SIGN_HUGE;
	struct bin bin = {
		.count = entry->numbers[HITS],
		.min = -entry->numbers[LEAST] - offset,
		.max = most[0] - offset,
		.sum = entry->numbers[SUM] - offset * entry->numbers[HITS],
		.pid = (uint32_t)most[1],
		.cpu = (uint32_t)most[2],
		.start = design->has_spans ? most[3] : 0,
	};

	/* An entry can be read while it is being made. */
	if (!most[0] || !entry->numbers[LEAST])
		bin.count = 0;
	bin.min = MIN(bin.min, bin.max);
	bin.power = bin.max ? 64 - __builtin_clzll(bin.max) : 0;
	bin.power *= sign == SIGN_NEGATIVE ? -1 : 1;
	return bin;
}

static void add_bin(struct arena *arena, struct sum_row *row, struct bin bin)
{
	row->count += bin.count;
	row->total += (bin.power < 0 ? -1 : 1) * bin_mean(&bin) * (double)bin.count;
	array_each (same, &row->bins) {
		if (same->power != bin.power)
			continue;
		struct bin merged = bin.max > same->max ? bin : *same;

		merged.count = same->count + bin.count;
		merged.sum = same->sum + bin.sum;
		merged.min = MIN(same->min, bin.min);
		*same = merged;
		return;
	}
	*arena_push(arena, &row->bins) = bin;
}

static void add_entry(struct reader *reader, const struct dump_entry *entry)
{
	static const struct family unknown = {"[unknown]"};
	const struct design *design = reader->design;
	const struct ids *cpus = &design->setup->plan->cpus;
	const char *const *key = entry->keys;
	uint64_t tag = strtoull(*key++, NULL, 10) / TAG_STEP;
	uint64_t who =
		design->keyed_by_task || design->keyed_by_cpu ? strtoull(*key++, NULL, 10) : 0;
	uint64_t step = design->keyed_by_cpu ? TASK_STEP : 1;
	uint32_t pid = (uint32_t)(who / step), cpu = (uint32_t)(who % step);
	const struct family *family = tag >> TAG_NUMBER_BITS < design->families.count
					      ? &design->families.items[tag >> TAG_NUMBER_BITS]
					      : &unknown;
	struct sum_row row = {name_of(reader, family, tag)};
	struct bin bin = bin_of(design, entry, family->sign);

	if (!bin.count || (cpus->count && !ids_contain(cpus, cpu)) ||
	    (design->sees_strangers && !tasks_is_chosen(&reader->sums.tasks, pid)))
		return;
	for (size_t i = 0; i < design->labels.count; i++)
		row.labels[i] = label_text(reader->arena, design->labels.items[i].field, *key++);
	fill_keys(reader, &row, pid, cpu);
	add_bin(reader->arena, find_row(reader, &row), bin);
}

static int by_power(const void *left, const void *right)
{
	return COMPARE(((const struct bin *)left)->power, ((const struct bin *)right)->power);
}

struct sums sums_read(struct arena *arena, const struct design *design,
		      const struct map *first_threads)
{
	struct reader reader = {arena, design, .rows = arena_map(arena), .names = arena_map(arena)};
	struct dump_key keys[MOST_HIST_KEYS] = {0};
	size_t count = 1 + (design->keyed_by_task || design->keyed_by_cpu);

	for (size_t i = 0; i < design->labels.count; i++)
		keys[count++] = (struct dump_key){
			arena_format(arena, "label%zu", i),
			design->labels.items[i].field->shape == FIELD_STRING ? DUMP_TEXT_WIDTH : 0};
	struct dump dump =
		dump_parse(arena, dump_fetch(arena, design, design->result), "", keys, count);

	reader.sums = (struct sums){.tasks = tasks_read(arena, design, first_threads),
				    .hits = dump.hits,
				    .dropped = dump.dropped};
	array_each (entry, &dump.entries)
		add_entry(&reader, entry);
	array_each (row, &reader.sums.rows)
		array_sort(&(*row)->bins, by_power);
	return reader.sums;
}
