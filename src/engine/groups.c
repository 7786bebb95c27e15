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

/* A process goes by its leader's name. */
const char *name_of_process(const struct model *model, const struct task *member)
{
	const struct task *leader = map_get(&model->stream->tasks.by_pid, (uint32_t)member->tgid);
	const struct task_note *note = map_get(&model->meta->tasks, (uint32_t)member->tgid);

	if (member->pid == member->tgid || !member->tgid)
		return member->comm;
	return leader && leader->is_named ? leader->comm
	       : note && *note->comm      ? note->comm
					  : member->comm;
}

/* Tasks whose name or process is unknown are never taken for one. */
uint64_t group_final_key(const struct model *model, const struct ktr_group *group)
{
	const struct ktr_task *member = group->task;
	const struct task *task = member ? member->task : NULL;

	if (task && group->by == BY_COMM && task->is_named)
		return (uintptr_t)task->comm;
	if (task && group->by == BY_TGID && (task->tgid || !task->pid))
		return (uint64_t)task->tgid << 1 | 1;
	return (uintptr_t)member;
}
