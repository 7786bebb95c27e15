/* The pages that no command gives: the keys, the views, the notes, and a row in full. */
#include "cli/browse/browser.h"

#include "cli/tui/details.h"

enum {
	MENU_VIEW,
	MENU_SHOWS,
	MENU_COMMAND, /* the whole line, with a space at its end if it lacks a value */
	MENU_COLUMNS,
};

static const char help[] =
	"Enter        what the bottom line says: open, fold, why, callers or details\n"
	"Esc          take the filter off, or go back\n"
	"Tab          the next table; Shift-Tab the one before\n"
	"v            choose a view\n"
	":            edit the command, to add --by, --comm, --from or any other option\n"
	"\n"
	"↑ ↓, k j     move; also PgUp, PgDn, Home or g, and End or G\n"
	"← →, r       sort by another column, and reverse the order\n"
	"h l          scroll sideways\n"
	"/            keep the rows that have all these words; !WORD drops rows\n"
	"+ -, Space   unfold and fold; E and C do so for all\n"
	"\n"
	"c            a function's callers and callees\n"
	"s, a         its source lines, and its instructions\n"
	"t            its calls, as a graph\n"
	"w            why a span took so long; on a row of sums, the longest of them\n"
	"e            the events around a span, or those of a thread, or all\n"
	"i            the row in full, with its stack\n"
	"n            all warnings and notes\n"
	"\n"
	"Ctrl-C       stop reading, or quit\n"
	"q            quit, and print the command of the last view\n";

static void add_text_pane(struct page *page, const char *title, struct bytes text)
{
	struct pane *pane = page_add_pane(page, PANE_TEXT, NULL, title);

	if (!pane)
		return;
	textbox_add_text(&pane->box, LINE_PLAIN, text, (struct bytes){0});
	textbox_refresh(&pane->box);
}

void aside_help(struct page *page)
{
	add_text_pane(page, "Keys", bytes_of(help));
}

void aside_notes(struct page *page, const struct page *of, unsigned width)
{
	struct outlet notes = {OUTLET_KEEPS, .width = width};

	page_notes(of, &notes);
	add_text_pane(page, notes.text.size ? "Notes" : "Notes: none", buffer_bytes(&notes.text));
	buffer_free(&notes.text);
}

void aside_details(struct page *page, const struct subject *subject, bool is_ticks, unsigned width)
{
	struct pane *pane = page_add_pane(page, PANE_TEXT, NULL, "The row in full");

	page->weight = subject->weight;
	if (pane)
		row_add_details(&pane->box, subject->table, subject->row, is_ticks, width);
}

struct menu {
	const struct browser *browser;
	struct arena *arena;
	struct table *table;
	struct words words; /* of the next row */
	struct buffer line;
};

static void add_row(struct menu *menu, const char *view, const char *shows, const char *ending)
{
	struct table_row *row = arena_push(menu->arena, &menu->table->rows);

	menu->line.size = 0;
	words_quote(&menu->words, &menu->line);
	words_free(&menu->words);
	row->cells = arena_alloc(menu->arena, MENU_COLUMNS * sizeof(*row->cells));
	row->cells[MENU_VIEW].text = view;
	row->cells[MENU_SHOWS].text = shows ?: "";
	row->cells[MENU_COMMAND].text =
		arena_format(menu->arena, "%s%s", buffer_text(&menu->line), ending);
}

static void add_report(struct menu *menu, const char *view, const char *shows, const char *flags)
{
	begin_view(menu->browser, "report", &menu->words);
	add_row(menu, view, shows, flags);
}

/* By the first page, if that is a summary. */
static bool lacks_events(const struct browser *browser, const struct ktr_plugin *plugin)
{
	const struct page *first = browser->pages.items[0];

	array_each (section, &first->results.sections)
		if (!strcmp(section->name, plugin->name))
			return false;
	return first->summary.size && plugin->in_summary && !plugin->argument;
}

static void add_plugins(struct menu *menu, bool lacking)
{
	array_each (entry, &menu->browser->registry.entries) {
		const struct ktr_plugin *plugin = entry->plugin;
		const char *value = plugin->argument;
		bool is_built_in = built_in_plugin_named(plugin->name);

		if (lacks_events(menu->browser, plugin) != lacking)
			continue;
		begin_view(menu->browser, "report", &menu->words);
		add_view_flag(&menu->words, plugin->name, NULL);
		add_row(menu,
			arena_format(menu->arena, "%s%s%s", plugin->name, value ? " " : "",
				     value ?: ""),
			plugin->summary,
			!value        ? ""
			: is_built_in ? " "
				      : "=");
		menu->table->rows.items[menu->table->rows.count - 1].is_faint = lacking;
	}
}

static void fill_menu(struct menu *menu)
{
	static const struct ktr_column columns[MENU_COLUMNS] = {
		{"view", "VIEW", KTR_TEXT},
		{"shows", "SHOWS", KTR_TEXT},
		{"command", "", KTR_TEXT, KTR_HIDDEN}};
	const struct browser *browser = menu->browser;

	menu->table = arena_new(menu->arena, struct table);
	menu->table->title = "Views; the summary has found nothing for the dim ones";
	for (size_t i = 0; i < MENU_COLUMNS; i++)
		*arena_push(menu->arena, &menu->table->columns) = columns[i];
	add_report(menu, "summary", "what the trace holds, and the top of each view", " --summary");
	add_report(menu, "events", "every event, in order of time", "");
	add_report(menu, "graph", "nested calls with their durations", " --graph");
	add_plugins(menu, false);
	add_report(menu, "tree inverted", "each function above its callers", " --tree --invert");
	add_report(menu, "profile WEIGHT", "by wall, offcpu, critical, locks or another weight",
		   " --profile --weight ");
	if (meta_get(&browser->source->meta, META_INCIDENT_SPAN)) {
		begin_view(browser, "why", &menu->words);
		add_row(menu, "incident", "why the span that ended the recording took so long", "");
	}
	words_add(&menu->words, "ktr", "why", "-i", browser->input->path, NULL);
	add_typed_selection(browser, &menu->words);
	add_row(menu, "why SPAN", why_command.summary, " ");
	begin_view(browser, "whatif", &menu->words);
	add_row(menu, "whatif", whatif_command.summary, "");
	add_plugins(menu, true);
}

static bool try_to_fill_menu(struct menu *menu)
{
	if (setjmp(menu->arena->escape))
		return false;
	fill_menu(menu);
	return true;
}

void aside_menu(struct page *page, const struct browser *browser)
{
	struct menu menu = {browser, &page->arena};
	struct error err;

	page->arena.err = &err;
	struct pane *pane =
		try_to_fill_menu(&menu) ? page_add_pane(page, PANE_MENU, NULL, NULL) : NULL;

	page->arena.err = NULL;
	if (pane)
		grid_show(&pane->grid, menu.table, false);
	words_free(&menu.words);
	buffer_free(&menu.line);
}

bool menu_command(const struct browser *browser, struct buffer *out)
{
	const struct grid *grid = &page_front(browser_page(browser))->grid;
	const struct table_row *row = grid_row(grid, grid->outline.cursor);
	const char *line = row ? row->cells[MENU_COMMAND].text : "";

	buffer_add_text(out, line);
	return !ends_with(line, " ") && !ends_with(line, "=");
}
