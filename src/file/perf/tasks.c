/* Threads' names and processes' mappings. Records without a time tell how things were at first. */
#include "file/perf/conversion.h"

/* What perf calls the child that will become its command. */
#define COMMAND_BEFORE_EXEC "perf-exec"

int32_t traced_id(const struct conversion *conversion, uint32_t id)
{
	return (int32_t)((uintptr_t)map_get(&conversion->survey.traced_ids, id) ?: id);
}

struct perf_thread *perf_thread_of(struct conversion *conversion, uint32_t id)
{
	return map_obtain(&conversion->threads, id, sizeof(struct perf_thread));
}

static struct perf_process *process_of(struct conversion *conversion, uint32_t id)
{
	return map_obtain(&conversion->processes, id, sizeof(struct perf_process));
}

static void identify(const struct conversion *conversion, struct perf_task task,
		     struct occasion *at)
{
	at->pid = traced_id(conversion, task.thread);
	at->tgid = traced_id(conversion, task.process);
}

static void drop_mappings(struct perf_process *process)
{
	struct shared_mappings *shared = take(process->shared);

	if (!shared || --shared->users)
		return;
	mappings_free(&shared->mappings);
	free(shared);
}

static bool add_mapping(struct conversion *conversion, struct perf_process *process,
			const struct mapping *mapping)
{
	if (!process->shared || process->shared->users > 1) {
		AUTO(free) struct shared_mappings *own = calloc(1, sizeof(*own));

		if (!own ||
		    (process->shared && !mappings_copy(&own->mappings, &process->shared->mappings)))
			return false;
		drop_mappings(process);
		own->users = 1;
		conversion->mapping_count += own->mappings.count;
		process->shared = take(own);
	}
	conversion->mapping_count++;
	return mappings_add(&process->shared->mappings, mapping);
}

const struct mappings *mappings_in_use(struct conversion *conversion, uint32_t id,
				       const struct occasion *at)
{
	static const struct mappings none;
	struct perf_process *process = map_get(&conversion->processes, id);

	if (!process || !process->shared)
		return &none;
	if (!process->is_stated) {
		conversion->mapping_count += process->shared->mappings.count;
		array_each (mapping, &process->shared->mappings)
			outbox_add_mmap(&conversion->stacks, at, mapping);
	}
	process->is_stated = true;
	return &process->shared->mappings;
}

bool convert_mmap(struct conversion *conversion, struct bytes record, struct occasion *at)
{
	uint16_t mode = perf_record_misc(record) & PERF_RECORD_MISC_CPUMODE_MASK;
	struct mapped_file file;
	struct mapping mapping;
	struct perf_task task;

	if (mode != PERF_RECORD_MISC_USER || !perf_read_mmap(record, &task, &file) ||
	    !file.is_code || !task.process)
		return true;
	struct perf_process *process = process_of(conversion, task.process);

	if (!process || !perf_binaries_map(&conversion->binaries, &file, &mapping))
		return false;
	identify(conversion, task, at);
	if (process->is_stated)
		outbox_add_mmap(&conversion->stacks, at, &mapping);
	return add_mapping(conversion, process, &mapping);
}

/* The metadata has a thread's first name, and events tell of the later ones. */
static bool introduce(struct conversion *conversion, const struct perf_thread *thread,
		      const struct occasion *at)
{
	const struct task_note *note = map_get(&conversion->meta->tasks, (uint32_t)at->pid);

	return (note && *note->comm && at->ts) ||
	       meta_set_task(conversion->meta, at->pid, at->tgid, bytes_of(thread->name));
}

bool convert_comm(struct conversion *conversion, struct bytes record, struct occasion *at)
{
	struct meta *meta = conversion->meta;
	struct perf_comm comm;

	if (!perf_read_comm(record, &comm) || !comm.task.thread)
		return true;
	struct perf_thread *thread = perf_thread_of(conversion, comm.task.thread);
	struct perf_process *process = process_of(conversion, comm.task.process);

	if (!thread || !process)
		return false;
	if (comm.is_exec) {
		drop_mappings(process);
		process->is_stated = thread->has_exited = false;
	}
	identify(conversion, comm.task, at);
	bytes_copy(thread->name, sizeof(thread->name), bytes_of(comm.name));
	if (at->ts || comm.is_exec)
		outbox_add_comm(&conversion->stacks, at, thread->name, comm.is_exec);
	if (!strcmp(comm.name, COMMAND_BEFORE_EXEC) && !meta_get(meta, META_COMMAND_PID) &&
	    !meta_set_number(meta, META_COMMAND_PID, (uint32_t)at->pid))
		return false;
	return introduce(conversion, thread, at);
}

static bool inherit_mappings(struct conversion *conversion, const struct perf_fork *fork)
{
	struct perf_process *parent = process_of(conversion, fork->parent.process);
	struct perf_process *child = process_of(conversion, fork->child.process);

	if (!parent || !child)
		return false;
	drop_mappings(child);
	*child = *parent;
	if (child->shared)
		child->shared->users++;
	return true;
}

bool convert_fork(struct conversion *conversion, struct bytes record, struct occasion *at)
{
	struct occasion of_child = *at;
	struct perf_fork fork;

	if (perf_record_misc(record) & PERF_RECORD_MISC_FORK_EXEC ||
	    !perf_read_fork(record, &fork) || !fork.child.thread)
		return true;
	struct perf_thread *parent = perf_thread_of(conversion, fork.parent.thread);
	struct perf_thread *child = perf_thread_of(conversion, fork.child.thread);

	if (!parent || !child ||
	    (fork.child.process != fork.parent.process && !inherit_mappings(conversion, &fork)))
		return false;
	bool is_renamed = *child->name && strcmp(child->name, parent->name) != 0;

	*child = *parent;
	child->has_exited = child->holds_cpu = false;
	identify(conversion, fork.parent, at);
	identify(conversion, fork.child, &of_child);
	if (at->ts && at->pid)
		outbox_add_fork(&conversion->stacks, at, of_child.pid, of_child.tgid);
	/* The id has been another thread's. A switch would tell of the new name. */
	if (is_renamed && !conversion->sched_switch)
		outbox_add_comm(&conversion->stacks, &of_child, child->name, false);
	return introduce(conversion, child, &of_child);
}

void conversion_free_tasks(struct conversion *conversion)
{
	map_each (slot, &conversion->processes)
		drop_mappings(slot->value);
	map_free_values(&conversion->processes);
	map_free_values(&conversion->threads);
}
