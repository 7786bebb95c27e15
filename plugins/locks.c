/* Kernel and user locks: who waited for which, from where, and who seems to have held it. */
#include <ktr/plugin.h>
#include <string.h>

#include "lock_deadlocks.h"
#include "lock_holders.h"

/* With --by, each row needs a sum for each holder: with thousands of both, that is too many. */
#define MOST_GROUPED_HOLDS (1 << 20)

enum {
	TIME_NS,
	INVERSIONS,
	UNSUMMED /* waits whose holders were not added up for this row */
};

/* One lock, waited for in one way. */
struct subject {
	const struct ktr_verdict *is; /* `own`, unless the lock is a runtime's */
	struct ktr_verdict own;
	uint64_t address;
	bool in_kernel;
};

/* The tallies' keys are `lock_and_kind`. */
struct state {
	struct ktr_run *run;
	struct ktr_tally *subjects, *locks, *callers, *stacks;
	struct holders holders, grouped_holders;
	struct ktr_worst *worst, *inversions;
	struct deadlocks deadlocks;
	uint64_t unpaired;
	bool has_holders, has_parks, lacks_grouped_holders;
};

static void note_subject(struct state *state, const struct ktr_span *span)
{
	const struct ktr_lock *lock = span->lock;
	struct ktr_row *row =
		ktr_tally_row(state->subjects, lock->lock_and_kind, NULL, NULL, 0, NULL);

	if (!row->data) {
		struct subject *subject = row->data = ktr_alloc(state->run, sizeof(*subject));

		*subject = (struct subject){lock->verdict ?: &subject->own,
					    {span->name, lock->kind},
					    lock->address,
					    lock->in_kernel};
	}
}

static const struct subject *subject_of(struct state *state, const struct ktr_row *row)
{
	return ktr_tally_largest(state->subjects, row->key, NULL, TIME_NS)->data;
}

/* Such a wait is for something to happen, and no sign of contention. */
static bool is_signal(const char *kind)
{
	return !strcmp(kind, "condvar") || !strcmp(kind, "join") || !strcmp(kind, "barrier") ||
	       !strcmp(kind, "park");
}

static bool is_contention(const struct ktr_lock *lock)
{
	return !is_signal(lock->verdict ? lock->verdict->kind : lock->kind);
}

static void offer_inversion(struct state *state, const struct ktr_span *span,
			    const struct ktr_hold *hold)
{
	struct ktr_run *run = state->run;
	const char **text = ktr_worst_offer(state->inversions, span);
	bool was_preempted = hold->preempted_by && hold->preempted_by != span->task &&
			     ktr_task_pid(hold->preempted_by);

	if (!text)
		return;
	*text = ktr_format(run, "priority %d waited for %s at %d", span->lock->priority,
			   ktr_show_task(run, hold->holder), hold->priority);
	if (was_preempted)
		*text = ktr_format(run, "%s, which waited %s behind %s", *text,
				   ktr_show_duration(run, hold->preempted_ns),
				   ktr_show_task(run, hold->preempted_by));
}

static void count_holds(struct state *state, struct ktr_row *row, const struct ktr_span *span)
{
	const struct ktr_lock *lock = span->lock;

	state->has_holders |= lock->hold_count > 0;
	holders_add(&state->holders, span);
	if (ktr_grouping(state->run) && !holders_add(&state->grouped_holders, span)) {
		row->sums[UNSUMMED]++;
		state->lacks_grouped_holders = true;
	}
	if (lock->inversion && is_contention(lock)) {
		row->sums[INVERSIONS]++;
		offer_inversion(state, span, lock->inversion);
	}
}

static void on_wait(void *context, const struct ktr_span *span)
{
	struct state *state = context;

	if (!span->is_paired) {
		state->unpaired++;
		return;
	}
	const void *key = span->lock->lock_and_kind;
	const struct ktr_function *caller = span->lock->caller;
	const char **place = is_contention(span->lock) ? ktr_worst_offer(state->worst, span) : NULL;

	note_subject(state, span);
	state->has_parks |= span->lock->verdict && !strcmp(span->lock->kind, "park");
	if (place && caller)
		*place = caller->name;
	if (caller)
		ktr_tally_span(state->callers, key, caller, span)->sums[TIME_NS] +=
			span->duration_ns;
	if (ktr_wants_stacks(state->run))
		ktr_tally_span(state->stacks, key, span->stack, span);
	count_holds(state, ktr_tally_span(state->locks, key, NULL, span), span);
}

