/* Lays the page in front out as lines: its command, its tabs, the pane, notes, and the keys. */
#include "cli/browse/browser.h"

#include "base/escape.h"
#include "render/fitting.h"

#define MOST_COMMAND_LINES 3
#define WIDTH_FOR_WHOLE_GRAPH 100

/* What no option says is in a comment, so that the line can still be pasted. */
static void add_remarks(const struct page *page, struct buffer *out)
{
	struct pane *pane = page_front(page);
	const char *joint = "  # here ";

	if (pane && pane->grid.sort && strcmp(page->words.list.items[1], "report") != 0) {
		buffer_printf(out, "%ssorted", joint);
		joint = ", ";
	}
	if (pane && pane->grid.is_reversed) {
		buffer_printf(out, "%sreversed", joint);
		joint = ", ";
	}
	if (pane && pane_outline(pane)->filter.size)
		buffer_printf(out, "%sfiltered", joint);
}

static void draw_command(const struct page *page, struct area *area)
{
	CLEANUP(words_free) struct words words = {0};
	CLEANUP(buffer_free) struct buffer text = {0};
	CLEANUP(buffer_free) struct buffer shown = {0};
	size_t width = MAX(area->canvas->width, 1);

	page_command(page, &words);
	words_quote(&words, &text);
	if (!page->is_aside)
		add_remarks(page, &text);
	add_shortened(&shown, buffer_bytes(&text),
		      width * MIN(1 + area_height(area) / 8, MOST_COMMAND_LINES));
	for (struct bytes rest = buffer_bytes(&shown); rest.size;) {
		size_t size = bytes_of_columns(rest, width);

		area_add(area, LINE_PLAIN, (struct bytes){rest.data, size});
		rest = (struct bytes){rest.data + size, rest.size - size};
	}
}

/* Tabs leave at the left until the one in front is in view. */
static void draw_tabs(const struct page *page, struct area *area)
{
	CLEANUP(buffer_free) struct buffer line = {0};
	size_t front_end = SIZE_MAX;

	if (page->panes.count < 2)
		return;
	for (size_t first = 0; first <= page->front && front_end > area->canvas->width; first++) {
		line.size = 0;
		buffer_add_text(&line, first ? "…" : "");
		for (size_t i = first; i < page->panes.count; i++) {
			buffer_add_char(&line, i == page->front ? '[' : ' ');
			escape_for_terminal(&line, bytes_of(page->panes.items[i]->name));
			buffer_add_char(&line, i == page->front ? ']' : ' ');
			if (i == page->front)
				front_end = utf8_width(buffer_bytes(&line));
		}
	}
	area_add(area, LINE_DIM, buffer_bytes(&line));
}

static const char *word_for_key(int key)
{
	for (const struct lead *lead = leads; lead->key; lead++)
		if (lead->key == key)
			return lead->word;
	return key == ' ' ? "fold" : "details";
}

static void describe_leads(struct browser *browser, struct buffer *out)
{
	struct subject subject = subject_at_cursor(browser);
	int enter = browser_enter_key(browser, &subject);

	if (enter)
		buffer_printf(out, "  Enter %s", word_for_key(enter));
	for (const struct lead *lead = leads; lead->key; lead++)
		if (lead->word && lead->key != enter && lead->applies(&subject) &&
		    (lead->key != 'e' || subject.has_start))
			buffer_printf(out, "  %c %s", lead->key, lead->word);
}

static void describe_progress(const struct page *page, struct buffer *out)
{
	if (page_awaits(page) != page->child.frames || !page->child.pid)
		buffer_add_text(out, "Filtering");
	else
		buffer_printf(out, "Reading: %u%%", page->percent);
	if (page->rewinds)
		buffer_printf(out, " of pass %u", page->rewinds + 1);
	buffer_add_text(out, "  Ctrl-C stop  ");
}

