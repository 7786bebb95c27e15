/* Tables for people: units, alignment, and only as many columns as fit. */
#include "render/table.h"

#include "base/escape.h"
#include "base/units.h"
#include "render/fitting.h"

#define GAP 2
#define NARROW_TEXT 10
#define NARROWEST_TEXT 6 /* only if that makes a row fit */
#define WIDEST_TEXT_BESIDE_EXTRAS 32
#define WIDEST_NAME 100
#define WIDEST_TITLE 20
#define BAR_WIDTH 40

struct layout {
	struct outlet *outlet;
	const struct table *table;
	bool is_ticks;
	size_t rows, columns;
	size_t widths[MOST_TEXT_COLUMNS]; /* 0 for a column that is left out */
	size_t first_row, run_start;
	struct buffer cell;
};

void render_cell_text(struct buffer *out, enum ktr_type type, const struct cell *cell,
		      bool is_ticks)
{
	if (cell->is_null)
		buffer_add_char(out, '-');
	else if (type == KTR_TEXT)
		escape_for_terminal(out, bytes_of(cell->text));
	else if (type == KTR_INTEGER)
		buffer_add_signed(out, (int64_t)cell->number);
	else if (type == KTR_DURATION && !is_ticks)
		buffer_add_text(out, cell->number ? show_duration(cell->number).text : "0");
	else if (type == KTR_TIME)
		add_timestamp(out, cell->number, (struct time_style){is_ticks}, 0);
	else if (type == KTR_BYTES)
		buffer_add_text(out, show_size(cell->number).text);
	else if (type == KTR_REAL || type == KTR_PERCENT)
		buffer_printf(out, "%.1f%s", cell->real, type == KTR_PERCENT ? "%" : "");
	else if (type == KTR_FLAG)
		buffer_add_text(out, cell->number ? "yes" : "no");
	else
		buffer_add_text(out, show_count(cell->number).text);
}

static void format_cell(struct layout *layout, enum ktr_type type, const struct cell *cell)
{
	layout->cell.size = 0;
	render_cell_text(&layout->cell, type, cell, layout->is_ticks);
	if (layout->cell.size > WIDEST_NAME && type == KTR_TEXT && strstr(cell->text, "::"))
		fold_name(&layout->cell, WIDEST_NAME);
}

static size_t natural_width(struct layout *layout, size_t index)
{
	const struct ktr_column *column = &layout->table->columns.items[index];
	size_t width = 0;

	if (column->flags & KTR_HIDDEN || column->type == KTR_STACK)
		return 0;
	for (size_t row = 0; row < layout->rows; row++) {
		const struct cell *cell = &layout->table->rows.items[row].cells[index];

		if (cell->is_null || (column->flags & KTR_UNLESS_ZERO && !cell->number))
			continue;
		format_cell(layout, column->type, cell);
		width = MAX(width,
			    MAX(utf8_width(buffer_bytes(&layout->cell)), strlen(column->title)));
	}
	return width;
}

/* A text is shortened no further than its column's title. */
static size_t width_within(const struct layout *layout, size_t index, size_t text_width)
{
	const struct ktr_column *column = &layout->table->columns.items[index];

	if (column->type != KTR_TEXT)
		return layout->widths[index];
	return MIN(layout->widths[index],
		   MAX(text_width, MIN(strlen(column->title), WIDEST_TITLE)));
}

/* With texts counted as at most `text_width` wide. */
static size_t total_width(const struct layout *layout, size_t text_width)
{
	size_t total = 0;

	for (size_t i = 0; i < layout->columns; i++)
		if (layout->widths[i])
			total += (total ? GAP : 0) + width_within(layout, i, text_width);
	return total;
}

/* Extra columns go first, from the right. Then, on a terminal, the widest texts are shortened. */
static void fit(struct layout *layout)
{
	const struct ktr_column *columns = layout->table->columns.items;
	size_t room = outlet_room(layout->outlet);
	size_t text_width = room;

	for (size_t i = 0; i < layout->columns; i++)
		layout->widths[i] = natural_width(layout, i);
	for (unsigned flag = KTR_EXTRA_WIDE; flag >= KTR_WIDE;
	     flag = flag == KTR_WIDE ? 0 : KTR_WIDE)
		for (size_t i = layout->columns;
		     i-- && total_width(layout, WIDEST_TEXT_BESIDE_EXTRAS) > room;)
			if (columns[i].flags & flag)
				layout->widths[i] = 0;
	if (!layout->outlet->width)
		return;
	size_t least = total_width(layout, NARROWEST_TEXT) <= room ? NARROWEST_TEXT : NARROW_TEXT;

	while (text_width > least && total_width(layout, text_width) > room)
		text_width--;
	for (size_t i = 0; i < layout->columns; i++)
		layout->widths[i] = width_within(layout, i, text_width);
}

