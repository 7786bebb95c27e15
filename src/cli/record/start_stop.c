/* start, save, stop and extract: the kernel's buffer alone. */
#include "capture/started.h"
#include "cli/record/commands.h"
#include "cli/record/flags.h"
#include "config.h"
#include "session/destination.h"
#include "session/patience.h"
#include "session/rescue.h"
#include "session/snapshot_file.h"
#include "session/terminal.h"
#include "tracefs/ring.h"

static int run_start(void *data, const struct arguments *arguments, struct error *err)
{
	struct recording_settings *settings = data;
	struct plan *plan = &settings->plan;
	CLEANUP(buffer_free) struct buffer text = {0};

	if (plan_samples(plan))
		return fail_usage(err, "a profile needs a process to take its samples\n"
				       "Use 'ktr record --profile'.");
	if (plan->duration_ns)
		return fail_usage(err, "-d needs a process to keep the time\nUse 'ktr record -d'.");
	if (recording_settle(settings, arguments->words, arguments->whole, err))
		return -1;
	if (plan_selects_calls(plan))
		return fail_usage(err, "-f on a probe needs a process to pair entries and returns\n"
				       "Use 'ktr record', with --last to keep only the latest.");
	plan->perf.profile_hz = 0;
	if (settings->dry_run) {
		if (capture_describe(plan, true, &terminal_warnings, &text, err))
			return -1;
		fputs(buffer_text(&text), stdout);
		return EXIT_DONE;
	}
	int status = saved_start(plan, &terminal_warnings, err);

	if (status >= 0)
		say("the kernel is recording, and keeps the latest events\nNext: ktr stop%s",
		    HAVE_READER ? "; or to leave it going, ktr show or ktr save" : "");
	return status;
}

const struct command start_command = {
	.name = "start",
	.summary = "let the kernel record by itself, keeping the latest events",
	.usage = "[WHAT] [WHO] [HOW] [[--] COMMAND...]",
	.description =
		"Sets tracing going and exits, after COMMAND if there is one. The kernel keeps as\n"
		"many of the latest events as fit in -b, until 'ktr stop' saves them. No process\n"
		"stays, so there is no profile, and stacks are ftrace's own.",
	.examples = "ktr start -e sched -e irq -b 64M\tThen, once the fault has shown itself:\n"
		    "ktr stop -o fault.ktr",
	.groups = (const struct flag_group[]){WHAT_GROUPS(0), WHO_AND_HOW_GROUPS(0), {0}},
	.first_word_ends_options = true,
	.settings_size = sizeof(struct recording_settings),
	.run = run_start,
	.free_settings = recording_settings_free,
};

struct save_settings {
	struct recording_settings recording; /* for -o, and the placement */
	const char *instance;
	bool snapshot;
};

static const char *output_of(const struct save_settings *settings)
{
	return settings->recording.output ? settings->recording.output : DEFAULT_RECORDING;
}

/* Reading takes the events from the kernel, so the file must be there to stay, and have a copy. */
static int make_file(struct saved *saved, struct destination *destination, struct error *err)
{
	destination->keeps_copy = true;
	if (rescue_check_room(destination, saved_size(saved), err) ||
	    destination_begin(destination, err) || destination_publish(destination, err))
		return error_hint(err,
				  "The kernel still has all the events: run this command again.");
	return 0;
}

static int drain(struct saved *saved, struct destination *destination,
		 struct capture_totals *totals, const char *next_step, struct error *err)
{
	if (!saved_write(saved, destination->sink, totals, err) &&
	    !sink_finish(destination->sink, err))
		return 0;
	destination_explain(destination, err);
	return error_hint(err, "The kernel still has what was not read: %s.", next_step);
}

static int read_kernel(struct saved *saved, struct destination *destination,
		       struct capture_totals *totals, struct error *err)
{
	return make_file(saved, destination, err)
		       ? -1
		       : drain(saved, destination, totals, "run this command again", err);
}

