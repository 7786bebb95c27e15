/* The tables of `ktr report --hist`, from the kernel's sums. */
#include <math.h>

#include "hist/dump.h"
#include "hist/sums.h"

#define TEXT_ROWS 20
#define DRAWN_ROWS 3
#define WORST_ROWS 10
#define TASK_NAME_WIDTH 16

struct maker {
	struct arena *arena;
	const struct design *design;
	struct sums *sums;
	struct section *section;
	enum ktr_type type; /* one that holds every value */
	struct table *table;
	struct cell *next;
};

struct number {
	uint64_t magnitude;
	bool is_negative;
};

static void add_table(struct maker *maker, const char *name, const char *title, size_t text_limit)
{
	maker->table = *arena_push(maker->arena, &maker->section->tables) =
		arena_new(maker->arena, struct table);
	*maker->table = (struct table){name, title, .text_limit = text_limit};
}

static void add_column(struct maker *maker, const char *name, const char *title, enum ktr_type type,
		       unsigned flags)
{
	*arena_push(maker->arena, &maker->table->columns) =
		(struct ktr_column){name, title, type, flags};
}

/* Of a value, which for a span is a duration. */
static void add_amount(struct maker *maker, const char *name, const char *title, unsigned flags)
{
	add_column(maker,
		   maker->type == KTR_DURATION ? arena_format(maker->arena, "%s_ns", name) : name,
		   title, maker->type, flags);
}

static void add_row(struct maker *maker)
{
	maker->next = arena_push(maker->arena, &maker->table->rows)->cells =
		arena_alloc(maker->arena, maker->table->columns.count * sizeof(struct cell));
}

static void put_text(struct maker *maker, const char *text)
{
	*maker->next++ = (struct cell){!text, .text = text};
}

static void put_count(struct maker *maker, uint64_t count)
{
	*maker->next++ = (struct cell){.number = count};
}

static void put_value(struct maker *maker, struct number value, bool is_known)
{
	if (maker->type == KTR_REAL)
		*maker->next++ = (struct cell){!is_known, .real = (value.is_negative ? -1 : 1) *
								  (double)value.magnitude};
	else
		*maker->next++ = (struct cell){
			!is_known || (maker->type == KTR_INTEGER && !value.is_negative &&
				      value.magnitude >> 63),
			.number = value.is_negative ? -value.magnitude : value.magnitude};
}

static bool brings_name(const struct design *design, const struct key *key)
{
	return key->kind == (keys_have(design, KEY_COMM)  ? KEY_COMM
			     : keys_have(design, KEY_PID) ? KEY_PID
							  : KEY_TGID);
}

/* A field may share its name with one of the tables' own columns. */
static const char *column_name(struct arena *arena, const char *field)
{
	static const char taken[] = " name count total mean min p50 p90 p99 max from to ";

	return strstr(taken, TEXT(" %s ", field)) ? arena_format(arena, "by_%s", field) : field;
}

static void add_key_columns(struct maker *maker, unsigned flags)
{
	array_each (key, &maker->design->keys) {
		if (key->kind == KEY_PID)
			add_column(maker, "pid", "PID", KTR_INTEGER, flags);
		if (key->kind == KEY_TGID)
			add_column(maker, "tgid", "TGID", KTR_INTEGER, flags);
		if (brings_name(maker->design, key))
			add_column(maker, "comm", "COMM", KTR_TEXT, flags);
		if (key->kind == KEY_CPU)
			add_column(maker, "cpu", "CPU", KTR_INTEGER, flags);
		if (key->kind == KEY_FIELD)
			add_column(maker, column_name(maker->arena, key->name), key->name, KTR_TEXT,
				   flags);
	}
}

