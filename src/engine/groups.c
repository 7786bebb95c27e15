/* What --by puts together. */
#include "engine/run.h"

/* Whether the id of the task's process has since been given to another. */
static bool is_outlived(const struct model *model, const struct ktr_task *member)
{
	const struct ktr_task *holder =
		map_get(&model->stream->tasks.by_pid, (uint32_t)member->tgid);

	/* A thread that execs takes the id too, and is of the same process. */
	return holder && holder->number > member->number && holder->parent &&
	       holder->parent->tgid != member->tgid;
}

/* NULL unless the trace has the births in between. */
static const struct ktr_task *leader_by_descent(const struct ktr_task *member)
{
	const struct ktr_task *leader = NULL;

	for (const struct ktr_task *line = member; line && line->tgid == member->tgid;
	     line = line->parent)
		leader = line->pid == line->tgid ? line : leader;
	return leader;
}

/* A process goes by its leader's name. */
const char *name_of_process(const struct model *model, const struct ktr_task *member)
{
	const struct ktr_task *leader =
		map_get(&model->stream->tasks.by_pid, (uint32_t)member->tgid);
	const struct task_note *note = map_get(&model->meta->tasks, (uint32_t)member->tgid);

	if (member->pid == member->tgid || !member->tgid)
		return member->comm;
	if (is_outlived(model, member))
		return (leader_by_descent(member) ?: member)->comm;
	return leader && leader->is_named ? leader->comm
	       : note && *note->comm      ? note->comm
					  : member->comm;
}

/* It does not change when the process's id passes to another. */
static uint64_t key_of_process(const struct model *model, const struct ktr_task *member)
{
	const struct ktr_task *holder =
		map_get(&model->stream->tasks.by_pid, (uint32_t)member->tgid);
	const struct ktr_task *leader = NULL;

	if (member->pid && holder)
		leader = leader_by_descent(is_outlived(model, member) ? member : holder);
	return map_pair(leader && leader->parent ? leader->number + 1 : 0, member->tgid);
}

/* Tasks whose name or process is unknown are never taken for one. */
const struct ktr_task *stand_in_for(struct ktr_run *run, enum grouping by,
				    const struct ktr_task *task)
{
	if (!task || (by == BY_COMM ? !task->is_named : task->pid && !task->tgid))
		return task;
	if (!run->stand_ins)
		run->stand_ins = arena_map(run->arena);
	struct map **known = arena_map_at(run->arena, run->stand_ins, by, sizeof(*known));

	if (!*known)
		*known = arena_map(run->arena);
	/* A copy, since the task's pid may come back under another name. */
	struct ktr_task *copy = arena_map_at(run->arena, *known,
					     by == BY_COMM ? (uintptr_t)task->comm
							   : key_of_process(run->model, task),
					     sizeof(*copy));

	if (!copy->comm) {
		*copy = *task;
		copy->thread = NULL;
		copy->has_retired = false;
	}
	return copy;
}

static const struct several *interned(struct ktr_run *run, const struct several *several)
{
	return (const struct several *)arena_intern(
		run->arena, (struct bytes){(const char *)several, sizeof(*several)});
}

const struct several *several_of(struct ktr_run *run, const struct ktr_task *task, uint32_t cpu,
				 const char *label)
{
	const struct group_keys *keys = &run->analysis->options.keys;
	bool by_thread = keys_have(keys, BY_PID);
	struct several several = {
		.thread = by_thread ? task : NULL,
		.process = !by_thread && keys_have(keys, BY_TGID) ? task : NULL,
		.name = !by_thread && keys_have(keys, BY_COMM) ? task : NULL,
		.cpu = keys_have(keys, BY_CPU) ? cpu : 0,
		.label = label_parts(run->model, label),
	};
	const char **cgroup = &several.label.cgroup;

	if (keys_have(keys, BY_CGROUP) && !*cgroup)
		*cgroup = cgroup_of_task(run->model, task);
	if (*cgroup && !**cgroup)
		*cgroup = NULL;
	return interned(run, &several);
}

const struct several *several_merged(struct ktr_run *run, const struct several *several)
{
	struct several merged = *several;

	merged.process = stand_in_for(run, BY_TGID, several->process);
	merged.name = stand_in_for(run, BY_COMM, several->name);
	return interned(run, &merged);
}
