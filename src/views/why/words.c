/* What a stretch of a thread's past is called: the words by which stretches are summed up. */
#include "base/patterns.h"
#include "model/locks/names.h"
#include "model/stacks/reading.h"
#include "views/why/findings.h"

/* What a stack says, worked out once. */
struct reading {
	bool is_made;
	const struct ktr_function *place, *kernel_place;
	const char *awaits, *lock_kind;
	enum stall stall;
};

static enum stall read_stall(const struct ktr_stack *stack)
{
	static const struct {
		const char *functions[6];
		enum stall stall;
	} signs[] = {
		{{"try_to_free_pages*", "node_reclaim*"}, STALL_RECLAIM},
		{{"try_to_free_mem_cgroup_pages*", "*mem_cgroup_handle_over_high*"},
		 STALL_CGROUP_RECLAIM},
		{{"try_to_compact_pages*"}, STALL_COMPACTION},
		{{"do_swap_page*", "shmem_swapin*"}, STALL_SWAP_FAULT},
		{{"filemap_fault*", "*_page_mkwrite*"}, STALL_FILE_FAULT},
		{{"*handle_mm_fault*", "do_user_addr_fault*", "*exc_page_fault", "do_page_fault*"},
		 STALL_FAULT},
	};

	for (size_t i = 0; stack && i < stack->depth && stack->frames[i]->in_kernel; i++)
		for (size_t k = 0; k < COUNT_OF(signs); k++)
			if (matches_any(stack->frames[i]->name, signs[k].functions))
				return signs[k].stall;
	return STALL_NONE;
}

static const struct reading *read_stack(struct grove *grove, const struct ktr_stack *stack)
{
	struct reading *reading = arena_map_at(grove->run->arena, grove->readings, (uintptr_t)stack,
					       sizeof(*reading));

	if (!reading->is_made)
		*reading = (struct reading){true,
					    stack_place(stack),
					    stack_kernel_place(stack),
					    stack_awaits(stack),
					    user_lock_kind(stack),
					    read_stall(stack)};
	return reading;
}

enum stall stall_at(struct grove *grove, const struct ktr_stack *stack)
{
	return read_stack(grove, stack)->stall;
}

const char *joined(struct ktr_run *run, const char *first, const char *gap, const char *second)
{
	return !*second ? first : !*first ? second : ktr_format(run, "%s%s%s", first, gap, second);
}

static const char *name_awaited(struct ktr_run *run, const struct activity *is,
				const struct reading *reading)
{
	const char *kind = is->awaited == AWAITS_USER_LOCK && reading->lock_kind
				   ? reading->lock_kind
			   : is->object_kind ? is->object_kind
					     : "futex";

	if (is->awaited == AWAITS_BIRTH)
		return "until it was started";
	if (is->awaited == AWAITS_WRITEBACK)
		return ktr_format(run, "on dirty-page throttling (%s)", is->object);
	if (is->awaited == AWAITS_DISK)
		return ktr_format(run, "on a disk %s (%s)",
				  strcmp(kind, "other") ? kind : "request", is->object);
	if (is->awaited && !strcmp(kind, "join"))
		return "on a thread's end";
	if (is->awaited)
		return ktr_format(run, "on %s %s", kind, is->object);
	if (reading->awaits)
		return ktr_format(run, "on %s", reading->awaits);
	if (reading->kernel_place != reading->place && reading->kernel_place)
		return ktr_format(run, "at %s", reading->kernel_place->name);
	if (reading->place)
		return "";
	return is->sleep_state ? ktr_format(run, "(state %s)", is->sleep_state)
			       : "since before the trace";
}

static const char *name_code(struct ktr_run *run, const struct ktr_function *function,
			     const char *syscall)
{
	return function  ? ktr_format(run, "in %s", function->name)
	       : syscall ? ktr_format(run, "in the system call %s", syscall)
			 : "";
}

const char *words_for_task(struct ktr_run *run, const struct ktr_task *task)
{
	return ktr_format(run, "%s%s", task_is_own(task, run->model->meta) ? "ktr's own " : "",
			  ktr_show_task(run, task));
}

const char *words_for_sleep(struct grove *grove, const struct activity *is)
{
	const struct reading *reading = read_stack(grove, is->stack);
	const struct ktr_function *place = reading->place ? reading->place : is->function;

	return joined(
		grove->run, name_awaited(grove->run, is, reading), " ",
		name_code(grove->run, place, is->awaited == AWAITS_USER_LOCK ? NULL : is->syscall));
}

