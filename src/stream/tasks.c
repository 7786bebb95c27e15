#include "stream/tasks.h"

#include <fcntl.h>
#include <sched.h>

struct later_name {
	uint64_t ts;
	const char *comm;
};

enum want tasks_want(const struct format *format)
{
	if (!format->naming)
		return 0;
	return format->naming->tells_identity ? WANTED_FROM_START : WANTED_FOR_NAMES;
}

static void keep_later_name(struct tasks *tasks, uint32_t pid, uint64_t ts, struct bytes comm)
{
	struct later_name *name = map_obtain(&tasks->later_names, pid, sizeof(*name));

	if (name && comm.size && (!name->comm || ts < name->ts))
		*name = (struct later_name){ts, intern(&tasks->names, comm)};
}

static void gather_names(struct tasks *tasks, const struct record *record)
{
	const struct format *format = catalog_get(&tasks->source->meta.catalog, record->kind);
	const struct naming *naming = format ? format->naming : NULL;

	for (size_t i = 0; naming && i < naming->count; i++)
		keep_later_name(tasks, field_number(naming->names[i].pid, record), record->ts,
				field_string(naming->names[i].comm, record));
	if (naming && naming->exec_file)
		keep_later_name(tasks, field_number(format->pid, record), record->ts,
				naming_after_exec(naming, record));
}

/* Reads the file once more, on the side. If that fails, some tasks merely stay unnamed. */
static void look_ahead(struct tasks *tasks)
{
	AUTO(free) uint8_t *kinds = calloc(RECORD_LOSS, sizeof(*kinds));
	CLEANUP(batch_free) struct batch batch = {0};
	struct error ignored;
	uint64_t horizon;
	bool any = false;

	tasks->looked_ahead = true;
	if (!kinds || !tasks->source->size)
		return;
	array_each (format, &tasks->source->meta.catalog.formats) {
		kinds[(*format)->id] = tasks_want(*format) ? WANTED_FROM_START : 0;
		any |= kinds[(*format)->id];
	}
	int fd = tasks->source->converted >= 0 ? tasks->source->converted : tasks->source->fd;
	AUTO(source_close)
	struct source *source =
		any ? source_open_fd(fcntl(fd, F_DUPFD_CLOEXEC, 0), SOURCE_ONCE, &ignored) : NULL;

	if (!source)
		return;
	source->wants.kinds = kinds;
	while (source_next(source, &batch, &horizon, &ignored) > 0)
		array_each (record, &batch.records)
			if (record_is_event(record) && kinds[record->kind])
				gather_names(tasks, record);
}

static bool rename_task(struct tasks *tasks, struct ktr_task *task, struct bytes comm)
{
	comm.size = MIN(comm.size, UINT16_MAX);
	if (likely(comm.size == task->comm_size && !memcmp(task->comm, comm.data, comm.size)) ||
	    !comm.size || !task->pid)
		return true;
	const char *kept = intern(&tasks->names, comm);

	if (kept) {
		task->comm = kept;
		task->comm_size = comm.size;
		task->is_named = true;
		memset(task->comm_field, 0, sizeof(task->comm_field));
	}
	return kept;
}

/* For a task that no event has named so far. From a pipe, the file's table is still growing. */
static bool name_from_file(struct tasks *tasks, struct ktr_task *task, bool may_look_ahead)
{
	const struct task_note *note = map_get(&tasks->source->meta.tasks, (uint32_t)task->pid);

	if (note && !task->tgid)
		task->tgid = note->tgid;
	if (note && *note->comm)
		return rename_task(tasks, task, bytes_of(note->comm));
	if (may_look_ahead && !tasks->looked_ahead)
		look_ahead(tasks);
	const struct later_name *later = map_get(&tasks->later_names, (uint32_t)task->pid);

	return !later || !later->comm || rename_task(tasks, task, bytes_of(later->comm));
}

static void forget_recent(struct tasks *tasks, uint64_t key)
{
	tasks->recent[key % RECENT_TASKS].key = 0;
}

static void keep_as_recent(struct tasks *tasks, struct ktr_task *task, uint32_t cpu)
{
	uint64_t key = task_key(task->pid, cpu);

	if (task->is_named && task->has_run)
		tasks->recent[key % RECENT_TASKS] = (struct recent_task){key, task};
}

struct ktr_task *tasks_add(struct tasks *tasks, int32_t pid, uint64_t key)
{
	struct ktr_task *task = calloc(1, sizeof(*task));

	if (!task || !array_add(&tasks->all, task)) {
		free(task);
		return NULL;
	}
	*task = (struct ktr_task){.pid = pid,
				  .comm = pid ? UNKNOWN_COMM : "<idle>",
				  .number = tasks->all.count - 1,
				  .is_named = !pid};
	task->comm_size = strlen(task->comm);
	forget_recent(tasks, key);
	return map_put(&tasks->by_pid, key, task) && name_from_file(tasks, task, false) ? task
											: NULL;
}

static bool note_birth(struct tasks *tasks, const struct naming *naming, const struct item *item)
{
	int32_t pid = field_number(naming->born, &item->record);
	struct ktr_task *child = map_get(&tasks->by_pid, (uint32_t)pid);

	if (!pid)
		return true;
	/* Up to three events in a row announce one and the same birth. */
	if (!child || child->has_run || (child->parent && child->parent != item->task)) {
		tasks->superseded = child;
		child = tasks_add(tasks, pid, (uint32_t)pid);
	}
	if (!child)
		return false;
	child->parent = item->task;
	child->is_born_of_ktr = task_is_own(item->task, &tasks->source->meta);
	if (!naming->clone_flags)
		return true;
	if (!(field_number(naming->clone_flags, &item->record) & CLONE_THREAD))
		child->tgid = pid;
	else if (item->task->tgid)
		child->tgid = item->task->tgid;
	return true;
}

