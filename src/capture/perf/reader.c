#include "capture/perf/reader.h"

#include <poll.h>
#include <sys/eventfd.h>

/* A file must be opened soon after it is mapped: its process may exit, and take its mounts along.
 */
#define LONGEST_WAIT_MS 25
/* Of each round, for looks at threads that are asleep. */
#define LOOKING_NS (LONG_SLEEP_NS / 10)
/* The rings get their room back only at the end of one. */
#define RECORDS_IN_A_ROUND 2048

void perf_reader_lock(struct perf_reader *perf_reader)
{
	pthread_mutex_lock(&perf_reader->turn);
	pthread_mutex_lock(&perf_reader->lock);
	pthread_mutex_unlock(&perf_reader->turn);
}

void perf_reader_unlock(struct perf_reader *perf_reader)
{
	pthread_mutex_unlock(&perf_reader->lock);
}

static int pass_on(void *context, const struct pending *next, struct error *err)
{
	struct perf_reader *perf_reader = context;
	struct decoder *decoder = perf_reader->decoder;
	uint32_t type = perf_record_type(next->record);
	uint64_t age = type == PERF_RECORD_MMAP2 ? taps_now(&decoder->taps) - next->ts : 0;

	if (!decode(decoder, next->ring, next->record, age))
		return fail_memory(err);
	return decoder->unwinders.is_due || ++perf_reader->unsettled >= RECORDS_IN_A_ROUND;
}

static int settle(void *context, struct error *err)
{
	struct perf_reader *perf_reader = context;
	struct decoder *decoder = perf_reader->decoder;

	perf_reader->unsettled = 0;
	if (decoder_settle(decoder, err))
		return -1;
	for (uint32_t cpu = 0;
	     cpu < MAX(decoder->outbox.by_cpu.count, decoder->probes.by_cpu.count); cpu++)
		if (outbox_send_full(&decoder->outbox, cpu, perf_reader->sink, err) ||
		    outbox_send_full(&decoder->probes, cpu, perf_reader->sink, err))
			return -1;
	return 0;
}

int perf_reader_drain(struct perf_reader *perf_reader, uint64_t *now, struct error *err)
{
	struct taps *taps = &perf_reader->decoder->taps;

	if (perf_reader->has_failed) {
		*err = perf_reader->failure;
		return -1;
	}
	*now = taps_now(taps);
	perf_reader->decoder->objects.now = *now;
	return drain_until(&perf_reader->drain, taps, *now, err)
		       ? -1
		       : gaps_mend(perf_reader->gaps, *now, err);
}

/* After the end, a thread may have woken unseen, and be in another sleep. */
static int look_at(struct perf_reader *perf_reader, const struct sleeper *sleeper,
		   struct error *err)
{
	struct decoder *decoder = perf_reader->decoder;
	struct sleep *sleep = &perf_reader->sleep;
	struct process *process;

	if (!processes_current(&decoder->processes, sleeper->task.process, &process))
		return fail_memory(err);
	if (!sleepers_look(&decoder->sleepers, sleeper, &decoder->taps, &decoder->objects,
			   process ? &process->mappings : &(struct mappings){0}, sleep))
		return 0;
	sleep->stack.is_estimated |= sleep->ts > decoder->until;
	if (drain_until(&perf_reader->drain, &decoder->taps, sleep->ts, err))
		return -1;
	return decoder_add_sleep(decoder, sleeper->task, sleep) ? 0 : fail_memory(err);
}

int perf_reader_finish(struct perf_reader *perf_reader, struct error *err)
{
	struct sleeper sleeper;

	while (sleepers_take(&perf_reader->decoder->sleepers, 1, &sleeper))
		if (look_at(perf_reader, &sleeper, err))
			return -1;
	return 0;
}

static int look_at_sleepers(struct perf_reader *perf_reader, uint64_t now, struct error *err)
{
	struct decoder *decoder = perf_reader->decoder;
	uint64_t end = taps_now(&decoder->taps) + LOOKING_NS;
	struct sleeper sleeper;

	while (sleepers_take(&decoder->sleepers, now - LONG_SLEEP_NS, &sleeper)) {
		if (look_at(perf_reader, &sleeper, err))
			return -1;
		if (taps_now(&decoder->taps) > end) {
			/* Those from before the recording must not wait for their turn. */
			perf_reader->wait_ms = sleeper.since ? perf_reader->wait_ms : 0;
			break;
		}
	}
	return 0;
}

