#include "hist/tasks.h"

#include <sched.h>

#include "capture/perf/proc.h"
#include "capture/tasks.h"
#include "hist/dump.h"
#include "hist/triggers.h"

#define DEATHS "sched:sched_process_exit"
#define DEATH_KEYS "keys=pid,comm"
#define BIRTHS "task:task_newtask"
#define BIRTH_KEYS "keys=pid,common_pid,clone_flags"
#define LONGEST_LINEAGE 4096

struct task {
	const char *name;
	uint32_t creator;           /* of a thread: another of its process; else 0 */
	bool has_origin, is_reused; /* by tasks of different origins */
	bool is_ambiguous, is_chosen, is_looked_up;
};

static bool needs_deaths(const struct design *design)
{
	return design->keyed_by_task || design->has_spans;
}

static bool has_proc(const struct design *design)
{
	return !design->setup->targets.shared.in_pid_namespace;
}

static bool list_threads(struct map *processes_by_thread)
{
	CLEANUP(ids_free) struct ids processes = {0};

	if (!proc_list(&processes))
		return false;
	array_each (process, &processes) {
		CLEANUP(ids_free) struct ids threads = {0};

		process_list_threads((pid_t)*process, &threads);
		array_each (thread, &threads)
			if (*thread != *process &&
			    !map_put(processes_by_thread, *thread, (void *)(uintptr_t)*process))
				return false;
	}
	return true;
}

const struct map *tasks_watch(struct design *design)
{
	struct map *first_threads = arena_map(design->arena);
	uint64_t size = design->request->size;

	/* Without a condition, a trigger on an event that has no other ignores the pid filter. */
	if (needs_deaths(design))
		add_ungated(design, DEATHS, DEATH_KEYS, size, "pid > 0");
	if (!keys_have(design, KEY_TGID))
		return first_threads;
	add_ungated(design, BIRTHS, BIRTH_KEYS, size, "pid > 0");
	arena_require(design->arena, !has_proc(design) || list_threads(first_threads));
	return first_threads;
}

static struct task *task_of(struct hist_tasks *tasks, uint64_t pid)
{
	return arena_map_at(tasks->arena, tasks->known, pid, sizeof(struct task));
}

static void give_name(struct task *task, const char *name)
{
	task->is_ambiguous |= task->name && task->name != name;
	task->name = name;
}

static void give_origin(struct task *task, uint32_t creator)
{
	task->is_reused |= task->has_origin && task->creator != creator;
	task->has_origin = true;
	task->creator = creator;
}

static struct dump read_table(struct hist_tasks *tasks, const char *event, const char *marker,
			      size_t second_width, size_t key_count)
{
	struct dump dump =
		dump_parse(tasks->arena, dump_fetch(tasks->arena, tasks->design, event), marker,
			   (struct dump_key[]){{0}, {.width = second_width}, {0}}, key_count);

	tasks->has_overflowed |= dump.dropped > 0;
	return dump;
}

static void read_filter(struct hist_tasks *tasks)
{
	struct ids listed = {0};
	int status = pid_list_read(tasks->design->setup->targets.lists.items, &listed,
				   tasks->arena->err);

	array_each (pid, &listed)
		task_of(tasks, *pid)->is_chosen = true;
	ids_free(&listed);
	if (status)
		arena_escape(tasks->arena);
}

struct hist_tasks tasks_read(struct arena *arena, const struct design *design,
			     const struct map *first_threads)
{
	struct hist_tasks tasks = {arena, design, arena_map(arena)};
	struct dump deaths = {0}, births = {0};

	/* A task leaves the filter after it has died, so in this order none is missed. */
	if (design->sees_strangers)
		read_filter(&tasks);
	if (needs_deaths(design))
		deaths = read_table(&tasks, DEATHS, DEATH_KEYS ":", DUMP_TEXT_WIDTH, 2);
	if (keys_have(design, KEY_TGID))
		births = read_table(&tasks, BIRTHS, BIRTH_KEYS ":", 0, 3);
	array_each (death, &deaths.entries) {
		struct task *task = task_of(&tasks, strtoull(death->keys[0], NULL, 10));

		give_name(task, death->keys[1]);
		task->is_chosen = true;
	}
	map_each (slot, first_threads)
		give_origin(task_of(&tasks, slot->key), (uint32_t)(uintptr_t)slot->value);
	array_each (birth, &births.entries)
		give_origin(task_of(&tasks, strtoull(birth->keys[0], NULL, 10)),
			    strtoull(birth->keys[2], NULL, 10) & CLONE_THREAD
				    ? (uint32_t)strtoul(birth->keys[1], NULL, 10)
				    : 0);
	return tasks;
}

const char *tasks_name(struct hist_tasks *tasks, uint32_t pid)
{
	struct task *task = task_of(tasks, pid);
	char name[COMM_SIZE];

	if (!pid)
		return "<idle>";
	if (!task->is_looked_up && has_proc(tasks->design) && task_read_name((pid_t)pid, name))
		give_name(task, arena_intern(tasks->arena, bytes_of(name)));
	task->is_looked_up = true;
	return task->is_ambiguous ? NULL : task->name;
}

uint32_t tasks_process(struct hist_tasks *tasks, uint32_t pid)
{
	for (int i = 0; i < LONGEST_LINEAGE; i++) {
		const struct task *task = task_of(tasks, pid);

		tasks->has_met_reuse |= task->is_reused;
		if (!task->creator || task->is_reused)
			break;
		pid = task->creator;
	}
	return pid;
}

bool tasks_is_chosen(struct hist_tasks *tasks, uint32_t pid)
{
	return task_of(tasks, pid)->is_chosen;
}
