#include "capture/stack_tracer.h"

#include <poll.h>

#include "base/io.h"
#include "capture/command/workload.h"
#include "capture/setup/tracer.h"
#include "tracefs/switches.h"

/* An absolute path serves as a file of any tracedir, and so of the journal. */
#define SWITCH "/proc/sys/kernel/stack_tracer_enabled"
#define FILTER "stack_trace_filter"
#define MAX_SIZE "stack_max_size"

struct run {
	const struct plan *plan;
	const struct warnings *warnings;
	int signals;
	struct tracedir *top;
	struct journal *journal;
	struct tracer functions;
	struct workload workload;
};

static struct tracedir *open_top(struct error *err)
{
	AUTO(tracedir_close) struct tracedir *top = tracedir_open_top(err);

	if (!top || tracedir_has(top, MAX_SIZE))
		return take(top);
	fail(err, "this kernel has no stack tracer\nIt must be built with CONFIG_STACK_TRACER.");
	return NULL;
}

/* After a reset, the file still has the stack that the size was of. */
static int read_deepest(const struct tracedir *top, struct buffer *text, struct error *err)
{
	uint64_t size;

	if (tracedir_read_number(top, MAX_SIZE, &size, err))
		return -1;
	return size ? tracedir_read(top, "stack_trace", text, err) : 0;
}

int stack_tracer_read(struct buffer *text, struct error *err)
{
	AUTO(tracedir_close) struct tracedir *top = open_top(err);

	return top ? read_deepest(top, text, err) : -1;
}

int stack_tracer_switch(bool on, struct error *err)
{
	AUTO(tracedir_close) struct tracedir *top = open_top(err);

	if (!top || (on && switches_allow_functions(err)))
		return -1;
	return tracedir_write(top, SWITCH, on ? "1" : "0", err);
}

int stack_tracer_reset(struct error *err)
{
	AUTO(tracedir_close) struct tracedir *top = open_top(err);

	return top ? tracedir_write(top, MAX_SIZE, "0", err) : -1;
}

/* The kernel has one, and no result can be put back. */
static int check_unused(const struct run *run, struct error *err)
{
	CLEANUP(strings_free) struct strings filter = {0};
	uint64_t is_on, size;

	if (tracedir_read_number(run->top, SWITCH, &is_on, err) ||
	    tracedir_read_number(run->top, MAX_SIZE, &size, err) ||
	    (tracedir_has(run->top, FILTER) && tracedir_read_words(run->top, FILTER, &filter, err)))
		return -1;
	if (is_on || size)
		return fail(
			err,
			"the stack tracer %s\n"
			"'ktr stack' shows what it has found; 'ktr stack --stop --reset' frees it.",
			is_on ? "is on already" : "holds an earlier result");
	if (filter.count)
		return fail(err, "someone has set " FILTER ", so calls would be missed\n"
				 "Empty that file, or use it as it is with 'ktr stack --start'.");
	return 0;
}

static int set_filter(const struct run *run, struct error *err)
{
	if (run->functions.awaited.count)
		return fail(err, "the module %s is not loaded", run->functions.awaited.items[0]);
	if (run->functions.only.count && journal_will_write(run->journal, FILTER, "", err))
		return -1;
	array_each (word, &run->functions.only)
		if (tracedir_append(run->top, FILTER, *word, err))
			return -1;
	return 0;
}

static int turn_on(const struct run *run, struct error *err)
{
	AUTO(journal_unlock) int lock = journal_lock_shared_settings(run->journal, err);

	if (lock < 0 || check_unused(run, err) ||
	    journal_will_write(run->journal, MAX_SIZE, "0", err) || set_filter(run, err))
		return -1;
	return journal_set(run->journal, SWITCH, "1", err);
}

/* Returns COMMAND's status. */
static int await_end(struct run *run)
{
	struct workload *workload = &run->workload;
	uint64_t limit = run->plan->duration_ns, started = monotonic_ns();

	for (;;) {
		struct stop_signal stop = signals_take(run->signals);
		uint64_t left = limit - MIN(monotonic_ns() - started, limit);

		if (!stop.number && workload->pid && workload_has_ended(workload))
			return workload_wait(workload);
		if (stop.number || (limit && !left))
			return workload->pid ? workload_end(workload, stop, run->warnings) : 0;
		poll(&(struct pollfd){run->signals, POLLIN}, 1,
		     limit ? (int)MIN(left / NS_PER_MS + 1, 1000) : -1);
	}
}

static void run_free(struct run *run)
{
	workload_free(&run->workload);
	journal_undo(run->journal, run->warnings);
	tracer_free(&run->functions);
	tracedir_close(run->top);
	close_at(&run->signals);
	signals_unblock();
}

int stack_tracer_run(const struct plan *plan, struct buffer *text, const struct warnings *warnings,
		     struct error *err)
{
	CLEANUP(run_free) struct run run = {plan, warnings, signals_open(err)};
	struct workload *workload = &run.workload;

	if (run.signals < 0 || !(run.top = open_top(err)) || switches_allow_functions(err) ||
	    tracer_check(&run.functions, plan, run.top, err) ||
	    (plan->command && workload_find(workload, plan->command, plan->user, err)))
		return -1;
	journal_sweep(run.top, SWEEP_DEAD, warnings);
	workload->placement = plan->placement;
	if (!(run.journal = journal_open(run.top, err)) || turn_on(&run, err) ||
	    (plan->command && (workload_fork(workload, -1, plan->output_to_stderr, err) ||
			       workload_release(workload, err))))
		return -1;
	int status = await_end(&run);

	return tracedir_write(run.top, SWITCH, "0", err) || read_deepest(run.top, text, err)
		       ? -1
		       : status;
}
