#include "base/units.h"
#include "render/html_data.h"
#include "render/info.h"
#include "render/json.h"
#include "render/table.h"

#define LARGEST_FILE 20000000
#define MOST_HALVINGS 4
#define TABLE_BYTES (200 << 10)
#define ALL_TABLES_BYTES (2 << 20)
#define LATE_TABLE_BYTES (8 << 10)
#define LONGEST_NAME 400
#define ALL_NAMES_BYTES (2 << 20)
#define LONGEST_LATE_NAME 32

extern const char html_script[], html_style[];

void page_add_name(struct page *page, const char *name)
{
	size_t *number = name ? arena_map_at(&page->arena, page->name_numbers, (uintptr_t)name,
					     sizeof(*number))
			      : NULL;

	if (number && !*number) {
		*arena_push(&page->arena, &page->names) = name;
		*number = page->names.count;
	}
	json_signed(&page->json, NULL, number ? (int64_t)*number - 1 : -1);
}

/* A long one loses its middle, since its end may be what tells it from a namesake. */
static void add_names(struct page *page)
{
	struct buffer *out = &page->json;
	size_t start = out->size, budget = page_budget(page, ALL_NAMES_BYTES);

	json_open(out, "names", '[');
	array_each (name, &page->names) {
		size_t used = out->size - start;
		int half = used < budget       ? LONGEST_NAME / 2
			   : used < 3 * budget ? LONGEST_LATE_NAME / 2
					       : 0;
		size_t length = strlen(*name);

		json_text(out, NULL,
			  length <= 2 * (size_t)half ? *name
						     : arena_format(&page->arena, "%.*s…%s", half,
								    *name, *name + length - half));
	}
	buffer_add_char(out, ']');
}

static void add_columns(struct buffer *out, const struct table *table)
{
	static const char *const types[] = {
		[KTR_TEXT] = "text",         [KTR_COUNT] = "count",     [KTR_INTEGER] = "integer",
		[KTR_DURATION] = "duration", [KTR_TIME] = "time",       [KTR_BYTES] = "bytes",
		[KTR_REAL] = "real",         [KTR_PERCENT] = "percent", [KTR_FLAG] = "flag",
		[KTR_STACK] = "stack",       [KTR_BAR] = "count",
	};

	json_open(out, "columns", '[');
	array_each (column, &table->columns) {
		json_open(out, NULL, '{');
		json_text(out, "name", column->name);
		json_text(out, "title", column->title ? column->title : column->name);
		json_text(out, "type", types[column->type]);
		json_bool(out, "hidden", column->flags & KTR_HIDDEN);
		json_bool(out, "unlessZero", column->flags & KTR_UNLESS_ZERO);
		json_bool(out, "sorts", column->flags & KTR_SORTS);
		buffer_add_char(out, '}');
	}
	buffer_add_char(out, ']');
}

/* A script's numbers have 53 bits, so times count from the start of the trace. */
static void add_row(struct page *page, const struct table *table, const struct table_row *row)
{
	json_open(&page->json, NULL, '[');
	for (size_t i = 0; i < table->columns.count; i++) {
		const struct cell *cell = &row->cells[i];
		enum ktr_type type = table->columns.items[i].type;

		if (type == KTR_TIME && !cell->is_null)
			json_signed(&page->json, NULL,
				    (int64_t)(cell->number - page->report->overview->list.origin));
		else
			json_cell(&page->json, NULL, type, cell);
	}
	buffer_add_char(&page->json, ']');
}

static void add_table(struct page *page, const struct table *table)
{
	struct buffer *out = &page->json;
	bool is_late = out->size >= page_budget(page, ALL_TABLES_BYTES);
	size_t end = out->size + page_budget(page, is_late ? LATE_TABLE_BYTES : TABLE_BYTES);
	size_t rows = 0, first_rank = 0;

	json_open(out, NULL, '{');
	json_text(out, "name", table->name);
	json_text(out, "title", table->title);
	json_unsigned(out, "rowCount", table->rows.count + table->rows_dropped);
	add_columns(out, table);
	json_open(out, "rows", '[');
	while (rows < table_rows_within(table, HTML_MOST_ROWS) && out->size < end)
		add_row(page, table, &table->rows.items[rows++]);
	buffer_add_char(out, ']');
	if (table->is_nested) {
		json_open(out, "depths", '[');
		for (size_t i = 0; i < rows; i++)
			json_unsigned(out, NULL, table->rows.items[i].depth);
		buffer_add_char(out, ']');
	}
	/* A view ranks last what would drown the rest, such as joins among locks. */
	while (first_rank < rows && !table->rows.items[first_rank].rank)
		first_rank++;
	json_unsigned(out, "firstRank", first_rank);
	buffer_add_char(out, '}');
}

