/* Who allocates and who leaks, where page faults come from, and how the resident size moves. */
#include <ktr/plugin.h>

#include "memory_resident.h"

enum {
	COUNT,
	BYTES,
	LIVE_COUNT,
	LIVE_BYTES,
	UNKNOWN_COUNT,
	UNKNOWN_BYTES,
	RESERVED,
	WRITES = BYTES,
	INFERRED,
};

struct state {
	struct ktr_tally *allocations, *faults;
	struct resident_history resident;
};

static void on_allocation(void *context, const struct ktr_allocation *allocation)
{
	const struct state *state = context;
	struct ktr_row *row = ktr_tally_row(state->allocations, allocation->stack, allocation->kind,
					    allocation->task, allocation->cpu, allocation->label);
	size_t count = allocation->fate == KTR_ALLOCATED ? COUNT
		       : allocation->fate == KTR_LIVE    ? LIVE_COUNT
							 : UNKNOWN_COUNT;

	row->sums[count]++;
	row->sums[count + 1] += allocation->bytes;
	row->sums[RESERVED] = allocation->is_reserved;
	if (count == LIVE_COUNT)
		row->squares += (double)allocation->bytes * (double)allocation->bytes;
}

static void on_fault(void *context, const struct ktr_fault *fault)
{
	const struct state *state = context;
	struct ktr_row *row = ktr_tally_row(state->faults, fault->stack, fault->mapping,
					    fault->task, fault->cpu, fault->label);

	row->sums[COUNT]++;
	row->sums[WRITES] += fault->is_write;
	row->sums[INFERRED] += fault->is_inferred;
}

static void on_resident(void *context, const struct ktr_resident *resident)
{
	resident_add(&((struct state *)context)->resident, resident);
}

static void start(struct ktr_run *run, void *context)
{
	*(struct state *)context = (struct state){
		.allocations = ktr_tally_merging(ktr_tally_new(run, NULL, true)),
		.faults = ktr_tally_merging(ktr_tally_new(run, NULL, true)),
		.resident = resident_make(run),
	};
	ktr_on_allocation(run, on_allocation);
	ktr_on_fault(run, on_fault);
	ktr_on_resident(run, on_resident);
}

static const char *name_of(const struct ktr_function *function)
{
	return function ? function->name : "[no stack]";
}

static void make_allocations(struct ktr_run *run, const struct state *state, bool knows_live)
{
	const struct ktr_column columns[] = {
		{"live_bytes", "LIVE", KTR_BYTES, knows_live ? KTR_SORTS : 0},
		{"live_count", "BLOCKS", KTR_COUNT},
		{"bytes", "ALLOCATED", KTR_BYTES, knows_live ? 0 : KTR_SORTS},
		{"count", "CALLS", KTR_COUNT},
		{"unknown_bytes", "UNKNOWN", KTR_BYTES, KTR_UNLESS_ZERO},
		{"unknown_count", NULL, KTR_COUNT, KTR_HIDDEN},
		{"kind", "KIND", KTR_TEXT},
		{"", NULL, KTR_GROUP},
		{"name", "FUNCTION", KTR_TEXT},
		{"stack", NULL, KTR_STACK},
		{0},
	};
	struct ktr_table *table = ktr_table_new(run, "allocations", "Allocations, and what is live",
						columns, state->allocations);

	ktr_table_limit(table, 10);
	for (const struct ktr_row *row = NULL; (row = ktr_tally_next(state->allocations, row));) {
		ktr_put_number_if(table, knows_live, row->sums[LIVE_BYTES]);
		ktr_table_rank(table, row->sums[RESERVED] != 0);
		ktr_table_variance(table, row->squares);
		ktr_put_number_if(table, knows_live, row->sums[LIVE_COUNT]);
		ktr_put_number(table, row->sums[BYTES]);
		ktr_put_number(table, row->sums[COUNT]);
		ktr_put_number(table, row->sums[UNKNOWN_BYTES]);
		ktr_put_number(table, row->sums[UNKNOWN_COUNT]);
		ktr_put_text(table, row->subkey);
		ktr_put_group(table, row->group);
		ktr_put_text(table, name_of(ktr_stack_frame(row->key, 0)));
		ktr_put_stack(table, row->key);
	}
}