/* `owed` is the blank space that is written only if something follows it. */
static void add_cell(struct layout *layout, size_t index, struct bytes text, size_t *owed)
{
	struct buffer *out = &layout->outlet->text;
	size_t width = layout->widths[index], padding = width - MIN(utf8_width(text), width);
	const struct ktr_column *column = &layout->table->columns.items[index];
	bool is_text = column->type == KTR_TEXT && !(column->flags & TABLE_FIGURE);

	if (!text.size) {
		*owed += width + GAP;
		return;
	}
	buffer_repeat(out, ' ', *owed + (is_text ? 0 : padding));
	add_shortened(out, text, width);
	*owed = GAP + (is_text ? padding : 0);
}

/* Whether a row has the same KTR_ONCE cells as the one above. Equal texts have equal addresses. */
static bool continues_run(const struct layout *layout, size_t row)
{
	const struct table_row *rows = layout->table->rows.items;

	for (size_t i = 0; row && i < layout->columns; i++) {
		const struct ktr_column *column = &layout->table->columns.items[i];
		const struct cell *a = &rows[row].cells[i], *b = &rows[row - 1].cells[i];

		if (column->flags & KTR_ONCE &&
		    (column->type == KTR_TEXT ? a->text != b->text : a->number != b->number))
			return false;
	}
	return row;
}

