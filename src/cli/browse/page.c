#include "cli/browse/page.h"

#include "base/io.h"
#include "base/units.h"
#include "cli/tui/console.h"
#include "render/fitting.h"
#include "result/pack.h"

#define MOMENT_NS (100 * NS_PER_MS)
#define LINES_AHEAD 5000

struct outline *pane_outline(struct pane *pane)
{
	return pane_is_grid(pane) ? &pane->grid.outline : &pane->box.outline;
}

void pane_filter(struct pane *pane, const char *filter)
{
	if (pane_is_grid(pane))
		grid_filter(&pane->grid, filter);
	else
		textbox_filter(&pane->box, filter);
}

struct pane *page_add_pane(struct page *page, enum pane_kind kind, const char *name,
			   const char *title)
{
	AUTO(free) struct pane *pane = calloc(1, sizeof(*pane));

	if (!pane || !array_add(&page->panes, pane)) {
		buffer_add_text(&page->messages, "out of memory\n");
		return NULL;
	}
	*pane = (struct pane){kind, name, title};
	return take(pane);
}

struct pane *page_front(const struct page *page)
{
	return page->panes.count ? page->panes.items[page->front] : NULL;
}

static struct pane *front_feed(const struct page *page)
{
	struct pane *pane = page_front(page);

	return pane && pane->kind == PANE_FEED ? pane : NULL;
}

/* A feed is read only a little beyond the screen, so a graph of any size opens at once. */
static bool wants_frames(const struct page *page)
{
	const struct pane *feed = front_feed(page);
	const struct outline *outline = feed ? &feed->box.outline : NULL;

	return page->child.pid && (!feed || outline->follows_end ||
				   outline->shown.count < outline->cursor + LINES_AHEAD ||
				   (page->landing.has_span && !page->landed));
}

static bool is_filtering(const struct page *page)
{
	return page_front(page) && textbox_is_behind(&page_front(page)->box);
}

bool page_is_busy(const struct page *page)
{
	return !page->is_held && (is_filtering(page) || wants_frames(page));
}

int page_awaits(const struct page *page)
{
	if (!page_is_busy(page))
		return -1;
	return is_filtering(page) ? CONSOLE_NO_WAIT : page->child.frames;
}

static void add_table(struct page *page, const struct section *section, const struct table *table)
{
	const char *only = words_value(&page->words, "table"),
		   *sort = words_value(&page->words, "sort");
	bool is_main = table == section->tables.items[0];
	bool is_named = only && !strcmp(only, table->name);
	bool is_printed =
		(is_main || table_has_figures(table)) && !is_list_of_explained(section, table);
	struct pane *pane = !table->is_glance && (is_printed || is_named)
				    ? page_add_pane(page, PANE_TABLE, table->name, NULL)
				    : NULL;

	if (!pane)
		return;
	pane->section = section;
	pane->grid.sort = sort && (only ? is_named : is_main) ? table->sorted_by : 0;
	grid_show(&pane->grid, table, page->results.is_ticks);
	if (page->panes.count == 1)
		outline_go_to(&pane->grid.outline, page->landing.row);
	if (is_named)
		page->front = page->panes.count - 1;
}

static void take_results(struct page *page, struct bytes packed)
{
	struct error err;

	page->arena.err = &err;
	if (setjmp(page->arena.escape))
		buffer_printf(&page->messages, "%s\n", err.message);
	else
		page->results = results_unpack(&page->arena, packed);
	page->arena.err = NULL;
	if (page->summary.size)
		page_add_pane(page, PANE_SUMMARY, "summary", "Summary");
	array_each (section, &page->results.sections)
		array_each (table, &section->tables)
			add_table(page, section, *table);
}

static void take_frame(struct page *page, enum frame_type type, struct bytes content)
{
	if (type == FRAME_PROGRESS && content.size) {
		page->rewinds += (uint8_t)*content.data < page->percent;
		page->percent = (uint8_t)*content.data;
	} else if (type == FRAME_SUMMARY) {
		buffer_add(&page->summary, content.data, content.size);
	} else if (type == FRAME_RESULTS) {
		take_results(page, content);
	} else if (type == FRAME_GRAPH) {
		feed_start_graph(page, content);
	} else if (type == FRAME_LINE) {
		feed_add(page, content);
	}
}

