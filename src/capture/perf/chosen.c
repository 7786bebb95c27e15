#include "capture/perf/chosen.h"

#include "base/io.h"
#include "capture/perf/strays.h"
#include "capture/tasks.h"

#define USUAL_PID_MAX 32768
/* A new filter interrupts every CPU, so each that strangers bring about lasts twice as long. */
#define SHORTEST_FILTER_LIFE_NS NS_PER_S
#define MOST_DOUBLINGS 6
#define TICKS_IN_DOUBT 5

static uint32_t newest_pid(void)
{
	CLEANUP(buffer_free) struct buffer text = {0};
	const char *last =
		read_file("/proc/loadavg", &text) ? NULL : strrchr(buffer_text(&text), ' ');

	return last ? strtoul(last, NULL, 10) : (uint32_t)getpid();
}

static bool make_filter(struct chosen *chosen)
{
	CLEANUP(ids_free) struct ids threads = {0};

	map_each (slot, &chosen->processes->threads) {
		const struct thread *thread = slot->value;

		if (thread->is_chosen && thread->traced_id &&
		    !array_add(&threads, thread->traced_id))
			return false;
	}
	return pid_filter_make(&chosen->filter, &threads);
}

void chosen_note_thread(struct chosen *chosen, struct thread *thread, uint64_t ts)
{
	thread->is_chosen = true;
	if (chosen_is_everyone(chosen) || !thread->traced_id ||
	    pid_filter_passes(&chosen->filter, thread->traced_id))
		return;
	chosen->filter.is_stale = true;
	if (!chosen->missed_from && taps_filter_pids(chosen->taps))
		chosen->missed_from = ts;
}

static bool add_process(struct chosen *chosen, uint32_t id, uint64_t ts)
{
	CLEANUP(ids_free) struct ids threads = {0};
	struct process *process = processes_process(chosen->processes, id);

	if (!process || (process_list_threads((pid_t)id, &threads) && errno == ENOMEM))
		return false;
	process->is_chosen = true;
	array_each (tid, &threads) {
		struct thread *thread = processes_thread(chosen->processes, *tid);

		if (!thread)
			return false;
		thread->process = id;
		chosen_note_thread(chosen, thread, ts);
	}
	return true;
}

bool chosen_add(struct chosen *chosen, uint32_t id, uint64_t ts)
{
	struct process *process = processes_process(chosen->processes, id);

	if (process && !process->is_chosen && !chosen_is_everyone(chosen)) {
		process->is_stale = true;
		chosen->missed_from = chosen->missed_from ? MIN(chosen->missed_from, ts) : ts;
	}
	return add_process(chosen, id, ts);
}

static bool add_command(struct chosen *chosen, const struct part_targets *targets)
{
	struct thread *thread = processes_thread(chosen->processes, targets->command);
	struct process *process = processes_process(chosen->processes, targets->command);

	if (!thread || !process)
		return false;
	thread->traced_id = targets->command_traced;
	thread->is_chosen = process->is_chosen = process->is_held = true;
	return true;
}

bool chosen_open(struct chosen *chosen, const struct part_targets *targets)
{
	struct proc_stat own;

	if (targets->whole_machine)
		return true;
	chosen->first_tick = proc_read_stat(getpid(), &own) ? own.born_tick + 1 : UINT64_MAX;
	chosen->filter.pid_max = kernel_setting("pid_max") ?: USUAL_PID_MAX;
	chosen->filter.newest =
		targets->in_pid_namespace ? (uint32_t)targets->command_traced : newest_pid();
	array_each (process, &targets->processes)
		if (!add_process(chosen, *process, 0))
			return false;
	return (!targets->command || add_command(chosen, targets)) && make_filter(chosen);
}

void chosen_forget(struct chosen *chosen, uint32_t id)
{
	struct process *process = map_get(&chosen->processes->by_pid, id);
	struct thread *thread = map_get(&chosen->processes->threads, id);

	if (process)
		process->is_chosen = false;
	if (thread)
		thread->is_chosen = false;
}

/* The birth of the next task to have its id may have been missed. */
static bool has_passed_on_its_id(const struct chosen *chosen, uint32_t id)
{
	const struct process *process = map_get(&chosen->processes->by_pid, id);
	struct proc_stat stat;

	return process->forked_at && proc_read_stat((pid_t)id, &stat) &&
	       stat.born_tick >
		       proc_tick_at(chosen->taps->clock, process->forked_at) + TICKS_IN_DOUBT;
}

static bool add_unseen(struct chosen *chosen)
{
	CLEANUP(ids_free) struct ids processes = {0}, threads = {0};
	uint64_t since = chosen->unseen_from;

	chosen->unseen_from = 0;
	map_each (slot, &chosen->processes->by_pid) {
		struct process *process = slot->value;

		if (process->is_chosen && has_passed_on_its_id(chosen, slot->key)) {
			chosen_forget(chosen, slot->key);
			process->forked_at = 0;
		}
		if (process->is_chosen && !array_add(&processes, slot->key))
			return false;
	}
	if (!strays_list(&(struct strays){0}, &processes, chosen->first_tick, &threads))
		return false;
	array_each (process, &processes)
		if (!chosen_add(chosen, *process, since))
			return false;
	return true;
}

int chosen_update(struct chosen *chosen, uint64_t now, struct error *err)
{
	const struct pid_filter *filter = &chosen->filter;

	if (chosen_is_everyone(chosen))
		return 0;
	if (chosen->unseen_from && !add_unseen(chosen))
		return fail_memory(err);
	if (!filter->is_stale &&
	    !(pid_filter_is_noisy(filter) &&
	      now - chosen->filtered_at >= SHORTEST_FILTER_LIFE_NS << chosen->doublings))
		return 0;
	chosen->doublings += !filter->is_stale && chosen->doublings < MOST_DOUBLINGS;
	chosen->filtered_at = now;
	if (!make_filter(chosen))
		return fail_memory(err);
	return taps_refilter(chosen->taps) ? taps_fail(err) : 0;
}

void chosen_free(struct chosen *chosen)
{
	pid_filter_free(&chosen->filter);
}
