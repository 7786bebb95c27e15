/* The sentence above a tree of causes, which follows the largest down. */
#include <inttypes.h>

#include "views/why/findings.h"

#define WAKERS_NAMED 10 /* on the way to the last */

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
		{"timer", NULL, "the timer wakeup of "},
		{"timerlat", NULL, "the timer wakeup of "},
		{"work", "the work item ", " in "},
		{"work_delay", "the delay of ", " before it ran in "},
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

static const struct branch *main_waker(const struct branch *sleep)
{
	const struct branch *child = main_child(sleep);

	return child && child->is.role == ROLE_STATE ? child : NULL;
}

/* Whether the sentence goes on to its waker. */
static bool is_followed(const struct branch *state)
{
	return state->is.cause == CAUSE_BLOCKED && main_waker(state);
}

/* A state with its main part. Leaves in `*branch` the last that it has told of. */
static const char *tell_state(struct ktr_run *run, const struct branch **branch)
{
	struct wording wording = wording_of(run, *branch, true);
	const char *told = is_followed(*branch) ? wording.state : wording.line;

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
	if (rival->is.cause != CAUSE_RUNQUEUE || !is_rival(&rival->is) ||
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
	const struct branch *state = main_waker(sleep);
	const char *through = "";
	size_t between = 0;

	if (!state)
		return sleep->children.count && sleep->is.other && !sleep->is.waking
			       ? ktr_format(run, ", %s", wording_of_waker(run, sleep))
			       : "";
	for (const struct branch *next;
	     state->is.cause == CAUSE_BLOCKED && (next = main_waker(state)); state = next)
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
