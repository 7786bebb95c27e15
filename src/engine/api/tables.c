/* <ktr/table.h>: building tables. */
#include "engine/run.h"

#include <math.h>

#include "model/stacks/stacks.h"
#include "result/histogram.h"

#define DEFAULT_TEXT_ROWS 20
#define NESTED_TEXT_ROWS 60
#define GLANCE_ROWS 5

struct ktr_table {
	struct ktr_run *run;
	struct table table;
	size_t filled; /* cells of the last row */
	int sort_column;
	bool has_own_limit;
};

static void add_column(struct ktr_table *table, struct ktr_column column)
{
	if (column.flags & KTR_SORTS)
		table->sort_column = (int)table->table.columns.count;
	column.name = arena_intern(table->run->arena, bytes_of(column.name));
	column.title = column.title ? arena_intern(table->run->arena, bytes_of(column.title))
				    : column.name;
	*arena_push(table->run->arena, &table->table.columns) = column;
}

static void add_stats_columns(struct ktr_table *table, const struct ktr_column *stats,
			      enum ktr_type unit)
{
	const struct ktr_column columns[] = {
		{"total", "TOTAL", unit, stats->flags & KTR_SORTS},
		{"min", "MIN", unit, KTR_EXTRA_WIDE},
		{"p50", "P50", unit, stats->flags & KTR_WIDE},
		{"p90", "P90", unit, KTR_EXTRA_WIDE},
		{"p99", "P99", unit, stats->flags & KTR_WIDE},
		{"p999", "P99.9", unit, KTR_EXTRA_WIDE},
		{"max", "MAX", unit},
	};

	add_column(table, (struct ktr_column){"count", stats->title, KTR_COUNT});
	for (size_t i = 0; i < COUNT_OF(columns); i++) {
		struct ktr_column column = columns[i];

		if (unit == KTR_DURATION)
			column.name = arena_format(table->run->arena, "%s_ns", column.name);
		add_column(table, column);
	}
}

/* A field may share its name with one of the table's own columns, as `name` and `count` do. */
static void add_label_column(struct ktr_table *table, const char *by, const char *title,
			     const struct ktr_column *columns)
{
	bool is_taken = !strcmp(by, "count");

	for (; columns->name; columns++)
		is_taken |= !strcmp(columns->name, by);
	add_column(table,
		   (struct ktr_column){is_taken ? arena_format(table->run->arena, "by_%s", by) : by,
				       title, KTR_TEXT});
}

/* A table has one column of names, which the most telling of the keys brings. */
static enum grouping key_with_name(const struct group_keys *keys)
{
	return keys_have(keys, BY_COMM) ? BY_COMM : keys_have(keys, BY_PID) ? BY_PID : BY_TGID;
}

/* The keys that a tally's groups show. */
static struct group_keys keys_of(const struct ktr_run *run, enum grouping by)
{
	if (by == BY_SEVERAL || by == BY_LABEL)
		return run->analysis->options.keys;
	return (struct group_keys){{{by}}, by != BY_NOTHING, 1U << by, by};
}

static void add_group_columns(struct ktr_table *table, enum grouping by,
			      const struct ktr_column *columns)
{
	const struct group_keys keys = keys_of(table->run, by);

	for (const struct group_key *key = keys.items; key < keys.items + keys.count; key++) {
		if (key->by == BY_PID)
			add_column(table, (struct ktr_column){"pid", "PID", KTR_INTEGER});
		if (key->by == BY_TGID)
			add_column(table, (struct ktr_column){"tgid", "TGID", KTR_INTEGER});
		if (key->by == key_with_name(&keys))
			add_column(table, (struct ktr_column){"comm", "COMM", KTR_TEXT});
		if (key->by == BY_CPU)
			add_column(table, (struct ktr_column){"cpu", "CPU", KTR_INTEGER});
		if (key->by == BY_CGROUP)
			add_label_column(table, "cgroup", "CGROUP", columns);
		if (key->by == BY_OBJECT)
			add_label_column(table, "object", "object", columns);
		if (key->by != BY_LABEL)
			continue;
		const char *field = table->run->model->options.by.fields[key->field];

		add_label_column(table, field, field, columns);
	}
}

