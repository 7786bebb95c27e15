/*
 * An example analysis: how often each task forks, and how long it sleeps at a time.
 *
 *   cc -shared -fPIC $(pkg-config --cflags ktr) naps.c -o naps.so
 *   ktr record --plugin ./naps.so --run naps make
 *   ktr report --plugin ./naps.so --run naps
 */
#include <ktr/plugin.h>

enum {
	FORKS
};

struct state {
	struct ktr_tally *tasks;
};

static void on_fork(void *context, const struct ktr_event *event)
{
	struct state *state = context;
	struct ktr_row *row = ktr_tally_row(state->tasks, NULL, NULL, ktr_event_task(event),
					    ktr_event_cpu(event), NULL);

	row->sums[FORKS]++;
}

static void on_offcpu(void *context, const struct ktr_span *span)
{
	struct state *state = context;

	ktr_tally_span(state->tasks, NULL, NULL, span);
}

static void start(struct ktr_run *run, void *context)
{
	struct state *state = context;

	/* A row for each thread, unless --by asks for something else. */
	state->tasks = ktr_tally_new(run, "pid", true);
	ktr_on_event(run, "sched:sched_process_fork", on_fork);
	ktr_on_span(run, "offcpu", on_offcpu);
}

static void finish(struct ktr_run *run, void *context)
{
	static const struct ktr_column columns[] = {
		{"", NULL, KTR_GROUP},
		{"forks", "FORKS", KTR_COUNT},
		{"", "NAPS", KTR_STATS, KTR_SORTS},
		{0},
	};
	struct state *state = context;
	struct ktr_table *table =
		ktr_table_new(run, "naps", "Forks and naps", columns, state->tasks);

	for (const struct ktr_row *row = NULL; (row = ktr_tally_next(state->tasks, row));) {
		ktr_put_group(table, row->group);
		ktr_put_number(table, row->sums[FORKS]);
		ktr_put_stats(table, row->stats);
	}
}

static const struct ktr_need needs[] = {
	{"sched:sched_switch"},
	{"sched:sched_process_fork", KTR_OPTIONAL},
	{0},
};

KTR_PLUGIN(.name = "naps", .summary = "forks and times off the CPU, by task", .needs = needs,
	   .state_size = sizeof(struct state), .start = start, .finish = finish);