static void make_faults(struct ktr_run *run, const struct state *state)
{
	static const struct ktr_column columns[] = {
		{"count", "FAULTS", KTR_COUNT, KTR_SORTS},
		{"writes", "WRITES", KTR_COUNT},
		{"inferred", "INFERRED", KTR_COUNT, KTR_UNLESS_ZERO},
		{"", NULL, KTR_GROUP},
		{"mapping", "MAPPING", KTR_TEXT},
		{"name", "FUNCTION", KTR_TEXT},
		{"stack", NULL, KTR_STACK},
		{0},
	};
	struct ktr_table *table =
		ktr_table_new(run, "faults", "Page faults", columns, state->faults);
	bool has_inferred = false;

	ktr_table_limit(table, 5);
	for (const struct ktr_row *row = NULL; (row = ktr_tally_next(state->faults, row));) {
		ktr_put_number(table, row->sums[COUNT]);
		ktr_table_variance(table, (double)row->sums[COUNT]);
		ktr_put_number(table, row->sums[WRITES]);
		ktr_put_number(table, row->sums[INFERRED]);
		has_inferred |= row->sums[INFERRED] != 0;
		ktr_put_group(table, row->group);
		ktr_put_text(table, row->subkey);
		ktr_put_text(table,
			     name_of(ktr_stack_place(row->key) ?: ktr_stack_frame(row->key, 0)));
		ktr_put_stack(table, row->key);
	}
	if (has_inferred)
		ktr_note(
			run,
			"An INFERRED fault lost its stack, and has that of the fault before it, by the same instruction on the next page.");
}

static void finish(struct ktr_run *run, void *context)
{
	struct state *state = context;

	make_allocations(run, state, ktr_explain_allocations(run));
	make_faults(run, state);
	resident_tables(&state->resident);
	if (!ktr_field_of(run, "exceptions:page_fault_user", "address"))
		ktr_note(
			run,
			"Page faults are missing: the trace has no exceptions:page_fault_user, which only x86 has. For a sample of them: ktr record --profile-event page-faults");
	if (!ktr_field_of(run, "kmem:rss_stat", "mm_id"))
		ktr_note(
			run,
			"The resident size is known only every few seconds, since the trace has no kmem:rss_stat.");
}

struct producer {
	struct ktr_run *run;
	const struct ktr_task *process; /* the latest, whose counter is `name` */
	const char *name;
};

static void set_counter(void *context, const struct ktr_resident *resident)
{
	struct producer *producer = context;
	const struct ktr_task *process = resident->process;

	if (process != producer->process) {
		producer->process = process;
		producer->name =
			ktr_format(producer->run, "resident bytes of %d", ktr_task_pid(process));
	}
	ktr_counter(producer->run, resident->event, producer->name,
		    (double)resident_total(resident));
}

static void produce(struct ktr_run *run, void *context)
{
	_Static_assert(sizeof(struct producer) <= sizeof(struct state), "they share a size");
	((struct producer *)context)->run = run;
	ktr_on_resident(run, set_counter);
}

/* jemalloc and Rust's copy of it may be built with a prefix. */
#define OF(name) name "|je_" name "|_rjem_" name
#define PLAIN_NEW "_Znwm|_Znam|_ZnwmRKSt9nothrow_t|_ZnamRKSt9nothrow_t|_Znwj|_Znaj"
#define ALIGNED_NEW                                                                     \
	"_ZnwmSt11align_val_t|_ZnamSt11align_val_t|_ZnwmSt11align_val_tRKSt9nothrow_t|" \
	"_ZnamSt11align_val_tRKSt9nothrow_t"