/* The likeliest come first, and those that do not fit are left out whole. */
static void draw_keys(struct browser *browser, struct canvas *canvas)
{
	const struct page *page = browser_page(browser);
	const struct pane *pane = page_front(page);
	CLEANUP(buffer_free) struct buffer line = {0};

	if (page_is_busy(page))
		describe_progress(page, &line);
	buffer_add_text(&line, "q quit  ? help");
	buffer_add_text(&line, browser->pages.count > 1 ? "  Esc back" : "  v views");
	buffer_add_text(&line, browser->has_more_notes ? "  n notes" : "");
	if (pane && pane->box.outline.shift)
		buffer_add_text(&line, "  ←→ scroll");
	if (pane && pane->kind == PANE_MENU)
		buffer_add_text(&line, "  Enter open");
	else if (pane)
		describe_leads(browser, &line);
	buffer_add_text(&line, page->panes.count > 1 || (page->summary.size &&
							 page->results.sections.count > 1)
				       ? "  Tab table"
				       : "");
	if (pane && pane_is_grid(pane))
		grid_describe_keys(&pane->grid, &line);
	else if (pane)
		buffer_add_text(&line, "  / filter");
	buffer_add_text(&line, browser->pages.count > 1 ? "  v views  : edit" : "  : edit");
	while (utf8_width(buffer_bytes(&line)) > canvas->width &&
	       strstr(buffer_text(&line), "  ")) {
		do
			line.size--;
		while (line.data[line.size] != ' ' || line.data[line.size - 1] != ' ');
		line.size--;
	}
	canvas->draw(canvas->height - 1, LINE_BAR, buffer_bytes(&line));
}

/* On a narrow screen a graph starts scrolled to its durations, or it would show few of its calls.
 */
static void shift_graph(struct pane *pane, unsigned width)
{
	const char *head = buffer_text(&pane->box.head),
		   *duration = strstr(head, "        DURATION");

	if (!pane->was_drawn && duration && width < WIDTH_FOR_WHOLE_GRAPH)
		pane->box.outline.shift = duration - head;
}

static void draw_pane(struct page *page, struct pane *pane, struct area *area)
{
	if (pane->kind == PANE_SUMMARY)
		summary_fit(page, pane, area->canvas->width);
	shift_graph(pane, area->canvas->width);
	pane->was_drawn = true;
	if (pane_is_grid(pane))
		grid_draw(&pane->grid, area);
	else
		textbox_draw(&pane->box, area, pane->title,
			     pane->kind == PANE_FEED && (page->child.pid || page->was_stopped));
}

static void draw_complaint(const struct browser *browser, struct area *area)
{
	CLEANUP(buffer_free) struct buffer line = {0};

	escape_for_terminal(&line, bytes_of(browser->complaint.message));
	if (line.size && area_height(area))
		area->canvas->draw(--area->bottom, LINE_ALERT, buffer_bytes(&line));
}

static void draw_page(struct browser *browser, struct area *area)
{
	struct page *page = browser_page(browser);
	struct pane *pane = page_front(page);
	struct outlet notes = {OUTLET_KEEPS, .width = area->canvas->width};
	struct bytes text, line;

	draw_command(page, area);
	draw_tabs(page, area);
	draw_complaint(browser, area);
	page_notes(page, &notes);
	text = buffer_bytes(&notes.text);
	if (pane) {
		browser->has_more_notes = !area_add_notes(area, text);
		draw_pane(page, pane, area);
	} else {
		area_add(area, LINE_PLAIN, bytes_of(""));
		if (!text.size && !page->child.pid)
			text = bytes_of("It prints nothing.");
		browser->has_more_notes = count_lines(text) > area_height(area);
		while (bytes_next_line(&text, &line))
			area_add(area, LINE_PLAIN, line);
	}
	buffer_free(&notes.text);
}

void browser_draw(struct browser *browser, struct canvas *canvas)
{
	browser->width = canvas->width;
	draw_page(browser, &(struct area){canvas, 0, MAX(canvas->height, 1) - 1});
	if (browser->command.label || browser->filter.label)
		prompt_draw(browser->command.label ? &browser->command : &browser->filter, canvas);
	else
		draw_keys(browser, canvas);
}