struct ktr_table *ktr_table_new(struct ktr_run *run, const char *name, const char *title,
				const struct ktr_column *columns, const struct ktr_tally *tally)
{
	struct ktr_table *table = arena_new(run->arena, struct ktr_table);

	*table = (struct ktr_table){run,
				    {ktr_format(run, "%s", name), ktr_format(run, "%s", title),
				     .text_limit = DEFAULT_TEXT_ROWS},
				    .sort_column = -1};
	for (const struct ktr_column *column = columns; column->name; column++) {
		size_t first = table->table.columns.count;

		if (column->type == KTR_STATS)
			add_stats_columns(table, column, KTR_DURATION);
		else if (column->type == KTR_COUNT_STATS)
			add_stats_columns(table, column, KTR_COUNT);
		else if (column->type == KTR_BYTE_STATS)
			add_stats_columns(table, column, KTR_BYTES);
		else if (column->type == KTR_GROUP)
			add_group_columns(table, tally_grouping(tally), columns);
		else
			add_column(table, *column);
		if (column->type == KTR_GROUP && column->flags & KTR_SORTS &&
		    table->table.columns.count > first)
			table->sort_column = (int)first;
		for (size_t i = first; i < table->table.columns.count; i++)
			table->table.columns.items[i].flags |=
				column->flags & (KTR_HIDDEN | KTR_ONCE);
	}
	if (!table->table.columns.count)
		ktr_fail(run, "%s makes a table with no columns", run->view.plugin->name);
	table->filled = table->table.columns.count;
	*arena_push(run->arena, &run->tables) = table;
	return table;
}

void table_row_is_span(struct ktr_table *table, const char *kind)
{
	table->table.lists_spans = true;
	table->table.rows.items[table->table.rows.count - 1].span = kind;
}

void ktr_table_limit(struct ktr_table *table, size_t rows)
{
	table->table.text_limit = rows;
	table->has_own_limit = true;
}

void ktr_table_fix_limit(struct ktr_table *table, size_t rows)
{
	ktr_table_limit(table, rows);
	table->table.has_fixed_limit = true;
}

void ktr_table_rank(struct ktr_table *table, uint32_t rank)
{
	if (table->table.rows.count)
		table->table.rows.items[table->table.rows.count - 1].rank = rank;
}

void ktr_table_variance(struct ktr_table *table, double variance)
{
	table->table.has_variances = true;
	if (table->table.rows.count)
		table->table.rows.items[table->table.rows.count - 1].variance = variance;
}

void ktr_table_nest(struct ktr_table *table, uint32_t depth, uint64_t weight)
{
	if (!table->table.rows.count)
		return;
	struct table_row *row = &table->table.rows.items[table->table.rows.count - 1];

	row->depth = row == table->table.rows.items ? 0 : MIN(depth, row[-1].depth + 1);
	row->weight = weight;
	table->table.is_nested = true;
	if (!table->has_own_limit)
		table->table.text_limit = NESTED_TEXT_ROWS;
}

static enum ktr_type storage_of(enum ktr_type type)
{
	return type == KTR_TEXT || type == KTR_STACK     ? type
	       : type == KTR_REAL || type == KTR_PERCENT ? KTR_REAL
							 : KTR_COUNT;
}

static void sort_as_asked(struct ktr_run *run, struct table *table, const char *name)
{
	int column = table_find_column(table, name);
	const char *list = NULL;

	if (column >= 0) {
		table_sort(table, column, false);
		return;
	}
	if (run->view.is_glance)
		return;
	array_each (other, &table->columns)
		list = list ? arena_format(run->arena, "%s, %s", list, other->name) : other->name;
	fail_usage(run->arena->err, "--sort: the table %s has no column '%s'\nIt has: %s.",
		   table->name, name, list);
	arena_escape(run->arena);
}

