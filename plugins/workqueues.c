/* Work items: how long each waited for a worker and how long it ran, by function and by queue. */
#include <string.h>

#include "deferred.h"
#include "reader.h"

#define QUEUED "workqueue:workqueue_queue_work"
#define STARTED "workqueue:workqueue_execute_start"
#define ENDED "workqueue:workqueue_execute_end"

/* The data of both kinds of span. */
struct item {
	const char *function;
	const char *queue; /* NULL if it was queued unseen */
	uint64_t queued_at;
	bool lacks_address;
};

struct fields {
	const struct ktr_field *work, *function;
};

struct state {
	struct ktr_run *run;
	/* Of `produce`. */
	struct ktr_spans *runs, *delays;
	struct fields queued, started, ended;
	const struct ktr_field *queue;
	/* Of `start`. */
	struct ktr_tally *functions, *queues;
	struct ktr_worst *worst_runs, *worst_delays;
	bool lacks_addresses;
};

static void on_queued(void *context, const struct ktr_event *event)
{
	struct state *state = context;
	const char *function = ktr_event_text(event, state->queued.function);
	uint64_t work = ktr_event_number(event, state->queued.work);
	struct ktr_open_span *delay = ktr_spans_begin(state->delays, event, work, function);

	*(struct item *)delay->data =
		(struct item){function, ktr_event_text(event, state->queue), ktr_event_time(event)};
	delay->is_in_doubt = !work;
}

/*
 * An item may free itself, and its memory be another worker's item before it ends. One of a BH
 * workqueue runs in a softirq, and so maybe on top of a worker's.
 */
static uint64_t run_key(const struct ktr_event *event, uint64_t work)
{
	return work ^ (uintptr_t)ktr_event_task(event) * 0x9e3779b97f4a7c15ULL;
}

static void on_started(void *context, const struct ktr_event *event)
{
	struct state *state = context;
	const char *function = ktr_event_text(event, state->started.function);
	uint64_t work = ktr_event_number(event, state->started.work);
	struct ktr_open_span *run =
		ktr_spans_begin(state->runs, event, run_key(event, work), function);
	struct ktr_open_span *delay = ktr_spans_find(state->delays, work);

	((struct item *)run->data)->lacks_address = !work;
	/* flush_work() slips its barrier in without an event. */
	if (!strcmp(function, "wq_barrier_func"))
		return;
	if (delay) {
		const struct item *item = delay->data;

		delay->task = run->task;
		delay->cpu = run->cpu;
		delay->is_in_doubt |= item->function != function;
		if (!delay->is_in_doubt &&
		    ktr_intact_since(state->run, KTR_ALL_CPUS, item->queued_at)) {
			*(struct item *)run->data = *item;
			run->label = delay->label;
		}
	}
	ktr_spans_end(state->delays, event, work, function);
}

static void on_ended(void *context, const struct ktr_event *event)
{
	struct state *state = context;
	uint64_t key = run_key(event, ktr_event_number(event, state->ended.work));
	bool needs_name = !ktr_spans_find(state->runs, key) && state->ended.function;

	ktr_spans_end(state->runs, event, key,
		      needs_name ? ktr_event_text(event, state->ended.function) : "[unknown]");
}

static struct fields fields_of(struct ktr_run *run, const char *event)
{
	return (struct fields){ktr_field_of(run, event, "work"),
			       ktr_field_of(run, event, "function")};
}

static void produce(struct ktr_run *run, void *context)
{
	*(struct state *)context = (struct state){run,
						  ktr_spans_of(run, "work"),
						  ktr_spans_of(run, "work_delay"),
						  fields_of(run, QUEUED),
						  fields_of(run, STARTED),
						  fields_of(run, ENDED),
						  ktr_field_of(run, QUEUED, "workqueue")};
	ktr_on_every_event(run, QUEUED, on_queued);
	ktr_on_every_event(run, STARTED, on_started);
	ktr_on_every_event(run, ENDED, on_ended);
}

static const char *queue_of(const struct ktr_span *span)
{
	const struct item *item = ktr_span_data(span);

	return item ? item->queue : NULL;
}