static void add_sections(struct page *page, const struct results *results)
{
	struct buffer *out = &page->json;

	json_open(out, "sections", '[');
	array_each (section, &results->sections) {
		json_open(out, NULL, '{');
		json_text(out, "name", section->name);
		json_text(out, "argument", section->argument ? section->argument : "");
		json_text(out, "title", section->title ? section->title : section->name);
		json_text(out, "summaryTitle",
			  section->summary_title ? section->summary_title : "");
		json_open(out, "notes", '[');
		array_each (note, &section->notes)
			json_text(out, NULL, *note);
		buffer_add_char(out, ']');
		json_open(out, "tables", '[');
		array_each (table, &section->tables)
			add_table(page, *table);
		buffer_add_text(out, "]}");
	}
	buffer_add_char(out, ']');
}

static void add_explanations(struct page *page)
{
	struct buffer *out = &page->json;

	json_open(out, "explanations", '[');
	for (size_t i = 0; i < page->report->explanation_count; i++) {
		json_open(out, NULL, '{');
		json_text(out, "span", page->report->explanations[i].span);
		add_sections(page, page->report->explanations[i].results);
		buffer_add_char(out, '}');
	}
	buffer_add_char(out, ']');
}

static void add_whatif(struct page *page)
{
	static const struct results none;

	json_open(&page->json, "whatif", '{');
	json_text(&page->json, "span", page->report->whatif_span);
	json_text(&page->json, "refusal", page->report->whatif_refusal);
	add_sections(page, page->report->whatif ?: &none);
	buffer_add_char(&page->json, '}');
}

static void add_options(struct page *page)
{
	struct buffer *out = &page->json;

	json_open(out, "options", '[');
	array_each (option, &page->report->options) {
		json_open(out, NULL, '[');
		json_text(out, NULL, option->name);
		for (size_t i = 0; i < option->count; i++)
			json_text(out, NULL, option->words[i]);
		buffer_add_char(out, ']');
	}
	buffer_add_char(out, ']');
}

static int gather(struct page *page)
{
	const struct report *report = page->report;
	uint64_t origin = report->overview->list.origin;
	struct buffer *out = &page->json;

	if (setjmp(page->arena.escape))
		return -1;
	page->name_numbers = arena_map(&page->arena);
	json_open(out, NULL, '{');
	json_text(out, "file", report->file);
	json_open(out, "words", '[');
	for (char *const *word = report->words; *word; word++)
		json_text(out, NULL, *word);
	buffer_add_char(out, ']');
	add_options(page);
	json_unsigned(out, "originSeconds", origin / NS_PER_S);
	json_unsigned(out, "originRest", origin % NS_PER_S);
	json_trace_info(out, "trace", report->info);
	json_warnings(out, report->results);
	add_explanations(page);
	add_whatif(page);
	add_sections(page, report->results);
	page_add_profiles(page);
	page_add_timeline(page);
	add_names(page);
	buffer_add_char(out, '}');
	arena_require(&page->arena, !out->failed);
	return 0;
}

/* Without a '<', nothing in the data can end its element. */
static void add_inert(struct buffer *out, struct bytes json)
{
	for (const char *bracket; (bracket = memchr(json.data, '<', json.size));) {
		buffer_add(out, json.data, bracket - json.data);
		buffer_add_text(out, "\\u003c");
		json.size -= bracket + 1 - json.data;
		json.data = bracket + 1;
	}
	buffer_add(out, json.data, json.size);
}

static void add_document(struct buffer *out, struct bytes json)
{
	buffer_add_text(
		out, "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
		     "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
		     "script-src 'unsafe-inline'; style-src 'unsafe-inline'\">\n"
		     "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
		     "<title>ktr report</title>\n<style>\n");
	buffer_add_text(out, html_style);
	buffer_add_text(out, "</style>\n</head>\n<body>\n"
			     "<noscript>This report needs JavaScript.</noscript>\n"
			     "<script id=\"data\" type=\"application/json\">");
	add_inert(out, json);
	buffer_add_text(out, "</script>\n<script>\n");
	buffer_add_text(out, html_script);
	buffer_add_text(out, "</script>\n</body>\n</html>\n");
}

static int add_page(struct buffer *out, const struct report *report, unsigned halvings,
		    struct error *err)
{
	struct page page = {.arena.err = err, .report = report, .halvings = halvings};
	int result = gather(&page);

	if (!result)
		add_document(out, buffer_bytes(&page.json));
	buffer_free(&page.json);
	arena_free(&page.arena);
	return result;
}

/* The budgets do not foresee all: a character may take six bytes once it is escaped. */
int render_html(struct outlet *outlet, const struct report *report, struct error *err)
{
	size_t start = outlet->text.size;

	for (unsigned halvings = 0; halvings <= MOST_HALVINGS; halvings++) {
		if (add_page(&outlet->text, report, halvings, err))
			return -1;
		if (outlet->text.size - start < LARGEST_FILE)
			return 0;
		outlet->text.size = start;
	}
	return fail(err, "the report would be larger than 20 MB\n"
			 "Select a part of the trace, with --from and --to or with --pid.");
}
