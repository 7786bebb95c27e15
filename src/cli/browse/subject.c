/* What the line at the cursor is about: a function, a span, a thread or a time. */
#include "cli/browse/browser.h"

#include "cli/habits.h"
#include "cli/tui/details.h"

/* The stacks of these views are not those of the trace's usual weight. */
static const char *weight_of(const struct page *page, const struct section *section)
{
	static const char *const weights[][2] = {{"functions", "calls"},
						 {"offcpu", "offcpu"},
						 {"locks", "locks"},
						 {"memory", "allocations"},
						 {"why", "wall"}};

	for (size_t i = 0; i < COUNT_OF(weights); i++)
		if (!strcmp(section->name, weights[i][0]))
			return weights[i][1];
	return words_value(&page->words, "weight");
}

/* The kind of a section's lists of spans, if all have the same. */
static const char *span_of_section(const struct section *section)
{
	const char *span = NULL;

	array_each (table, &section->tables) {
		for (size_t i = 0; (*table)->lists_spans && i < (*table)->rows.count; i++) {
			if (span && strcmp(span, (*table)->rows.items[i].span) != 0)
				return NULL;
			span = (*table)->rows.items[i].span;
		}
	}
	return span;
}

static const char *text_of_row(const struct subject *subject, const char *column)
{
	const struct cell *cell = row_cell(subject->table, subject->row, column, KTR_TEXT);

	return cell ? cell->text : NULL;
}

static bool number_of_row(const struct subject *subject, const char *column, enum ktr_type type,
			  uint64_t *number)
{
	const struct cell *cell = row_cell(subject->table, subject->row, column, type);

	*number = cell ? cell->number : 0;
	return cell;
}

static bool takes_name(const struct browser *browser, const char *span)
{
	struct error ignored;

	return !registry_check_span(&browser->registry, TEXT("%s:name", span), &ignored);
}

/* Equal texts have equal addresses. */
static bool cells_are_equal(const struct table *table, int column, const struct table_row *a,
			    const struct table_row *b)
{
	if (column < 0 || a->cells[column].is_null || b->cells[column].is_null)
		return true;
	return table->columns.items[column].type == KTR_TEXT
		       ? a->cells[column].text == b->cells[column].text
		       : a->cells[column].number == b->cells[column].number;
}

/* Whether it sums up all the spans of its name and thread, which is what `why` can be asked for. */
static bool sums_up_alone(const struct section *section, const struct subject *subject)
{
	const struct table *table = subject->table;
	int name = table_find_column(table, "name"), pid = table_find_column(table, "pid");

	if (table != section->tables.items[0] || table->is_glance ||
	    table_find_column(table, "max") < 0 || row_stack(table, subject->row))
		return false;
	array_each (other, &table->rows)
		if (other->cells != subject->row->cells &&
		    cells_are_equal(table, name, other, subject->row) &&
		    cells_are_equal(table, pid, other, subject->row))
			return false;
	return true;
}

/* A row of sums leads to the longest of its spans. */
static void find_span(const struct browser *browser, const struct section *section,
		      struct subject *subject)
{
	bool is_one = subject->table->lists_spans;
	const char *span = is_one ? subject->row->span : span_of_section(section);
	const char *name = text_of_row(subject, "name");
	bool is_pair = span && !strcmp(span, "pair");

	if (!span || (is_pair && !section->argument))
		return;
	if (is_one) {
		/* With its thread and its start, only a call has need of its name. */
		name = strcmp(span, "call") ? NULL : name;
	} else {
		name = name && !is_pair && strcmp(name, span) != 0 ? name : NULL;
		if (!sums_up_alone(section, subject) || (name && !takes_name(browser, span)))
			return;
		subject->has_start = false;
	}
	subject->span = is_pair ? section->argument : span;
	subject->span_name = name;
}

/* Each row of `why` is about one of the spans that it explains. */
static void find_explained_span(const struct results *results, const struct section *section,
				struct subject *subject)
{
	const struct table *spans = results_find_table(results, "span");
	uint64_t number;

	if (!is_list_of_explained(section, spans) || !spans->rows.count)
		return;
	number_of_row(subject, "case", KTR_INTEGER, &number);
	struct subject span = {
		.table = spans,
		.row = &spans->rows.items[MIN(MAX(number, 1), spans->rows.count) - 1]};