static void offer(struct ktr_worst *worst, const struct ktr_span *span)
{
	const char **queue = ktr_worst_offer(worst, span);

	if (queue)
		*queue = queue_of(span);
}

static void on_run(void *context, const struct ktr_span *span)
{
	struct state *state = context;
	const struct item *item = ktr_span_data(span);

	ktr_tally_span(state->functions, span->name, NULL, span);
	if (!item)
		return;
	ktr_tally_span(state->queues, item->queue ?: "[unknown]", NULL, span);
	state->lacks_addresses |= item->lacks_address;
	offer(state->worst_runs, span);
}

static void on_delay(void *context, const struct ktr_span *span)
{
	struct state *state = context;

	tally_wait(state->run, state->functions, span->name, span);
	if (span->is_paired)
		tally_wait(state->run, state->queues, queue_of(span), span);
	offer(state->worst_delays, span);
}

static void start(struct ktr_run *run, void *context)
{
	*(struct state *)context = (struct state){
		run, .functions = ktr_tally_merging(ktr_tally_new(run, NULL, true)),
		ktr_tally_new(run, NULL, false), ktr_worst_new(run), ktr_worst_new(run)};
	ktr_on_span(run, "work", on_run);
	ktr_on_span(run, "work_delay", on_delay);
}

static void make_table(struct ktr_run *run, const char *name, const char *title, const char *key,
		       struct ktr_tally *tally)
{
	const struct ktr_column columns[] = {
		{"name", key, KTR_TEXT},
		{"", NULL, KTR_GROUP},
		{"", "RUNS", KTR_STATS, KTR_SORTS | KTR_WIDE},
		WAIT_COLUMNS("delay", "DELAY"),
		{"unpaired", "UNPAIRED", KTR_COUNT, KTR_UNLESS_ZERO | KTR_WIDE},
		{0},
	};
	struct ktr_table *table = ktr_table_new(run, name, title, columns, tally);

	for (const struct ktr_row *row = NULL; (row = ktr_tally_next(tally, row));) {
		ktr_put_text(table, row->key);
		ktr_put_group(table, row->group);
		ktr_put_stats(table, row->stats);
		put_waits(table, row);
		ktr_put_number(table, row->unpaired);
	}
}

static void finish(struct ktr_run *run, void *context)
{
	struct state *state = context;
	uint64_t runs = 0, delays = 0;

	make_table(run, "work", "Work items", "FUNCTION", state->functions);
	make_table(run, "workqueues", "By workqueue", "WORKQUEUE", state->queues);
	ktr_worst_table(state->worst_delays, "worst_work_delays", "Longest delays", "workqueue");
	ktr_worst_table(state->worst_runs, "worst_work", "Longest runs", "workqueue");
	for (const struct ktr_row *row = NULL; (row = ktr_tally_next(state->functions, row));) {
		runs += row->unpaired;
		delays += row->sums[UNPAIRED_WAITS];
	}
	ktr_note_unpaired(run, runs, "run");
	if (state->lacks_addresses)
		note_lack_of_addresses(run, delays);
	else if (ktr_event_count(run, QUEUED))
		ktr_note_unpaired(run, delays, "delay");
	else if (delays)
		ktr_note(run, "The trace has no workqueue_queue_work events, so no delays. Record "
			      "with --workqueues.");
}

static const struct ktr_need needs[] = {
	{STARTED, KTR_MACHINE_WIDE},
	{ENDED, KTR_MACHINE_WIDE},
	{QUEUED, KTR_MACHINE_WIDE | KTR_OPTIONAL},
	{0},
};

static const struct ktr_span_kind spans[] = {
	{"work", KTR_OF_TASK, sizeof(struct item)},
	{"work_delay", 0, sizeof(struct item)},
	{0},
};

KTR_PLUGIN(.name = "workqueues", .summary = "work items' delay and run time, by function and queue",
	   .needs = needs, .state_size = sizeof(struct state), .start = IF_READER(start),
	   .finish = IF_READER(finish), .record_help = "work items, of the whole machine",
	   .in_summary = KTR_SUMMARY_MIDDLE, .tab = "Workqueues", .produce = produce,
	   .spans = spans);
