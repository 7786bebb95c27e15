/*
 * The tables of the views. Only a view's run tells their names and columns, so views run when a
 * name is sought, and their rows, which are sums, are kept.
 */
#include "base/suggest.h"
#include "dataset/maker.h"
#include "engine/run.h"

static void enlist(struct dataset *dataset, struct view view)
{
	*arena_push(&dataset->arena, &dataset->views) = (struct dataset_view){view};
}

void views_enlist(struct dataset *dataset)
{
	struct arena *arena = &dataset->arena;

	array_each (run, dataset->runs) {
		size_t length = strcspn(*run, "=");
		const struct ktr_plugin *plugin = registry_find(
			dataset->registry, TEXT("%.*s", (int)length, *run), arena->err);

		if (!plugin)
			arena_escape(arena);
		enlist(dataset, (struct view){plugin, *run + length + 1,
					      .is_optional = dataset->traces.count > 1});
	}
	array_each (entry, &dataset->registry->entries)
		if (!entry->plugin->argument)
			enlist(dataset, (struct view){entry->plugin, .is_optional = true});
}

void views_note_trace(struct dataset *dataset, struct trace *trace, struct source *source)
{
	struct stream stream = {source};
	const struct model model = {.stream = &stream, .meta = &source->meta};

	trace->suits_view = arena_alloc(&dataset->arena, dataset->views.count * sizeof(bool));
	array_each (entry, &dataset->views)
		trace->suits_view[entry - dataset->views.items] =
			!entry->view.is_optional ||
			!needs_missing_for(&model, entry->view.plugin, false);
}

static enum column_type type_of(enum ktr_type type)
{
	return type == KTR_TEXT || type == KTR_STACK     ? COLUMN_TEXT
	       : type == KTR_REAL || type == KTR_PERCENT ? COLUMN_REAL
	       : type == KTR_TIME                        ? COLUMN_TIME
	       : type == KTR_FLAG                        ? COLUMN_FLAG
							 : COLUMN_INTEGER;
}

/* Among the cells of a kept row. Traces may differ: a profile's columns go by its weight. */
static size_t place_of(struct dataset *dataset, struct data_table *table, const char *name,
		       enum column_type type)
{
	const char *origin = arena_intern(&dataset->arena, bytes_of(name));

	array_each (column, &table->columns)
		if (column->origin == origin && column->type == type)
			return column - table->columns.items - COMMON_COLUMNS;
	schema_add_column(dataset, table, (struct data_column){name, type, .origin = origin},
			  strcmp(name, "file") ? "field_" : "source_");
	return table->columns.count - 1 - COMMON_COLUMNS;
}

/* Whichever view runs first, a table that is named after a view is that view's. */
static bool is_name_of_other_view(const struct dataset *dataset, const struct view *view,
				  const char *name)
{
	array_each (other, &dataset->views)
		if (other->view.plugin != view->plugin && !strcmp(other->view.plugin->name, name))
			return true;
	return false;
}

static struct data_table *table_for(struct dataset *dataset, const struct view *view,
				    const struct table *made)
{
	struct arena *arena = &dataset->arena;
	const char *name = view->plugin->name;
	const char *key = arena_format(arena, "\n%p %s", (const void *)view, made->name);
	struct data_table *table = map_get(dataset->by_origin, (uintptr_t)key);
	const char *qualified = arena_format(arena, "%s_%s", name, made->name);

	if (table)
		return table;
	table = schema_add_table(
		dataset, is_name_of_other_view(dataset, view, made->name) ? qualified : made->name,
		qualified,
		(struct data_table){.summary = arena_format(arena, "--%s: %s", name, made->title),
				    OF_VIEW,
				    &kept_rows});
	arena_require(arena, map_put(dataset->by_origin, (uintptr_t)key, table));
	return table;
}

static void keep_rows(struct scan *scan, struct data_table *table, const struct table *made)
{
	struct dataset *dataset = scan->dataset;
	struct arena *arena = &dataset->arena;
	size_t *places = arena_alloc(arena, made->columns.count * sizeof(*places));
	/* SQL keeps no order, and a tree needs one. */
	size_t position =
		made->is_nested ? place_of(dataset, table, "position", COLUMN_INTEGER) : 0;

	for (size_t i = 0; i < made->columns.count; i++)
		places[i] = place_of(dataset, table, made->columns.items[i].name,
				     type_of(made->columns.items[i].type));
	for (size_t row = 0; row < table_rows_within(made, made->limit); row++) {
		struct datum *cells = keep_row(dataset, table, scan->trace);

		if (made->is_nested)
			cells[position] = datum_number(row + 1);
		for (size_t i = 0; i < made->columns.count; i++) {
			enum ktr_type type = made->columns.items[i].type;
			struct datum *cell = &cells[places[i]];

			*cell = datum_of_cell(&made->rows.items[row].cells[i], type,
					      &scan->scratch);
			if (cell->is_known && type_of(type) == COLUMN_TEXT)
				cell->text.data = arena_intern(arena, cell->text);
		}
	}
	arena_require(arena, !scan->scratch.failed);
	arena_release(arena, places, made->columns.count * sizeof(*places));
}

