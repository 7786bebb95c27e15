/* A branch of the tree as a row. */
#include <inttypes.h>

#include "model/sched/timeline.h"
#include "views/why/findings.h"

#define NICE_ZERO 120

static const struct {
	const char *name, *words;
} causes[CAUSES] = {
	[CAUSE_RUNNING] = {"running", "running"},
	[CAUSE_IRQ] = {"irq", "in interrupt"},
	[CAUSE_SOFTIRQ] = {"softirq", "in softirq"},
	[CAUSE_RUNQUEUE] = {"runqueue", "waiting for"},
	[CAUSE_BLOCKED] = {"blocked", "blocked"},
	[CAUSE_UNKNOWN] = {"unknown", "unknown:"},
	[CAUSE_THROTTLED] = {"throttled", "throttled"},
	[CAUSE_STEAL] = {"steal", "stolen by the hypervisor"},
	[CAUSE_TIMER] = {"timer", "waiting for its timer to fire on"},
	[CAUSE_FAULT] = {"fault", ""},
	[CAUSE_RECLAIM] = {"reclaim", ""},
};

const char *cause_name(enum cause cause)
{
	return causes[cause].name;
}

/* As chrt and nice give it. */
static const char *name_priority(struct ktr_run *run, int32_t priority)
{
	if (priority < 0)
		return "deadline";
	if (is_real_time(priority))
		return ktr_format(run, "real-time %d", FIRST_ORDINARY_PRIORITY - 1 - priority);
	return ktr_format(run, "nice %d", priority - NICE_ZERO);
}

static const char *name_boost(struct ktr_run *run, const struct branch_key *is)
{
	return is->is_boosted ? ktr_format(run, "boosted from %s to %s",
					   name_priority(run, is->own_priority),
					   name_priority(run, is->priority))
			      : "";
}

static const char *name_rival(struct ktr_run *run, const struct branch_key *is)
{
	const char *task = words_for_task(run, is->other);

	if (is->priority == KTR_NO_PRIORITY)
		return ktr_format(run, "behind %s", task);
	return ktr_format(run, "behind %s (%s)", task,
			  is->is_boosted ? name_boost(run, is) : name_priority(run, is->priority));
}

static const char *name_stall(struct ktr_run *run, const struct branch_key *is)
{
	static const char *const stalls[] = {
		[STALL_FAULT] = "in a page fault",
		[STALL_FILE_FAULT] = "in a page fault on a file",
		[STALL_SWAP_FAULT] = "in a page fault from swap",
		[STALL_RECLAIM] = "in direct reclaim",
		[STALL_CGROUP_RECLAIM] = "in reclaim at its cgroup's memory limit",
		[STALL_COMPACTION] = "in compaction",
	};

	if (is->cause == CAUSE_RUNNING)
		return joined(run, stalls[is->stall], " ", is->text);
	return joined(run, stalls[is->stall], ", ",
		      joined(run, causes[is->cause].words, " ", is->text));
}

static const char *own_words(struct ktr_run *run, const struct branch *branch)
{
	const struct branch_key *is = &branch->is;
	const char *words = is->stall ? name_stall(run, is) : is->text;
	uint64_t count = branch->count[0] + branch->count[1];

	if (is->role == ROLE_SAMPLE && is->parent->is.role != ROLE_SAMPLE)
		return ktr_format(run, "%s (%s sample%s)", words, show_count(count).text,
				  plural(count));
	return is_rival(is) ? joined(run, name_rival(run, is), " ", words) : words;
}

const char *wording_of_waker(struct ktr_run *run, const struct branch *branch)
{
	const struct branch_key *is = &branch->is;

	if (is->cause != CAUSE_BLOCKED || (!is->irq && !is->other))
		return "";
	if (is->other)
		return joined(run, ktr_format(run, "woken by %s", words_for_task(run, is->other)),
			      " ", is->waking ?: "");
	if (is->waking)
		return ktr_format(run, "woken by %s", is->waking);
	if (!strcmp(is->irq, "interrupt") || !strcmp(is->irq, "softirq"))
		return *is->irq == 'i' ? "woken by an interrupt" : "woken by a softirq";
	return ktr_format(run, "woken by interrupt %s", is->irq);
}

/* A waker's own rows name it, but not its place. A timer is known to end in an interrupt. */
static bool tells_waker(const struct branch *branch, bool children_follow)
{
	if (children_follow && branch->children.count && branch->is.other)
		return branch->is.waking;
	return !starts_with(branch->is.text, "on a timer");
}

static const char *name_circumstances(struct ktr_run *run, const struct branch *branch)
{
	uint64_t count = branch->is.role == ROLE_STATE ? branch->retransmits : 0;
	const char *boost = branch->is.role == ROLE_STATE ? name_boost(run, &branch->is) : "";

	return !count ? boost
		      : joined(run, boost, ", ",
			       ktr_format(run, "after %s%s retransmit%s",
					  branch->has_more_retransmits ? "at least " : "",
					  show_count(count).text, plural(count)));
}

static const char *name_request(struct ktr_run *run, const struct branch *branch)
{
	const struct stretch *longest = &branch->longest;

	if (branch->is.cause != CAUSE_BLOCKED || !*branch->is.text || !longest->bytes)
		return "";
	return ktr_format(run, "%s%s at sector %" PRIu64,
			  branch->count[0] > 1 ? "the longest " : "",
			  show_size(longest->bytes).text, longest->sector);
}

bool repeats_a_part_above(const struct branch *branch)
{
	for (const struct branch *part = branch; part->is.role == ROLE_SAMPLE;
	     part = part->is.parent)
		if (part->is.parent->is.text == branch->is.text && !branch->is.stall)
			return true;
	return false;
}

static bool has_sole_part(const struct branch *branch)
{
	return branch->children.count == 1 && branch->children.items[0]->is.role != ROLE_STATE;
}

static const char *name_state(struct ktr_run *run, const struct branch_key *is, const char *words)
{
	bool is_any_cpu = !*is->text && (is->cause == CAUSE_RUNQUEUE || is->cause == CAUSE_TIMER);

	if (is->stall && is->cause != CAUSE_RUNNING)
		return words;
	if (!*words && !*causes[is->cause].words)
		return is->cause == CAUSE_FAULT ? "in page faults" : "in reclaim";
	return joined(run, joined(run, causes[is->cause].words, " ", is_any_cpu ? "a CPU" : ""),
		      " ", words);
}

static const char *name_remainder(const struct branch_key *is)
{
	return is->role == ROLE_SAMPLE      ? "in its own code"
	       : is->cause == CAUSE_BLOCKED ? "until the interrupt came"
					    : "outside traced calls";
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
	const char *rest = name_circumstances(run, branch);
	const char *line = branch->is.role == ROLE_STATE ? name_state(run, &branch->is, words)
			   : *words                      ? words
							 : name_remainder(&branch->is);
	const char *detail = joined(run, words, ", ", name_request(run, branch));
	const char *waker = wording_of_waker(run, branch);
	const char *told =
		tells_waker(branch, children_follow) ? joined(run, line, ", ", waker) : line;

	return (struct wording){joined(run, joined(run, detail, ", ", waker), ", ", rest),
				joined(run, told, ", ", rest), last, joined(run, line, ", ", rest)};
}
