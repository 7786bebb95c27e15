/* The summary as `ktr report --summary` prints it, with a note on each line of where it leads. */
#include "cli/browse/page.h"

#include "render/fitting.h"

static void add_line(struct textbox *box, enum line_style style, struct bytes text,
		     struct summary_note note)
{
	textbox_add(box, NO_NODE,
		    (struct textbox_line){style, text, {(const char *)&note, sizeof(note)}});
}

/* Its rows are its last lines, one each. */
static void add_glance(struct textbox *box, const struct results *results, size_t index,
		       unsigned width)
{
	const struct section *section = &results->sections.items[index];
	const struct table *table = section->tables.items[0];
	struct outlet outlet = {OUTLET_KEEPS, .width = width};
	struct bytes rest, line;

	textbox_add(box, NO_NODE, (struct textbox_line){.text = bytes_of("")});
	render_table_text(&outlet, table, results->is_ticks);
	rest = buffer_bytes(&outlet.text);
	for (size_t left = count_lines(rest); bytes_next_line(&rest, &line); left--) {
		bool is_row = left <= table->rows.count;

		add_line(
			box, is_row ? LINE_PLAIN : LINE_BOLD, line,
			(struct summary_note){index, is_row ? table->rows.count - left : SIZE_MAX});
	}
	outlet.text.size = 0;
	render_results_text(&outlet,
			    &(struct results){{&(struct section){.notes = {section->notes.items,
									   section->notes.count}},
					       1}});
	for (rest = buffer_bytes(&outlet.text); bytes_next_line(&rest, &line);)
		add_line(box, LINE_DIM, line, (struct summary_note){index, SIZE_MAX});
	buffer_free(&outlet.text);
}

static bool starts_rows(struct textbox *box, uint32_t node)
{
	struct bytes noted = textbox_get(box, node).note;
	struct summary_note note = {.row = SIZE_MAX};

	if (noted.size == sizeof(note))
		memcpy(&note, noted.data, sizeof(note));
	return !note.row;
}

void summary_jump(struct textbox *box, bool goes_on)
{
	struct outline *outline = &box->outline;
	size_t count = outline->shown.count;

	for (size_t step = 1; step <= count; step++) {
		uint32_t node =
			outline->shown
				.items[(outline->cursor + (goes_on ? step : count - step)) % count];

		if (starts_rows(box, node)) {
			outline_go_to(outline, node);
			return;
		}
	}
}

void summary_fit(struct page *page, struct pane *pane, unsigned width)
{
	struct textbox *box = &pane->box;
	CLEANUP(buffer_free) struct buffer filter = {0};
	uint32_t at = outline_at(&box->outline);
	bool has_glances = false;

	if (width == page->summary_width)
		return;
	buffer_add_text(&filter, buffer_text(&box->outline.filter));
	textbox_free(box);
	textbox_add_text(box, LINE_PLAIN, buffer_bytes(&page->summary), (struct bytes){0});
	array_each (section, &page->results.sections) {
		if (section->tables.count && section->tables.items[0]->is_glance) {
			add_glance(box, &page->results, section - page->results.sections.items,
				   width);
			has_glances = true;
		}
	}
	if (!has_glances)
		textbox_add_text(box, LINE_PLAIN,
				 bytes_of("\nNo analysis applies to these events; e lists them."),
				 (struct bytes){0});
	textbox_filter(box, buffer_text(&filter));
	if (page->summary_width)
		outline_go_to(&box->outline, at);
	else
		summary_jump(box, true);
	box->outline.scroll = 0;
	page->summary_width = width;
}
