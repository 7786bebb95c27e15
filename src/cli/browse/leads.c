/* From the line at the cursor to the commands that say more about it. */
#include "cli/browse/browser.h"

#include "base/units.h"
#include "cli/habits.h"
#include "cli/tui/details.h"
#include "cli/views.h"

#define LEAST_MARGIN_NS NS_PER_MS
#define MOST_MARGIN_NS (10 * NS_PER_MS)

static bool is_flag_of(const char *name, const struct flag *flags)
{
	for (; flags->apply; flags++)
		if (!strcmp(name, flags->name ?: (char[]){flags->letter, '\0'}))
			return true;
	return false;
}

static bool is_of_input(const char *name)
{
	return is_among(" plugin sysroot vmlinux arguments ", name);
}

static bool is_of_selection(const char *name)
{
	return is_of_input(name) || is_flag_of(name, select_flags);
}

static bool is_of_any_task(const char *name)
{
	return is_of_selection(name) && !is_among(" pid tgid comm cpu ", name);
}

static bool is_of_profile(const char *name)
{
	return is_of_selection(name) || is_among(" self root depth min ", name);
}

static bool is_of_shape(const char *name)
{
	return is_of_selection(name) ||
	       (is_flag_of(name, shaping_flags) && !is_among(" table sort ", name));
}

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

static void begin(const struct browser *browser, struct words *words, option_test *is_kept)
{
	words_add(words, "ktr", "report", browser->input->path, NULL);
	words_copy(words, &browser_page(browser)->words, is_kept);
}

void add_selection(const struct browser *browser, struct words *words)
{
	struct page *const *typed = &browser->pages.items[browser->pages.count - 1];

	while (!(*typed)->is_typed)
		typed--;
	words_copy(words, &(*typed)->words, is_of_selection);
}

void begin_view(const struct browser *browser, const char *command, struct words *words)
{
	words_add(words, "ktr", command, browser->input->path, NULL);
	add_selection(browser, words);
}

void add_view_flag(struct words *words, const char *name, const char *value)
{
	CLEANUP(buffer_free) struct buffer run = {0};

	if (built_in_plugin_named(name)) {
		words_add(words, TEXT("--%s", name), value, NULL);
		return;
	}
	buffer_printf(&run, "%s%s%s", name, value ? "=" : "", value ?: "");
	words_add(words, "--run", buffer_text(&run), NULL);
}

static void add_time(const struct browser *browser, struct words *words, const char *flag,
		     uint64_t ts)
{
	CLEANUP(buffer_free) struct buffer text = {0};
	struct time_style style = {!clock_is_nanoseconds(meta_clock(&browser->source->meta)), true};

	add_timestamp(&text, ts, style, 0);
	words_add(words, flag, buffer_text(&text), NULL);
}

/* The idle task of each CPU has the same pid. */
static void add_thread(const struct subject *subject, struct words *words)
{
	if (subject->has_pid && (subject->pid || !subject->has_cpu))
		words_add(words, "--pid", TEXT("%d", subject->pid), NULL);
	else if (subject->has_cpu)
		words_add(words, "--cpu", TEXT("%u", subject->cpu), NULL);
}

static struct landing landing_on(const struct subject *subject)
{
	return (struct landing){0, subject->has_start, subject->start,
				subject->start + subject->duration};
}

static void to_view(const struct browser *browser, const struct subject *subject,
		    struct words *words, struct landing *landing)
{
	begin(browser, words, is_of_shape);
	add_view_flag(words, subject->view->name, subject->view->argument);
	landing->row = subject->row ? subject->row - subject->table->rows.items : 0;
}

static void to_function(const struct browser *browser, const struct subject *subject,
			struct words *words, const char *view, bool needs_samples)
{
	begin(browser, words, is_of_profile);
	add_view_flag(words, view, subject->function);
	if (subject->weight && !(needs_samples && !strcmp(subject->weight, "calls")))
		words_add(words, "--weight", subject->weight, NULL);
}

static void to_callers(const struct browser *browser, const struct subject *subject,
		       struct words *words, struct landing *landing)
{
	to_function(browser, subject, words, "callers", false);
}

static void to_source(const struct browser *browser, const struct subject *subject,
		      struct words *words, struct landing *landing)
{
	to_function(browser, subject, words, "lines", true);
}

static void to_instructions(const struct browser *browser, const struct subject *subject,
			    struct words *words, struct landing *landing)
{
	to_function(browser, subject, words, "annotate", true);
}

static void to_why(const struct browser *browser, const struct subject *subject,
		   struct words *words, struct landing *landing)
{
	CLEANUP(buffer_free) struct buffer span = {0};
	bool has_thread = subject->has_pid || subject->has_cpu;

	buffer_printf(&span, "%s%s%s", subject->span, subject->span_name ? ":" : "",
		      subject->span_name ?: "");
	words_add(words, "ktr", "why", buffer_text(&span), browser->input->path, NULL);
	words_copy(words, &browser_page(browser)->words,
		   has_thread ? is_of_any_task : is_of_selection);
	add_thread(subject, words);
	if (subject->has_start)
		add_time(browser, words, "--at", subject->start);
}

/* Of every task and kind, as whatever held the span up is seldom the span's own. */
static void to_events(const struct browser *browser, const struct subject *subject,
		      struct words *words, struct landing *landing)
{
	uint64_t margin = MIN(MAX(subject->duration, LEAST_MARGIN_NS), MOST_MARGIN_NS);

	*landing = landing_on(subject);
	begin(browser, words,
	      subject->has_start ? is_of_input
	      : subject->has_pid ? is_of_any_task
				 : is_of_selection);
	if (subject->has_start) {
		add_time(browser, words, "--from", landing->start - MIN(landing->start, margin));
		add_time(browser, words, "--to", landing->end + margin);
	} else if (subject->has_pid) {
		add_thread(subject, words);
	}
}

static void to_graph(const struct browser *browser, const struct subject *subject,
		     struct words *words, struct landing *landing)
{
	bool is_one_call = subject->span && subject->has_start;

	begin(browser, words, is_one_call ? is_of_input : is_of_selection);
	words_add(words, "--graph", "--root", subject->function, NULL);
	if (!is_one_call)
		return;
	*landing = landing_on(subject);
	add_thread(subject, words);
	add_time(browser, words, "--from", landing->start);
	add_time(browser, words, "--to", landing->end);
}

static bool has_view(const struct subject *subject)
{
	return subject->view;
}

static bool has_function(const struct subject *subject)
{
	return subject->function;
}

static bool has_span(const struct subject *subject)
{
	return subject->span;
}

static bool has_calls(const struct subject *subject)
{
	return subject->is_call;
}

static bool is_any(const struct subject *subject)
{
	return true;
}

#define NO_FUNCTION "The cursor is on no function. In a stack, i shows the frames."

const struct lead leads[] = {
	{'o', "open", "o opens the view that a line of the summary is from. v lists all views.",
	 has_view, to_view},
	{'w', "why", "The cursor is on no span. The table of a view's longest has them.", has_span,
	 to_why},
	{'c', "callers", NO_FUNCTION, has_function, to_callers},
	{'s', "source", NO_FUNCTION, has_function, to_source},
	{'a', NULL, NO_FUNCTION, has_function, to_instructions},
	{'t', NULL, "The cursor is on no function whose calls were traced.", has_calls, to_graph},
	{'e', "events", NULL, is_any, to_events},
	{0},
};
