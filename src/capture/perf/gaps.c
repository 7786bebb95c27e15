#include "capture/perf/gaps.h"

#include "capture/tasks.h"

#define CAUSE_CPU "cpu-online"
#define CAUSE_EXEC "setuid"
#define CAUSE_BIRTH "born-early"
#define CAUSE_JOINING "joined"

/* A task that lacks events may start another meanwhile, so they are listed again. */
#define LISTINGS 3
/* A gap that stays open is recorded in pieces, so that any window of the trace has one. */
#define LONGEST_PIECE_NS NS_PER_S

/* In each buffer that the events which are bound in this way write to. */
static void record(struct decoder *decoder, bool by_task, uint32_t cpu, uint32_t process,
		   const char *cause, uint64_t from)
{
	bool has_kind[RING_ROLES] = {0};

	array_each (tap, &decoder->taps.kinds)
		has_kind[(*tap)->ring] |= (*tap)->by_task == by_task;
	if (has_kind[RING_STACKS])
		decoder_add_gap(decoder, &decoder->outbox, cpu, process, cause, from);
	if (has_kind[RING_PROBES])
		decoder_add_gap(decoder, &decoder->probes, cpu, process, cause, from);
}

static uint32_t any_cpu(const struct taps *taps)
{
	return taps->cpus->count ? taps->cpus->items[0] : taps->rings.items[0].cpu;
}

static void record_family(struct gaps *gaps, struct family *family)
{
	const struct taps *taps = &gaps->decoder->taps;

	record(gaps->decoder, true, taps_record_on(taps, family->cpu) ? family->cpu : any_cpu(taps),
	       family->processes.items[0], family->cause, family->missed_from);
	family->missed_from = taps_now(taps);
}

static void record_cpu(struct gaps *gaps, uint32_t cpu, bool had_task_events)
{
	uint64_t from = gaps->cpus.cpus.items[cpu].missed_from;

	record(gaps->decoder, false, cpu, 0, CAUSE_CPU, from);
	if (!had_task_events)
		record(gaps->decoder, true, cpu, 0, CAUSE_CPU, from);
}

/* Returns how many were there to take the events, or -1 when out of memory. */
static int adopt_suspects(struct decoder *decoder, struct family *family)
{
	int adopted = 0;

	array_each (thread, &family->suspects) {
		struct proc_stat stat;

		if (map_get(&decoder->strays.followed, *thread) ||
		    !proc_read_stat((pid_t)*thread, &stat) || stat.is_exiting)
			continue;
		adopted++;
		if (taps_add_task(&decoder->taps, (pid_t)*thread))
			family->is_refused = true;
		else if (!strays_follow(&decoder->strays, *thread))
			return -1;
	}
	family->suspects.count = 0;
	return adopted;
}

static bool adopt(struct decoder *decoder, struct family *family)
{
	for (int listing = 1; !family->is_refused; listing++) {
		if (!strays_list(&decoder->strays, &family->processes, family->tick,
				 &family->suspects))
			return false;
		if (!family->suspects.count || listing == LISTINGS)
			break;
		if (adopt_suspects(decoder, family) < 0)
			return false;
	}
	array_each (id, &family->processes) {
		struct process *process = processes_process(&decoder->processes, *id);

		if (!process)
			return false;
		process->is_stale = true;
	}
	return true;
}

int gaps_open(struct gaps *gaps, struct error *err)
{
	return cpu_watch_poll(&gaps->cpus, taps_now(&gaps->decoder->taps), err);
}

/* ftrace follows the children that were born since ktr set its filter. */
int gaps_choose_at_start(struct gaps *gaps, struct error *err)
{
	struct chosen *chosen = &gaps->decoder->chosen;

	chosen->unseen_from = gaps->decoder->taps.targets->processes.count > 0;
	if (chosen_update(chosen, taps_now(chosen->taps), err))
		return -1;
	chosen->missed_from = 0;
	return 0;
}

int gaps_close_at_start(struct gaps *gaps, const struct ids *processes, struct error *err)
{
	struct decoder *decoder = gaps->decoder;
	pid_t command = decoder->taps.targets->command;
	struct proc_stat own;

	if (command && !strays_follow(&decoder->strays, command))
		return fail_memory(err);
	if (!processes->count || !proc_read_stat(getpid(), &own))
		return 0;
	struct family *family = array_push(&gaps->families);

	if (!family || !copy_ids(&family->processes, processes))
		return fail_memory(err);
	family->tick = own.born_tick + 1;
	family->cause = CAUSE_BIRTH;
	family->cpu = decoder->taps.rings.items[0].cpu;
	array_each (thread, &decoder->taps.threads)
		if (!strays_follow(&decoder->strays, *thread))
			return fail_memory(err);
	return adopt(decoder, family) ? 0 : fail_memory(err);
}

