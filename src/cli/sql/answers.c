#include "cli/sql/sql.h"
#include "render/info.h"
#include "render/json.h"
#include "views/describe.h"

static struct answers *answers_of(struct row_sink *sink)
{
	return container_of(sink, struct answers, sink);
}

/* A pager takes Ctrl-C for itself, so it must not start while there is nothing to show. */
static void open_screen(struct rows_renderer *renderer)
{
	struct answers *answers = container_of(renderer, struct answers, renderer);

	/* What is printed as it is read would run into the status line. */
	answers->opened->hides_progress = true;
	screen_open(&answers->screen, &answers->options);
}

static void start(struct row_sink *sink, char *const *names, size_t count)
{
	struct answers *answers = answers_of(sink);

	answers->screen = (struct screen){{-1, answers->options.format}};
	answers->renderer =
		(struct rows_renderer){&answers->screen.outlet, open_screen, names, count};
	array_each (trace, &answers->opened->dataset.traces)
		answers->renderer.is_ticks |= trace->is_ticks;
	rows_start(&answers->renderer);
}

static bool add_row(struct row_sink *sink, const struct typed_datum *values)
{
	return rows_add(&answers_of(sink)->renderer, values);
}

static void add_notes(struct buffer *out, const char *key, const struct notes *notes,
		      bool names_files)
{
	CLEANUP(strings_free) struct strings lines = {0};

	out->failed |= !notes_word(notes, names_files, &lines);
	json_open(out, key, '[');
	array_each (line, &lines)
		json_text(out, NULL, *line);
	buffer_add_char(out, ']');
}

static int add_trace_info(struct buffer *out, struct dataset *dataset, struct error *err)
{
	CLEANUP(trace_info_free) struct trace_info info = {0};
	struct source counted;

	if (dataset_look_at(dataset, dataset->traces.items, &counted, err) ||
	    describe_trace(&counted, &info, err))
		return -1;
	buffer_add_text(out, ",\n");
	json_trace_info(out, "trace", &info);
	return 0;
}

static int close_json(struct buffer *out, struct dataset *dataset, struct error *err)
{
	buffer_add_text(out, ",\n");
	add_notes(out, "notes", &dataset->notes, dataset->traces.count > 1);
	add_notes(out, "warnings", &dataset->warnings, dataset->traces.count > 1);
	if (dataset->traces.count == 1 && add_trace_info(out, dataset, err))
		return -1;
	buffer_add_text(out, "}\n");
	return 0;
}

/* The JSON of a query that failed stays open, so that no program takes it for the whole. */
static int finish(struct row_sink *sink, int result, struct error *err)
{
	struct answers *answers = answers_of(sink);
	bool is_json = answers->options.format == OUTPUT_JSON;

	if (!result)
		rows_finish(&answers->renderer);
	if (!result && is_json)
		result = close_json(&answers->screen.outlet.text, &answers->opened->dataset, err);
	rows_free(&answers->renderer);
	result = screen_close(&answers->screen, result, err);
	say_notes(answers->opened, is_json || result);
	answers->opened->hides_progress = false;
	return result;
}

void answers_init(struct answers *answers, struct opened_dataset *opened,
		  struct screen_options options)
{
	*answers = (struct answers){{start, add_row, finish}, opened, options};
}
