#include "result/diff/rows.h"

/* A row on its way to a pair. */
struct source_row {
	const struct table_row *row;
	const struct source_row *parent;
	struct row_pair *pair;
	enum side side;
};

struct level {
	ARRAY(struct source_row *) rows;
};

/* What would otherwise be worked out from a column's name for every row. */
struct column_facts {
	enum column_role role;
	unsigned per_mille;
	bool adds_up, is_total_of_stats;
	struct map *keys; /* by a cell's number, or its text's address */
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
	static const char *const names[] = {"p50", "p90", "p99", "p999"};
	static const unsigned per_milles[] = {500, 900, 990, 999};

	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (column_is_named(column, names[i]))
			return per_milles[i];
	return 0;
}

/* `extreme` is "min" or "max". */
static bool is_extreme(const struct ktr_column *column, const char *extreme)
{
	return bytes_equal((struct bytes){column->name, strcspn(column->name, "_")}, extreme);
}

static bool adds_up(const struct ktr_column *column)
{
	const char *name = column->name;

	return !is_extreme(column, "min") && !is_extreme(column, "max") &&
	       !(name[0] == 'p' && name[1] >= '0' && name[1] <= '9');
}

static bool has_stats(const struct table *table)
{
	return table_find_column(table, "p999") >= 0 && table_find_column(table, "total") >= 0;
}

static void find_facts(struct arena *arena, struct comparison *comparison)
{
	const struct table *table = comparison->tables[NEW];

	comparison->facts = arena_alloc(arena, table->columns.count * sizeof(struct column_facts));
	array_each (column, &table->columns)
		comparison->facts[column - table->columns.items] = (struct column_facts){
			role_of(column), has_stats(table) ? per_mille_of(column) : 0,
			adds_up(column), has_stats(table) && column_is_named(column, "total"),
			arena_map(arena)};
}

static const char *make_key(struct arena *arena, const struct ktr_column *column,
			    const struct cell *cell)
{
	CLEANUP(buffer_free) struct buffer key = {0};

	if (column->type == KTR_INTEGER)
		buffer_add_signed(&key, (int64_t)cell->number);
	else if (column->type == KTR_TEXT && role_of(column) == ROLE_QUALIFIER)
		buffer_add_text(&key, cell->text);
	else if (column->type == KTR_TEXT)
		add_without_addresses(&key, cell->text);
	for (size_t i = 0; column->type == KTR_STACK && i < cell->frame_count; i++) {
		add_without_addresses(&key, cell->frames[i]);
		buffer_add_char(&key, '\2');
	}
	buffer_add_char(&key, '\3');
	arena_require(arena, !key.failed);
	return arena_intern(arena, buffer_bytes(&key));
}

static const char *key_of_cell(struct arena *arena, const struct ktr_column *column,
			       struct map *known, const struct cell *cell)
{
	if (cell->is_null)
		return "\1\3";
	if (column->type == KTR_STACK)
		return make_key(arena, column, cell);
	const char **key = arena_map_at(
		arena, known, column->type == KTR_TEXT ? (uintptr_t)cell->text : cell->number,
		sizeof(*key));

	return *key ?: (*key = make_key(arena, column, cell));
}

static const char *join_keys(struct arena *arena, const char *first, const char *second)
{
	CLEANUP(buffer_free) struct buffer both = {0};

	if (!*first)
		return second;
	buffer_add_text(&both, first);
	buffer_add_text(&both, second);
	arena_require(arena, !both.failed);
	return arena_intern(arena, buffer_bytes(&both));
}

static struct candidate candidate_of(struct arena *arena, const struct comparison *comparison,
				     struct source_row *source, const char **qualifiers)
{
	const struct table *table = comparison->tables[NEW];
	struct candidate made = {source->side, source->parent ? source->parent->pair->number : 0,
				 "", qualifiers, source};

	for (size_t i = 0; i < table->columns.count; i++) {
		const struct column_facts *facts = &comparison->facts[i];

		if (facts->role != ROLE_NAME && facts->role != ROLE_QUALIFIER)
			continue;
		const char *key = key_of_cell(arena, &table->columns.items[i], facts->keys,
					      &source->row->cells[i]);

		if (facts->role == ROLE_NAME)
			made.name = join_keys(arena, made.name, key);
		else
			*qualifiers++ = key;
	}
	return made;
}

