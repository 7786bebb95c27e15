#include "result/diff/show.h"

#define TEXT_ROWS 20
#define CALLERS_SHOWN 2

/* Each function below runs once to make its columns, and then once for each row's cells. */
struct maker {
	struct arena *arena;
	const struct comparison *comparison;
	const struct table *source;
	struct table *table;
	const struct row_pair *pair;
	struct cell *next;   /* NULL while the columns are made */
	const char ***paths; /* by a pair's number */
	bool is_ticks;
};

static void put(struct maker *maker, struct ktr_column column, struct cell cell)
{
	if (maker->next)
		*maker->next++ = cell;
	else
		*arena_push(maker->arena, &maker->table->columns) = column;
}

static struct cell text_cell(struct maker *maker, const char *text)
{
	return (struct cell){!*text, .text = arena_intern(maker->arena, bytes_of(text))};
}

static bool names_rows(const struct ktr_column *column)
{
	return role_of(column) != ROLE_NONE && role_of(column) != ROLE_AMOUNT;
}

/* In a nested table, the last column. */
static const char *label_of(const struct maker *maker, const struct row_pair *pair)
{
	size_t last = maker->source->columns.count - 1;
	const struct cell *cell = &cells_of(pair)[last];

	return maker->source->columns.items[last].type == KTR_TEXT && !cell->is_null ? cell->text
										     : "-";
}

/* A row's path is the start of any of its descendants', so only those that have none need one. */
static void find_paths(struct maker *maker)
{
	const struct comparison *comparison = maker->comparison;
	bool *is_parent = arena_alloc(maker->arena, comparison->pairs.count);

	maker->paths = arena_alloc(maker->arena, comparison->pairs.count * sizeof(*maker->paths));
	array_each (pair, &comparison->pairs)
		if ((*pair)->parent)
			is_parent[(*pair)->parent->number] = true;
	array_each (leaf, &comparison->pairs) {
		if (is_parent[(*leaf)->number])
			continue;
		const char **frames =
			arena_alloc(maker->arena, ((*leaf)->depth + 1) * sizeof(*frames));

		for (const struct row_pair *pair = *leaf; pair; pair = pair->parent) {
			frames[pair->depth] = label_of(maker, pair);
			maker->paths[pair->number] = frames;
		}
	}
}

static struct cell path_cell(const struct maker *maker)
{
	return (struct cell){.frame_count = maker->pair->depth + 1,
			     .frames = maker->next ? maker->paths[maker->pair->number] : NULL};
}

static struct cell callers_cell(struct maker *maker)
{
	const struct row_pair *pair = maker->pair->parent;
	const char *text = "";

	for (size_t i = 0; pair && i < CALLERS_SHOWN; i++, pair = pair->parent)
		text = arena_format(maker->arena, "%s%s%s", text, i ? " ← " : "",
				    label_of(maker, pair));
	return text_cell(maker, text);
}

static bool is_nested(const struct maker *maker)
{
	return maker->comparison->tables[OLD]->is_nested ||
	       maker->comparison->tables[NEW]->is_nested;
}

static void put_names(struct maker *maker)
{
	for (size_t i = 0; i < maker->source->columns.count; i++) {
		struct ktr_column column = maker->source->columns.items[i];

		column.flags &= ~(KTR_ONCE | KTR_SORTS);
		if (names_rows(&column))
			put(maker, column, cells_of(maker->pair)[i]);
	}
}

static struct cell amount_cell(const struct row_pair *pair, enum side side, size_t column)
{
	return pair->sides[side].count ? pair->sides[side].cells[column]
				       : (struct cell){.is_null = true};
}

static const char *column_name(struct maker *maker, const char *before, const char *name)
{
	return maker->next ? NULL : arena_format(maker->arena, "%s%s", before, name);
}

