/* System calls by name, with their errors. */
#include <ktr/plugin.h>
#include <string.h>

#define HIGHEST_ERROR 4095
#define FIRST_RESTART 512

enum {
	ERRORS
};

struct state {
	struct ktr_run *run;
	struct ktr_tally *calls, *errors;
	struct ktr_worst *worst;
	uint64_t presumed;
};

/* The kernel's own codes for a call that a signal interrupted never reach the program. */
static const char *name_error(struct ktr_run *run, int code)
{
	static const char *const restarts[] = {"ERESTARTSYS", "ERESTARTNOINTR", "ERESTARTNOHAND",
					       "ENOIOCTLCMD", "ERESTART_RESTARTBLOCK"};
	size_t restart = code - FIRST_RESTART;
	const char *name = restart < sizeof(restarts) / sizeof(*restarts) ? restarts[restart]
									  : strerrorname_np(code);

	return name ? name : ktr_format(run, "%d", code);
}

static void on_syscall(void *context, const struct ktr_span *span)
{
	struct state *state = context;
	struct ktr_row *row = ktr_tally_span(state->calls, span->name, NULL, span);
	const char **result = ktr_worst_offer(state->worst, span);
	bool failed = span->result < 0 && span->result >= -HIGHEST_ERROR;

	state->presumed += span->is_name_presumed;
	if (result)
		*result = failed ? name_error(state->run, (int)-span->result)
				 : ktr_format(state->run, "%lld", (long long)span->result);
	if (!failed)
		return;
	row->sums[ERRORS]++;
	ktr_tally_row(state->errors, span->name, name_error(state->run, (int)-span->result),
		      span->task, span->cpu, span->label)
		->sums[ERRORS]++;
}

static void start(struct ktr_run *run, void *context)
{
	*(struct state *)context = (struct state){
		run, ktr_tally_merging(ktr_tally_new(run, NULL, true)),
		ktr_tally_merging(ktr_tally_new(run, NULL, true)), ktr_worst_new(run)};
	ktr_on_span(run, "syscall", on_syscall);
}

static void make_errors(struct ktr_run *run, struct state *state)
{
	static const struct ktr_column columns[] = {
		{"name", "SYSCALL", KTR_TEXT},
		{"", NULL, KTR_GROUP},
		{"error", "ERROR", KTR_TEXT},
		{"count", "COUNT", KTR_COUNT, KTR_SORTS},
		{0},
	};
	struct ktr_table *table = ktr_table_new(run, "errors", "Errors", columns, state->errors);

	ktr_table_limit(table, 10);
	for (const struct ktr_row *row = NULL; (row = ktr_tally_next(state->errors, row));) {
		ktr_put_text(table, row->key);
		ktr_put_group(table, row->group);
		ktr_put_text(table, row->subkey);
		ktr_put_number(table, row->sums[ERRORS]);
	}
}

static void finish(struct ktr_run *run, void *context)
{
	static const struct ktr_column columns[] = {
		{"name", "SYSCALL", KTR_TEXT},
		{"", NULL, KTR_GROUP},
		{"", "CALLS", KTR_STATS, KTR_SORTS},
		{"errors", "ERRORS", KTR_COUNT},
		{"unpaired", "UNPAIRED", KTR_COUNT, KTR_UNLESS_ZERO | KTR_WIDE},
		{0},
	};
	struct state *state = context;
	struct ktr_table *table =
		ktr_table_new(run, "syscalls", "System calls", columns, state->calls);
	uint64_t unpaired = 0;

	for (const struct ktr_row *row = NULL; (row = ktr_tally_next(state->calls, row));) {
		ktr_put_text(table, row->key);
		ktr_put_group(table, row->group);
		ktr_put_stats(table, row->stats);
		ktr_put_number(table, row->sums[ERRORS]);
		ktr_put_number(table, row->unpaired);
		unpaired += row->unpaired;
	}
	make_errors(run, state);
	ktr_worst_table(state->worst, "worst_syscalls", "Longest calls", "result");
	ktr_note_unpaired(run, unpaired, "call");
	if (state->presumed)
		ktr_note(
			run,
			"For %llu call%s, the trace does not show whether the program was 32-bit. The names are those of a 64-bit one.",
			(unsigned long long)state->presumed, state->presumed == 1 ? "" : "s");
}

static const struct ktr_need needs[] = {
	{"raw_syscalls:sys_enter", KTR_ALTERNATIVE},   {"raw_syscalls:sys_exit", KTR_OPTIONAL},
	{"syscalls", KTR_ALTERNATIVE | KTR_READ_ONLY}, {"task:task_newtask", KTR_OPTIONAL},
	{"sched:sched_process_exec", KTR_OPTIONAL},    {0},
};

KTR_PLUGIN(.name = "syscalls", .summary = "system calls by name: time, percentiles and errors",
	   .needs = needs, .state_size = sizeof(struct state), .start = start, .finish = finish,
	   .help = "system calls, with their errors", .record_help = "system calls",
	   .in_summary = KTR_SUMMARY_MIDDLE, .tab = "System calls");
