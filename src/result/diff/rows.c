#include "result/diff/rows.h"

/* A row on its way to a pair. */
struct source_row {
	const struct table_row *row;
	enum side side;
	const struct source_row *parent;
	struct row_pair *pair;
};

struct level {
	ARRAY(struct source_row *) rows;
};

enum column_role role_of(const struct ktr_column *column)
{
	switch (column->type) {
	case KTR_INTEGER:
		if (ends_with(column->name, "pid") || ends_with(column->name, "tgid"))
			return ROLE_NONE;
		/* fall through */
	case KTR_TEXT:
	case KTR_STACK:
		return column->flags & KTR_DETAIL      ? ROLE_DETAIL
		       : column->flags & KTR_QUALIFIES ? ROLE_QUALIFIER
						       : ROLE_NAME;
	case KTR_COUNT:
	case KTR_DURATION:
	case KTR_BYTES:
	case KTR_BAR:
		return column->flags & KTR_DETAIL ? ROLE_DETAIL : ROLE_AMOUNT;
	default:
		return ROLE_NONE;
	}
}

/* 0 unless the column is one of a row's statistics. */
static unsigned per_mille_of(const struct ktr_column *column)
{
	static const char *const names[] = {"p50_ns", "p90_ns", "p99_ns", "p999_ns"};
	static const unsigned per_milles[] = {500, 900, 990, 999};

	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (!strcmp(column->name, names[i]))
			return per_milles[i];
	return 0;
}

static bool adds_up(const struct ktr_column *column)
{
	const char *name = column->name;

	return !starts_with(name, "min_") && !starts_with(name, "max_") &&
	       !(name[0] == 'p' && name[1] >= '0' && name[1] <= '9');
}

static bool has_stats(const struct table *table)
{
	return table_find_column(table, "p999_ns") >= 0 &&
	       table_find_column(table, "total_ns") >= 0;
}

static const char *key_of_cell(struct arena *arena, const char *before,
			       const struct ktr_column *column, const struct cell *cell)
{
	CLEANUP(buffer_free) struct buffer key = {0};

	buffer_add_text(&key, before);
	if (cell->is_null)
		buffer_add_char(&key, '\1');
	else if (column->type == KTR_INTEGER)
		buffer_add_signed(&key, (int64_t)cell->number);
	else if (column->type == KTR_TEXT && role_of(column) == ROLE_QUALIFIER)
		buffer_add_text(&key, cell->text);
	else if (column->type == KTR_TEXT)
		add_without_addresses(&key, cell->text);
	for (size_t i = 0; !cell->is_null && column->type == KTR_STACK && i < cell->frame_count;
	     i++) {
		add_without_addresses(&key, cell->frames[i]);
		buffer_add_char(&key, '\2');
	}
	buffer_add_char(&key, '\3');
	arena_require(arena, !key.failed);
	return arena_intern(arena, buffer_bytes(&key));
}

static struct candidate candidate_of(struct arena *arena, const struct table *table,
				     struct source_row *source, size_t *qualifier_count)
{
	const char **qualifiers = arena_alloc(arena, table->columns.count * sizeof(*qualifiers));
	const char *name =
		source->parent ? arena_format(arena, "%u ", source->parent->pair->number) : "";

	*qualifier_count = 0;
	for (size_t i = 0; i < table->columns.count; i++) {
		const struct ktr_column *column = &table->columns.items[i];

		if (role_of(column) == ROLE_NAME)
			name = key_of_cell(arena, name, column, &source->row->cells[i]);
		else if (role_of(column) == ROLE_QUALIFIER)
			qualifiers[(*qualifier_count)++] =
				key_of_cell(arena, "", column, &source->row->cells[i]);
	}
	return (struct candidate){source->side, name, qualifiers, source};
}

static void merge_amount(const struct ktr_column *column, struct cell *into,
			 const struct cell *from)
{
	if (into->is_null || from->is_null)
		*into = into->is_null ? *from : *into;
	else if (adds_up(column))
		into->number += from->number;
	else if (starts_with(column->name, "min_"))
		into->number = MIN(into->number, from->number);
	else if (starts_with(column->name, "max_"))
		into->number = MAX(into->number, from->number);
	else
		*into = (struct cell){.is_null = true};
}

static void merge_row(struct arena *arena, const struct table *table, struct merged_row *into,
		      const struct table_row *row)
{
	size_t size = table->columns.count * sizeof(struct cell);

	if (row->stats)
		stats_merge(arena, &into->stats, row->stats);
	into->variance += row->variance;
	if (!into->count++) {
		into->cells = memcpy(arena_alloc(arena, size), row->cells, size);
		return;
	}
	for (size_t i = 0; i < table->columns.count; i++) {
		const struct ktr_column *column = &table->columns.items[i];

		if (per_mille_of(column) && into->stats.count)
			into->cells[i] = (struct cell){
				.number = stats_percentile(&into->stats, per_mille_of(column))};
		else if (role_of(column) == ROLE_AMOUNT)
			merge_amount(column, &into->cells[i], &row->cells[i]);
	}
}