static void put_amount_in_full(struct maker *maker, size_t index)
{
	const struct ktr_column *column = &maker->source->columns.items[index];
	struct change change = change_in(maker->comparison, maker->pair, index);
	struct cell old = amount_cell(maker->pair, OLD, index),
		    new = amount_cell(maker->pair, NEW, index);
	enum ktr_type type = column->type;
	bool is_unknown = change.is_unknown || (old.is_null && new.is_null);
	const char *verdict = verdict_name(verdict_in(maker->comparison, maker->pair, index));
	int stem = (int)strlen(column->name) - (ends_with(column->name, "_ns") ? 3 : 0);

	put(maker, (struct ktr_column){column_name(maker, "old_", column->name), NULL, type}, old);
	put(maker, (struct ktr_column){column_name(maker, "new_", column->name), NULL, type}, new);
	put(maker,
	    (struct ktr_column){column_name(maker, "change_", column->name), NULL, KTR_INTEGER},
	    (struct cell){is_unknown, .number = change.new.value - change.old.value});
	put(maker,
	    (struct ktr_column){
		    maker->next ? NULL
				: arena_format(maker->arena, "%.*s_verdict", stem, column->name),
		    NULL, KTR_TEXT},
	    (struct cell){is_unknown, .text = verdict});
}

static void put_row_for_programs(struct maker *maker)
{
	const struct row_pair *pair = maker->pair;
	struct change change = change_of(maker->comparison, pair);

	put_names(maker);
	if (is_nested(maker))
		put(maker, (struct ktr_column){"stack", NULL, KTR_STACK}, path_cell(maker));
	put(maker, (struct ktr_column){"verdict", NULL, KTR_TEXT},
	    (struct cell){.text = verdict_name(pair->verdict)});
	put(maker, (struct ktr_column){"measure", NULL, KTR_TEXT},
	    (struct cell){.text = maker->source->columns.items[maker->comparison->measure].name});
	put(maker, (struct ktr_column){"change_percent", NULL, KTR_PERCENT},
	    (struct cell){change.is_unknown || !change.old.value,
			  .real = 100 * change_fraction(&change)});
	for (size_t i = 0; i < maker->source->columns.count; i++)
		if (role_of(&maker->source->columns.items[i]) == ROLE_AMOUNT)
			put_amount_in_full(maker, i);
}

static struct shown show_amount(const struct maker *maker, enum ktr_type type, uint64_t value)
{
	if (type == KTR_DURATION && value && !maker->is_ticks)
		return show_duration(value);
	return type == KTR_BYTES ? show_size(value) : show_count(value);
}

static void put_figure(struct maker *maker, const char *title, unsigned flags, const char *text)
{
	put(maker, (struct ktr_column){title, title, KTR_TEXT, flags | TABLE_FIGURE | KTR_SPARSE},
	    text_cell(maker, text));
}

static void put_measure(struct maker *maker)
{
	const struct change own = change_of(maker->comparison, maker->pair), *change = &own;
	size_t measure = maker->comparison->measure;
	enum ktr_type type = maker->source->columns.items[measure].type;
	const char *sign = !change_size(change)                    ? ""
			   : change->new.value > change->old.value ? "+"
								   : "-";

	put_figure(maker, "CHANGE", 0,
		   change->is_unknown
			   ? ""
			   : arena_format(maker->arena, "%s%s", sign,
					  show_amount(maker, type, change_size(change)).text));
	put_figure(maker, "%", 0,
		   change->new.is_present && !change->is_unknown ? show_fraction(change).text : "");
	put(maker, (struct ktr_column){"old", "OLD", type}, amount_cell(maker->pair, OLD, measure));
	put(maker, (struct ktr_column){"new", "NEW", type}, amount_cell(maker->pair, NEW, measure));
}

/* A count is short enough to show in full. */
static const char *brief_change(struct maker *maker, size_t index)
{
	struct change change = change_in(maker->comparison, maker->pair, index);
	enum verdict verdict = verdict_in(maker->comparison, maker->pair, index);
	struct shown old = show_count(change.old.value), new = show_count(change.new.value);

	if (!change.old.value && !change.new.value)
		return "";
	if (maker->source->columns.items[index].type == KTR_COUNT)
		return change_size(&change)
			       ? arena_format(maker->arena, "%s → %s", old.text, new.text)
			       : arena_format(maker->arena, "%s", new.text);
	if (change.is_unknown || !change.old.is_present || !change.new.is_present)
		return "";
	if (verdict == VERDICT_NOISE)
		return "~";
	if (verdict == VERDICT_UNSURE && change.scatter != SCATTER_UNKNOWN)
		return "?";
	return arena_format(maker->arena, "%s%s",
			    change.old.value ? show_fraction(&change).text : "from 0",
			    verdict == VERDICT_UNSURE ? "?" : "");
}

