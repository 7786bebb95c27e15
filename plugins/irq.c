/* Hard and soft interrupt handlers, by name and by CPU. */
#include <ktr/plugin.h>

struct state {
	struct ktr_tally *handlers, *by_cpu;
	struct ktr_worst *worst;
};

static const char hard[] = "hard", soft[] = "soft";

static void on_irq(void *context, const struct ktr_span *span)
{
	struct state *state = context;

	ktr_tally_span(state->handlers, span->name, span->is_soft ? soft : hard, span);
	ktr_tally_span(state->by_cpu, span->name, span->is_soft ? soft : hard, span);
	ktr_worst_offer(state->worst, span);
}

static void start(struct ktr_run *run, void *context)
{
	*(struct state *)context =
		(struct state){ktr_tally_new(run, NULL, true), ktr_tally_new(run, "cpu", false),
			       ktr_worst_new(run)};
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
		{"unpaired", NULL, KTR_COUNT, KTR_HIDDEN},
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
}

#define EVERYWHERE (KTR_MACHINE_WIDE | KTR_OPTIONAL)

static const struct ktr_need needs[] = {
	{"irq:irq_handler_entry", KTR_MACHINE_WIDE | KTR_ALTERNATIVE},
	{"irq:irq_handler_exit", EVERYWHERE},
	{"irq:softirq_entry", KTR_MACHINE_WIDE | KTR_ALTERNATIVE},
	{"irq:softirq_exit", EVERYWHERE},
	/* On x86, the timer and the calls between CPUs bypass the generic handlers. */
	{"irq_vectors:local_timer_e*", KTR_MACHINE_WIDE | KTR_ALTERNATIVE},
	{"irq_vectors:reschedule_e*", EVERYWHERE},
	{"irq_vectors:call_function*_e*", EVERYWHERE},
	{0},
};

KTR_PLUGIN(.name = "irq", .summary = "hard and soft interrupt handlers, by name and CPU",
	   .needs = needs, .state_size = sizeof(struct state), .start = start, .finish = finish);