#define DELETE                                                                                     \
	"_ZdlPv|_ZdaPv|_ZdlPvm|_ZdaPvm|_ZdlPvj|_ZdaPvj|_ZdlPvRKSt9nothrow_t|_ZdaPvRKSt9nothrow_t|" \
	"_ZdlPvSt11align_val_t|_ZdaPvSt11align_val_t|_ZdlPvmSt11align_val_t|"                      \
	"_ZdaPvmSt11align_val_t|_ZdlPvSt11align_val_tRKSt9nothrow_t|"                              \
	"_ZdaPvSt11align_val_tRKSt9nothrow_t"
/* clang-format off */
#define ALLOCATES(functions, fields)                                                          \
	{"uprobe:memory_alloc " functions " " fields " sp=$stack", KTR_OPTIONAL | KTR_WITH_STACK}, \
	{"uprobe-return:memory_return " functions " result=$retval sp=$stack", KTR_OPTIONAL}

/* A new or delete in a library without malloc only calls that, and is not worth its probes. */
static const struct ktr_need needs[] = {
	ALLOCATES(OF("malloc") "|" OF("mallocx") "|valloc|pvalloc", "size=$arg1 count=1 old=0 how=0"),
	ALLOCATES(OF("calloc"), "size=$arg2 count=$arg1 old=0 how=0"),
	ALLOCATES(OF("realloc") "|" OF("rallocx"), "size=$arg2 count=1 old=$arg1 how=0"),
	ALLOCATES(OF("memalign") "|" OF("aligned_alloc"), "size=$arg2 count=1 old=0 how=0"),
	ALLOCATES(OF("posix_memalign"), "size=$arg3 count=1 old=0 how=2"),
	ALLOCATES(PLAIN_NEW "&malloc", "size=$arg1 count=1 old=0 how=1"),
	ALLOCATES(ALIGNED_NEW, "size=$arg1 count=1 old=0 how=1"),
	{"uprobe-stored:memory_stored " OF("posix_memalign") " address=$stored", KTR_OPTIONAL},
	{"uprobe:memory_free " OF("free") "|" OF("dallocx") "|" OF("sdallocx")
	 "|free_sized|free_aligned_sized address=$arg1", KTR_OPTIONAL},
	{"uprobe:memory_free " DELETE "&malloc address=$arg1", KTR_OPTIONAL},
	{"uprobe:memory_throw __cxa_allocate_exception", KTR_OPTIONAL},
	{"memory_alloc", KTR_ALTERNATIVE | KTR_READ_ONLY},
	{"syscalls:sys_enter_mmap*", KTR_OPTIONAL | KTR_WITH_STACK},
	{"syscalls:sys_exit_mmap*", KTR_OPTIONAL},
	{"syscalls:sys_enter_mremap", KTR_OPTIONAL | KTR_WITH_STACK},
	{"syscalls:sys_exit_mremap", KTR_OPTIONAL},
	{"syscalls:sys_e*_munmap", KTR_OPTIONAL},
	{"exceptions:page_fault_user", KTR_OPTIONAL | KTR_ALTERNATIVE | KTR_WITH_STACK},
	/* As when read() fills a new buffer. The kernel's reads include those that copy stacks. */
	{"exceptions:page_fault_kernel", KTR_OPTIONAL | KTR_WITH_STACK, "error_code & 2"},
	{"kmem:rss_stat", KTR_OPTIONAL | KTR_ALTERNATIVE},
	{"ktr:resident", KTR_OPTIONAL | KTR_ALTERNATIVE},
	{"ktr:region", KTR_OPTIONAL},
	{"task:task_newtask", KTR_OPTIONAL},
	{"sched:sched_process_exec", KTR_OPTIONAL},
	{"sched:sched_process_exit", KTR_OPTIONAL},
	{0},
};
/* clang-format on */

KTR_PLUGIN(.name = "memory", .summary = "allocations and leaks by stack, faults and resident size",
	   .needs = needs, .state_size = sizeof(struct state), .start = start, .finish = finish,
	   .help = "allocations and leaks by stack, page faults and resident size",
	   .record_help = "malloc, new, mmap and page faults with stacks; microseconds for each",
	   .in_summary = KTR_SUMMARY_MIDDLE, .tab = "Memory", .produce = produce);