static void pair_level(struct arena *arena, struct comparison *comparison,
		       const struct level *level)
{
	const struct table *table = comparison->tables[NEW];
	size_t count = level->rows.count, qualifier_count = 0;
	struct candidate *candidates = arena_alloc(arena, count * sizeof(*candidates));
	struct row_pair **pairs = arena_alloc(arena, count * sizeof(struct row_pair *));

	for (size_t i = 0; i < count; i++)
		candidates[i] = candidate_of(arena, table, level->rows.items[i], &qualifier_count);
	match_candidates(arena, candidates, count, qualifier_count);
	for (size_t i = 0; i < count; i++) {
		struct source_row *source = candidates[i].subject;
		struct row_pair **pair = &pairs[candidates[i].pairing];

		if (!*pair) {
			*pair = arena_new(arena, struct row_pair);
			(*pair)->parent = source->parent ? source->parent->pair : NULL;
			(*pair)->depth = source->parent ? source->parent->pair->depth + 1 : 0;
			(*pair)->number = comparison->pairs.count;
			*arena_push(arena, &comparison->pairs) = *pair;
		}
		source->pair = *pair;
		merge_row(arena, table, &(*pair)->sides[source->side], source->row);
	}
}

/* A tree is paired from its roots down, so a row is only ever matched under its parent's match. */
static void pair_rows(struct arena *arena, struct comparison *comparison)
{
	ARRAY(struct level) levels = {0};

	for (enum side side = OLD; side < SIDES; side++) {
		const struct table *table = comparison->tables[side];

		array_each (row, &table->rows) {
			struct source_row *source = arena_new(arena, struct source_row);
			size_t depth = table->is_nested ? MIN(row->depth, levels.count) : 0;

			if (depth == levels.count)
				arena_push(arena, &levels);
			const struct level *above = depth ? &levels.items[depth - 1] : NULL;

			*source = (struct source_row){
				row, side, above ? above->rows.items[above->rows.count - 1] : NULL};
			*arena_push(arena, &levels.items[depth].rows) = source;
		}
	}
	array_each (level, &levels)
		pair_level(arena, comparison, level);
}

static uint64_t value_in(const struct merged_row *row, size_t column)
{
	return row->count && !row->cells[column].is_null ? row->cells[column].number : 0;
}

static bool is_in_use(const struct comparison *comparison, size_t column)
{
	array_each (pair, &comparison->pairs)
		if (value_in(&(*pair)->sides[OLD], column) ||
		    value_in(&(*pair)->sides[NEW], column))
			return true;
	return false;
}

/* The one that the view sorts by, or else its first. -1 if there is none. */
static int sorting_amount(const struct table *table)
{
	int found = -1;

	for (size_t i = 0; i < table->columns.count; i++)
		if (role_of(&table->columns.items[i]) == ROLE_AMOUNT &&
		    (found < 0 || table->columns.items[i].flags & KTR_SORTS))
			found = (int)i;
	return found;
}

static void check_table(struct arena *arena, const struct table *table)
{
	bool lists_cases = table_find_column(table, "from_ns") >= 0;

	array_each (column, &table->columns)
		lists_cases |= column->type == KTR_TIME && !has_stats(table);
	if (!lists_cases && sorting_amount(table) >= 0)
		return;
	fail_usage(arena->err,
		   "the table %s does not sum anything up by name, so its rows cannot be matched\n"
		   "Leave --table out to compare the view's main table.",
		   table->name);
	arena_escape(arena);
}

static size_t named_amount(struct arena *arena, const struct table *table, const char *name)
{
	int found = table_find_column(table, name);
	const char *list = NULL;

	if (found >= 0 && role_of(&table->columns.items[found]) == ROLE_AMOUNT)
		return found;
	array_each (column, &table->columns)
		if (role_of(column) == ROLE_AMOUNT)
			list = list ? arena_format(arena, "%s, %s", list, column->name)
				    : column->name;
	fail_usage(arena->err, "--sort: the table %s has no amount '%s' to compare\nIt has: %s.",
		   table->name, name, list);
	arena_escape(arena);
}

static void choose_columns(struct arena *arena, struct comparison *comparison)
{
	const struct table *table = comparison->tables[NEW];
	size_t own = comparison->sorting = sorting_amount(table);
	int count = table_find_column(table, "count");

	if (has_stats(table))
		own = table_find_column(table, "total_ns");
	/* Functions that were only counted have no total. */
	if (count >= 0 && !is_in_use(comparison, own) && is_in_use(comparison, count))
		own = count;
	comparison->measure = comparison->measure_name
				      ? named_amount(arena, table, comparison->measure_name)
				      : own;
	comparison->weight =
		adds_up(&table->columns.items[comparison->measure]) ? comparison->measure : own;
}

