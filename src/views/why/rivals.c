/* What a CPU did while a task waited for it, or for its timer to fire there. */
#include "model/sched/rivals.h"

#include "model/sched/timeline.h"
#include "views/why/walk.h"

struct rivalry {
	struct walk walk;
	int32_t priority;   /* of the task that waits */
	bool saw_interrupt; /* so interrupts were on then, whatever came later */
};

/* The scheduler lets a real-time task in as soon as a less urgent one can be preempted. */
static bool is_held_off(int32_t priority, const struct branch_key *rival,
			const struct activity *cpu)
{
	return cpu->is_switch_due && is_real_time(priority) && rival->priority > priority;
}

static const char *words_for_no_task(struct ktr_run *run, const struct activity *cpu)
{
	if (cpu->doubt == DOUBT_HIDDEN)
		return "behind unrecorded tasks (record with --why)";
	if (cpu->doubt)
		return ktr_format(run, "behind unknown tasks: %s", words_for_doubt(cpu->doubt));
	if (cpu->cause == CAUSE_STEAL)
		return "with the CPU stolen by the hypervisor";
	if (cpu->irq)
		return ktr_format(run, "behind %s %s",
				  cpu->cause == CAUSE_IRQ ? "interrupt" : "softirq", cpu->irq);
	if (ktr_task_pid(cpu->other))
		return NULL;
	return cpu->idle_state
		       ? ktr_format(run, "with the CPU idle, in state %u", cpu->idle_state - 1)
		       : "with the CPU idle";
}

static void add_rival(const struct walk *walk, struct branch *parent, const struct piece *piece)
{
	struct rivalry *rivalry = container_of(walk, struct rivalry, walk);
	const struct activity *cpu = &piece->of.is;
	struct branch_key key = {parent, parent->is.task, .cause = parent->is.cause,
				 .role = ROLE_PART,
				 .text = words_for_no_task(walk->grove->run, cpu)};

	if (!key.text) {
		key.other = cpu->other;
		set_priority(&key, cpu->other, cpu);
	}
	rivalry->saw_interrupt |= cpu->cause == CAUSE_IRQ || cpu->doubt;
	if (key.other && key.cause == CAUSE_TIMER)
		key.text = rivalry->saw_interrupt ? NULL : "with interrupts off";
	else if (key.other && is_held_off(rivalry->priority, &key, cpu))
		key.text = words_for_hold(walk->grove, cpu->stack);
	struct branch *rival = charge(walk, piece, key);

	if (key.other && key.text)
		add_samples(walk, rival,
			    &(struct piece){key.other, piece->of, piece->from, piece->to});
}

/*
 * The timeline has each rival's sum, largest first: for where the CPU's past is too short for a
 * whole wait, or not every rival can get a branch.
 */
void add_rivals(const struct walk *walk, struct branch *parent, const struct piece *wait)
{
	struct model *model = walk->grove->run->model;
	struct rivalry rivalry = {*walk, wait->of.is.priority};
	struct leg leg = {wait->of.is.cpu, wait->from, wait->to};
	const struct past *past = history_of_cpu(model, leg.cpu);
	bool needs_sums = (past->first && past_at(past, 0)->start > wait->from) ||
			  !has_room_for(walk->grove, past->count);
	const struct shares *shares =
		needs_sums && parent->is.cause == CAUSE_RUNQUEUE && timeline_sees_all(model)
			? rivals_in_leg(model, wait->task, leg)
			: NULL;

	if (!shares) {
		walk_past(&rivalry.walk, past, parent, *wait, add_rival);
		return;
	}
	array_each (share, &shares->list) {
		uint64_t end = leg.from + share->duration_ns;
		struct activity is = {.doubt = share->task ? DOUBT_NONE : DOUBT_MISSING,
				      .priority = share->priority,
				      .other = share->task};

		add_rival(&rivalry.walk, parent,
			  &(struct piece){wait->task, {leg.from, end, is}, leg.from, end});
		leg.from = end;
	}
}
