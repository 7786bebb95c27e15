/* Hard, soft and threaded interrupt handlers, by name and by CPU. */
#include <ktr/plugin.h>

#define IRQ_WAKE_THREAD 2

struct state {
	struct ktr_tally *handlers, *by_cpu;
	struct ktr_worst *worst;
	const struct ktr_field *outcome;
	uint64_t handed_on; /* to a thread */
};

static const char hard[] = "hard", soft[] = "soft", threaded[] = "thread";

static void on_irq(void *context, const struct ktr_span *span)
{
	struct state *state = context;
	const char *kind = span->is_threaded ? threaded : span->is_soft ? soft : hard;

	ktr_tally_span(state->handlers, span->name, kind, span);
	ktr_tally_span(state->by_cpu, span->name, kind, span);
	ktr_worst_offer(state->worst, span);
}

static void on_handler_exit(void *context, const struct ktr_event *event)
{
	struct state *state = context;

	state->handed_on += ktr_event_number(event, state->outcome) == IRQ_WAKE_THREAD;
}

static void start(struct ktr_run *run, void *context)
{
	*(struct state *)context = (struct state){
		ktr_tally_merging(ktr_tally_new(run, NULL, true)), ktr_tally_new(run, "cpu", false),
		ktr_worst_new(run), ktr_field_of(run, "irq:irq_handler_exit", "ret")};
	ktr_on_event(run, "irq:irq_handler_exit", on_handler_exit);
	ktr_on_span(run, "irq", on_irq);
}

/* Returns how many were unpaired. */
static uint64_t make_table(struct ktr_run *run, const char *name, const char *title,
			   struct ktr_tally *tally)
{
	static const struct ktr_column columns[] = {
		{"name", "HANDLER", KTR_TEXT},
		{"kind", "KIND", KTR_TEXT},
		{"", NULL, KTR_GROUP},
		{"", "COUNT", KTR_STATS, KTR_SORTS},
		{"unpaired", "UNPAIRED", KTR_COUNT, KTR_UNLESS_ZERO},
		{0},
	};
	struct ktr_table *table = ktr_table_new(run, name, title, columns, tally);
	uint64_t unpaired = 0;

	for (const struct ktr_row *row = NULL; (row = ktr_tally_next(tally, row));) {
		ktr_put_text(table, row->key);
		ktr_put_text(table, row->subkey);
		ktr_put_group(table, row->group);
		ktr_put_stats(table, row->stats);
		ktr_put_number(table, row->unpaired);
		unpaired += row->unpaired;
	}
	return unpaired;
}

static void finish(struct ktr_run *run, void *context)
{
	struct state *state = context;

	ktr_note_unpaired(run, make_table(run, "irqs", "Interrupts", state->handlers), "interrupt");
	make_table(run, "irq_cpus", "By CPU", state->by_cpu);
	ktr_worst_table(state->worst, "worst_irqs", "Longest handlers", NULL);
	if (state->handed_on && !ktr_event_count(run, "sched:sched_stat_runtime") &&
	    !ktr_event_count(run, "sched:sched_switch"))
		ktr_note(
			run,
			"%llu interrupt%s left the work to a thread, whose time the trace does not show. Record with -a --sched.",
			(unsigned long long)state->handed_on, state->handed_on == 1 ? "" : "s");
}

#define EVERYWHERE (KTR_MACHINE_WIDE | KTR_OPTIONAL)

static const struct ktr_need needs[] = {
	{"irq:irq_handler_entry", KTR_MACHINE_WIDE | KTR_ALTERNATIVE},
	{"irq:irq_handler_exit", EVERYWHERE},
	{"irq:softirq_entry", KTR_MACHINE_WIDE | KTR_ALTERNATIVE},
	{"irq:softirq_exit", EVERYWHERE},
	/* On x86, the timer, irq_work and calls between CPUs bypass the generic handlers. */
	{"irq_vectors:local_timer_e*", KTR_MACHINE_WIDE | KTR_ALTERNATIVE},
	{"irq_vectors:*_entry", EVERYWHERE},
	{"irq_vectors:*_exit", EVERYWHERE},
	/* Switches with a filter would mislead the views of the scheduler. */
	{"sched:sched_stat_runtime", EVERYWHERE, "comm ~ \"irq/*\" || comm ~ \"irq_work/*\""},
	{0},
};

KTR_PLUGIN(.name = "irq", .summary = "hard, soft and threaded interrupt handlers, by name and CPU",
	   .needs = needs, .state_size = sizeof(struct state), .start = start, .finish = finish,
	   .help = "hard, soft and threaded interrupt handlers",
	   .record_help = "interrupt handlers, of the whole machine",
	   .in_summary = KTR_SUMMARY_MIDDLE, .tab = "Interrupts");