static void on_deadlock(void *context, const struct ktr_deadlock *deadlock)
{
	struct state *state = context;

	deadlocks_add(state->run, &state->deadlocks, deadlock);
}

static void start(struct ktr_run *run, void *context)
{
	*(struct state *)context = (struct state){
		.run = run,
		.subjects = ktr_tally_new(run, NULL, false),
		.locks = ktr_tally_merging(ktr_tally_new(run, NULL, true)),
		.callers = ktr_tally_merging(ktr_tally_new(run, NULL, true)),
		.stacks = ktr_tally_merging(ktr_tally_new(run, NULL, true)),
		.holders = holders_make(run, false, SIZE_MAX),
		.grouped_holders = holders_make(run, true, MOST_GROUPED_HOLDS),
		.worst = ktr_worst_new(run),
		.inversions = ktr_worst_new(run),
	};
	ktr_on_span(run, "lock", on_wait);
	ktr_on_deadlock(run, on_deadlock);
}

static const struct ktr_task *main_holder(struct state *state, const struct ktr_row *row)
{
	const struct ktr_row *holder =
		ktr_grouping(state->run)
			? ktr_tally_largest(state->grouped_holders.tally, row->key, row->group,
					    HELD_NS)
			: ktr_tally_largest(state->holders.tally, row->key, NULL, HELD_NS);

	return holder && !row->sums[UNSUMMED] ? holder->subkey : NULL;
}

/* The columns that most of the tables start with. */
static void put_waits(struct state *state, struct ktr_table *table, const struct ktr_row *row)
{
	const struct subject *subject = subject_of(state, row);

	ktr_put_text(table, subject->is->name);
	ktr_table_rank(table, is_signal(subject->is->kind));
	ktr_put_text(table, subject->is->kind);
	ktr_put_group(table, row->group);
	ktr_put_stats(table, row->stats);
}

#define WAIT_COLUMNS                                                                   \
	{"name", "LOCK", KTR_TEXT}, {"kind", "KIND", KTR_TEXT}, {"", NULL, KTR_GROUP}, \
	{                                                                              \
		"", "WAITS", KTR_STATS, KTR_SORTS | KTR_WIDE                           \
	}

static void make_locks(struct ktr_run *run, struct state *state)
{
	static const struct ktr_column columns[] = {
		WAIT_COLUMNS,
		{"caller", "CALLER", KTR_TEXT, KTR_QUALIFIES},
		{"holder", "HOLDER (INFERRED)", KTR_TEXT, KTR_DETAIL},
		{"holder_inferred", NULL, KTR_FLAG, KTR_HIDDEN},
		{"inversions", NULL, KTR_COUNT, KTR_HIDDEN},
		{"space", NULL, KTR_TEXT, KTR_HIDDEN | KTR_DETAIL},
		{"address", NULL, KTR_TEXT, KTR_HIDDEN | KTR_DETAIL},
		{0},
	};
	struct ktr_table *table = ktr_table_new(run, "locks", "Locks", columns, state->locks);

	for (const struct ktr_row *row = NULL; (row = ktr_tally_next(state->locks, row));) {
		const struct subject *subject = subject_of(state, row);
		const struct ktr_row *caller =
			ktr_tally_largest(state->callers, row->key, row->group, TIME_NS);
		const struct ktr_task *holder = main_holder(state, row);

		put_waits(state, table, row);
		ktr_put_text(table,
			     caller ? ((const struct ktr_function *)caller->subkey)->name : NULL);
		ktr_put_task(table, holder);
		ktr_put_number_if(table, holder, true);
		ktr_put_number(table, row->sums[INVERSIONS]);
		ktr_put_text(table, subject->in_kernel ? "kernel" : "user");
		ktr_put_text(table, subject->is == &subject->own
					    ? ktr_format(run, "0x%llx",
							 (unsigned long long)subject->address)
					    : NULL);
	}
}

