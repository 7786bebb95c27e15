/*
 * Deep stacks at tracepoints, samples, and the events of uprobes, from perf events on the trace's
 * clock. This is the part's life from the moment that those are open.
 */
#include "base/io.h"
#include "capture/perf/state.h"
#include "capture/tasks.h"
#include "file/meta_codec.h"

/* Between taking a record's time and finishing it, a virtual CPU may be put off for this long. */
#define WRITE_DELAY_NS (50 * NS_PER_MS)

static bool list_processes(struct perf *perf)
{
	const struct decoder *decoder = &perf->decoder;

	if (decoder->taps.targets->whole_machine)
		return proc_list(&perf->processes);
	map_each (slot, &decoder->processes.by_pid) {
		const struct process *process = slot->value;

		if (process->is_chosen && !process->is_held &&
		    !array_add(&perf->processes, slot->key))
			return false;
	}
	return true;
}

/* One that is already there would not be seen to come. */
static bool wake_cpus_in_use(struct decoder *decoder)
{
	struct proc_stat stat;

	map_each (slot, &decoder->processes.threads)
		if (decoder->taps.modes.count && proc_read_stat((pid_t)slot->key, &stat) &&
		    !taps_set_mode(&decoder->taps, stat.cpu, CPU_DORMANT, false))
			return false;
	return true;
}

/* Mappings and forks are followed before they are listed, so that none falls in between. */
static int get_ready(void *state, struct error *err)
{
	struct perf *perf = state;
	struct decoder *decoder = &perf->decoder;

	if (!perf->is_attached)
		return 0;
	const struct part_targets *targets = decoder->taps.targets;

	taps_enable(&decoder->taps, true);
	if (!targets->whole_machine && gaps_choose_at_start(&perf->gaps, err))
		return -1;
	if (!list_processes(perf))
		return fail_memory(err);
	array_each (process, &perf->processes)
		if (decoder->has_stacks && !processes_scan(&decoder->processes, *process))
			return fail_memory(err);
	taps_enable(&decoder->taps, false);
	if (!wake_cpus_in_use(decoder))
		return fail_memory(err);
	return taps_bind_tasks(&decoder->taps)
		       ? gaps_close_at_start(&perf->gaps, &targets->processes, err)
		       : 0;
}

static int start(void *state, uint64_t ts, struct error *err)
{
	struct perf *perf = state;
	struct decoder *decoder = &perf->decoder;

	if (!perf->is_attached)
		return 0;
	decoder->from = decoder->outbox.earliest = decoder->probes.earliest = ts;
	array_each (process, &perf->processes)
		decoder_add_regions(decoder, *process);
	perf->perf_reader.decoder = decoder;
	perf->perf_reader.gaps = &perf->gaps;
	perf->perf_reader.sink = perf->context->sink;
	return perf_reader_start(&perf->perf_reader, err);
}

static bool add_sleepers(struct decoder *decoder, uint32_t process)
{
	CLEANUP(ids_free) struct ids threads = {0};

	if (process_list_threads((pid_t)process, &threads) && errno == ENOMEM)
		return false;
	array_each (thread, &threads)
		if (!sleepers_add(&decoder->sleepers, (struct perf_task){process, *thread}, 0,
				  NULL))
			return false;
	return true;
}

/* From now on, a thread that is asleep cannot wake unseen. */
static int tracing_is_on(void *state, struct error *err)
{
	struct perf *perf = state;
	bool ok = true;

	if (!perf->is_attached || !perf->context->stacks_served ||
	    perf->decoder.taps.targets->whole_machine)
		return 0;
	perf_reader_lock(&perf->perf_reader);
	array_each (process, &perf->processes)
		ok &= add_sleepers(&perf->decoder, *process);
	perf_reader_unlock(&perf->perf_reader);
	return ok ? 0 : fail_memory(err);
}

static int adopt(void *state, pid_t process, uint64_t ts, struct error *err)
{
	struct perf *perf = state;
	struct decoder *decoder = &perf->decoder;
	uint64_t now;

	if (!perf->perf_reader.is_running)
		return 0;
	perf_reader_lock(&perf->perf_reader);

	int status = perf_reader_drain(&perf->perf_reader, &now, err);

	if (!status && !gaps_adopt(&perf->gaps, process, now - (monotonic_ns() - ts)))
		status = fail_memory(err);
	decoder_add_regions(decoder, process);
	if (!status && !wake_cpus_in_use(decoder))
		status = fail_memory(err);
	if (!status)
		status = gaps_mend_chosen(&perf->gaps, now, err);
	perf_reader_unlock(&perf->perf_reader);
	return status;
}

static bool note_kernel_addresses(struct perf *perf)
{
	array_each (thread, &perf->decoder.unwinders.threads) {
		struct addresses *fresh = &thread->unwinder.fresh_kernel;

		if (!kernel_symbols_note(perf->context->symbols, fresh->items, fresh->count))
			return false;
		fresh->count = 0;
		map_free(&thread->unwinder.seen_kernel);
	}
	return true;
}