	subject->has_start = number_of_row(&span, "start", KTR_TIME, &subject->start);
	number_of_row(&span, "span", KTR_DURATION, &subject->duration);
}

static void find_function(struct subject *subject)
{
	const struct table *table = subject->table;

	if (table_find_column(table, "label") >= 0) {
		subject->function = row_profiled_function(table, subject->row);
		subject->is_profiled = true;
		if (row_cell(table, subject->row, "calls", KTR_COUNT))
			subject->weight = "calls";
	} else if (subject->span_name && !strcmp(subject->span, "call")) {
		subject->function = subject->span_name;
		subject->weight = "calls";
	}
	array_each (column, &table->columns)
		if (!subject->function && !subject->is_profiled &&
		    is_among(" FUNCTION CALLER ", column->title))
			subject->function = text_of_row(subject, column->name);
	subject->is_call =
		subject->function && subject->weight && !strcmp(subject->weight, "calls");
}

static struct subject subject_of_row(const struct browser *browser, const struct section *section,
				     const struct table *table, const struct table_row *row)
{
	struct subject subject = {
		.table = table, .row = row, .weight = weight_of(browser_page(browser), section)};
	uint64_t pid, cpu;

	subject.has_pid = number_of_row(&subject, "pid", KTR_INTEGER, &pid);
	subject.has_cpu = number_of_row(&subject, "cpu", KTR_INTEGER, &cpu);
	subject.pid = (int32_t)pid;
	subject.cpu = cpu;
	array_each (column, &table->columns)
		if (!subject.has_start)
			subject.has_start =
				number_of_row(&subject, column->name, KTR_TIME, &subject.start);
	if (table->lists_spans)
		number_of_row(&subject, "duration", KTR_DURATION, &subject.duration);
	find_explained_span(&browser_page(browser)->results, section, &subject);
	find_span(browser, section, &subject);
	find_function(&subject);
	return subject;
}

static struct subject subject_of_summary(const struct browser *browser, struct bytes noted)
{
	struct subject subject = {0};
	struct summary_note note;

	if (noted.size != sizeof(note))
		return subject;
	memcpy(&note, noted.data, sizeof(note));
	const struct section *section =
		&browser_page(browser)->results.sections.items[note.section];
	const struct table *table = section->tables.items[0];

	if (note.row < table->rows.count)
		subject = subject_of_row(browser, section, table, &table->rows.items[note.row]);
	subject.view = section;
	return subject;
}

static struct subject subject_of_feed(struct textbox *box, uint32_t node)
{
	const char *function;
	struct relayed_line line = feed_line(box, node, &function);

	return (struct subject){.function = *function ? function : NULL,
				.weight = "calls",
				.is_call = *function,
				.span = line.has_duration ? "call" : NULL,
				.span_name = function,
				.has_start = line.kind != RELAYED_LOSS,
				.has_pid = *function,
				.has_cpu = *function,
				.start = line.start_ns,
				.duration = line.has_duration ? line.duration_ns : 0,
				.pid = line.pid,
				.cpu = line.cpu};
}

static struct subject subject_in(const struct browser *browser, struct pane *pane, uint32_t node)
{
	if (pane->kind == PANE_TABLE)
		return subject_of_row(browser, pane->section, pane->grid.table,
				      grid_row(&pane->grid, pane->grid.outline.cursor));
	if (pane->kind == PANE_FEED)
		return subject_of_feed(&pane->box, node);
	struct bytes note = textbox_get(&pane->box, node).note;

	if (pane->kind == PANE_SUMMARY)
		return subject_of_summary(browser, note);
	/* "[cut]" and its like are no functions. */
	return (struct subject){.function = note.size && *note.data != '[' ? note.data : NULL,
				.weight = browser_page(browser)->weight};
}

struct subject subject_at_cursor(const struct browser *browser)
{
	const struct page *page = browser_page(browser);
	struct pane *pane = page_front(page);
	uint32_t node = pane && pane->kind != PANE_MENU ? outline_at(pane_outline(pane)) : NO_NODE;

	return node == NO_NODE ? (struct subject){0} : subject_in(browser, pane, node);
}
