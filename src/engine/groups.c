/* What --by puts together. */
#include "engine/run.h"

enum grouping grouping_named(const char *by)
{
	static const struct {
		const char *name;
		enum grouping grouping;
	} names[] = {
		{"pid", BY_PID},      {"task", BY_PID},  {"thread", BY_PID}, {"tgid", BY_TGID},
		{"process", BY_TGID}, {"comm", BY_COMM}, {"cpu", BY_CPU},
	};

	for (size_t i = 0; by && i < COUNT_OF(names); i++)
		if (!strcmp(by, names[i].name))
			return names[i].grouping;
	return by ? BY_LABEL : BY_NOTHING;
}

/* Whether the id of the task's process has since been given to another. */
static bool is_outlived(const struct model *model, const struct task *member)
{
	const struct task *holder = map_get(&model->stream->tasks.by_pid, (uint32_t)member->tgid);

	/* A thread that execs takes the id too, and is of the same process. */
	return holder && holder->number > member->number && holder->parent &&
	       holder->parent->tgid != member->tgid;
}

/* NULL unless the trace has the births in between. */
static const struct task *leader_by_descent(const struct task *member)
{
	const struct task *leader = NULL;

	for (const struct task *line = member; line && line->tgid == member->tgid;
	     line = line->parent)
		leader = line->pid == line->tgid ? line : leader;
	return leader;
}

/* A process goes by its leader's name. */
const char *name_of_process(const struct model *model, const struct task *member)
{
	const struct task *leader = map_get(&model->stream->tasks.by_pid, (uint32_t)member->tgid);
	const struct task_note *note = map_get(&model->meta->tasks, (uint32_t)member->tgid);

	if (member->pid == member->tgid || !member->tgid)
		return member->comm;
	if (is_outlived(model, member))
		return (leader_by_descent(member) ?: member)->comm;
	return leader && leader->is_named ? leader->comm
	       : note && *note->comm      ? note->comm
					  : member->comm;
}

/* Odd, and so never the address of a task. */
static uint64_t key_of_process(const struct model *model, const struct task *member)
{
	uint32_t generation = 0;

	if (member->pid && is_outlived(model, member)) {
		const struct task *leader = leader_by_descent(member);

		generation = leader && leader->parent ? leader->number + 2 : 1;
	}
	return map_pair(generation, (uint32_t)member->tgid << 1 | 1);
}

/* Tasks whose name or process is unknown are never taken for one. */
uint64_t group_final_key(const struct model *model, const struct ktr_group *group)
{
	const struct ktr_task *member = group->task;
	const struct task *task = member ? member->task : NULL;

	if (task && group->by == BY_COMM && task->is_named)
		return (uintptr_t)task->comm;
	if (task && group->by == BY_TGID && (task->tgid || !task->pid))
		return key_of_process(model, task);
	return (uintptr_t)member;
}