static void start_row(struct maker *maker, const struct sum_row *row)
{
	add_row(maker);
	put_text(maker, row->name);
	array_each (key, &maker->design->keys) {
		if (key->kind == KEY_PID || key->kind == KEY_TGID || key->kind == KEY_CPU)
			put_count(maker, key->kind == KEY_PID    ? row->pid
					 : key->kind == KEY_TGID ? row->tgid
								 : row->cpu);
		if (key->label >= 0)
			put_text(maker, row->labels[key->label]);
		else if (brings_name(maker->design, key))
			put_text(maker, row->comm);
	}
}

/*
 * The magnitude at a place within a bin, counted from 1. Its values are taken to be spread evenly
 * on each side of their mean, in the shares that give that mean.
 */
static uint64_t estimate(const struct bin *bin, uint64_t place)
{
	if (place == 1 || place == bin->count || bin->min == bin->max)
		return place == bin->count ? bin->max : bin->min;
	double min = (double)bin->min, max = (double)bin->max, mean = bin_mean(bin);
	double below = (max - mean) / (max - min);
	double at = (double)(place - 1) / (double)(bin->count - 1);
	double value = at < below ? min + (mean - min) * at / below
				  : mean + (max - mean) * (at - below) / (1 - below);

	return value < max ? MAX((uint64_t)round(value), bin->min) : bin->max;
}

static struct number percentile(const struct sum_row *row, unsigned per_mille)
{
	uint64_t rank = MAX((row->count * per_mille + 999) / 1000, 1);
	const struct bin *bin = row->bins.items;

	for (; rank > bin->count; bin++)
		rank -= bin->count;
	/* The only value is the least as well as the most. */
	return (struct number){estimate(bin, bin->power < 0 ? bin->count + 1 - rank : rank),
			       bin->power < 0};
}

static void put_total(struct maker *maker, const struct sum_row *row)
{
	bool is_known = fabs(row->total) < 0x1p63;
	uint64_t total = 0;

	array_each (bin, &row->bins) {
		is_known &= bin_sum_is_exact(bin);
		total += bin->power < 0 ? -bin->sum : bin->sum;
	}
	put_value(maker, (struct number){total >> 63 ? -total : total, total >> 63}, is_known);
}

static void make_main_table(struct maker *maker)
{
	static const struct {
		const char *name, *title;
		unsigned per_mille, flags_of_span, flags_of_value;
	} ranks[] = {
		{"min", "MIN", 0, KTR_EXTRA_WIDE},
		{"p50", "P50", 500},
		{"p90", "P90", 900, KTR_EXTRA_WIDE, KTR_WIDE},
		{"p99", "P99", 990},
		{"p999", "P99.9", 999, KTR_EXTRA_WIDE, KTR_EXTRA_WIDE},
		{"max", "MAX", 1000},
	};
	bool has_spans = maker->design->has_spans;

	add_table(maker, has_spans ? "spans" : "values", maker->design->title, TEXT_ROWS);
	add_column(maker, "name", "NAME", KTR_TEXT, 0);
	add_key_columns(maker, 0);
	add_column(maker, "count", "COUNT", KTR_COUNT, 0);
	add_amount(maker, "total", "TOTAL", has_spans ? 0 : KTR_WIDE);
	if (!has_spans)
		add_column(maker, "mean", "MEAN", KTR_REAL, KTR_EXTRA_WIDE);
	for (size_t i = 0; i < COUNT_OF(ranks); i++)
		add_amount(maker, ranks[i].name, ranks[i].title,
			   has_spans ? ranks[i].flags_of_span : ranks[i].flags_of_value);
	if (has_spans)
		add_amount(maker, "sum", "SUM", KTR_HIDDEN);
	array_each (each, &maker->sums->rows) {
		const struct sum_row *row = *each;

		start_row(maker, row);
		put_count(maker, row->count);
		put_total(maker, row);
		if (!has_spans)
			*maker->next++ = (struct cell){.real = row->total / (double)row->count};
		for (size_t i = 0; i < COUNT_OF(ranks); i++)
			put_value(maker, percentile(row, ranks[i].per_mille), true);
		if (has_spans)
			put_total(maker, row);
	}
}

