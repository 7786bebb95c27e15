#include "power_ends.h"

#include <string.h>

enum {
	COUNT,
	IDLE_NS
};

static const char timer[] = "timer", device[] = "interrupt", vector[] = "vector",
		  wakeup[] = "wakeup", unknown[] = "unknown";

struct idle_ends idle_ends_new(struct ktr_run *run)
{
	return (struct idle_ends){run, ktr_tally_merging(ktr_tally_new(run, "comm", true)),
				  ktr_field_of(run, "irq:irq_handler_entry", "name"),
				  ktr_field_of(run, "timer:hrtimer_expire_entry", "function"),
				  ktr_field_of(run, "sched:sched_switch", "next_pid")};
}

void idle_end_note_interrupt(const struct idle_ends *ends, struct idle_end *end,
			     const struct ktr_event *event)
{
	if (!end->is_sought || end->cause) {
		end->is_settled = true;
		return;
	}
	bool has_handler = !strcmp(ktr_event_name(event), "irq:irq_handler_entry");

	end->cause = has_handler ? device : vector;
	end->name = has_handler ? ktr_event_text(event, ends->handler) : ktr_event_name(event);
}

/* The first that runs is the one that the interrupt was programmed for. */
void idle_end_note_timer(const struct idle_ends *ends, struct idle_end *end,
			 const struct ktr_event *event)
{
	if (!end->is_sought || end->is_settled)
		return;
	end->cause = timer;
	end->name = ktr_event_text(event, ends->function);
	end->is_settled = true;
}

void idle_end_count(const struct idle_ends *ends, struct idle_end *end, uint32_t cpu,
		    uint64_t time_ns, const struct ktr_event *event)
{
	if (end->is_sought && ktr_selected_ns(ends->run, cpu, time_ns - 1, time_ns)) {
		int32_t pid = event ? (int32_t)ktr_event_number(event, ends->next_pid) : 0;
		const char *cause = end->cause ? end->cause : event ? wakeup : unknown;
		struct ktr_row *row = ktr_tally_row(ends->rows, cause, end->name,
						    ktr_task_of(ends->run, pid), cpu, NULL);

		row->sums[COUNT]++;
		row->sums[IDLE_NS] += end->idle_ns;
	}
	*end = (struct idle_end){0};
}

/* "irq_vectors:reschedule_entry" is the IPI "reschedule". */
static void put_vector(struct ktr_run *run, struct ktr_table *table, const char *event)
{
	const char *name = strchr(event, ':') + 1;
	bool is_ipi = strstr(name, "ipi") || strstr(name, "reschedule") ||
		      strstr(name, "call_function") || strstr(name, "irq_work");

	ktr_put_text(table, is_ipi ? "ipi" : strstr(name, "timer") ? timer : device);
	ktr_put_text(table, ktr_format(run, "%.*s", (int)(strlen(name) - strlen("_entry")), name));
}

void idle_ends_table(const struct idle_ends *ends)
{
	static const struct ktr_column columns[] = {
		{"cause", "CAUSE", KTR_TEXT},
		{"name", "NAME", KTR_TEXT},
		{"", NULL, KTR_GROUP},
		{"count", "COUNT", KTR_COUNT, KTR_SORTS},
		{"per_s", "PER S", KTR_REAL},
		{"mean_idle_ns", "MEAN IDLE", KTR_DURATION},
		{0},
	};
	struct ktr_run *run = ends->run;
	struct ktr_table *table = ktr_table_new(
		run, "idle_ends", "What ends the idling, and who then runs", columns, ends->rows);
	/* Without these, an interrupt would pass for a wakeup that needed none. */
	bool sees_interrupts = ktr_event_count(run, "irq:irq_handler_entry") ||
			       ktr_event_count(run, "irq_vectors:*_entry");
	double seconds = (double)ktr_duration(run) / 1e9;

	for (const struct ktr_row *row = NULL; (row = ktr_tally_next(ends->rows, row));) {
		if (row->key == vector) {
			put_vector(run, table, row->subkey);
		} else {
			ktr_put_text(table,
				     row->key == wakeup && !sees_interrupts ? unknown : row->key);
			ktr_put_text(table, row->subkey);
		}
		ktr_put_group(table, row->group);
		ktr_put_number(table, row->sums[COUNT]);
		ktr_put_real_if(table, seconds > 0 && !ktr_counts_ticks(run),
				(double)row->sums[COUNT] / (seconds > 0 ? seconds : 1));
		ktr_put_number(table, row->sums[IDLE_NS] / row->sums[COUNT]);
	}
	if (!sees_interrupts && ktr_tally_next(ends->rows, NULL))
		ktr_note(run, "The trace has no interrupts, so it does not show what ends the "
			      "idling. Record with --power.");
}
