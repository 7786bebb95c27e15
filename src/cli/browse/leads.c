/* From a subject to the commands that say more about it. */
#include "cli/browse/browser.h"

#include "base/units.h"
#include "cli/habits.h"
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

static void begin(const struct browser *browser, struct words *words, option_test *is_kept)
{
	words_add(words, "ktr", "report", browser->input->path, NULL);
	words_copy(words, &browser_page(browser)->words, is_kept);
}

void add_typed_selection(const struct browser *browser, struct words *words)
{
	struct page *const *typed = &browser->pages.items[browser->pages.count - 1];

	while (!(*typed)->is_typed)
		typed--;
	words_copy(words, &(*typed)->words, is_of_selection);
}

void begin_view(const struct browser *browser, const char *command, struct words *words)
{
	words_add(words, "ktr", command, browser->input->path, NULL);
	add_typed_selection(browser, words);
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