bool tasks_take_over(struct tasks *tasks, struct ktr_task *thread, struct ktr_task *leader)
{
	/* The exec's new name comes under the leader's pid, before anything tells whose it is. */
	const char *former = map_remove(&tasks->former_names, (uint32_t)leader->pid);

	if (former && !rename_task(tasks, thread, bytes_of(leader->comm)))
		return false;
	if (former && !rename_task(tasks, leader, bytes_of(former)))
		return false;
	map_remove(&tasks->by_pid, (uint32_t)thread->pid);
	forget_recent(tasks, (uint32_t)thread->pid);
	forget_recent(tasks, (uint32_t)leader->pid);
	thread->pid = leader->pid;
	return map_put(&tasks->by_pid, (uint32_t)thread->pid, thread);
}

static bool note_exec(struct tasks *tasks, const struct naming *naming, struct item *item)
{
	int32_t pid = item->task->pid;
	uint32_t old_pid = field_number(naming->exec_old_pid, &item->record);
	struct ktr_task *thread = pid && old_pid ? map_get(&tasks->by_pid, old_pid) : NULL;

	if (thread && thread != item->task) {
		if (!tasks_take_over(tasks, thread, item->task))
			return false;
		item->task = thread;
	}
	map_remove(&tasks->former_names, (uint32_t)pid);
	item->task->tgid = pid;
	return rename_task(tasks, item->task, naming_after_exec(naming, &item->record));
}

static bool note_identity(struct tasks *tasks, const struct naming *naming, struct item *item)
{
	if (naming->born && !note_birth(tasks, naming, item))
		return false;
	if (naming->exec_file && !note_exec(tasks, naming, item))
		return false;
	if (naming->tgid)
		item->task->tgid = field_number(naming->tgid, &item->record);
	return true;
}

/* A dead task's pid under another name is a new task, whose birth the trace lacks. */
static struct ktr_task *task_named(struct tasks *tasks, const struct name_fields *fields,
				   const struct item *item)
{
	int32_t pid = field_number(fields->pid, &item->record);
	struct ktr_task *task = tasks_get(tasks, pid, item->cpu);

	if (task && task->has_died && task != item->task && !item->format->naming->is_rename &&
	    !bytes_equal(field_string(fields->comm, &item->record), task->comm))
		return tasks_add(tasks, pid, (uint32_t)pid);
	return task;
}

static bool note_name(struct tasks *tasks, const struct name_fields *fields, struct item *item)
{
	const struct record *record = &item->record;
	struct ktr_task *task = task_named(tasks, fields, item);
	bool is_usual = fields->comm_end <= record->size;

	if (!task)
		return false;
	const char *former = task->comm;

	item->named = task;
	item->named_by = fields->pid;
	if (!is_usual || !repeats_name(task, fields, record)) {
		if (!rename_task(tasks, task, field_string(fields->comm, record)))
			return false;
		if (is_usual)
			memcpy(task->comm_field, record->data + fields->comm->offset,
			       TASK_NAME_SIZE);
	}
	keep_as_recent(tasks, task, item->cpu);
	if (task->comm == former || !item->format->naming->is_rename || task != item->task ||
	    task->pid != task->tgid)
		return true;
	return map_put(&tasks->former_names, (uint32_t)task->pid, (void *)former);
}

bool tasks_learn(struct tasks *tasks, struct item *item)
{
	const struct naming *naming = item->format->naming;

	item->task = tasks_get(tasks, field_number(item->format->pid, &item->record), item->cpu);
	item->named_by = NULL;
	if (!item->task)
		return false;
	item->task->has_run = true;
	keep_as_recent(tasks, item->task, item->cpu);
	if (naming && naming->tells_identity && !note_identity(tasks, naming, item))
		return false;
	for (size_t i = 0; naming && i < naming->count; i++)
		if (!note_name(tasks, &naming->names[i], item))
			return false;
	return item->task->is_named || name_from_file(tasks, item->task, true);
}

bool task_is_followed(const struct ktr_task *task, const struct trace_buffer *buffer)
{
	for (; task && buffer->coverage == COVERS_TASKS; task = task->parent)
		if (ids_contain(&buffer->pids, task->pid) || ids_contain(&buffer->pids, task->tgid))
			return true;
	return false;
}

bool task_has_joined(const struct ktr_task *task, const struct meta *meta, uint64_t ts)
{
	for (; task && meta->processes.count; task = task->parent)
		if (meta_has_joined(meta, task->tgid ? task->tgid : task->pid, ts))
			return true;
	return false;
}

/* A birth tells best, since a helper's pid may have passed to another. */
bool task_is_own(const struct ktr_task *task, const struct meta *meta)
{
	if (task->parent)
		return task->is_born_of_ktr;
	return map_get(&meta->own, (uint32_t)(task->tgid ? task->tgid : task->pid));
}

void tasks_free(struct tasks *tasks)
{
	array_each (task, &tasks->all)
		free(*task);
	array_free(&tasks->all);
	map_free(&tasks->former_names);
	map_free(&tasks->by_pid);
	map_free_values(&tasks->later_names);
	intern_free(&tasks->names);
}
