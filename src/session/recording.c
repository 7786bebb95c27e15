#include "session/recording.h"

#include <fcntl.h>
#include <stdatomic.h>

#include "base/escape.h"
#include "capture/command/signals.h"
#include "session/destination.h"
#include "session/patience.h"
#include "session/relay.h"
#include "session/snapshot_file.h"
#include "session/terminal.h"
#include "tracefs/tracedir.h"

/* Passes everything to the file, then to the live reader. Either may be NULL. */
struct tee {
	struct sink sink;
	struct sink *file, *live;
	_Atomic bool live_has_failed;
	struct error live_failure;
};

struct run {
	const struct recording_settings *settings;
	struct recording_use *use;
	struct backlog *messages;
	struct warnings warnings;
	struct destination destination;
	struct sink *file_relay, *live_relay; /* where the file, or the live reader, is a pipe */
	struct tee tee;
	struct buffer worst_case;
};

/* The reader's failure is no reason to spoil the file: end as if by request. */
static int lose_reader(struct tee *tee, const struct error *failure)
{
	if (!atomic_exchange(&tee->live_has_failed, true)) {
		tee->live_failure = *failure;
		signals_request_stop();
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
	const struct run *run = context;
	const struct sink *file = run->destination.sink;

	show_status_by(
		run->messages, "recording: %.1f s, %s events, %s, %s lost (Ctrl-C ends it)",
		(double)totals->elapsed_ns / NS_PER_S, show_count(totals->events).text,
		show_size(file ? file->bytes_written : 0).text,
		show_count(totals->lost + totals->lost_stacks + relay_lost(run->file_relay)).text);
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

static void say_closing_lines(const struct run *run)
{
	const struct plan *plan = &run->settings->plan;
	const struct recording_use *use = run->use;
	struct capture_totals totals = use->totals;
	uint64_t unread = relay_lost(use->no_file ? run->live_relay : run->file_relay);
	const char *advice =
		TEXT("Make it larger than the %s for each CPU with -b, or record less with %s.",
		     show_size(totals.buffer_bytes).text,
		     plan->tracer.name || plan->tracer.roots.count ? "-l, -n or -g" : "-f or -v");

	say_losses(run->messages, &totals, advice);
	if (unread)
		warn(&run->warnings,
		     "lost %s event%s, as the output fell behind\n"
		     "A larger -b lets more wait for it, and a file has room for all.",
		     show_count(unread).text, plural(unread));
	totals.events -= MIN(unread, totals.events);
	if (!use->no_file)
		say_saved(&run->destination, &totals,
			  use->next_view ? use->next_view : recording_view(run->settings).text);
	if (!use->totals.events && !run->worst_case.size && !plan_covers_machine(plan))
		say_by(run->messages,
		       "none of this happened in the tasks that were recorded; -a records all tasks");
}

static int connect_sinks(struct run *run, struct error *err)
{
	static const struct sink_ops tee_ops = {tee_meta, tee_batch, tee_watermark};
	struct destination *destination = &run->destination;
	const struct recording_use *use = run->use;

	if (!use->no_file && !destination->ktr.is_open &&
	    destination_open(destination, run->settings->output, err))
		return -1;
	if (!use->no_file && destination_begin(destination, err))
		return -1;
	if ((destination->backlog &&
	     !(run->file_relay = relay_open(destination->sink, destination->backlog))) ||
	    (use->live_backlog && !(run->live_relay = relay_open(use->live, use->live_backlog))))
		return fail_memory(err);
	run->tee.sink.ops = &tee_ops;
	run->tee.file = run->file_relay ? run->file_relay : destination->sink;
	run->tee.live = run->live_relay ? run->live_relay : use->live;
	return 0;
}

static int record(struct run *run, struct capture *capture, struct error *err)
{
	struct recording_use *use = run->use;
	struct tee *tee = &run->tee;
	struct capture_watcher watcher = {use->no_status_line ? NULL : show_progress, run,
					  .is_live = use->live};

	if (connect_sinks(run, err) || capture_start(capture, &tee->sink, err) ||
	    (tee->file && destination_publish(&run->destination, err)))
		return -1;
	int status = capture_run(capture, &watcher, &use->totals, err);

	if (!use->no_status_line)
		clear_status_by(run->messages);
	if (status || (tee->file && sink_finish(tee->file, err)))
		return -1;
	if (has_reader(tee) && sink_finish(tee->live, &tee->live_failure))
		tee->live_has_failed = true;
	/* The kernel gives this out as text only, so it is a result as it stands. */
	if (capture_worst_case(capture))
		escape_lines_for_terminal(&run->worst_case, bytes_of(capture_worst_case(capture)));
	return 0;
}

/* The kernel is restored before anything that may take long. */
static int record_and_save(struct run *run, struct error *err)
{
	struct destination *destination = &run->destination;
	struct recording_use *use = run->use;
	struct error lesser;

	/* A stream has a thread, and the set-up must find all of ktr's own. */
	if (!use->no_file && is_stream(run->settings->output) &&
	    destination_open(destination, run->settings->output, err))
		return -1;
	struct capture *capture = capture_open(&run->settings->plan, &run->warnings, err);

	if (!capture)
		return -1;
	int failed = record(run, capture, err);

	if (!failed && capture_snapshot_owner(capture))
		save_snapshot(&run->settings->plan, capture_snapshot_owner(capture),
			      run->settings->output, run->messages);
	int status = capture_close(capture);

	if (failed && destination->backlog)
		await_reader(destination->backlog, &lesser);
	if (failed || (!use->no_file && destination_save(destination, err)))
		return destination_explain(destination, err);
	use->live_lost = relay_lost(run->live_relay);
	if (use->saved_file && destination->ktr.is_file)
		*use->saved_file = fcntl(destination->ktr.fd, F_DUPFD_CLOEXEC, 0);
	return status;
}

static void print_worst_case(struct run *run)
{
	if (run->settings->plan.output_to_stderr)
		send_text(run->messages, buffer_bytes(&run->worst_case));
	else
		fputs(buffer_text(&run->worst_case), stdout);
}

static void run_free(struct run *run)
{
	sink_free(run->file_relay);
	sink_free(run->live_relay);
	destination_close(&run->destination);
	buffer_free(&run->worst_case);
	if (!run->use->messages)
		backlog_close(run->messages);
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
	return 0;
}

int recording_run(const struct recording_settings *settings, struct recording_use *use,
		  struct error *err)
{
	CLEANUP(run_free) struct run run = {settings, use, use->messages};

	if (settings->dry_run)
		return print_plan(settings, use, err);
	if (!run.messages && !(run.messages = backlog_open(STDERR_FILENO, err)))
		return -1;
	run.warnings = warnings_by(run.messages);
	run.destination.messages = run.messages;
	int status = record_and_save(&run, err);

	if (!use->messages)
		end_if_stuck(use->screen ? use->screen : -1);
	if (run.worst_case.size)
		print_worst_case(&run);
	if (status >= 0)
		say_closing_lines(&run);
	if (!use->messages)
		await_text(run.messages);
	if (status < 0 || !run.tee.live_has_failed)
		return status;
	*err = run.tee.live_failure;
	return -1;
}
