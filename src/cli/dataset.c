#include "cli/dataset.h"

#include <signal.h>

#include "session/terminal.h"

#define MOST_NOTES_SAID 10

/* The views that take no value have their tables without being asked. */
static bool describe_view_flag(const struct ktr_plugin *plugin, struct flag *flag)
{
	flag->value = plugin->argument;
	flag->help = "add the tables of this view of 'ktr report'";
	return plugin->argument;
}

const struct flag table_flags[] = {
	{0, "span", "SPAN", "explain this span in causes; a START..END is also added to spans",
	 add_text, offsetof(struct table_settings, spans)},
	{0, "top", "N", "explain the N longest spans (1), and keep N rows of a view's table",
	 set_count, offsetof(struct table_settings, top)},
	{0, "stacks", NULL, "keep the waits of locks and of causes apart by stack", set_true,
	 offsetof(struct table_settings, stacks)},
	{.apply = add_text,
	 .offset = offsetof(struct table_settings, runs),
	 .of_analysis = describe_view_flag},
	{0},
};

bool tables_are_shaped(const struct table_settings *settings)
{
	return settings->runs.count || settings->spans.count || settings->top || settings->stacks;
}

void table_settings_free(struct table_settings *settings)
{
	strings_free(&settings->runs);
	strings_free(&settings->spans);
}

static int prepare(void *context, struct source *source, struct error *err)
{
	return input_prepare(((struct opened_dataset *)context)->input, source, err);
}

static bool before_read(void *context, const struct source *source)
{
	struct opened_dataset *opened = context;
	sigset_t pending;

	if (source && !opened->hides_progress) {
		opened->input->source = source;
		input_show_progress(opened->input);
	}
	return !opened->heeds_interrupts || sigpending(&pending) || !sigismember(&pending, SIGINT);
}

int open_dataset(struct opened_dataset *opened, const struct table_settings *settings,
		 char *const *paths, size_t count, struct error *err)
{
	struct input *input = opened->input;
	struct dataset *dataset = &opened->dataset;

	array_each (span, &settings->spans)
		if (strcmp(*span, "thread") != 0 &&
		    registry_check_span(dataset->registry, *span, err))
			return error_context(err, "--span");
	if (count && input->path)
		return fail_usage(err, "-i names one trace\nGive several without it.");
	if (!count && input_choose_path(input, &(struct arguments){0}, err))
		return -1;
	input->path = count ? paths[0] : input->path;
	dataset->selection = &input->selection;
	dataset->options.sysroot = input->sysroot;
	dataset->options.vmlinux = input->vmlinux;
	dataset->options.top = settings->top;
	dataset->options.stacks = settings->stacks;
	dataset->runs = &settings->runs;
	dataset->spans = &settings->spans;
	dataset->prepare = prepare;
	dataset->before_read = before_read;
	dataset->context = opened;
	return dataset_open(dataset, count ? paths : (char *const *)&input->path, MAX(count, 1),
			    err);
}

static void say_some(const struct dataset *dataset, const struct notes *notes, const char *prefix,
		     const char *what)
{
	CLEANUP(strings_free) struct strings lines = {0};
	size_t most = dataset->traces.count > 1 ? MOST_NOTES_SAID : SIZE_MAX;

	notes_word(notes, dataset->traces.count > 1, &lines);
	size_t said = MIN(lines.count, most), unsaid = notes->in_order.count - said;

	for (size_t i = 0; i < said; i++)
		say("%s%s", prefix, lines.items[i]);
	if (unsaid)
		say("and %s more %s%s", show_count(unsaid).text, what, plural(unsaid));
}

void say_notes(struct opened_dataset *opened, bool were_shown)
{
	struct dataset *dataset = &opened->dataset;

	if (!were_shown)
		say_some(dataset, &dataset->notes, "", "note");
	say_some(dataset, &dataset->warnings, "warning: ", "warning");
	opened->input->has_warnings |= dataset->warnings.in_order.count > 0;
	notes_free(&dataset->notes);
	notes_free(&dataset->warnings);
}

static int verdict_on_one(struct opened_dataset *opened, struct trace *trace, struct error *err)
{
	struct source counted;

	if (dataset_look_at(&opened->dataset, trace, &counted, err))
		return -1;
	opened->input->source = &counted;
	int status = input_verdict(opened->input, err);

	opened->input->source = NULL;
	return status;
}

int dataset_verdict(struct opened_dataset *opened, struct error *err)
{
	const struct dataset *dataset = &opened->dataset;
	size_t incomplete = 0, damaged = 0;

	if (dataset->traces.count == 1)
		return verdict_on_one(opened, dataset->traces.items, err);
	clear_status();
	array_each (trace, &dataset->traces) {
		array_each (remark, &trace->remarks)
			say("%s: %s", trace->path, *remark);
		array_each (fault, &trace->faults)
			say("warning: %s: %s", trace->path, *fault);
		incomplete += trace->is_incomplete;
		damaged += trace->faults.count > 0;
	}
	if (incomplete)
		say("warning: %s of the %s traces missed events while recording\n"
		    "The tables traces and losses say which, and when.",
		    show_count(incomplete).text, show_count(dataset->traces.count).text);
	return damaged || (opened->input->strict && (incomplete || opened->input->has_warnings))
		       ? EXIT_PARTIAL
		       : EXIT_DONE;
}

void close_dataset(struct opened_dataset *opened)
{
	dataset_free(&opened->dataset);
}
