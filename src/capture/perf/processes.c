#include "capture/perf/processes.h"

#include <signal.h>

struct thread *processes_thread(struct processes *processes, uint32_t id)
{
	struct thread *thread = map_obtain(&processes->threads, id, sizeof(*thread));

	if (thread && !processes->ids_differ)
		thread->traced_id = id;
	return thread;
}

struct process *processes_process(struct processes *processes, uint32_t id)
{
	struct process *process = map_get(&processes->by_pid, id);

	if (!process && (process = map_obtain(&processes->by_pid, id, sizeof(*process))))
		process->is_stale = true;
	return process;
}

int32_t processes_traced_id(const struct processes *processes, uint32_t id)
{
	if (!processes->ids_differ)
		return id;
	const struct thread *thread = map_get(&processes->threads, id);

	return thread ? thread->traced_id : 0;
}

struct mappings processes_lend(struct processes *processes, struct process *process)
{
	process->lent_in = processes->round + 1;
	return process->mappings;
}

void processes_end_round(struct processes *processes)
{
	array_each (mappings, &processes->lent)
		mappings_free(mappings);
	processes->lent.count = 0;
	processes->round++;
}

/* Before a change to them. */
static bool own_mappings(struct processes *processes, struct process *process)
{
	struct mappings lent = process->mappings;

	if (process->lent_in != processes->round + 1)
		return true;
	if (!array_add(&processes->lent, lent))
		return false;
	process->lent_in = 0;
	process->mappings = (struct mappings){0};
	return mappings_copy(&process->mappings, &lent);
}

bool processes_map(struct processes *processes, const struct mapped_file *file,
		   struct mapping *mapping)
{
	struct process *process = processes_process(processes, file->process);

	return process && own_mappings(processes, process) &&
	       objects_map(processes->objects, file, &process->jit, mapping) &&
	       mappings_add(&process->mappings, mapping);
}

bool processes_scan(struct processes *processes, uint32_t id)
{
	CLEANUP(buffer_free) struct buffer maps = {0};
	struct process *process = processes_process(processes, id);
	char *rest;

	if (!process)
		return false;
	process->mappings.count = 0;
	process->stated_at = 0;
	process->is_stale = false;
	if (!proc_read(id, "maps", &maps) || !*buffer_text(&maps))
		return true;
	for (char *line = strtok_r(maps.data, "\n", &rest); line;
	     line = strtok_r(NULL, "\n", &rest)) {
		struct mapped_file file = {.process = id};
		struct mapping mapping;

		if (proc_parse_mapping(line, &file) && file.is_code &&
		    !processes_map(processes, &file, &mapping))
			return false;
	}
	return true;
}

void processes_distrust(struct processes *processes)
{
	processes->has_gaps = true;
	map_each (slot, &processes->by_pid) {
		struct process *process = slot->value;

		process->is_stale = true;
		process->is_held = false;
	}
	map_each (slot, &processes->threads)
		map_free(&((struct thread *)slot->value)->sources);
}

bool processes_current(struct processes *processes, uint32_t id, struct process **process)
{
	*process = map_get(&processes->by_pid, id);
	if (!id || !(*process ? (*process)->is_stale : processes->has_gaps))
		return true;
	*process = processes_process(processes, id);
	return *process && processes_scan(processes, id);
}

bool processes_fork_process(struct processes *processes, uint32_t parent_id, uint32_t child_id)
{
	const struct process *parent = map_get(&processes->by_pid, parent_id);
	struct process *child = processes_process(processes, child_id);

	if (!child || !own_mappings(processes, child))
		return false;
	child->is_chosen = true;
	if (!parent) {
		child->is_stale = true;
		return true;
	}
	*child = (struct process){.mappings = child->mappings,
				  .stated_at = parent->stated_at,
				  .is_stale = parent->is_stale,
				  .is_chosen = true};
	return child == parent || mappings_copy(&child->mappings, &parent->mappings);
}

/* Its last records may still be in the rings when it is first seen to be gone. */
static bool has_been_gone(uint32_t id, bool *is_gone)
{
	bool was_gone = *is_gone;

	*is_gone = kill(id, 0) && errno == ESRCH;
	return was_gone && *is_gone;
}

static void thread_free(struct thread *thread)
{
	map_free(&thread->sources);
	free(thread);
}

static void process_free(struct process *process)
{
	mappings_free(&process->mappings);
	free(process);
}

bool processes_sweep(struct processes *processes, uint64_t now)
{
	CLEANUP(ids_free) struct ids threads = {0};
	CLEANUP(ids_free) struct ids ended = {0};

	map_each (slot, &processes->threads) {
		struct thread *thread = slot->value;

		thread->is_noted = false;
		if (has_been_gone(slot->key, &thread->is_gone) && !array_add(&threads, slot->key))
			return false;
	}
	map_each (slot, &processes->by_pid) {
		struct process *process = slot->value;

		if (!has_been_gone(slot->key, &process->is_gone))
			objects_keep(processes->objects, &process->mappings);
		else if (!array_add(&ended, slot->key))
			return false;
	}
	array_each (id, &threads)
		thread_free(map_remove(&processes->threads, *id));
	array_each (id, &ended)
		process_free(map_remove(&processes->by_pid, *id));
	objects_sweep(processes->objects, now);
	return true;
}

void processes_free(struct processes *processes)
{
	processes_end_round(processes);
	array_free(&processes->lent);
	map_each (slot, &processes->by_pid)
		process_free(slot->value);
	map_free(&processes->by_pid);
	map_each (slot, &processes->threads)
		thread_free(slot->value);
	map_free(&processes->threads);
}