const char *words_for_code(struct grove *grove, const struct activity *is)
{
	if (is->awaited == AWAITS_KERNEL_LOCK)
		return ktr_format(grove->run, "in contention for %s %s", is->object_kind,
				  is->object);
	return name_code(grove->run, is->function, is->syscall);
}

const char *words_for_sample(struct grove *grove, const struct ktr_stack *stack, bool innermost)
{
	const struct ktr_function *place = read_stack(grove, stack)->place;

	if (!stack)
		return innermost ? "" : "in unknown code";
	if (!place || place->in_kernel)
		place = stack->frames[0];
	if (innermost)
		return name_code(grove->run, place == stack->frames[0] ? NULL : stack->frames[0],
				 NULL);
	return name_code(grove->run, place, NULL);
}

const char *words_for_doubt(enum doubt doubt)
{
	static const char *const words[] = {
		[DOUBT_NONE] = "",
		[DOUBT_NO_SWITCHES] = "no context switches (record with --why)",
		[DOUBT_HIDDEN] = "hidden by a pid filter (record with --why)",
		[DOUBT_LOST] = "events were lost (record with a larger -b)",
		[DOUBT_MISSING] = "a context switch is missing from the trace",
		[DOUBT_UNSEEN] = "before its first event (start recording earlier)",
		[DOUBT_FORGOTTEN] = "too many events ago (ask about a shorter interval)",
		[DOUBT_EXITED] = "it had exited",
		[DOUBT_IDLE] = "it is a CPU's idle task",
		[DOUBT_GOROUTINE] = "a goroutine, which the trace cannot follow between threads",
	};

	return words[doubt];
}

const char *words_for_limit(struct grove *grove, const struct activity *is)
{
	if (is->limit == LIMIT_QUOTA)
		return ktr_format(grove->run, "by the CPU quota of cgroup %s", is->cgroup);
	return is->limit == LIMIT_DEADLINE ? "until its next deadline period"
					   : "by the kernel's limit on real-time tasks";
}

/* The program's own function, or else the first outside the kernel's code for wakeups. */
static const struct ktr_function *waking_place(struct grove *grove, const struct ktr_stack *stack)
{
	static const char *const plumbing[] = {"*wake*", "*ttwu*", "complete*", NULL};
	const struct ktr_function *place = read_stack(grove, stack)->place;

	for (size_t i = 0; place && place->in_kernel && i < stack->depth; i++)
		if (!matches_any(stack->frames[i]->name, plumbing))
			return stack->frames[i];
	return place;
}

const char *words_for_waking(struct grove *grove, const struct awakening *woken)
{
	const struct ktr_function *place = waking_place(grove, woken->stack);

	if (woken->is_kernels_packet)
		return "a packet that this machine's kernel sent";
	if (woken->peer)
		return ktr_format(grove->run, "a packet from %s on %s", woken->peer, woken->device);
	if (woken->device)
		return ktr_format(grove->run, "a packet on %s", woken->device);
	return place ? name_code(grove->run, place, NULL) : NULL;
}

/*
 * The switch comes where the stretch ends: at an unlock, a voluntary point, or the return from a
 * system call. One on the way out of an interrupt of user code was not put off.
 */
const char *words_for_hold(struct grove *grove, const struct ktr_stack *stack)
{
	static const char *const plumbing[] = {
		"*schedule*",     "*cond_resched*",   "*preempt*",
		"*spin_unlock*",  "*bh_enable*",      "migrate_enable*",
		"*exit_to_user*", "do_syscall_*",     "entry_SYS*",
		"el0*",           "do_notify_resume", NULL};
	static const char *const interrupts[] = {"irqentry_exit*", "asm_*", "el?*_irq*",
						 "el?_interrupt", NULL};
	const struct ktr_function *place = read_stack(grove, stack)->place;
	bool is_interrupted = false;

	for (size_t i = 0; stack && i < stack->depth; i++) {
		const struct ktr_function *frame = stack->frames[i];

		if (frame->in_kernel && matches_any(frame->name, interrupts))
			is_interrupted = true;
		else if (!frame->in_kernel && is_interrupted)
			return NULL;
		else if (!frame->in_kernel)
			return ktr_format(grove->run,
					  "without preemption, to the end of a system call in %s",
					  (place && !place->in_kernel ? place : frame)->name);
		else if (!matches_any(frame->name, plumbing))
			return ktr_format(grove->run, "without preemption, to a point in %s",
					  frame->name);
	}
	return "without preemption";
}