/* The magnitudes from 4 to below 8 are the values from -7 to below -3. */
static void put_bucket(struct maker *maker, const struct sum_row *row, int power, uint64_t count)
{
	unsigned bits = (unsigned)abs(power);
	uint64_t least = bits ? 1ULL << (bits - 1) : 0, most = bits ? least - 1 + least : 0;

	start_row(maker, row);
	if (power < 0) {
		put_value(maker, (struct number){MIN(most, 1ULL << 63), true}, true);
		put_value(maker, (struct number){least - 1, least > 1}, true);
	} else {
		put_value(maker, (struct number){least}, true);
		put_value(maker, (struct number){most + 1}, most != UINT64_MAX);
	}
	put_count(maker, count);
}

/* With the empty ones in between, on each side of 0. */
static void put_buckets(struct maker *maker, const struct sum_row *row)
{
	array_each (bin, &row->bins) {
		bool continues = bin > row->bins.items && (bin[-1].power < 0) == (bin->power < 0);

		for (int power = continues ? bin[-1].power + 1 : bin->power; power < bin->power;
		     power++)
			put_bucket(maker, row, power, 0);
		put_bucket(maker, row, bin->power, bin->count);
	}
}

static void make_buckets(struct maker *maker)
{
	size_t count = maker->sums->rows.count;

	add_table(maker, "buckets", "Distribution", 0);
	maker->table->has_fixed_limit = true;
	add_column(maker, "name", "NAME", KTR_TEXT, count > 1 ? KTR_ONCE : KTR_HIDDEN);
	add_key_columns(maker, KTR_ONCE);
	add_amount(maker, "from", "FROM", 0);
	add_amount(maker, "to", "BELOW", 0);
	add_column(maker, "count", "COUNT", KTR_BAR, 0);
	for (size_t i = 0; i < count; i++) {
		put_buckets(maker, maker->sums->rows.items[i]);
		if (i < DRAWN_ROWS)
			maker->table->text_limit = maker->table->rows.count;
	}
	if (count > DRAWN_ROWS)
		*arena_push(maker->arena, &maker->section->notes) = arena_format(
			maker->arena,
			"The distribution is drawn for the first %d rows. See all with "
			"--format csv --table buckets.",
			DRAWN_ROWS);
}

static void make_worst(struct maker *maker)
{
	add_table(maker, "worst", "Longest, one for each row and power of two", WORST_ROWS);
	maker->table->limit = WORST_ROWS;
	add_column(maker, "duration_ns", "DURATION", KTR_DURATION, 0);
	add_column(maker, "start_ns", "AT", KTR_TIME, 0);
	add_column(maker, "cpu", "CPU", KTR_INTEGER, 0);
	add_column(maker, "pid", "PID", KTR_INTEGER, 0);
	add_column(maker, "comm", "COMM", KTR_TEXT, 0);
	add_column(maker, "name", "NAME", KTR_TEXT, KTR_HIDDEN);
	array_each (row, &maker->sums->rows) {
		if (strcmp((*row)->name, (*maker->sums->rows.items)->name) != 0)
			maker->table->columns.items[maker->table->columns.count - 1].flags = 0;
		array_each (bin, &(*row)->bins) {
			add_row(maker);
			put_count(maker, bin->max);
			put_count(maker, bin->start);
			put_count(maker, bin->cpu);
			put_count(maker, bin->pid);
			put_text(maker, tasks_name(&maker->sums->tasks, bin->pid));
			put_text(maker, (*row)->name);
		}
	}
	table_sort(maker->table, 0, false);
}

static int by_total(const void *left, const void *right)
{
	return COMPARE((*(struct sum_row *const *)right)->total,
		       (*(struct sum_row *const *)left)->total);
}

static int by_count(const void *left, const void *right)
{
	return COMPARE((*(struct sum_row *const *)right)->count,
		       (*(struct sum_row *const *)left)->count);
}