static void put_row_for_people(struct maker *maker)
{
	put(maker, (struct ktr_column){"verdict", "VERDICT", KTR_TEXT},
	    (struct cell){.text = verdict_name(maker->pair->verdict)});
	put_measure(maker);
	for (size_t i = 0; i < maker->source->columns.count; i++) {
		const struct ktr_column *column = &maker->source->columns.items[i];
		bool is_main = !strcmp(column->name, "count") || column_is_named(column, "p50");

		if (role_of(column) != ROLE_AMOUNT || i == maker->comparison->measure ||
		    column->flags & (KTR_HIDDEN | KTR_EXTRA_WIDE))
			continue;
		/* A maximum, say, differs between any two runs. */
		if (change_in(maker->comparison, maker->pair, i).scatter != SCATTER_UNKNOWN ||
		    column->flags & KTR_SORTS)
			put_figure(maker, column->title,
				   is_main                     ? 0
				   : column->type == KTR_COUNT ? KTR_EXTRA_WIDE
							       : KTR_WIDE,
				   brief_change(maker, i));
	}
	put_names(maker);
	if (is_nested(maker))
		put(maker, (struct ktr_column){"under", "UNDER", KTR_TEXT, KTR_SPARSE},
		    callers_cell(maker));
}

static struct cell *null_cells(struct arena *arena, size_t count)
{
	struct cell *cells = arena_alloc(arena, count * sizeof(*cells));

	for (size_t i = 0; i < count; i++)
		cells[i].is_null = true;
	return cells;
}

/* Rows past the first `shown` are there to be counted, and have no cells of their own. */
static struct table *make_table(struct maker *maker, void (*put_row)(struct maker *maker),
				size_t shown)
{
	const struct table *source = maker->source;
	const struct comparison *comparison = maker->comparison;
	struct table *table = maker->table = arena_new(maker->arena, struct table);
	struct row_pair *blank = arena_new(maker->arena, struct row_pair);

	*table = (struct table){source->name, source->title, .text_limit = shown, .limit = shown};
	blank->sides[OLD].cells = null_cells(maker->arena, source->columns.count);
	maker->pair = blank;
	put_row(maker);

	struct table_row unshown = {null_cells(maker->arena, table->columns.count)};

	table->rows.count = table->rows.capacity = comparison->pairs.count;
	table->rows.items = arena_alloc(maker->arena, table->rows.count * sizeof(unshown));
	for (size_t i = 0; i < table->rows.count; i++) {
		table->rows.items[i] = unshown;
		if (shown && i >= shown)
			continue;
		maker->pair = comparison->pairs.items[i];
		maker->next = arena_alloc(maker->arena, table->columns.count * sizeof(struct cell));
		table->rows.items[i] = (struct table_row){
			maker->next, .is_faint = maker->pair->verdict == VERDICT_NOISE};
		put_row(maker);
	}
	return table;
}

struct table *comparison_for_programs(struct arena *arena, const struct comparison *comparison,
				      size_t top)
{
	struct maker maker = {arena, comparison, comparison->tables[NEW]};

	if (is_nested(&maker))
		find_paths(&maker);
	return make_table(&maker, put_row_for_programs, top);
}

struct table *comparison_for_people(struct arena *arena, const struct comparison *comparison,
				    size_t top, bool is_ticks)
{
	struct maker maker = {arena, comparison, comparison->tables[NEW], .is_ticks = is_ticks};
	size_t standing = 0;

	array_each (pair, &comparison->pairs)
		standing += verdict_stands((*pair)->verdict);

	struct table *table =
		make_table(&maker, put_row_for_people, top ?: MAX(standing, TEXT_ROWS));

	table->title =
		arena_format(arena, "%s: change in %s", table->title,
			     comparison->tables[NEW]->columns.items[comparison->measure].title);
	return table;
}

const char *name_of_pair(struct arena *arena, const struct comparison *comparison,
			 const struct row_pair *pair)
{
	const struct table *table = comparison->tables[NEW];
	const char *name = NULL;

	for (size_t i = 0; i < table->columns.count; i++) {
		const struct ktr_column *column = &table->columns.items[i];
		const struct cell *cell = &cells_of(pair)[i];

		if (role_of(column) != ROLE_NAME || cell->is_null || column->type == KTR_STACK)
			continue;
		const char *part =
			column->type == KTR_TEXT
				? cell->text
				: arena_format(arena, "%s %d", column->name, (int)cell->number);

		name = name ? arena_format(arena, "%s, %s", name, part) : part;
	}
	return name ?: "a row";
}
