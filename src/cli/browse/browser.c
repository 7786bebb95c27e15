#include "cli/browse/browser.h"

struct page *browser_page(const struct browser *browser)
{
	return browser->pages.items[browser->pages.count - 1];
}

static struct page *add_page(struct browser *browser, struct words *words)
{
	AUTO(free) struct page *page = calloc(1, sizeof(*page));

	if (!page || words->failed || !array_add(&browser->pages, page)) {
		(void)fail_memory(&browser->complaint);
		words_free(words);
		return NULL;
	}
	page->words = *words;
	*words = (struct words){0};
	return take(page);
}

static void close_page(struct browser *browser)
{
	page_free(browser->pages.items[--browser->pages.count]);
}

/* Runs a command, and puts its page in front. Takes the words over. NULL after a complaint. */
static struct page *open_page(struct browser *browser, struct words *words)
{
	struct page *page = add_page(browser, words);
	struct relay relay = {{.width = browser->width}, browser->input, browser->source};

	if (page && child_start(&page->child, &page->words, relay, &browser->complaint)) {
		close_page(browser);
		return NULL;
	}
	return page;
}

/* The menu knows the plugins of the page that it was opened from. */
static void load_plugins(struct browser *browser, const struct page *page)
{
	struct error ignored;

	registry_fill(&browser->registry, NULL, &ignored);
	for (struct option_words option = {0}; words_next(&page->words, &option);)
		if (!strcmp(option.name, "plugin"))
			registry_load(&browser->registry, option.value, &ignored);
}

static void open_aside(struct browser *browser, int key)
{
	struct page *below = browser_page(browser);
	struct subject subject = subject_at_cursor(browser);
	struct words words = {0};

	if (key == 'i' && !subject.row)
		return;
	page_command(below, &words);
	struct page *page = add_page(browser, &words);

	if (!page)
		return;
	page->is_aside = true;
	if (key == '?')
		aside_help(page);
	else if (key == 'n')
		aside_notes(page, below, browser->width);
	else if (key == 'i')
		aside_details(page, &subject, below->results.is_ticks, browser->width);
	else
		aside_menu(page, browser);
}

static void follow_lead(struct browser *browser, int key)
{
	struct subject subject = subject_at_cursor(browser);

	for (const struct lead *lead = leads; lead->key; lead++) {
		struct landing landing = {0};
		struct words words = {0};

		if (lead->key != key)
			continue;
		if (!lead->applies(&subject)) {
			(void)fail(&browser->complaint, "%s", lead->lack);
			return;
		}
		lead->follow(browser, &subject, &words, &landing);
		struct page *page = open_page(browser, &words);

		if (page)
			page->landing = landing;
	}
}

static int check_command(const struct words *words, struct error *err)
{
	const struct command *command =
		words->list.count < 2 ? NULL : command_named(words->list.items[1]);

	if (command != &report_command && command != &why_command && command != &whatif_command)
		return fail(err, "Only ktr report, ktr why and ktr whatif can be shown here");
	if (words_value(words, "format"))
		return fail(err, "--format is for a shell; q quits, and prints the command");
	return 0;
}

/* A line that cannot be run stays, to be corrected. */
static void run_typed(struct browser *browser)
{
	CLEANUP(words_free) struct words words = {0};
	struct pane *pane = page_front(browser_page(browser));

	if (words_parse(&words, buffer_text(&browser->command.text), &browser->complaint) ||
	    check_command(&words, &browser->complaint)) {
		browser->command.label = ":";
		return;
	}
	if (pane && pane->kind == PANE_MENU)
		close_page(browser);
	struct page *page = open_page(browser, &words);

	if (page) {
		page->is_typed = true;
		load_plugins(browser, page);
	}
}

static void edit_command(struct browser *browser)
{
	CLEANUP(words_free) struct words words = {0};
	CLEANUP(buffer_free) struct buffer line = {0};

	page_command(browser_page(browser), &words);
	words_quote(&words, &line);
	buffer_add_char(&line, ' ');
	prompt_open(&browser->command, ":", buffer_bytes(&line));
}