static int save_or_rescue(struct destination *destination, const char *name, struct error *err)
{
	if (!destination_save(destination, err))
		return 0;
	return destination->is_saved ? -1 : rescue(destination, name, err);
}

static int stop(const struct plan *plan, struct destination *destination,
		struct capture_totals *totals, struct error *err)
{
	AUTO(saved_close) struct saved *saved = saved_open_started(plan, &terminal_warnings, err);

	if (!saved)
		return -1;
	int found = rescue_take_up(destination, saved_name(saved), &totals->events, err);
	bool failed = found ? found < 0
			    : read_kernel(saved, destination, totals, err) ||
				      save_or_rescue(destination, saved_name(saved), err);

	if (destination->is_saved) {
		save_snapshot(plan, saved_name(saved), destination_path(destination), NULL);
		saved_forget(saved);
	}
	return failed ? -1 : 0;
}

static int conclude(int result, const struct destination *destination,
		    const struct capture_totals *totals)
{
	end_if_stuck(-1);
	if (result)
		return -1;
	say_losses(NULL, totals, "The latest were kept. A larger buffer reaches further back.");
	say_saved(destination, totals, "");
	return EXIT_DONE;
}

static int run_stop(void *data, const struct arguments *arguments, struct error *err)
{
	struct save_settings *settings = data;
	struct plan *plan = &settings->recording.plan;
	CLEANUP(destination_close) struct destination destination = {0};
	struct capture_totals totals = {0};

	if (expect_no_words("stop", arguments, err) || plan_place(plan, false, err) ||
	    destination_open(&destination, output_of(settings), err))
		return -1;
	return conclude(stop(plan, &destination, &totals, err), &destination, &totals);
}

const struct command stop_command = {
	.name = "stop",
	.summary = "save what 'ktr start' has recorded, and clean up",
	.usage = "[-o FILE]",
	.description =
		"Ends the recording that 'ktr start' began, saves it, and restores the kernel.",
	.examples = "ktr stop\tSave to trace.ktr.\nktr stop -o trace.dat\tSave for KernelShark.",
	.groups = (const struct flag_group[]){{"Options", output_flags},
					      {NULL, placement_flags},
					      {0}},
	.settings_size = sizeof(struct save_settings),
	.run = run_stop,
	.free_settings = recording_settings_free,
};

static int run_save(void *data, const struct arguments *arguments, struct error *err)
{
	struct save_settings *settings = data;
	struct plan *plan = &settings->recording.plan;
	CLEANUP(destination_close) struct destination destination = {0};
	struct capture_totals totals = {0};
	struct error failure;

	if (expect_no_words("save", arguments, err) || plan_place(plan, false, err) ||
	    destination_open(&destination, output_of(settings), err))
		return -1;
	/* Each file is the only copy of its events, so none may take another's place. */
	destination.ktr.is_numbered = !settings->recording.output;
	struct saved *saved = started_interrupt(plan, &terminal_warnings, err);

	if (!saved)
		return conclude(-1, &destination, &totals);
	int result = make_file(saved, &destination, err);

	/* Tracing stays off, or it would overwrite the rest. */
	if (!result && drain(saved, &destination, &totals, "'ktr stop' saves that", err)) {
		saved_close(saved);
		return conclude(-1, &destination, &totals);
	}
	int is_on = started_go_on(saved, !result, &failure);

	/* Tracing goes on, however long the disk or the reader takes. */
	saved_close(saved);
	result = conclude(result ? -1 : save_or_rescue(&destination, NULL, err), &destination,
			  &totals);
	if (is_on < 0)
		say("the recording could not go on: %s", failure.message);
	else if (!is_on)
		say("tracing is off, as it was: 'ktr resume' turns it on");
	return !result && is_on < 0 ? EXIT_FAILED : result;
}