static bool recapture(struct gaps *gaps, const struct escape *escape, const char *cause)
{
	struct decoder *decoder = gaps->decoder;
	struct family *family = array_push(&gaps->families);

	if (!family || !array_add(&family->processes, escape->process))
		return false;
	family->tick = proc_tick_at(decoder->taps.clock, escape->ts);
	family->cause = cause;
	family->cpu = escape->cpu;
	family->missed_from = escape->ts;
	if (!adopt(decoder, family))
		return false;
	record_family(gaps, family);
	return true;
}

bool gaps_adopt(struct gaps *gaps, uint32_t process, uint64_t ts)
{
	struct decoder *decoder = gaps->decoder;
	struct escape late = {process, any_cpu(&decoder->taps), ts};

	return chosen_add(&decoder->chosen, process, ts) &&
	       (!taps_bind_tasks(&decoder->taps) || map_get(&decoder->strays.followed, process) ||
		recapture(gaps, &late, CAUSE_JOINING));
}

int gaps_mend_chosen(struct gaps *gaps, uint64_t now, struct error *err)
{
	struct decoder *decoder = gaps->decoder;
	struct chosen *chosen = &decoder->chosen;

	if (now && chosen_update(chosen, now, err))
		return -1;
	decoder->lacks_switches |= chosen->missed_from > 0;
	if (chosen->missed_from)
		record(decoder, false, any_cpu(&decoder->taps), 0, CAUSE_JOINING,
		       chosen->missed_from);
	chosen->missed_from = 0;
	return 0;
}

static void family_free(struct family *family)
{
	ids_free(&family->processes);
	ids_free(&family->suspects);
}

static bool look_after(struct gaps *gaps, struct family *family, uint64_t now)
{
	int adopted = family->is_refused ? 0 : adopt_suspects(gaps->decoder, family);

	if (adopted < 0 || (adopted && !adopt(gaps->decoder, family)))
		return false;
	bool has_ended = family->is_refused && processes_are_gone(&family->processes);

	if (adopted || has_ended ||
	    (family->is_refused && now > family->missed_from + LONGEST_PIECE_NS))
		record_family(gaps, family);
	if (has_ended || (!family->is_refused && !family->suspects.count))
		family_free(family);
	return true;
}

static bool mend_tasks(struct gaps *gaps, uint64_t now)
{
	struct strays *strays = &gaps->decoder->strays;
	size_t kept = 0;

	array_each (family, &gaps->families)
		if (!look_after(gaps, family, now))
			return false;
	array_each (family, &gaps->families)
		if (family->processes.count)
			gaps->families.items[kept++] = *family;
	gaps->families.count = kept;
	array_each (escape, &strays->escapes)
		if (!recapture(gaps, escape, CAUSE_EXEC))
			return false;
	strays->escapes.count = 0;
	return true;
}

/* A CPU that is still on its way up refuses events, so it is tried again. */
static bool mend_cpu(struct gaps *gaps, uint32_t id, uint64_t now)
{
	struct decoder *decoder = gaps->decoder;
	struct watched_cpu *cpu = &gaps->cpus.cpus.items[id];
	CLEANUP(ids_free) struct ids threads = {0};
	bool had_task_events = taps_serve_tasks_on(&decoder->taps, id);

	if (had_task_events && !decoder->taps.by_cpu) {
		cpu->missed_from = 0;
		return true;
	}
	map_each (slot, &decoder->strays.followed)
		if (!array_add(&threads, (uint32_t)slot->key))
			return false;
	bool is_over = !cpu->is_online || !taps_add_cpu(&decoder->taps, id, &threads);

	if (!is_over && now < cpu->missed_from + LONGEST_PIECE_NS)
		return true;
	record_cpu(gaps, id, had_task_events);
	processes_distrust(&decoder->processes);
	decoder->strays.has_lost_records |= !had_task_events;
	decoder->chosen.unseen_from = decoder->chosen.unseen_from ?: now;
	cpu->missed_from = is_over ? 0 : now;
	return true;
}

int gaps_mend(struct gaps *gaps, uint64_t now, struct error *err)
{
	if (cpu_watch_poll(&gaps->cpus, now, err))
		return -1;
	for (uint32_t id = 0; id < gaps->cpus.cpus.count; id++)
		if (gaps->cpus.cpus.items[id].missed_from && !mend_cpu(gaps, id, now))
			return fail_memory(err);
	return mend_tasks(gaps, now) ? 0 : fail_memory(err);
}

void gaps_finish(struct gaps *gaps)
{
	for (uint32_t id = 0; id < gaps->cpus.cpus.count; id++)
		if (gaps->cpus.cpus.items[id].missed_from)
			record_cpu(gaps, id, taps_serve_tasks_on(&gaps->decoder->taps, id));
	array_each (family, &gaps->families)
		if (family->is_refused)
			record_family(gaps, family);
}

void gaps_free(struct gaps *gaps)
{
	array_each (family, &gaps->families)
		family_free(family);
	array_free(&gaps->families);
	cpu_watch_free(&gaps->cpus);
}
