/* Causes in words: for a row of the tree, and for the sentence above it. */
#include <inttypes.h>

#include "model/locks/names.h"
#include "model/stacks/reading.h"
#include "views/why/findings.h"

#define FIRST_ORDINARY_PRIORITY 100
#define NICE_ZERO 120
#define WAKERS_NAMED 10 /* in a sentence, on the way to the last */

/* What a stack says, worked out once. */
struct reading {
	bool is_made;
	const struct ktr_function *place, *kernel_place;
	const char *awaits, *lock_kind;
};

static const struct reading *read_stack(struct grove *grove, const struct ktr_stack *stack)
{
	struct reading *reading = arena_map_at(grove->run->arena, grove->readings, (uintptr_t)stack,
					       sizeof(*reading));

	if (!reading->is_made)
		*reading = (struct reading){true, stack_place(stack), stack_kernel_place(stack),
					    stack_awaits(stack), user_lock_kind(stack)};
	return reading;
}

static const char *joined(struct ktr_run *run, const char *first, const char *gap,
			  const char *second)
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
	};

	return words[doubt];
}

const char *words_for_task(struct ktr_run *run, const struct ktr_task *task)
{
	return ktr_format(run, "%s%s", task_is_own(task, run->model->meta) ? "ktr's own " : "",
			  ktr_show_task(run, task));
}

const char *cause_name(enum cause cause)
{
	static const char *const names[CAUSES] = {"running",  "irq",     "softirq",
						  "runqueue", "blocked", "unknown"};

	return names[cause];
}

static const char *cause_in_words(enum cause cause)
{
	static const char *const words[CAUSES] = {"running",     "in interrupt", "in softirq",
						  "waiting for", "blocked",      "unknown:"};

	return words[cause];
}

/* As chrt and nice give it. */
static const char *name_priority(struct ktr_run *run, int32_t priority)
{
	if (priority == KTR_NO_PRIORITY)
		return "";
	if (priority < 0)
		return "(deadline)";
	if (priority < FIRST_ORDINARY_PRIORITY)
		return ktr_format(run, "(real-time %d)", FIRST_ORDINARY_PRIORITY - 1 - priority);
	return ktr_format(run, "(nice %d)", priority - NICE_ZERO);
}

static const char *own_words(struct ktr_run *run, const struct branch *branch)
{
	const struct branch_key *is = &branch->is;
	uint64_t count = branch->count[0] + branch->count[1];

	if (is->role == ROLE_SAMPLE && is->parent->is.role != ROLE_SAMPLE)
		return ktr_format(run, "%s (%s sample%s)", is->text, show_count(count).text,
				  plural(count));
	if (is->cause != CAUSE_RUNQUEUE || !is->other)
		return is->text;
	return joined(run, ktr_format(run, "behind %s", words_for_task(run, is->other)), " ",
		      name_priority(run, is->priority));
}

static const char *name_waker(struct ktr_run *run, const struct branch *branch)
{
	const struct branch_key *is = &branch->is;

	if (is->cause != CAUSE_BLOCKED || (!is->irq && !is->other))
		return "";
	if (is->other)
		return ktr_format(run, "woken by %s", words_for_task(run, is->other));
	if (!strcmp(is->irq, "interrupt") || !strcmp(is->irq, "softirq"))
		return *is->irq == 'i' ? "woken by an interrupt" : "woken by a softirq";
	return ktr_format(run, "woken by interrupt %s", is->irq);
}

static const char *name_request(struct ktr_run *run, const struct branch *branch)
{
	const struct stretch *longest = &branch->longest;

	if (branch->is.cause != CAUSE_BLOCKED || !longest->bytes)
		return "";
	return ktr_format(run, "%s%s at sector %" PRIu64,
			  branch->count[0] > 1 ? "the longest " : "",
			  show_size(longest->bytes).text, longest->sector);
}

/* The samples within a traced call may name that very function, as their place or innermost. */
static bool repeats_a_part_above(const struct branch *branch)
{
	for (const struct branch *part = branch; part->is.role == ROLE_SAMPLE;
	     part = part->is.parent)
		if (part->is.parent->is.text == branch->is.text)
			return true;
	return false;
}

static bool has_sole_part(const struct branch *branch)
{
	return branch->children.count == 1 && branch->children.items[0]->is.role != ROLE_STATE;
}

struct wording wording_of(struct ktr_run *run, const struct branch *branch, bool children_follow)
{
	const struct branch *last = branch;
	const char *words = own_words(run, branch);

	while (has_sole_part(last)) {
		last = last->children.items[0];
		const char *more = repeats_a_part_above(last) ? "" : own_words(run, last);

		words = joined(run, words, starts_with(more, "behind") ? " " : ", ", more);
	}
	const char *waker = name_waker(run, branch), *line = words;
	/* A waker's own rows name it, and a timer needs no telling that an interrupt ends it. */
	bool tells_waker = !(children_follow && branch->children.count) &&
			   !starts_with(branch->is.text, "on a timer");

	if (branch->is.role == ROLE_STATE && branch->is.cause == CAUSE_RUNQUEUE &&
	    !*branch->is.text)
		line = joined(run, "waiting for a CPU", " ", words);
	else if (branch->is.role == ROLE_STATE)
		line = joined(run, cause_in_words(branch->is.cause), " ", words);
	else if (!*words)
		line = branch->is.role == ROLE_SAMPLE ? "in its own code" : "outside traced calls";
	return (struct wording){
		joined(run, joined(run, words, ", ", name_request(run, branch)), ", ", waker),
		tells_waker ? joined(run, line, ", ", waker) : line, last};
}

