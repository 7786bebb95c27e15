#include "capture/perf/strays.h"

#include "capture/tasks.h"
#include "symbols/addresses.h"

bool strays_follow(struct strays *strays, uint32_t thread)
{
	return map_put(&strays->followed, thread, strays);
}

static bool is_listed(const struct strays *strays, uint32_t process)
{
	array_each (escape, &strays->escapes)
		if (escape->process == process)
			return true;
	return false;
}

/*
 * To perf, such a program exits between its exec and its first mapping. If the record of the exec
 * may have been lost, only one that still runs gives itself away.
 */
static bool has_escaped(struct strays *strays, uint32_t process)
{
	struct proc_stat stat;

	if (map_remove(&strays->in_exec, process))
		return true;
	return strays->has_lost_records && !is_listed(strays, process) &&
	       proc_read_stat((pid_t)process, &stat) && !stat.is_exiting;
}

static bool note_exit(struct strays *strays, struct perf_task task, struct escape escape)
{
	escape.process = task.process;
	map_remove(&strays->followed, task.thread);
	return !task.thread || task.thread != task.process || !has_escaped(strays, task.process) ||
	       array_add(&strays->escapes, escape);
}

/* When another thread execs, the first one exits, and the process goes on under its id. */
static bool note_exec(struct strays *strays, uint32_t process)
{
	return map_put(&strays->in_exec, process, strays) && strays_follow(strays, process);
}

bool strays_note(struct strays *strays, const struct ring *ring, struct bytes record)
{
	struct perf_fork fork;
	struct perf_comm comm;

	switch (perf_record_type(record)) {
	case PERF_RECORD_FORK:
		return !perf_read_fork(record, &fork) || strays_follow(strays, fork.child.thread);
	case PERF_RECORD_COMM:
		return !perf_read_comm(record, &comm) || !comm.is_exec ||
		       note_exec(strays, comm.task.process);
	case PERF_RECORD_MMAP2:
		map_remove(&strays->in_exec, perf_record_thread(record));
		return true;
	case PERF_RECORD_EXIT:
		return !perf_read_fork(record, &fork) ||
		       note_exit(strays, fork.child,
				 (struct escape){.cpu = ring->cpu, .ts = perf_record_time(record)});
	case PERF_RECORD_LOST:
		strays->has_lost_records = true;
		map_free(&strays->in_exec);
		return true;
	default:
		return true;
	}
}

/* Keeps, as map_pair(parent, process), those that could be strays. ktr may be a child too. */
static bool list_young(const struct strays *strays, uint64_t tick, struct addresses *young)
{
	CLEANUP(ids_free) struct ids all = {0};
	struct proc_stat stat;

	if (!proc_list(&all))
		return false;
	array_each (process, &all)
		if (!map_get(&strays->followed, *process) && (pid_t)*process != getpid() &&
		    proc_read_stat((pid_t)*process, &stat) && stat.born_tick >= tick &&
		    !array_add(young, map_pair(stat.parent, *process)))
			return false;
	return true;
}

static bool add_offspring(const struct strays *strays, struct ids *processes, uint64_t tick)
{
	struct addresses young = {0};
	bool ok = list_young(strays, tick, &young);

	for (size_t i = 0; ok && i < processes->count; i++)
		array_each (pair, &young)
			if (*pair >> 32 == processes->items[i] &&
			    !ids_contain(processes, (uint32_t)*pair))
				ok &= array_add(processes, (uint32_t)*pair);
	array_free(&young);
	return ok;
}

bool strays_list(const struct strays *strays, struct ids *processes, uint64_t tick,
		 struct ids *threads)
{
	size_t kept = 0;

	threads->count = 0;
	if (tick != UINT64_MAX && !processes_are_gone(processes) &&
	    !add_offspring(strays, processes, tick))
		return false;
	array_each (process, processes)
		if (process_list_threads((pid_t)*process, threads) && errno == ENOMEM)
			return false;
	array_each (thread, threads)
		if (!map_get(&strays->followed, *thread))
			threads->items[kept++] = *thread;
	threads->count = kept;
	return true;
}

void strays_free(struct strays *strays)
{
	map_free(&strays->followed);
	map_free(&strays->in_exec);
	array_free(&strays->escapes);
}