static void merge_amount(const struct ktr_column *column, struct cell *into,
			 const struct cell *from)
{
	if (into->is_null || from->is_null)
		*into = into->is_null ? *from : *into;
	else if (adds_up(column))
		into->number += from->number;
	else if (is_extreme(column, "min"))
		into->number = MIN(into->number, from->number);
	else if (is_extreme(column, "max"))
		into->number = MAX(into->number, from->number);
	else
		*into = (struct cell){.is_null = true};
}

/* The first row takes in the others. */
static void merge_row(struct arena *arena, const struct table *table, struct merged_row *into,
		      const struct table_row *row)
{
	into->variance += row->variance;
	if (!into->count++)
		into->cells = row->cells;
	if (!into->stats)
		into->stats = (struct ktr_stats *)row->stats;
	else if (row->stats)
		stats_merge(arena, into->stats, row->stats);
	if (into->count == 1)
		return;
	for (size_t i = 0; i < table->columns.count; i++) {
		const struct ktr_column *column = &table->columns.items[i];

		if (per_mille_of(column) && into->stats && into->stats->count)
			into->cells[i] = (struct cell){
				.number = stats_percentile(into->stats, per_mille_of(column))};
		else if (role_of(column) == ROLE_AMOUNT)
			merge_amount(column, &into->cells[i], &row->cells[i]);
	}
}

static void pair_level(struct arena *arena, struct comparison *comparison,
		       const struct level *level)
{
	const struct table *table = comparison->tables[NEW];
	size_t count = level->rows.count, qualifier_count = 0;

	array_each (column, &table->columns)
		qualifier_count += role_of(column) == ROLE_QUALIFIER;

	size_t size = count * (sizeof(struct candidate) + (1 + qualifier_count) * sizeof(void *));
	struct candidate *candidates = arena_alloc(arena, size);
	struct row_pair **pairs = (struct row_pair **)(candidates + count);
	const char **qualifiers = (const char **)(pairs + count);

	for (size_t i = 0; i < count; i++)
		candidates[i] = candidate_of(arena, comparison, level->rows.items[i],
					     qualifiers + i * qualifier_count);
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
	arena_release(arena, candidates, size);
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
				row, above ? above->rows.items[above->rows.count - 1] : NULL,
				.side = side};
			*arena_push(arena, &levels.items[depth].rows) = source;
		}
	}
	array_each (level, &levels)
		pair_level(arena, comparison, level);
	array_each (level, &levels) {
		array_each (source, &level->rows)
			arena_delete(arena, *source);
		arena_drop(arena, &level->rows);
	}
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
		own = table_find_column(table, "total");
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
	const struct column_facts *facts = &comparison->facts[index];
	bool is_sampled = table->has_variances || comparison->tables[OLD]->has_variances;
	bool is_like_sorting = is_sampled && facts->adds_up &&
			       column->type == table->columns.items[comparison->sorting].type;
	bool is_count = facts->adds_up && (column->type == KTR_COUNT || column->type == KTR_BAR);
	struct change change = {.per_mille = facts->per_mille, .share = pair->share};

	if (facts->per_mille || facts->is_total_of_stats)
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
			(struct figure){row->count, value, variance, row->stats};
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
		       ?: COMPARE(b->change_size, a->change_size)
			  ?: COMPARE(a->number, b->number);
}

void compare_tables(struct arena *arena, struct comparison *comparison)
{
	size_t weighty = 0;

	check_table(arena, comparison->tables[NEW]);
	find_facts(arena, comparison);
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
		struct change change = change_of(comparison, *pair);

		(*pair)->change_size = change_size(&change);
		(*pair)->verdict = judge_change(&comparison->rule, &change);
	}
	array_sort(&comparison->pairs, weightier_first);
}

bool rose_over(const struct comparison *comparison, const struct row_pair *pair, double fraction)
{
	struct change change = change_of(comparison, pair);

	if (change.is_unknown)
		return false;
	if (change.old.value)
		return change_fraction(&change) > fraction;
	return (double)value_in(&pair->sides[NEW], comparison->weight) >
	       fraction * comparison->wholes[OLD];
}