static void add_bar(struct layout *layout, size_t index, uint64_t value)
{
	static const char *const eighths[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
	struct outlet *outlet = layout->outlet;
	size_t used = total_width(layout, SIZE_MAX) + GAP;
	size_t room = outlet->width ? MIN(BAR_WIDTH, outlet->width - MIN(used, outlet->width))
				    : BAR_WIDTH;
	uint64_t largest = 1;

	if (!value || !room)
		return;
	for (size_t row = layout->run_start;
	     row < layout->rows && (row == layout->run_start || continues_run(layout, row)); row++)
		largest = MAX(largest, layout->table->rows.items[row].cells[index].number);
	size_t length = MAX((size_t)((double)value / (double)largest * (double)room * 8), 1);

	buffer_repeat(&outlet->text, ' ', GAP);
	outlet_style(outlet, STYLE_BAR);
	for (size_t i = 0; i < length / 8; i++)
		buffer_add_text(&outlet->text, "█");
	buffer_add_text(&outlet->text, eighths[length % 8]);
	outlet_style(outlet, STYLE_PLAIN);
}

static void add_stack(struct layout *layout, const struct cell *cell)
{
	struct outlet *outlet = layout->outlet;
	size_t width = outlet->width > 20 ? outlet->width - 4 : SIZE_MAX;

	for (size_t i = cell->frame_count; i--;) {
		format_cell(layout, KTR_TEXT, &(struct cell){.text = cell->frames[i]});
		buffer_add_text(&outlet->text, "    ");
		outlet_style(outlet, STYLE_DIM);
		fold_name(&layout->cell, width);
		add_shortened(&outlet->text, buffer_bytes(&layout->cell), width);
		outlet_style(outlet, STYLE_PLAIN);
		buffer_add_char(&outlet->text, '\n');
	}
}

static void add_row(struct layout *layout, size_t row)
{
	const struct cell *cells = layout->table->rows.items[row].cells;
	bool continues = continues_run(layout, row),
	     is_faint = layout->table->rows.items[row].is_faint;
	const struct ktr_column *columns = layout->table->columns.items;
	size_t owed = 0;

	if (!continues)
		layout->run_start = row;
	if (is_faint)
		outlet_style(layout->outlet, STYLE_DIM);
	for (size_t i = 0; i < layout->columns; i++) {
		if (layout->widths[i]) {
			format_cell(layout, columns[i].type, &cells[i]);
			if ((continues && row > layout->first_row && columns[i].flags & KTR_ONCE) ||
			    (columns[i].flags & KTR_SPARSE &&
			     (cells[i].is_null || !cells[i].number)))
				layout->cell.size = 0;
			fold_name(&layout->cell, layout->widths[i]);
			add_cell(layout, i, buffer_bytes(&layout->cell), &owed);
		}
	}
	for (size_t i = 0; i < layout->columns; i++)
		if (columns[i].type == KTR_BAR && !cells[i].is_null)
			add_bar(layout, i, cells[i].number);
	if (is_faint)
		outlet_style(layout->outlet, STYLE_PLAIN);
	buffer_add_char(&layout->outlet->text, '\n');
	for (size_t i = 0; i < layout->columns && !layout->table->is_glance && !is_faint; i++)
		if (columns[i].type == KTR_STACK && !(columns[i].flags & KTR_HIDDEN) &&
		    !cells[i].is_null)
			add_stack(layout, &cells[i]);
}

static void add_head(struct layout *layout)
{
	struct outlet *outlet = layout->outlet;
	size_t owed = 0;

	outlet_style(outlet, STYLE_DIM);
	for (size_t i = 0; i < layout->columns; i++) {
		if (layout->widths[i]) {
			format_cell(layout, KTR_TEXT,
				    &(struct cell){.text = layout->table->columns.items[i].title});
			add_cell(layout, i, buffer_bytes(&layout->cell), &owed);
		}
	}
	outlet_style(outlet, STYLE_PLAIN);
	buffer_add_char(&outlet->text, '\n');
}

static struct layout layout_of(struct outlet *outlet, const struct table *table, bool is_ticks)
{
	return (struct layout){outlet, table, is_ticks, table_rows_within(table, table->text_limit),
			       MIN(table->columns.count, MOST_TEXT_COLUMNS)};
}

void fit_table_text(struct fitted_table *fitted)
{
	struct outlet outlet = {OUTLET_KEEPS, .width = fitted->width};
	struct layout layout = layout_of(&outlet, &fitted->table, fitted->is_ticks);

	fit(&layout);
	memcpy(fitted->widths, layout.widths, sizeof(layout.widths));
	buffer_free(&layout.cell);
}

void render_fitted_rows(struct outlet *outlet, const struct fitted_table *fitted, size_t first,
			size_t count)
{
	struct layout layout = layout_of(outlet, &fitted->table, fitted->is_ticks);

	memcpy(layout.widths, fitted->widths, sizeof(layout.widths));
	layout.first_row = layout.run_start = first;
	/* Bars are scaled within a run, which may have begun above. */
	array_each (column, &fitted->table.columns)
		while (column->type == KTR_BAR && first < layout.rows &&
		       continues_run(&layout, layout.run_start))
			layout.run_start--;
	add_head(&layout);
	for (size_t row = first; row < MIN(first + count, layout.rows); row++)
		add_row(&layout, row);
	buffer_free(&layout.cell);
}

void render_table_text(struct outlet *outlet, const struct table *table, bool is_ticks)
{
	USE_UTF8_LOCALE;
	struct layout layout = layout_of(outlet, table, is_ticks);
	size_t unshown = table->rows.count - layout.rows;

	if (table->is_nested) {
		render_nested_table_text(outlet, table, is_ticks);
		return;
	}
	outlet_style(outlet, STYLE_BOLD);
	add_wrapped(outlet, table->title);
	buffer_add_text(&outlet->text, is_ticks ? " (times in ticks)" : "");
	outlet_style(outlet, STYLE_PLAIN);
	buffer_add_text(&outlet->text, layout.rows ? "\n" : ": none\n");
	if (!layout.rows)
		return;
	fit(&layout);
	add_head(&layout);
	for (size_t row = 0; row < layout.rows && outlet_flush_if_full(outlet); row++)
		add_row(&layout, row);
	if (unshown && !table->is_glance && !table->has_fixed_limit) {
		outlet_style(outlet, STYLE_DIM);
		buffer_printf(&outlet->text, "... and %s more (--top N)\n",
			      show_count(unshown).text);
		outlet_style(outlet, STYLE_PLAIN);
	}
	outlet->text.failed |= layout.cell.failed;
	buffer_free(&layout.cell);
}

bool table_has_figures(const struct table *table)
{
	array_each (row, &table->rows)
		for (size_t i = table->columns.count > 1; i < table->columns.count; i++)
			if (!row->cells[i].is_null)
				return true;
	return false;
}

void render_warnings_text(struct outlet *outlet, const struct results *results)
{
	array_each (warning, &results->warnings) {
		outlet_style(outlet, STYLE_ALERT);
		buffer_add_text(&outlet->text, "warning: ");
		outlet_style(outlet, STYLE_PLAIN);
		add_wrapped(outlet, *warning);
		buffer_add_char(&outlet->text, '\n');
	}
}

void render_results_text(struct outlet *outlet, const struct results *results)
{
	const char *gap = "";

	array_each (section, &results->sections) {
		array_each (table, &section->tables) {
			if (table != section->tables.items && !table_has_figures(*table))
				continue;
			buffer_add_text(&outlet->text, gap);
			render_table_text(outlet, *table, results->is_ticks);
			gap = "\n";
		}
		buffer_add_text(&outlet->text,
				section->notes.count && section->tables.count > 1 ? "\n" : "");
		array_each (note, &section->notes) {
			add_wrapped(outlet, *note);
			buffer_add_char(&outlet->text, '\n');
		}
	}
}
