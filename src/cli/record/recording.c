#include "cli/record/recording.h"

#include <stdatomic.h>

#include "base/escape.h"
#include "capture/signals.h"
#include "cli/record/destination.h"
#include "cli/terminal.h"
#include "tracefs/tracedir.h"

/* Passes everything to the file, then to the live reader. Either may be NULL. */
struct tee {
	struct sink sink;
	struct sink *file, *live;
	_Atomic bool live_has_failed;
	struct error live_failure;
};

/* The reader's failure is no reason to spoil the file: end as if by request. */
static int lose_reader(struct tee *tee, const struct error *failure)
{
	if (!atomic_exchange(&tee->live_has_failed, true)) {
		tee->live_failure = *failure;
		kill(getpid(), SIGTERM);
	}
	return 0;
}

static bool has_reader(const struct tee *tee)
{
	return tee->live && !tee->live_has_failed;
}

static int tee_meta(struct sink *sink, struct meta *news, struct error *err)
{
	struct tee *tee = container_of(sink, struct tee, sink);

	if (tee->file && sink_meta(tee->file, news, err))
		return -1;
	return has_reader(tee) && sink_meta(tee->live, news, err) ? lose_reader(tee, err) : 0;
}

static int tee_batch(struct sink *sink, const struct batch *batch, struct error *err)
{
	struct tee *tee = container_of(sink, struct tee, sink);

	if (tee->file) {
		tee->file->hurry = sink->hurry;
		if (sink_batch(tee->file, batch, err))
			return -1;
	}
	if (has_reader(tee))
		tee->live->hurry = sink->hurry;
	return has_reader(tee) && sink_batch(tee->live, batch, err) ? lose_reader(tee, err) : 0;
}

static int tee_watermark(struct sink *sink, uint64_t ts, struct error *err)
{
	struct tee *tee = container_of(sink, struct tee, sink);

	if (tee->file && sink_watermark(tee->file, ts, err))
		return -1;
	return has_reader(tee) && sink_watermark(tee->live, ts, err) ? lose_reader(tee, err) : 0;
}

static void show_progress(void *context, const struct capture_totals *totals)
{
	const struct sink *file = context;

	show_status("recording: %.1f s, %s events, %s, %s lost (Ctrl-C ends it)",
		    (double)totals->elapsed_ns / NS_PER_S, show_count(totals->events).text,
		    show_size(file ? file->bytes_written : 0).text,
		    show_count(totals->lost + totals->lost_stacks).text);
}

static bool has_one_built_in_analysis(const struct recording_settings *settings)
{
	return settings->analyses.count == 1 &&
	       built_in_plugin_named(settings->analyses.items[0]) &&
	       !settings->plugin_files.count && !plan_samples(&settings->plan);
}

static const char *view_for(const struct plan *plan)
{
	const struct tracer_settings *tracer = &plan->tracer;

	if (plan_has_graph(plan))
		return "--graph";
	if (tracer->only.count || (tracer->name && !strcmp(tracer->name, "function")) ||
	    plan_has_probes(plan))
		return "--functions";
	if (plan->needs.count)
		return "--summary";
	return plan_samples(plan) ? "--profile" : "";
}

struct shown recording_view(const struct recording_settings *settings)
{
	struct shown view;

	if (has_one_built_in_analysis(settings))
		snprintf(view.text, sizeof(view.text), "--%s", settings->analyses.items[0]);
	else
		snprintf(view.text, sizeof(view.text), "%s", view_for(&settings->plan));
	return view;
}

static void say_closing_lines(const struct recording_settings *settings,
			      const struct recording_use *use,
			      const struct destination *destination)
{
	const struct plan *plan = &settings->plan;
	const struct capture_totals *totals = &use->totals;

	say_losses(
		totals,
		TEXT("Make it larger than the %s for each CPU with -b, or record less with %s.",
		     show_size(totals->buffer_bytes).text,
		     plan->tracer.name || plan->tracer.roots.count ? "-l, -n or -g" : "-f or -v"));
	if (use->no_file)
		return;
	say_saved(destination, totals,
		  use->next_view ? use->next_view : recording_view(settings).text);
}

static int record(struct capture *capture, struct tee *tee, struct destination *destination,
		  struct recording_use *use, struct error *err)
{
	struct capture_watcher watcher = {use->no_status_line ? NULL : show_progress, tee->file,
					  .is_live = use->live};

	if (capture_start(capture, &tee->sink, err) ||
	    (tee->file && destination_publish(destination, err)))
		return destination_explain(destination, err);
	int status = capture_run(capture, &watcher, &use->totals, err);

	if (!use->no_status_line)
		clear_status();
	if (status)
		return destination_explain(destination, err);
	if (tee->file && destination_finish(destination, err))
		return -1;
	if (has_reader(tee) && sink_finish(tee->live, &tee->live_failure))
		tee->live_has_failed = true;
	return 0;
}

/* The kernel gives this out as text only, so it is a result as it stands. */
static bool print_worst_case(struct capture *capture, const struct plan *plan)
{
	CLEANUP(buffer_free) struct buffer out = {0};
	const char *text = capture_worst_case(capture);

	if (text)
		escape_lines_for_terminal(&out, bytes_of(text));
	fputs(buffer_text(&out), plan->output_to_stderr ? stderr : stdout);
	return text;
}

static int print_plan(const struct recording_settings *settings, const struct recording_use *use,
		      struct error *err)
{
	CLEANUP(buffer_free) struct buffer text = {0};

	if (capture_describe(&settings->plan, false, &terminal_warnings, &text, err))
		return -1;
	fputs(buffer_text(&text), stdout);
	if (!use->no_file)
		printf("output   %s\n", settings->output);
	return EXIT_DONE;
}

int recording_run(const struct recording_settings *settings, struct recording_use *use,
		  struct error *err)
{
	static const struct sink_ops tee_ops = {tee_meta, tee_batch, tee_watermark};
	CLEANUP(destination_close) struct destination destination = {0};

	if (settings->dry_run)
		return print_plan(settings, use, err);
	struct capture *capture = capture_open(&settings->plan, &terminal_warnings, err);

	if (!capture)
		return -1;
	int failed = use->no_file ? 0 : destination_open(&destination, settings->output, err);
	struct tee tee = {.sink.ops = &tee_ops, .file = destination.sink, .live = use->live};

	failed = failed || record(capture, &tee, &destination, use, err);
	bool has_worst_case = !failed && print_worst_case(capture, &settings->plan);
	int status = capture_close(capture);

	if (failed || destination_convert(&destination, err))
		return -1;
	say_closing_lines(settings, use, &destination);
	if (!use->totals.events && !has_worst_case && !plan_covers_machine(&settings->plan))
		say("none of this happened in the tasks that were recorded; -a records all tasks");
	if (!tee.live_has_failed)
		return status;
	*err = tee.live_failure;
	return -1;
}