static int collect_news(struct perf *perf, uint64_t now, struct error *err)
{
	struct decoder *decoder = &perf->decoder;
	struct part_context *context = perf->context;

	if (now - perf->swept_at >= RESTATE_AFTER_NS) {
		perf->swept_at = now;
		taps_prune(&decoder->taps);
		if (!processes_sweep(&decoder->processes, now))
			return fail_memory(err);
	}
	if (!note_kernel_addresses(perf) ||
	    !kernel_symbols_tell(context->symbols, &decoder->kernel_changes) ||
	    !symbolizer_collect(&perf->symbolizer, &decoder->objects) ||
	    (decoder->throttled &&
	     !meta_set_number(context->news, META_THROTTLED, decoder->throttled)))
		return fail_memory(err);
	symtab_free(&decoder->kernel_changes);

	int result = meta_merge(context->news, &decoder->news, err);

	meta_free(&decoder->news);
	return result;
}

/* The kernel tells of a loss only with the next record, and at the end there is none. */
static void add_untold_losses(struct decoder *decoder)
{
	array_each (ring, &decoder->taps.rings) {
		uint64_t lost = taps_lost(&decoder->taps, ring);

		if (lost > ring->lost)
			decoder_add_loss(decoder, ring, lost - ring->lost);
	}
}

static int hand_over(struct perf *perf, uint64_t *watermark, bool is_last, struct error *err)
{
	struct outbox *outboxes[] = {&perf->decoder.probes, &perf->decoder.outbox};
	uint64_t now;

	if (perf_reader_drain(&perf->perf_reader, &now, err) ||
	    gaps_mend_chosen(&perf->gaps, is_last ? 0 : now, err))
		return -1;
	if (is_last) {
		if (perf_reader_finish(&perf->perf_reader, err))
			return -1;
		gaps_finish(&perf->gaps);
		add_untold_losses(&perf->decoder);
	}
	*watermark = MIN(*watermark, now - WRITE_DELAY_NS);
	for (size_t i = 0; i < COUNT_OF(outboxes); i++) {
		outboxes[i]->earliest = MAX(outboxes[i]->earliest, *watermark);
		outbox_set_aside(outboxes[i], is_last);
	}
	return collect_news(perf, now, err);
}

static int flush_up_to(struct perf *perf, uint64_t *watermark, bool is_last, struct error *err)
{
	perf_reader_lock(&perf->perf_reader);

	int result = hand_over(perf, watermark, is_last, err);

	perf_reader_unlock(&perf->perf_reader);
	if (result || outbox_send_aside(&perf->decoder.probes, perf->context->sink, err) ||
	    outbox_send_aside(&perf->decoder.outbox, perf->context->sink, err))
		return -1;
	if (!symbolizer_run(&perf->symbolizer, perf->context->news))
		return fail_memory(err);
	*watermark = MIN(*watermark, symbolizer_named_to(&perf->symbolizer));
	return 0;
}

static int flush(void *state, uint64_t *watermark, struct error *err)
{
	struct perf *perf = state;

	return perf->perf_reader.is_running ? flush_up_to(perf, watermark, false, err) : 0;
}

static void halt(void *state)
{
	struct perf *perf = state;

	perf->decoder.until = taps_now(&perf->decoder.taps);
}

static int stop(void *state, struct error *err)
{
	struct perf *perf = state;
	const struct decoder *decoder = &perf->decoder;
	const struct warnings *warnings = perf->context->warnings;
	uint64_t watermark = UINT64_MAX;

	if (!perf->perf_reader.is_running)
		return 0;
	taps_disable(&perf->decoder.taps);
	perf_reader_stop(&perf->perf_reader);
	symbolizer_hurry(&perf->symbolizer);
	if (flush_up_to(perf, &watermark, true, err))
		return -1;
	symbolizer_advise(&perf->symbolizer, &decoder->objects);
	if (decoder->throttled)
		warn(warnings,
		     "the kernel suspended sampling %s time%s, so the profile falls short\n"
		     "Use a lower --profile=HZ.",
		     show_count(decoder->throttled).text, plural(decoder->throttled));
	if (decoder->gaps)
		warn(warnings,
		     "%s have %s gap%s, in which a CPU or a task had no perf events\n"
		     "'ktr report -e ktr:gap' shows where and why.",
		     decoder->has_stacks ? "stacks and samples" : "the uprobes",
		     show_count(decoder->gaps).text, plural(decoder->gaps));
	if (decoder->strangers)
		warn(warnings,
		     "left out %s sample%s of tasks that this pid namespace cannot identify",
		     show_count(decoder->strangers).text, plural(decoder->strangers));
	return 0;
}

static void release(void *state)
{
	struct perf *perf = state;

	perf_reader_free(&perf->perf_reader);
	gaps_free(&perf->gaps);
	symbolizer_free(&perf->symbolizer);
	decoder_free(&perf->decoder);
	ids_free(&perf->processes);
	free(perf);
}

const struct part perf_part = {
	.prepare = perf_prepare,
	.attach = perf_attach,
	.get_ready = get_ready,
	.start = start,
	.tracing_is_on = tracing_is_on,
	.adopt = adopt,
	.flush = flush,
	.halt = halt,
	.stop = stop,
	.release = release,
};