const struct command save_command = {
	.name = "save",
	.summary = "save what 'ktr start' has recorded so far, and let it go on",
	.usage = "[-o FILE]",
	.description =
		"Moves the events that the kernel holds to a file. Tracing pauses meanwhile, and\n"
		"then goes on with an empty buffer, so the next 'ktr save' or 'ktr stop' has what\n"
		"came after this one. Without -o, the files are trace-1.ktr, trace-2.ktr and so on.",
	.examples = "ktr save -o first.ktr\tKeep this incident, and wait for the next.",
	.groups = (const struct flag_group[]){{"Options", output_flags},
					      {NULL, placement_flags},
					      {0}},
	.settings_size = sizeof(struct save_settings),
	.run = run_save,
	.free_settings = recording_settings_free,
};

/* trace-cmd's users extract after `stop`, which would put an empty file in place of the saved one.
 */
static int refuse_empty(const char *name, struct error *err)
{
	AUTO(tracedir_close) struct tracedir *top = tracedir_open_top(err);
	AUTO(tracedir_close)
	struct tracedir *instance = top && name ? tracedir_open_instance(top, name, err) : NULL;
	const struct tracedir *dir = name ? instance : top;
	struct setting tracer;
	uint64_t entries;

	if (!dir || ring_count_entries(dir, &entries, err) ||
	    tracedir_read_setting(dir, "current_tracer", &tracer, err))
		return -1;
	/* A latency tracer keeps its worst case elsewhere. */
	if (entries || strcmp(tracer.text, "nop") != 0)
		return 0;
	return fail(err,
		    "the %s buffer is empty, so nothing was saved\n"
		    "What 'ktr start' records is saved by 'ktr stop'.",
		    name ? name : "top-level");
}

static int run_extract(void *data, const struct arguments *arguments, struct error *err)
{
	struct save_settings *settings = data;
	struct plan *plan = &settings->recording.plan;
	CLEANUP(destination_close) struct destination destination = {0};
	struct capture_totals totals = {0};

	if (expect_no_words("extract", arguments, err) || plan_place(plan, false, err) ||
	    (!settings->snapshot && refuse_empty(settings->instance, err)) ||
	    destination_open(&destination, output_of(settings), err))
		return -1;
	struct saved *saved = saved_open_instance(plan, settings->instance, settings->snapshot,
						  arguments->whole, &terminal_warnings, err);
	int result = saved ? read_kernel(saved, &destination, &totals, err) : -1;

	/* Tracing goes on, however long the disk or the reader takes. */
	saved_close(saved);
	return conclude(result ? -1 : save_or_rescue(&destination, NULL, err), &destination,
			&totals);
}

static const struct flag extract_flags[] = {
	{'B', "instance", "INSTANCE", "this instance, and not the top level", set_text,
	 offsetof(struct save_settings, instance)},
	{'s', "snapshot", NULL, "its snapshot buffer", set_true,
	 offsetof(struct save_settings, snapshot)},
	{0, "syscall-buffers", NULL,
	 "keep the start of what each write holds, where the kernel copied that", set_true,
	 offsetof(struct save_settings, recording.plan.syscall_buffers)},
	{0},
};

const struct command extract_command = {
	.name = "extract",
	.summary = "save a buffer that was set up by hand or at boot",
	.usage = "[-B INSTANCE] [-s] [-o FILE]",
	.description =
		"Moves the events of a trace buffer to a file. Tracing pauses meanwhile, and then\n"
		"goes on as it was set up, with an empty buffer.",
	.examples = "ktr extract\tSave the top-level buffer, as after booting with trace_event=.\n"
		    "ktr extract -B wifi -o wifi.ktr\tSave /sys/kernel/tracing/instances/wifi.",
	.groups = (const struct flag_group[]){{"Options", extract_flags},
					      {NULL, output_flags},
					      {NULL, placement_flags},
					      {0}},
	.settings_size = sizeof(struct save_settings),
	.run = run_extract,
	.free_settings = recording_settings_free,
};