/* A refresh goes through all the lines, so the more there are, the more are read before the next.
 */
static void read_frames(struct page *page)
{
	const struct pane *feed = front_feed(page);
	size_t lines = feed ? feed->box.outline.nodes.count : 0;
	uint64_t deadline = monotonic_ns() + MOMENT_NS + 50 * (uint64_t)lines;
	enum frame_type type;
	struct bytes content;
	ssize_t got;

	while ((got = child_read(&page->child, deadline)) > 0) {
		while (child_next_frame(&page->child, &type, &content))
			take_frame(page, type, content);
		feed = front_feed(page);
		if (feed && feed->box.outline.nodes.count > lines + lines / 4 + LINES_AHEAD)
			break;
	}
	if (got < 0)
		page->status = child_finish(&page->child, &page->messages);
	if (feed && feed->box.error && page->child.pid) {
		child_kill(&page->child);
		page->was_stopped = true;
	}
}

void page_work(struct page *page)
{
	if (!is_filtering(page))
		read_frames(page);
	if (front_feed(page))
		feed_refresh(page, front_feed(page));
	else if (is_filtering(page))
		textbox_refresh(&page_front(page)->box);
}

void page_interrupt(struct page *page)
{
	struct pane *feed = front_feed(page);

	if (feed) {
		page->is_held = true;
		feed->box.outline.follows_end = false;
		return;
	}
	child_kill(&page->child);
	page->was_stopped = true;
	buffer_add_text(&page->messages,
			"Stopped before the end. To run it again, press : and Enter.\n");
}

static bool is_anything(const char *name)
{
	return true;
}

static bool is_not_the_panes(const char *name)
{
	return strcmp(name, "table") != 0 && strcmp(name, "sort") != 0;
}

static bool has_several_tables(const struct page *page)
{
	const struct results *results = &page->results;

	return page->panes.count > 1 || results->sections.count > 1 ||
	       results->sections.items[0].tables.count > 1;
}

void page_command(const struct page *page, struct words *words)
{
	const struct pane *pane = page_front(page);
	char *const *typed = page->words.list.items;
	const struct grid *grid = pane && pane->kind == PANE_TABLE && !strcmp(typed[1], "report")
					  ? &pane->grid
					  : NULL;

	words_add(words, typed[0], typed[1], NULL);
	words_copy(words, &page->words, grid ? is_not_the_panes : is_anything);
	if (grid && has_several_tables(page))
		words_add(words, "--table", grid->table->name, NULL);
	if (grid && grid->sort)
		words_add(words, "--sort", grid->table->columns.items[grid->sort - 1].name, NULL);
}

static void add_note(struct outlet *outlet, const char *note)
{
	add_wrapped(outlet, note);
	buffer_add_char(&outlet->text, '\n');
}

void page_notes(const struct page *page, struct outlet *outlet)
{
	const struct pane *pane = page_front(page);
	CLEANUP(buffer_free) struct buffer message = {0};

	for (struct bytes rest = buffer_bytes(&page->messages), line; bytes_next_line(&rest, &line);
	     message.size = 0) {
		buffer_add(&message, line.data, line.size);
		add_note(outlet, buffer_text(&message));
	}
	if (pane && pane->section)
		array_each (note, &pane->section->notes)
			add_note(outlet, *note);
	/* An analysis may have nothing but notes. */
	array_each (section, &page->results.sections)
		for (size_t i = 0; !section->tables.count && i < section->notes.count; i++)
			add_note(outlet, section->notes.items[i]);
}

void page_free(struct page *page)
{
	if (!page)
		return;
	child_kill(&page->child);
	array_each (pane, &page->panes) {
		grid_free(&(*pane)->grid);
		textbox_free(&(*pane)->box);
		free(*pane);
	}
	array_free(&page->panes);
	feed_free(page);
	words_free(&page->words);
	buffer_free(&page->messages);
	buffer_free(&page->summary);
	arena_free(&page->arena);
	free(page);
}