static void sort_rows(struct ktr_table *built)
{
	struct ktr_run *run = built->run;
	const struct analysis_options *options = &run->analysis->options;
	bool is_asked = options->sorted_table ? !strcmp(options->sorted_table, built->table.name)
					      : built == run->tables.items[0];

	if (built->sort_column >= 0)
		table_sort(&built->table, built->sort_column, true);
	if (is_asked && options->sort)
		sort_as_asked(run, &built->table, options->sort);
}

static void drop_unseen_rows(struct ktr_table *built)
{
	struct table *table = &built->table;
	size_t most = built->run->analysis->options.most_rows;

	if (!most || table->rows.count < 2 * most || table->is_nested)
		return;
	sort_rows(built);
	for (; table->rows.count > most; table->rows_dropped++)
		arena_release(built->run->arena, table->rows.items[--table->rows.count].cells,
			      table->columns.count * sizeof(struct cell));
}

static void put(struct ktr_table *table, enum ktr_type storage, struct cell cell)
{
	struct table *made = &table->table;

	if (table->filled == made->columns.count) {
		drop_unseen_rows(table);
		struct cell *cells =
			arena_alloc(table->run->arena, made->columns.count * sizeof(*cells));

		arena_push(table->run->arena, &made->rows)->cells = cells;
		table->filled = 0;
	}
	const struct ktr_column *column = &made->columns.items[table->filled];

	if (!cell.is_null && storage_of(column->type) != storage)
		ktr_fail(table->run, "%s puts a value of the wrong type in the column %s of %s",
			 table->run->view.plugin->name, column->name, made->name);
	made->rows.items[made->rows.count - 1].cells[table->filled++] = cell;
}

void ktr_put_null(struct ktr_table *table)
{
	put(table, KTR_COUNT, (struct cell){.is_null = true});
}

void ktr_put_text(struct ktr_table *table, const char *text)
{
	put(table, KTR_TEXT,
	    (struct cell){!text,
			  .text = text ? arena_intern(table->run->arena, bytes_of(text)) : NULL});
}

void ktr_put_number(struct ktr_table *table, uint64_t number)
{
	put(table, KTR_COUNT, (struct cell){.number = number});
}

void ktr_put_number_if(struct ktr_table *table, bool is_known, uint64_t number)
{
	put(table, KTR_COUNT, (struct cell){!is_known, .number = is_known ? number : 0});
}

void ktr_put_real(struct ktr_table *table, double real)
{
	ktr_put_real_if(table, true, real);
}

void ktr_put_real_if(struct ktr_table *table, bool is_known, double real)
{
	is_known = is_known && isfinite(real);
	put(table, KTR_REAL, (struct cell){!is_known, .real = is_known ? real : 0});
}

void ktr_put_stack(struct ktr_table *table, const struct ktr_stack *stack)
{
	size_t depth = ktr_stack_depth(stack), cut = ktr_stack_is_cut(stack);
	const char **frames = arena_alloc(table->run->arena, (depth + 1) * sizeof(*frames));

	frames[0] = "[cut]";
	for (size_t i = 0; i < depth; i++)
		frames[cut + i] = stack->frames[depth - 1 - i]->name;
	put(table, KTR_STACK, (struct cell){.frame_count = cut + depth, .frames = frames});
}

void ktr_put_task(struct ktr_table *table, const struct ktr_task *task)
{
	ktr_put_text(table, task ? ktr_show_task(table->run, task) : NULL);
}

void ktr_put_stats_as(struct ktr_table *table, const struct ktr_stats *stats, uint64_t count,
		      uint64_t total_ns)
{
	static const unsigned percentiles[] = {500, 900, 990, 999};

	ktr_put_number(table, count);
	ktr_put_number_if(table, stats || !count || total_ns, total_ns);
	ktr_put_number_if(table, stats, stats ? stats->min : 0);
	for (size_t i = 0; i < COUNT_OF(percentiles); i++)
		ktr_put_number_if(table, stats, ktr_stats_percentile(stats, percentiles[i]));
	ktr_put_number_if(table, stats, stats ? stats->max : 0);
	if (table->run->analysis->options.is_comparison)
		table->table.rows.items[table->table.rows.count - 1].stats = stats;
}