static void choose_view(struct browser *browser)
{
	CLEANUP(buffer_free) struct buffer line = {0};
	bool is_whole = menu_command(browser, &line);

	if (line.size)
		prompt_open(&browser->command, is_whole ? NULL : ":", buffer_bytes(&line));
	if (line.size && is_whole)
		run_typed(browser);
}

int browser_enter_key(struct browser *browser, const struct subject *subject)
{
	struct pane *pane = page_front(browser_page(browser));

	if (subject->view)
		return 'o';
	if (pane && outline_can_fold(pane_outline(pane)))
		return ' ';
	if (subject->span && subject->has_start)
		return 'w';
	if (subject->function && (!subject->row || subject->is_call || subject->is_profiled))
		return 'c';
	return subject->row ? 'i' : 0;
}

static void go_back(struct browser *browser)
{
	struct pane *pane = page_front(browser_page(browser));

	if (pane && pane_outline(pane)->filter.size)
		pane_filter(pane, "");
	else if (browser->pages.count > 1)
		close_page(browser);
}

static bool press_on_pane(struct browser *browser, int key)
{
	struct page *page = browser_page(browser);
	struct pane *pane = page_front(page);
	size_t count = page->panes.count;

	if (!pane)
		return false;
	if ((key == PRESS_TAB || key == PRESS_BACK_TAB) && count == 1 && pane->kind == PANE_SUMMARY)
		summary_jump(&pane->box, key == PRESS_TAB);
	else if (key == PRESS_TAB || key == PRESS_BACK_TAB)
		page->front = (page->front + (key == PRESS_TAB ? 1 : count - 1)) % count;
	else if (key == '/')
		prompt_open(&browser->filter, "/", buffer_bytes(&pane_outline(pane)->filter));
	else if (key == PRESS_ENTER && pane->kind == PANE_MENU)
		choose_view(browser);
	else
		return pane_is_grid(pane) ? grid_press(&pane->grid, key)
					  : textbox_press(&pane->box, key);
	return true;
}

static void press_on_page(struct browser *browser, int key)
{
	struct page *page = browser_page(browser);
	bool is_busy = page_is_busy(page);

	page->is_held = false;
	if (key == CONTROL('c') && is_busy)
		page_interrupt(page);
	else if (key == 'q' || key == CONTROL('c'))
		browser->has_quit = true;
	else if (key == PRESS_ESCAPE || key == PRESS_ERASE)
		go_back(browser);
	else if (key == ':')
		edit_command(browser);
	else if (key == '?' || key == 'n' || key == 'i' || key == 'v')
		open_aside(browser, key);
	else if (!press_on_pane(browser, key))
		follow_lead(browser, key);
}

void browser_press(struct browser *browser, int key)
{
	struct pane *pane = page_front(browser_page(browser));

	browser->complaint.message[0] = '\0';
	if (browser->command.label) {
		if (prompt_press(&browser->command, key) == PROMPT_ENTERED)
			run_typed(browser);
	} else if (browser->filter.label) {
		enum prompt_outcome outcome = prompt_press(&browser->filter, key);

		if (pane && (outcome == PROMPT_EDITED || outcome == PROMPT_CANCELLED))
			pane_filter(pane, buffer_text(&browser->filter.text));
	} else if (key == PRESS_ENTER && pane && pane->kind != PANE_MENU) {
		struct subject subject = subject_at_cursor(browser);

		press_on_page(browser, browser_enter_key(browser, &subject));
	} else {
		press_on_page(browser, key);
	}
}

int browser_start(struct browser *browser, struct words *words, struct error *err)
{
	struct page *page = open_page(browser, words);

	if (!page) {
		*err = browser->complaint;
		return -1;
	}
	page->is_typed = true;
	load_plugins(browser, page);
	return 0;
}

void browser_free(struct browser *browser)
{
	while (browser->pages.count)
		close_page(browser);
	array_free(&browser->pages);
	registry_free(&browser->registry);
	prompt_free(&browser->filter);
	prompt_free(&browser->command);
}