static void make_callers(struct ktr_run *run, struct state *state)
{
	static const struct ktr_column columns[] = {
		WAIT_COLUMNS, {"caller", "CALLER", KTR_TEXT}, {0}};
	struct ktr_table *table =
		ktr_table_new(run, "lock_callers", "By caller", columns, state->callers);

	ktr_table_limit(table, 10);
	for (const struct ktr_row *row = NULL; (row = ktr_tally_next(state->callers, row));) {
		put_waits(state, table, row);
		ktr_put_text(table, ((const struct ktr_function *)row->subkey)->name);
	}
}

static void make_stacks(struct ktr_run *run, struct state *state)
{
	static const struct ktr_column columns[] = {WAIT_COLUMNS, {"stack", NULL, KTR_STACK}, {0}};
	struct ktr_table *table =
		ktr_table_new(run, "lock_stacks", "By stack", columns, state->stacks);

	ktr_table_limit(table, 10);
	for (const struct ktr_row *row = NULL; (row = ktr_tally_next(state->stacks, row));) {
		put_waits(state, table, row);
		ktr_put_stack(table, row->subkey);
	}
}

/* By lock and holder, the row of the place where it let go after most of the waiting. */
static struct ktr_tally *main_releases(struct ktr_run *run, struct ktr_tally *stacks)
{
	struct ktr_tally *largest = ktr_tally_new(run, NULL, false);

	for (const struct ktr_row *row = NULL; (row = ktr_tally_next(stacks, row));) {
		struct ktr_row *so_far =
			ktr_tally_row(largest, row->key, ktr_group_task(row->group), NULL, 0, NULL);

		if (row->sums[HELD_NS] >= so_far->sums[HELD_NS]) {
			so_far->sums[HELD_NS] = row->sums[HELD_NS];
			so_far->data = (void *)row;
		}
	}
	return largest;
}

static void put_release(struct ktr_table *table, const struct ktr_row *release)
{
	const struct ktr_function *caller = release ? release->data : NULL;

	ktr_put_text(table, caller ? caller->name : NULL);
	ktr_put_stack(table, release ? release->subkey : NULL);
}

static void make_holders(struct ktr_run *run, struct state *state)
{
	static const struct ktr_column columns[] = {
		{"name", "LOCK", KTR_TEXT},
		{"kind", "KIND", KTR_TEXT},
		{"pid", "PID", KTR_INTEGER},
		{"comm", "HOLDER", KTR_TEXT},
		{"waited_ns", "OTHERS WAITED", KTR_DURATION, KTR_SORTS},
		{"preempted_ns", "ITSELF PREEMPTED", KTR_DURATION, KTR_WIDE},
		{"released_in", "LET GO IN", KTR_TEXT, KTR_DETAIL},
		{"stack", NULL, KTR_STACK, KTR_HIDDEN | KTR_DETAIL},
		{0},
	};
	struct ktr_table *table =
		ktr_table_new(run, "holders", "Holders, inferred from wakeups", columns, NULL);
	struct ktr_tally *releases = main_releases(run, state->holders.stacks);

	ktr_table_limit(table, 10);
	for (const struct ktr_row *row = NULL; (row = ktr_tally_next(state->holders.tally, row));) {
		const struct subject *subject = subject_of(state, row);

		ktr_put_text(table, subject->is->name);
		ktr_table_rank(table, is_signal(subject->is->kind));
		ktr_put_text(table, subject->is->kind);
		ktr_put_number(table, ktr_task_pid(row->subkey));
		ktr_put_text(table, ktr_task_comm(row->subkey));
		ktr_put_number(table, row->sums[HELD_NS]);
		ktr_put_number(table, row->sums[PREEMPTED_NS]);
		put_release(table,
			    ktr_tally_row(releases, row->key, row->subkey, NULL, 0, NULL)->data);
	}
}