void ktr_put_stats(struct ktr_table *table, const struct ktr_stats *stats)
{
	ktr_put_stats_as(table, stats, ktr_stats_count(stats), ktr_stats_total(stats));
}

static struct several values_of(const struct ktr_group *group)
{
	if (group->by == BY_SEVERAL)
		return *group->several;
	if (group->by == BY_LABEL)
		return (struct several){.label = {{group->label}, group->label}};
	return (struct several){group->by == BY_PID ? group->task : NULL,
				group->by == BY_TGID ? group->task : NULL,
				group->by == BY_COMM ? group->task : NULL, group->value};
}

const struct ktr_task *ktr_group_task(const struct ktr_group *group)
{
	struct several values = values_of(group);

	return values.thread ?: values.name ?: values.process;
}

static const char *name_in(const struct model *model, const struct several *values)
{
	const struct ktr_task *task = values->thread ?: values->name;

	return task ? task->comm : values->process ? name_of_process(model, values->process) : NULL;
}

void ktr_put_group(struct ktr_table *table, const struct ktr_group *group)
{
	const struct group_keys keys = keys_of(table->run, group->by);
	const struct several values = values_of(group);
	const struct ktr_task *thread = values.thread, *member = thread ?: values.process;

	for (const struct group_key *key = keys.items; key < keys.items + keys.count; key++) {
		if (key->by == BY_PID)
			ktr_put_number_if(table, thread, thread ? thread->pid : 0);
		if (key->by == BY_TGID)
			ktr_put_number_if(table, member && (member->tgid || !member->pid),
					  member ? member->tgid : 0);
		if (key->by == key_with_name(&keys))
			ktr_put_text(table, name_in(table->run->model, &values));
		if (key->by == BY_CPU)
			ktr_put_number(table, values.cpu);
		if (key->by == BY_CGROUP)
			ktr_put_text(table, values.label.cgroup);
		if (key->by == BY_OBJECT)
			ktr_put_text(table, values.label.object);
		if (key->by == BY_LABEL)
			ktr_put_text(table, values.label.fields[key->field]);
	}
}

/* Views that share a pass must not share a table's name: a later one gets a number. */
static void make_name_unique(struct ktr_run *run, struct table *table)
{
	const char *name = table->name;

	for (unsigned number = 2; results_find_table(&run->analysis->results, table->name);
	     number++)
		table->name = arena_format(run->arena, "%s_%u", name, number);
}

static void finish_table(struct ktr_table *built)
{
	struct ktr_run *run = built->run;
	const struct analysis_options *options = &run->analysis->options;
	struct table *table = &built->table;

	if (built->filled != table->columns.count)
		ktr_fail(run, "%s leaves the last row of %s unfinished", run->view.plugin->name,
			 table->name);
	make_name_unique(run, table);
	sort_rows(built);
	if (run->view.is_glance)
		table->text_limit = GLANCE_ROWS;
	if (options->top && !table->has_fixed_limit)
		table->limit = table->text_limit = options->top;
	if (table->is_nested)
		table_lift_heaviest(table, table->limit);
	*arena_push(run->arena, &run->section.tables) = table;
}

void finish_tables(struct ktr_run *run)
{
	bool has_rows = run->tables.count && run->tables.items[0]->table.rows.count;

	if (!run->view.is_glance || (has_rows && run->analysis->options.is_comparison)) {
		array_each (table, &run->tables)
			finish_table(*table);
		return;
	}
	if (!has_rows && !(run->has_news && run->tables.count))
		return;
	struct table *main = &run->tables.items[0]->table;

	main->title = arena_format(run->arena, "%s  (ktr report --%s%s%s)", main->title,
				   run->view.plugin->name, run->view.argument ? " " : "",
				   run->view.argument ? run->view.argument : "");
	main->is_glance = true;
	finish_table(run->tables.items[0]);
}