static enum ktr_type type_of_values(const struct sums *sums)
{
	bool has_negative = false, has_huge = false;

	array_each (row, &sums->rows) {
		has_negative |= (*row)->bins.items[0].power < 0;
		has_huge |= (*row)->bins.items[(*row)->bins.count - 1].power == 64;
	}
	return !has_negative ? KTR_COUNT : has_huge ? KTR_REAL : KTR_INTEGER;
}

void make_sum_tables(struct sums *sums, struct section *section)
{
	const struct design *design = sums->tasks.design;
	struct maker maker = {sums->tasks.arena, design, sums, section,
			      design->has_spans ? KTR_DURATION : type_of_values(sums)};

	array_sort(&sums->rows, design->has_spans ? by_total : by_count);
	make_main_table(&maker);
	make_buckets(&maker);
	if (design->has_spans)
		make_worst(&maker);
}

/* Takes the next of "NAME.MODIFIER,NAME". */
static const char *next_field(struct arena *arena, const char **list, const char **modifier)
{
	size_t length = strcspn(*list, ".,"), whole = strcspn(*list, ",");
	const char *name = arena_intern(arena, (struct bytes){*list, length});

	*modifier = arena_intern(arena, (struct bytes){*list + length, whole - length});
	*list += whole + ((*list)[whole] == ',');
	return name;
}

/* The kernel pads the parts of "[ffffffff81000000] name   " and "name   [  12]". */
static const char *squeeze(struct arena *arena, const char *text)
{
	char *copy = arena_alloc(arena, strlen(text) + 1), *end = copy;

	for (; *text; text++)
		if (*text != ' ' || (end > copy && end[-1] != ' ' && end[-1] != '['))
			*end++ = *text;
	return copy;
}

uint64_t make_count_table(struct arena *arena, const struct design *design, struct section *section)
{
	const struct format *format = design->counted;
	struct maker maker = {arena, design, .section = section};
	struct dump_key keys[MOST_HIST_KEYS] = {0};
	const char *modifiers[MOST_HIST_KEYS], *modifier;
	size_t count = 0;

	add_table(&maker, "counts", design->title, TEXT_ROWS);
	for (const char *list = design->counted_keys; *list && count < MOST_HIST_KEYS; count++) {
		const char *name = next_field(arena, &list, &modifiers[count]);
		const struct field *field = format_field(format, name);
		bool is_text = field && field->shape == FIELD_STRING;

		keys[count] = (struct dump_key){name, is_text ? DUMP_TEXT_WIDTH
						      : !strcmp(modifiers[count], ".execname")
							      ? TASK_NAME_WIDTH
							      : 0};
		add_column(&maker, column_name(arena, name), name,
			   is_text || *modifiers[count]                     ? KTR_TEXT
			   : field && !field->is_signed && field->size == 8 ? KTR_COUNT
									    : KTR_INTEGER,
			   0);
	}
	add_column(&maker, "count", "COUNT", KTR_COUNT, 0);
	for (const char *list = design->counted_sums; *list;) {
		const char *name = next_field(arena, &list, &modifier);
		const struct field *field = format_field(format, name);

		add_column(&maker, arena_format(arena, "sum_%s", name), name,
			   field && field->is_signed ? KTR_INTEGER : KTR_COUNT, 0);
	}
	struct dump dump = dump_parse(arena, dump_fetch(arena, design, format->full_name),
				      "marker_", keys, count);

	array_each (entry, &dump.entries) {
		add_row(&maker);
		for (size_t i = 0; i < maker.table->columns.count; i++) {
			if (i >= count)
				put_count(&maker, entry->numbers[i - count]);
			else if (maker.table->columns.items[i].type != KTR_TEXT)
				put_count(&maker, strtoull(entry->keys[i], NULL, 10));
			else
				put_text(&maker, *modifiers[i] ? squeeze(arena, entry->keys[i])
							       : entry->keys[i]);
		}
	}
	table_sort(maker.table, count, false);
	return dump.dropped;
}
