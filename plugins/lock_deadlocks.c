#include "lock_deadlocks.h"

struct kept_deadlock {
	struct ktr_deadlock is;
	struct kept_deadlock *next;
};

void deadlocks_add(struct ktr_run *run, struct deadlocks *deadlocks,
		   const struct ktr_deadlock *deadlock)
{
	struct kept_deadlock *kept = ktr_alloc(run, sizeof(*kept));

	kept->is = *deadlock;
	*(deadlocks->last ? &deadlocks->last->next : &deadlocks->first) = kept;
	deadlocks->last = kept;
}

static void put_cycle(struct ktr_run *run, struct ktr_table *table, size_t number,
		      const struct ktr_deadlock *deadlock)
{
	for (size_t i = 0; i < deadlock->count; i++) {
		const struct ktr_blocked *thread = &deadlock->threads[i];
		const struct ktr_task *holder = deadlock->threads[(i + 1) % deadlock->count].task;

		ktr_put_number(table, number);
		ktr_put_number(table, ktr_task_pid(thread->task));
		ktr_put_text(table, ktr_task_comm(thread->task));
		ktr_put_text(table, thread->lock);
		ktr_put_text(table, thread->kind);
		ktr_put_text(table, ktr_format(run, "0x%llx", (unsigned long long)thread->address));
		ktr_put_task(table, holder);
		ktr_put_number(table, ktr_task_pid(holder));
		ktr_put_text(table, thread->caller ? thread->caller->name : NULL);
		ktr_put_number_if(table, thread->since_ns, thread->since_ns);
		ktr_put_number(table, deadlock->seen_ns);
		ktr_put_stack(table, thread->stack);
	}
}

void deadlocks_table(struct ktr_run *run, const struct deadlocks *deadlocks)
{
	static const struct ktr_column columns[] = {
		{"cycle", "CYCLE", KTR_INTEGER},
		{"pid", "PID", KTR_INTEGER},
		{"comm", "THREAD", KTR_TEXT},
		{"name", "WAITS FOR", KTR_TEXT},
		{"kind", "KIND", KTR_TEXT},
		{"address", NULL, KTR_TEXT, KTR_HIDDEN | KTR_DETAIL},
		{"holder", "HELD BY", KTR_TEXT, KTR_DETAIL},
		{"holder_pid", NULL, KTR_INTEGER, KTR_HIDDEN},
		{"caller", "CALLER", KTR_TEXT},
		{"start_ns", "SINCE", KTR_TIME, KTR_WIDE},
		{"seen_ns", NULL, KTR_TIME, KTR_HIDDEN},
		{"stack", NULL, KTR_STACK},
		{0},
	};
	struct ktr_table *table = ktr_table_new(run, "deadlocks", "Deadlocks", columns, NULL);
	size_t count = 0;

	ktr_table_fix_limit(table, 0);
	for (const struct kept_deadlock *kept = deadlocks->first; kept; kept = kept->next)
		put_cycle(run, table, ++count, &kept->is);
	if (count)
		ktr_note(run, "Found %zu deadlock%s: see the table deadlocks of --locks.", count,
			 count > 1 ? "s" : "");
}
