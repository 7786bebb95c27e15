#include "capture/setup/breaktrace.h"

#include <fnmatch.h>
#include <sys/utsname.h>

#include "base/programs.h"
#include "capture/ring/break_marks.h"
#include "capture/saved_state.h"
#include "capture/tasks.h"
#include "tracefs/events.h"
#include "tracefs/ring.h"
#include "tracefs/top_level.h"

#define PROGRAM "cyclictest"
#define STOP "traceoff:" BREAK_COUNT
#define CANNOT_STOP "cyclictest -b cannot stop this recording: %s"
/* More than these in the top level are someone's trace, which marks might overwrite. */
#define FEW_MARKS 64

static bool names_the_program(const struct setup *setup)
{
	const struct plan *plan = setup->plan;
	char comm[COMM_SIZE];

	for (char **word = plan->command; word && *word; word++)
		if (strstr(*word, "--tracemark"))
			return true;
	/* Under -a, --comm narrows only --when, and is not in the plan. */
	for (char **word = plan->command_line; word && *word; word++)
		if (plan->all_tasks && !plan->command && strstr(*word, PROGRAM))
			return true;
	array_each (pattern, &plan->comms)
		if (!fnmatch(*pattern, PROGRAM, 0))
			return true;
	array_each (process, &setup->targets.shared.processes)
		if (task_read_name((pid_t)*process, comm) && !strcmp(comm, PROGRAM))
			return true;
	return false;
}

static bool is_possible(const struct tracedir *top)
{
	return tracedir_has(top, event_file(MARKER_EVENT, "hist").path) &&
	       tracedir_has(top, "synthetic_events") && tracedir_has(top, "dynamic_events");
}

/* Other tracers can see the trigger and pin its event, so other machines are spared that. */
static bool machine_may_run_it(void)
{
	CLEANUP(strings_free) struct strings paths = {0};
	struct utsname kernel;

	return (!uname(&kernel) && strstr(kernel.version, "PREEMPT_RT")) ||
	       (find_in_path(PROGRAM, &paths) && paths.count);
}

static bool is_of_use(const struct setup *setup)
{
	return setup->top && (setup->purpose == SETUP_TO_LEAVE || setup->plan->is_flight) &&
	       (names_the_program(setup) ||
		(setup->targets.shared.whole_machine && machine_may_run_it()));
}

bool breaktrace_is_wanted(const struct setup *setup)
{
	return is_of_use(setup) && is_possible(setup->top);
}

static int add_top_trigger(const struct setup *setup, const char *name, struct error *err)
{
	struct event_file file = event_file(MARKER_EVENT, "trigger");
	const char *removal = BREAK_TRIGGER_REMOVAL(name);

	/* Removing it first shows that the kernel understands it, and so could undo it. */
	if (tracedir_append(setup->top, file.path, removal, err) ||
	    journal_will_append(setup->journal, file.path, removal, err))
		return -1;
	return tracedir_append(setup->top, file.path, removal + 1, err);
}

/* cyclictest stops the top level itself, and marks must not fail for want of their copy. */
static bool needs_stop(const struct setup *setup, const struct instance *instance)
{
	return !instance->is_borrowed && instance != &setup->markers;
}

static int record_in_place_of_mark(struct setup *setup, const struct tracedir *dir,
				   const char *event, struct error *err)
{
	uint64_t id;

	if (tracedir_read_number(dir, event_file(event, "id").path, &id, err) ||
	    tracedir_write(dir, event_file(event, "enable").path, "1", err))
		return -1;
	return meta_set_number(&setup->collector.news, META_BREAK_ID, id) ? 0 : fail_memory(err);
}

/* A recording of the top level, or of copies of its marks, has the mark itself. */
static int add_stops(struct setup *setup, const char *event, struct error *err)
{
	bool has_mark = false;

	for (size_t i = 0; i < setup->buffer_count; i++)
		has_mark |= !needs_stop(setup, setup->instances[i]);
	for (size_t i = 0; i < setup->buffer_count; i++) {
		const struct tracedir *dir = setup->instances[i]->dir;

		if (!needs_stop(setup, setup->instances[i]))
			continue;
		if (tracedir_append(dir, event_file(event, "trigger").path, STOP, err) ||
		    (!has_mark && record_in_place_of_mark(setup, dir, event, err)))
			return -1;
		has_mark = true;
	}
	return 0;
}

/* An earlier cyclictest has left it off, and a mark is refused while it is. */
static int let_marks_in(const struct tracedir *top, struct journal *journal,
			const struct warnings *warnings, struct error *err)
{
	uint64_t on, unread;

	if (tracedir_read_number(top, "tracing_on", &on, err))
		return -1;
	if (on)
		return journal_share_top_level(journal, err);
	if (ring_count_entries(top, &unread, err))
		return -1;
	if (unread <= FEW_MARKS && top_level_is_unused(top) &&
	    !journal_another_has_borrowed(journal))
		return journal_turn_top_level_on(journal, err);
	warn(warnings, CANNOT_STOP,
	     "the top-level buffer is off, and holds another tracer's setup or events");
	return 0;
}

static int arm(struct setup *setup, struct error *err)
{
	const char *name = TEXT("%s" BREAK_SUFFIX, journal_name(setup->journal));
	const char *event = TEXT("synthetic:%s", name);

	if (journal_add_dynamic_event(setup->journal, "dynamic_events", TEXT("synthetic/%s", name),
				      TEXT("s:%s unsigned long ip", name), err) ||
	    add_stops(setup, event, err) || add_top_trigger(setup, name, err) ||
	    (!setup->borrowed.dir &&
	     let_marks_in(setup->top, setup->journal, setup->warnings, err)))
		return -1;
	return meta_set(&setup->collector.news, META_BREAK_EVENT, bytes_of(event))
		       ? 0
		       : fail_memory(err);
}

void breaktrace_arm(struct setup *setup)
{
	struct error err;

	if (!is_of_use(setup) ||
	    !(is_possible(setup->top) ? arm(setup, &err)
				      : fail(&err, "the kernel lacks CONFIG_HIST_TRIGGERS")))
		return;
	if (names_the_program(setup))
		warn(setup->warnings, CANNOT_STOP, err.message);
}

int breaktrace_rearm(const struct saved *saved, struct error *err)
{
	const char *event = meta_get(&saved->collector.news, META_BREAK_EVENT);
	bool has_top = false;

	if (!event)
		return 0;
	struct event_file file = event_file(event, "trigger");

	for (size_t i = 0; i < saved->dir_count; i++) {
		const struct tracedir *dir = saved->dirs[i];

		has_top |= !*dir->name;
		if (*dir->name && break_has_stopped(dir, event) &&
		    (tracedir_append(dir, file.path, "!traceoff", err) ||
		     tracedir_append(dir, file.path, STOP, err)))
			return -1;
	}
	return has_top ? 0 : let_marks_in(saved->top, saved->journal, saved->warnings, err);
}