struct change change_in(const struct comparison *comparison, const struct row_pair *pair,
			size_t index)
{
	const struct table *table = comparison->tables[NEW];
	const struct ktr_column *column = &table->columns.items[index];
	bool is_sampled = table->has_variances || comparison->tables[OLD]->has_variances;
	bool is_like_sorting = is_sampled && adds_up(column) &&
			       column->type == table->columns.items[comparison->sorting].type;
	bool is_count = adds_up(column) && (column->type == KTR_COUNT || column->type == KTR_BAR);
	struct change change = {.per_mille = per_mille_of(column), .share = pair->share};

	if (has_stats(table) && (change.per_mille || !strcmp(column->name, "total_ns")))
		change.scatter = change.per_mille ? SCATTER_OF_PERCENTILE : SCATTER_OF_TOTAL;
	else if (is_like_sorting || is_count)
		change.scatter = SCATTER_OF_SUM;
	for (enum side side = OLD; side < SIDES; side++) {
		const struct merged_row *row = &pair->sides[side];
		uint64_t value = value_in(row, index);
		double variance =
			is_sampled && index == comparison->sorting
				? row->variance
				: (double)value * (is_like_sorting ? comparison->quantum : 1);

		change.is_unknown |= row->count && row->cells[index].is_null;
		*(side == OLD ? &change.old : &change.new) =
			(struct figure){row->count, value, variance, &row->stats};
	}
	return change;
}

enum verdict verdict_in(const struct comparison *comparison, const struct row_pair *pair,
			size_t column)
{
	struct change change = change_in(comparison, pair, column);
	enum verdict verdict = judge_change(&comparison->rule, &change);

	if (change.scatter != SCATTER_UNKNOWN || change.is_unknown || column == comparison->measure)
		return verdict;
	return verdict_stands(verdict) ? VERDICT_UNSURE : VERDICT_NOISE;
}

/* Where a row's total holds other rows' too, as in a profile, the self weights make the whole. */
static void sum_wholes(struct comparison *comparison)
{
	const struct table *table = comparison->tables[NEW];
	int self = table_find_column(table, "self");
	bool holds_others = self >= 0 && (size_t)self == comparison->sorting &&
			    starts_with(table->columns.items[comparison->weight].name, "total");
	double sorted = 0, variance = 0;

	array_each (pair, &comparison->pairs) {
		for (enum side side = OLD; side < SIDES; side++) {
			const struct merged_row *row = &(*pair)->sides[side];

			if (!(*pair)->depth || comparison->weight != comparison->sorting)
				comparison->wholes[side] += (double)value_in(
					row, holds_others ? (size_t)self : comparison->weight);
			sorted += (double)value_in(row, comparison->sorting);
			variance += row->variance;
		}
	}
	comparison->quantum = variance / MAX(sorted, 1);
}

static int weightier_first(const void *left, const void *right)
{
	const struct row_pair *a = *(struct row_pair *const *)left,
			      *b = *(struct row_pair *const *)right;

	return COMPARE(MIN(b->verdict, VERDICT_UP), MIN(a->verdict, VERDICT_UP))
		       ?: COMPARE(change_size(&b->change), change_size(&a->change))
			  ?: COMPARE(a->number, b->number);
}

void compare_tables(struct arena *arena, struct comparison *comparison)
{
	size_t weighty = 0;

	check_table(arena, comparison->tables[NEW]);
	pair_rows(arena, comparison);
	choose_columns(arena, comparison);
	sum_wholes(comparison);
	array_each (entry, &comparison->pairs) {
		struct row_pair *pair = *entry;

		for (enum side side = OLD; side < SIDES; side++)
			pair->share = MAX(pair->share,
					  (double)value_in(&pair->sides[side], comparison->weight) /
						  MAX(comparison->wholes[side], 1));
		weighty += pair->share >= LEAST_SHARE;
	}
	comparison->rule = noise_rule(comparison->drift, weighty);
	array_each (pair, &comparison->pairs) {
		(*pair)->change = change_in(comparison, *pair, comparison->measure);
		(*pair)->verdict = judge_change(&comparison->rule, &(*pair)->change);
	}
	array_sort(&comparison->pairs, weightier_first);
}

bool rose_over(const struct comparison *comparison, const struct row_pair *pair, double fraction)
{
	if (pair->change.is_unknown)
		return false;
	if (pair->change.old.value)
		return change_fraction(&pair->change) > fraction;
	return (double)value_in(&pair->sides[NEW], comparison->weight) >
	       fraction * comparison->wholes[OLD];
}
