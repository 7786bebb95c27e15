#include "capture/members/choice.h"

#include <fnmatch.h>

#include "base/io.h"
#include "capture/perf/proc.h"
#include "capture/tasks.h"

enum verdict {
	UNSEEN,
	STRANGER,
	CHOSEN,
	CHOSEN_WITH_OFFSPRING,
	UNDECIDED, /* it depends on its parent */
};

struct judgement {
	enum verdict verdict;
	uint32_t parent;
	bool is_listed;
};

int choice_open(struct choice *choice, const struct plan *plan, struct error *err)
{
	choice->plan = plan;
	return processes_find(&plan->pids, &choice->named, err)
		       ? -1
		       : hierarchy_find(&choice->hierarchy, &plan->cgroups, &choice->cgroups, err);
}

/* The kernel keeps only the start of a long name. */
bool choice_has_name(const struct choice *choice, const char *comm)
{
	array_each (name, &choice->plan->comms)
		if (!strncmp(*name, comm, KERNEL_COMM_LENGTH) || !fnmatch(*name, comm, 0))
			return true;
	return false;
}

static bool is_ktr(const struct choice *choice, pid_t process, pid_t parent)
{
	return process == getpid() ||
	       (parent == getpid() && process != choice->command && child_is_helper(process));
}

bool choice_is_ktr(const struct choice *choice, pid_t process)
{
	struct proc_stat stat = {0};

	proc_read_stat(process, &stat);
	return is_ktr(choice, process, (pid_t)stat.parent);
}

static bool has_named_thread(const struct choice *choice, pid_t process)
{
	CLEANUP(ids_free) struct ids threads = {0};

	if (!choice->plan->comms.count)
		return false;
	if (process == choice->command)
		return choice_has_name(choice, basename(choice->plan->command[0]));
	process_list_threads(process, &threads);
	array_each (thread, &threads) {
		char comm[COMM_SIZE];

		if (task_read_name((pid_t)*thread, comm) && choice_has_name(choice, comm))
			return true;
	}
	return false;
}

static bool is_in_cgroup(const struct choice *choice, pid_t process)
{
	CLEANUP(buffer_free) struct buffer path = {0};

	return choice->cgroups.count && cgroup_of_process(&choice->hierarchy, process, &path) &&
	       cgroup_is_within(buffer_text(&path), &choice->cgroups);
}

static void judge(const struct choice *choice, pid_t process, struct judgement *judgement)
{
	struct proc_stat stat;

	judgement->verdict = STRANGER;
	if (!proc_read_stat(process, &stat) || is_ktr(choice, process, (pid_t)stat.parent))
		return;
	judgement->parent = stat.parent;
	judgement->verdict =
		ids_contain(&choice->named, (uint32_t)process) || has_named_thread(choice, process)
			? CHOSEN_WITH_OFFSPRING
			: UNDECIDED;
}

/* Settles a whole line of forebears at once, so that a deep tree costs no more than a flat one. */
static void inherit(const struct choice *choice, uint32_t process)
{
	struct judgement *at = map_get(&choice->judged, process);

	for (size_t steps = 0; at && at->verdict == UNDECIDED && steps <= choice->judged.count;
	     steps++)
		at = map_get(&choice->judged, at->parent);
	bool is_offspring = at && at->verdict == CHOSEN_WITH_OFFSPRING;

	for (; (at = map_get(&choice->judged, process)) && at->verdict == UNDECIDED;
	     process = at->parent)
		at->verdict = is_offspring                           ? CHOSEN_WITH_OFFSPRING
			      : is_in_cgroup(choice, (pid_t)process) ? CHOSEN
								     : STRANGER;
}

bool choice_list_newborn(struct choice *choice, struct ids *processes)
{
	CLEANUP(ids_free) struct ids all = {0};

	/* A user who may not list /proc still has those that were named. */
	array_each (process, &choice->named)
		if (!array_add(&all, *process))
			return false;
	if (!proc_list(&all))
		return false;
	array_each (process, &all) {
		struct judgement *judgement =
			map_obtain(&choice->judged, *process, sizeof(*judgement));

		if (!judgement)
			return false;
		if (judgement->verdict == UNSEEN)
			judge(choice, (pid_t)*process, judgement);
	}
	array_each (process, &all) {
		struct judgement *judgement = map_get(&choice->judged, *process);

		inherit(choice, *process);
		if (judgement->verdict == STRANGER || judgement->is_listed)
			continue;
		judgement->is_listed = true;
		if (process_is_alive((pid_t)*process) && !array_add(processes, *process))
			return false;
	}
	return true;
}

bool choice_list(struct choice *choice, struct ids *processes)
{
	map_each (slot, &choice->judged) {
		struct judgement *judgement = slot->value;

		if (!judgement->is_listed)
			judgement->verdict = UNSEEN;
	}
	return choice_list_newborn(choice, processes);
}

void choice_free(struct choice *choice)
{
	ids_free(&choice->named);
	strings_free(&choice->cgroups);
	map_free_values(&choice->judged);
}

void choice_describe(const struct plan *plan, char *text, size_t size)
{
	const char *first = plan->pids.count ? TEXT("pid %u", plan->pids.items[0])
			    : plan->cgroups.count
				    ? TEXT("cgroup %s", basename(plan->cgroups.items[0]))
				    : plan->comms.items[0];

	snprintf(text, size, "%s%s", first,
		 plan->pids.count + plan->cgroups.count + plan->comms.count > 1 ? " and others"
										: "");
}
