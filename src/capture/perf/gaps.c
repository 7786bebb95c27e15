#include "capture/perf/gaps.h"

#include "capture/tasks.h"

#define CAUSE_CPU "cpu-online"
#define CAUSE_EXEC "setuid"
#define CAUSE_BIRTH "born-early"

/* A task that lacks events may start another meanwhile, so they are listed again. */
#define LISTINGS 3
/* A gap that stays open is recorded in pieces, so that any window of the trace has one. */
#define LONGEST_PIECE_NS NS_PER_S

static void record(struct gaps *gaps, uint32_t cpu, uint32_t process, const char *cause,
		   uint64_t *from)
{
	struct decoder *decoder = gaps->decoder;
	int32_t id = processes_traced_id(&decoder->processes, process);
	uint64_t to = MIN(taps_now(&decoder->taps), decoder->until);
	uint64_t start = MAX(*from, decoder->from);

	if (start < to) {
		outbox_add_gap(&decoder->outbox, &(struct occasion){to, cpu, id, id}, cause, start);
		gaps->count++;
	}
	*from = to;
}

static void record_family(struct gaps *gaps, struct family *family)
{
	record(gaps, family->cpu, family->processes.items[0], family->cause, &family->missed_from);
}

static void record_cpu(struct gaps *gaps, uint32_t cpu)
{
	if (taps_take_stacks_on(&gaps->decoder->taps, cpu))
		record(gaps, cpu, 0, CAUSE_CPU, &gaps->cpus.cpus.items[cpu].missed_from);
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

static bool recapture(struct gaps *gaps, const struct escape *escape)
{
	struct decoder *decoder = gaps->decoder;
	struct family *family = array_push(&gaps->families);

	if (!family || !array_add(&family->processes, escape->process))
		return false;
	family->tick = proc_tick_at(decoder->taps.clock, escape->ts);
	family->cause = CAUSE_EXEC;
	family->cpu = escape->cpu;
	family->missed_from = escape->ts;
	if (!adopt(decoder, family))
		return false;
	record_family(gaps, family);
	return true;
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
		if (!recapture(gaps, escape))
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

	if (taps_outlast_hotplug(&decoder->taps, id)) {
		cpu->missed_from = 0;
		return true;
	}
	map_each (slot, &decoder->strays.followed)
		if (!array_add(&threads, (uint32_t)slot->key))
			return false;
	bool is_over = !cpu->is_online || !taps_add_cpu(&decoder->taps, id, &threads);

	if (!is_over && now < cpu->missed_from + LONGEST_PIECE_NS)
		return true;
	record_cpu(gaps, id);
	processes_distrust(&decoder->processes);
	decoder->strays.has_lost_records = true;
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
			record_cpu(gaps, id);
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
