#include "capture/sideband/roster.h"

#include <signal.h>

struct thread *roster_thread(struct roster *roster, uint32_t id)
{
	struct thread *thread = map_obtain(&roster->threads, id, sizeof(*thread));

	if (thread && !roster->ids_differ)
		thread->traced_id = id;
	return thread;
}

struct process *roster_process(struct roster *roster, uint32_t id)
{
	struct process *process = map_get(&roster->processes, id);

	if (!process && (process = map_obtain(&roster->processes, id, sizeof(*process))))
		process->is_stale = true;
	return process;
}

int32_t roster_traced_id(const struct roster *roster, uint32_t id)
{
	if (!roster->ids_differ)
		return id;
	const struct thread *thread = map_get(&roster->threads, id);

	return thread ? thread->traced_id : 0;
}

bool roster_map(struct roster *roster, const struct mapped_file *file, struct mapping *mapping)
{
	struct process *process = roster_process(roster, file->process);

	return process && objects_map(roster->objects, file, &process->jit, mapping) &&
	       mappings_add(&process->mappings, mapping);
}

bool roster_scan(struct roster *roster, uint32_t id)
{
	CLEANUP(buffer_free) struct buffer maps = {0};
	struct process *process = roster_process(roster, id);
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

		if (proc_parse_mapping(line, &file) && !roster_map(roster, &file, &mapping))
			return false;
	}
	return true;
}

void roster_distrust(struct roster *roster)
{
	roster->has_gaps = true;
	map_each (slot, &roster->processes)
		((struct process *)slot->value)->is_stale = true;
	map_each (slot, &roster->threads)
		map_free(&((struct thread *)slot->value)->sources);
}

bool roster_current(struct roster *roster, uint32_t id, struct process **process)
{
	*process = map_get(&roster->processes, id);
	if (!id || !(*process ? (*process)->is_stale : roster->has_gaps))
		return true;
	*process = roster_process(roster, id);
	return *process && roster_scan(roster, id);
}

bool roster_fork_process(struct roster *roster, uint32_t parent_id, uint32_t child_id)
{
	const struct process *parent = map_get(&roster->processes, parent_id);
	struct process *child = roster_process(roster, child_id);

	if (!child)
		return false;
	if (!parent) {
		child->is_stale = true;
		return true;
	}
	*child = (struct process){.mappings = child->mappings,
				  .stated_at = parent->stated_at,
				  .is_stale = parent->is_stale};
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

bool roster_sweep(struct roster *roster, uint64_t now)
{
	CLEANUP(ids_free) struct ids threads = {0};
	CLEANUP(ids_free) struct ids processes = {0};

	map_each (slot, &roster->threads) {
		struct thread *thread = slot->value;

		thread->is_noted = false;
		if (has_been_gone(slot->key, &thread->is_gone) && !array_add(&threads, slot->key))
			return false;
	}
	map_each (slot, &roster->processes) {
		struct process *process = slot->value;

		if (!has_been_gone(slot->key, &process->is_gone))
			objects_keep(roster->objects, &process->mappings);
		else if (!array_add(&processes, slot->key))
			return false;
	}
	array_each (id, &threads)
		thread_free(map_remove(&roster->threads, *id));
	array_each (id, &processes)
		process_free(map_remove(&roster->processes, *id));
	objects_sweep(roster->objects, now);
	return true;
}

void roster_free(struct roster *roster)
{
	map_each (slot, &roster->processes)
		process_free(slot->value);
	map_free(&roster->processes);
	map_each (slot, &roster->threads)
		thread_free(slot->value);
	map_free(&roster->threads);
}