static void make_holder_stacks(struct ktr_run *run, struct state *state)
{
	static const struct ktr_column columns[] = {
		{"name", "LOCK", KTR_TEXT},
		{"kind", "KIND", KTR_TEXT},
		{"waited_ns", "OTHERS WAITED", KTR_DURATION, KTR_SORTS},
		{"released_in", "LET GO IN", KTR_TEXT},
		{"stack", NULL, KTR_STACK},
		{0},
	};
	struct ktr_table *table =
		ktr_table_new(run, "holder_stacks", "Where holders let go", columns, NULL);
	struct ktr_tally *sums = ktr_tally_new(run, NULL, false);

	ktr_table_limit(table, 10);
	for (const struct ktr_row *row = NULL;
	     (row = ktr_tally_next(state->holders.stacks, row));) {
		struct ktr_row *sum = ktr_tally_row(sums, row->key, row->subkey, NULL, 0, NULL);

		sum->sums[HELD_NS] += row->sums[HELD_NS];
		sum->data = row->data;
	}
	for (const struct ktr_row *row = NULL; (row = ktr_tally_next(sums, row));) {
		const struct ktr_verdict *lock = subject_of(state, row)->is;

		ktr_put_text(table, lock->name);
		ktr_table_rank(table, is_signal(lock->kind));
		ktr_put_text(table, lock->kind);
		ktr_put_number(table, row->sums[HELD_NS]);
		put_release(table, row);
	}
}

static void finish(struct ktr_run *run, void *context)
{
	struct state *state = context;

	holders_finish(&state->holders);
	holders_finish(&state->grouped_holders);
	make_locks(run, state);
	deadlocks_table(run, &state->deadlocks);
	make_callers(run, state);
	make_holders(run, state);
	if (ktr_wants_stacks(run)) {
		make_stacks(run, state);
		make_holder_stacks(run, state);
	}
	ktr_worst_table(state->worst, "worst_waits", "Longest waits", "caller");
	ktr_worst_table(state->inversions, "inversions",
			"Priority inversion: waits for a less urgent holder", "detail");
	ktr_note_unpaired(run, state->unpaired, "wait");
	if (state->has_holders)
		ktr_note(
			run,
			"Nothing records who holds a lock. A holder here is a task that woke a waiter, and so "
			"had just let go; one wait often spans several.");
	if (state->has_parks)
		ktr_note(
			run,
			"Java parks in one way for a lock and for work. It counts as a lock where the waiters wake each other, or where a perf map names the lock.");
	if (state->lacks_grouped_holders)
		ktr_note(
			run,
			"Some rows name no holder, since there are too many to add up for each. The table of holders is whole.");
}

static const struct ktr_need needs[] = {
	{"lock:contention_begin", KTR_ALTERNATIVE | KTR_WITH_STACK},
	{"lock:contention_end", KTR_OPTIONAL},
	{"syscalls:sys_enter_futex", KTR_ALTERNATIVE | KTR_WITH_STACK},
	{"syscalls:sys_exit_futex", KTR_OPTIONAL},
	/* What a 32-bit kernel calls the futex that most programs use. */
	{"syscalls:sys_enter_futex_time32", KTR_ALTERNATIVE | KTR_WITH_STACK},
	{"syscalls:sys_exit_futex_time32", KTR_OPTIONAL},
	{"syscalls:sys_enter_futex_wa*", KTR_OPTIONAL | KTR_WITH_STACK},
	{"syscalls:sys_exit_futex_wa*", KTR_OPTIONAL},
	{"raw_syscalls:sys_enter", KTR_ALTERNATIVE | KTR_WITH_STACK_IF_32_BIT,
	 KTR_32_BIT_FUTEX_CALLS},
	{"raw_syscalls:sys_exit", KTR_OPTIONAL, KTR_32_BIT_FUTEX_CALLS},
	{"sched:sched_process_exec", KTR_OPTIONAL},
	{"sched:sched_switch", KTR_OPTIONAL},
	{"sched:sched_waking", KTR_OPTIONAL},
	{"task:task_newtask", KTR_OPTIONAL},
	{"ktr:blocked", KTR_OPTIONAL},
	{0},
};

KTR_PLUGIN(.name = "locks", .summary = "waits for kernel and user locks, with callers and holders",
	   .needs = needs, .state_size = sizeof(struct state), .start = start, .finish = finish,
	   .help = "waits for kernel and user locks",
	   .record_help = "waits for kernel locks and futexes, with stacks",
	   .in_summary = KTR_SUMMARY_MIDDLE, .summary_title = "Waits for locks", .tab = "Locks");