static const char *name_subject(struct ktr_run *run, const struct explained *one)
{
	static const struct {
		const char *kind, *before_name, *before_task;
	} subjects[] = {
		{"call", "", " in "},
		{"syscall", "the system call ", " in "},
		{"lock", "the wait for ", " in "},
		{"io", "the request to ", " from "},
		{"irq", "the interrupt ", " on top of "},
		{"mark", "the mark ", " in "},
		{"file", "the call on ", " in "},
		{"connect", "the connect to ", " in "},
		{"accept", "the wait at ", " to be accepted by "},
		{"pair", "", " in "},
		{"wakeup", NULL, "the wakeup of "},
		{"runqueue", NULL, "the wait for a CPU of "},
		{"offcpu", NULL, "the time off the CPU of "},
		{WHY_THREAD, NULL, "the interval of "},
		{"", "the span ", " in "}, /* of a plugin */
	};
	size_t i = 0;

	while (i + 1 < COUNT_OF(subjects) && strcmp(subjects[i].kind, one->kind) != 0)
		i++;
	const char *named =
		subjects[i].before_name ? joined(run, subjects[i].before_name, "", one->name) : "";
	const char *subject = ktr_format(run, "%s%s%s", named, subjects[i].before_task,
					 words_for_task(run, one->task));

	return one->remark ? ktr_format(run, "%s (%s)", subject, one->remark) : subject;
}

/* The child that is most of a branch, if one is. */
static const struct branch *main_child(const struct branch *branch)
{
	const struct branch *child = branch->children.count ? branch->children.items[0] : NULL;

	return child && child->ns[0] >= branch->ns[0] - child->ns[0] ? child : NULL;
}

/* A state with its main part. Leaves in `*branch` the last that it has told of. */
static const char *tell_state(struct ktr_run *run, const struct branch **branch)
{
	struct wording wording = wording_of(run, *branch, true);
	const char *told = wording.line;

	for (const struct branch *part;
	     (part = main_child(*branch = wording.last)) && part->is.role != ROLE_STATE;) {
		wording = wording_of(run, part, true);
		told = joined(run, told, ", mostly ",
			      *wording.detail && !repeats_a_part_above(part) ? wording.line : "");
	}
	return told;
}

/* A task waits for one that is less urgent, while one between the two has the CPU. */
static bool is_inversion(const struct branch *rival)
{
	if (rival->is.cause != CAUSE_RUNQUEUE || !rival->is.other ||
	    rival->is.priority >= rival->is.parent->is.priority)
		return false;
	for (const struct branch *above = rival->is.parent->is.parent; above;
	     above = above->is.parent)
		if (above->is.cause == CAUSE_BLOCKED && above->is.priority != KTR_NO_PRIORITY &&
		    above->is.priority < rival->is.priority)
			return true;
	return false;
}

static const char *tell_wakers(struct ktr_run *run, const struct branch *sleep)
{
	const struct branch *state = main_child(sleep);
	const char *through = "";
	size_t between = 0;

	if (!state)
		return sleep->children.count ? ktr_format(run, ", %s", name_waker(run, sleep)) : "";
	for (const struct branch *next;
	     state->is.cause == CAUSE_BLOCKED && (next = main_child(state)); state = next)
		if (++between <= WAKERS_NAMED)
			through =
				joined(run, through, " and ", words_for_task(run, state->is.task));
	if (between > WAKERS_NAMED)
		through = ktr_format(run, "%s and %zu more", through, between - WAKERS_NAMED);
	const char *waker = state->is.task ? words_for_task(run, state->is.task) : "others";
	const char *verb = state->is.cause == CAUSE_UNKNOWN ? "whose state is" : "which was";
	const char *told = tell_state(run, &state);

	return ktr_format(run, ", waiting %s%s%sfor %s, %s %s%s", *through ? "through " : "",
			  through, *through ? " " : "", waker, verb, told,
			  is_inversion(state) ? ": a priority inversion" : "");
}

static const char *name_time(struct ktr_run *run, uint64_t ts)
{
	uint64_t us = ts / NS_PER_US + (ts % NS_PER_US >= NS_PER_US / 2);

	if (run->analysis->results.is_ticks)
		return ktr_format(run, "%" PRIu64, ts);
	return ktr_format(run, "%" PRIu64 ".%06" PRIu64, us / 1000000, us % 1000000);
}

const char *wording_sentence(struct ktr_run *run, const struct explained *one)
{
	uint64_t whole = one->end - one->start;
	const char *head = ktr_format(run, "At %s, %s took %s", name_time(run, one->start),
				      name_subject(run, one), ktr_show_duration(run, whole));

	if (!one->root.children.count)
		return ktr_format(run, "%s.", head);
	const struct branch *first = one->root.children.items[0], *last = first;
	const char *told = tell_state(run, &last);
	unsigned percent = (unsigned)(100 * (double)first->ns[0] / (double)whole + 0.5);
	const char *share = first->ns[0] == whole ? ", all of it"
			    : percent >= 50
				    ? ktr_format(run, ", %u%% of it", MIN(percent, 99))
				    : ktr_format(run, "; the largest part, %u%%, was", percent);

	return ktr_format(run, "%s%s %s%s.", head, share, told,
			  first->is.cause == CAUSE_BLOCKED ? tell_wakers(run, first) : "");
}