/* A lean CPU, too, leaves threads whose sleeps may turn out to be long. */
static bool end_lean_times(struct perf_reader *perf_reader, uint64_t now)
{
	struct decoder *decoder = perf_reader->decoder;

	array_each (cpu, &decoder->cpus) {
		uint32_t id = cpu - decoder->cpus.items;

		if (!(taps_modes(&decoder->taps, id) & CPU_LEAN))
			continue;
		perf_reader->wait_ms = LONG_SLEEP_NS / NS_PER_MS;
		if (budget_is_calm(&cpu->budget, now) &&
		    !taps_set_mode(&decoder->taps, id, CPU_LEAN, false))
			return false;
	}
	return true;
}

/* At most once a second, since in a flood the looks add to the losses. */
static bool make_up_for_switches(struct perf_reader *perf_reader, uint64_t now)
{
	struct decoder *decoder = perf_reader->decoder;

	if (!decoder->looks_at_sleepers || !decoder->lacks_switches ||
	    now < perf_reader->made_up_at + NS_PER_S)
		return true;
	decoder->lacks_switches = false;
	perf_reader->made_up_at = now;
	map_each (slot, &decoder->processes.threads) {
		const struct thread *thread = slot->value;

		if (thread->process && chosen_has(&decoder->chosen, thread->process) &&
		    !map_get(&decoder->sleepers.by_thread, slot->key) &&
		    !sleepers_add(&decoder->sleepers,
				  (struct perf_task){thread->process, (uint32_t)slot->key}, now,
				  NULL))
			return false;
	}
	return true;
}

static int do_round(struct perf_reader *perf_reader, struct error *err)
{
	uint64_t now;

	if (perf_reader_drain(perf_reader, &now, err) ||
	    gaps_mend_chosen(perf_reader->gaps, now, err))
		return -1;
	if (!make_up_for_switches(perf_reader, now))
		return fail_memory(err);
	perf_reader->wait_ms = perf_reader->decoder->sleepers.by_thread.count
				       ? LONG_SLEEP_NS / NS_PER_MS
				       : LONGEST_WAIT_MS;
	return end_lean_times(perf_reader, now) ? look_at_sleepers(perf_reader, now, err)
						: fail_memory(err);
}

/* A CPU that comes online brings more rings, so they are listed for each wait. */
static void *run(void *argument)
{
	struct perf_reader *perf_reader = argument;
	ARRAY(struct pollfd) waits = {0};
	const struct placement *placement = perf_reader->decoder->unwinders.placement;

	pthread_setname_np(pthread_self(), "ktr-stacks");
	take_place(placement, 0, placement->unwinders.items, URGENCY_READER);
	for (bool go_on = true; go_on;) {
		if (waits.count)
			poll(waits.items, waits.count, perf_reader->wait_ms);
		go_on = !waits.count || !waits.items[0].revents;
		perf_reader_lock(perf_reader);
		perf_reader->has_failed = do_round(perf_reader, &perf_reader->failure);
		waits.count = 0;

		bool ok = array_add(&waits, (struct pollfd){perf_reader->stop_fd, POLLIN});

		array_each (ring, &perf_reader->decoder->taps.rings)
			ok &= array_add(&waits, (struct pollfd){ring->fd, POLLIN});
		if (!ok)
			perf_reader->has_failed = fail_memory(&perf_reader->failure);
		go_on &= !perf_reader->has_failed;
		perf_reader_unlock(perf_reader);
	}
	array_free(&waits);
	return NULL;
}

int perf_reader_start(struct perf_reader *perf_reader, struct error *err)
{
	struct decoder *decoder = perf_reader->decoder;

	perf_reader->drain = (struct drain){pass_on, perf_reader, settle};
	if (unwinders_start(&decoder->unwinders, &decoder->objects, perf_reader->sink, err))
		return -1;
	pthread_mutex_init(&perf_reader->turn, NULL);
	pthread_mutex_init(&perf_reader->lock, NULL);
	perf_reader->stop_fd = eventfd(0, EFD_CLOEXEC);
	if (perf_reader->stop_fd < 0 ||
	    (errno = pthread_create(&perf_reader->thread, NULL, run, perf_reader))) {
		close_at(&perf_reader->stop_fd);
		return fail_errno(err, "cannot start the thread that reads stacks");
	}
	perf_reader->is_running = true;
	return 0;
}

void perf_reader_stop(struct perf_reader *perf_reader)
{
	if (!perf_reader->is_running)
		return;
	eventfd_write(perf_reader->stop_fd, 1);
	pthread_join(perf_reader->thread, NULL);
	close(perf_reader->stop_fd);
	perf_reader->is_running = false;
}

void perf_reader_free(struct perf_reader *perf_reader)
{
	perf_reader_stop(perf_reader);
	drain_free(&perf_reader->drain);
	buffer_free(&perf_reader->sleep.kernel);
}