static void keep_note(struct scan *scan, struct data_table *table, const char *text,
		      bool is_warning)
{
	struct arena *arena = &scan->dataset->arena;

	*arena_push(arena, &table->notes) = (struct kept_note){
		scan->trace->number, arena_intern(arena, bytes_of(text)), is_warning};
}

static int keep_results(struct scan *scan, const struct view *view, struct error *err)
{
	const struct results *results = &scan->analysis.results;

	scan->dataset->arena.err = err;
	if (setjmp(scan->dataset->arena.escape))
		return -1;
	array_each (section, &results->sections) {
		array_each (made, &section->tables) {
			struct data_table *table = table_for(scan->dataset, view, *made);

			keep_rows(scan, table, *made);
			if (table_rows_within(*made, (*made)->limit) < (*made)->rows.count)
				keep_note(scan, table,
					  TEXT("--top keeps only the first %s of %s.",
					       (*made)->limit == 1
						       ? "row"
						       : TEXT("%zu rows", (*made)->limit),
					       table->name),
					  false);
			array_each (note, &section->notes)
				keep_note(scan, table, *note, false);
			array_each (warning, &results->warnings)
				keep_note(scan, table, *warning, true);
		}
	}
	return 0;
}

static int run_on_trace(struct dataset *dataset, const struct view *view, struct trace *trace,
			struct error *err)
{
	CLEANUP(scan_close) struct scan scan = {dataset, .trace = trace};

	scan.analysis =
		(struct analysis){&scan.stream, dataset->options, .registry = dataset->registry};
	if (!array_add(&scan.analysis.views, *view))
		return fail_memory(err);
	if (scan_open_stream(&scan, err) || analysis_start(&scan.analysis, err) ||
	    (scan.analysis.runs.count && analysis_run(&scan.analysis, err)))
		return scan_check_whole(&scan, err)
			       ?: error_context(err, "--%s", view->plugin->name);
	return scan_check_whole(&scan, err) ?: keep_results(&scan, view, err);
}

/* Takes back what a view has made of some traces, when it fails on a later one. */
static void forget_tables(struct dataset *dataset, size_t kept)
{
	while (dataset->tables.count > kept) {
		const struct data_table *table = dataset->tables.items[--dataset->tables.count];
		struct map *const maps[] = {dataset->by_name, dataset->by_origin};

		for (size_t i = 0; i < COUNT_OF(maps); i++) {
			map_each (slot, maps[i]) {
				if (slot->value != table)
					continue;
				map_remove(maps[i], slot->key);
				break;
			}
		}
	}
}

static int run_view(struct dataset *dataset, struct dataset_view *entry, struct error *err)
{
	size_t tables = dataset->tables.count;

	if (entry->has_run)
		return 0;
	array_each (trace, &dataset->traces) {
		if (!trace->suits_view[entry - dataset->views.items] ||
		    !run_on_trace(dataset, &entry->view, trace, err))
			continue;
		forget_tables(dataset, tables);
		return dataset->traces.count > 1 ? error_context(err, "%s", trace->path) : -1;
	}
	entry->has_run = true;
	return 0;
}

int dataset_run_views(struct dataset *dataset, struct error *err)
{
	array_each (entry, &dataset->views)
		if (run_view(dataset, entry, err))
			return -1;
	return 0;
}

static void refuse_name(const struct dataset *dataset, const char *name, struct error *err)
{
	const char *colon = strrchr(name, ':');
	struct suggest suggest = {.wanted = colon ? colon + 1 : name};

	array_each (table, &dataset->tables)
		suggest_offer(&suggest, (*table)->name);
	fail_usage(err, "there is no table '%s'", name);
	suggest_hint(&suggest, err);
	error_hint(err, "An event or a view has tables only if the trace has its events.\n"
			"'ktr sql .tables' lists them.");
}

/* A probe may be called anything, such as `free` or `oom_kill`, which are near views' tables. */
static bool could_be_meant(const struct data_table *table, const char *name)
{
	return table->origin != OF_EVENT ||
	       (strchr(table->name, '_') && strcasecmp(name, TEXT("%ss", table->name)) != 0);
}

/* None of ktr's views has a table that is one slip away from one that is already there. */
static bool is_slip(const struct dataset *dataset, const char *name)
{
	struct suggest suggest = {.wanted = name};

	array_each (table, &dataset->tables)
		if (could_be_meant(*table, name))
			suggest_offer(&suggest, (*table)->name);
	return strchr(name, ':') || (suggest.count && suggest.best[0].distance == 1);
}

static bool is_foreign(const struct view *view)
{
	return view->plugin != built_in_plugin_named(view->plugin->name);
}

const struct data_table *dataset_find(struct dataset *dataset, const char *name, struct error *err)
{
	/* First the views that were asked for or have that name, and then the others. */
	for (int round = 0; round < 2; round++)
		array_each (entry, &dataset->views)
			if (!schema_find(dataset, name) &&
			    (round ? is_foreign(&entry->view) || !is_slip(dataset, name)
				   : entry->view.argument ||
					     !strcasecmp(entry->view.plugin->name, name)) &&
			    run_view(dataset, entry, err))
				return NULL;
	const struct data_table *table = schema_find(dataset, name);

	if (!table)
		refuse_name(dataset, name, err);
	return table;
}
