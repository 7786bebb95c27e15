/*
 * Deep stacks at tracepoints, and samples, from perf events on the trace's clock.
 * It joins a recording that has a profile, or an event that wants stacks.
 */
#include <inttypes.h>
#include <stdio.h>

#include "capture/perf/reader.h"
#include "capture/perf/symbolizer.h"
#include "config.h"
#include "file/meta_codec.h"

/* Between taking a record's time and finishing it, a virtual CPU may be put off for this long. */
#define WRITE_DELAY_NS (50 * NS_PER_MS)
#define USUAL_PAGE_SIZE 4096

struct perf {
	struct part_context *context;
	const struct counter *counter; /* NULL unless sampling */
	bool is_attached;
	bool covers_machine;
	struct ids processes; /* those that exist at the start */
	struct decoder decoder;
	struct gaps gaps;
	struct perf_reader perf_reader;
	struct symbolizer symbolizer;
	uint64_t swept_at;
};

static bool wants_stacks(const struct part_context *context)
{
	array_each (need, &context->plan->needs)
		if (need->wants_stack)
			return true;
	return context->stack_requests.count;
}

static const struct machine *choose_machine(const struct plan *plan)
{
	return HAVE_ELF && plan->perf.unwind == UNWIND_DWARF ? machine_of_host() : NULL;
}

static const char *unwind_name(const struct plan *plan)
{
	return choose_machine(plan) ? "dwarf" : "fp";
}

static int prepare(struct part_context *context, void **state, struct error *err)
{
	const struct perf_settings *settings = &context->plan->perf;
	const struct counter *counter = NULL;

	if (!settings->profile_hz && !wants_stacks(context))
		return 0;
	if (settings->profile_hz) {
		counter = counter_find(
			settings->profile_event ? settings->profile_event : DEFAULT_COUNTER, err);
		if (!counter)
			return -1;
		buffer_printf(&context->description, "sample %s %" PRIu64 " times a second\n",
			      counter->name, settings->profile_hz);
	}
	buffer_printf(&context->description, "take stacks through perf events, and unwind by %s\n",
		      unwind_name(context->plan));

	struct perf *perf = calloc(1, sizeof(*perf));

	if (!perf)
		return fail_memory(err);
	perf->context = context;
	perf->counter = counter;
	decoder_init(&perf->decoder, choose_machine(context->plan));
	perf->gaps.decoder = &perf->decoder;
	*state = perf;
	return 0;
}

static int choose_clock(const char *name, clockid_t *clock, struct error *err)
{
	static const struct {
		const char *name;
		clockid_t clock;
	} clocks[] = {
		{"mono", CLOCK_MONOTONIC},
		{"mono_raw", CLOCK_MONOTONIC_RAW},
	};

	for (size_t i = 0; i < COUNT_OF(clocks); i++) {
		if (!strcmp(name, clocks[i].name)) {
			*clock = clocks[i].clock;
			return 0;
		}
	}
	return fail(err,
		    "perf events cannot keep time by the clock %s\nUse -C mono or -C mono_raw.",
		    name);
}

static struct format *read_format(const struct part_context *context, const char *system,
				  const char *event, struct error *err)
{
	CLEANUP(buffer_free) struct buffer text = {0};
	char file[128];

	snprintf(file, sizeof(file), "events/%s/%s/format", system, event);
	if (tracedir_read(context->top, file, &text, err))
		return NULL;
	return format_parse(system, buffer_bytes(&text), context->news->abi, err);
}

/* perf numbers tasks as this namespace does, but a tracepoint's own record has ftrace's ids. */
static int learn_ids(struct perf *perf, const struct part_targets *targets, struct error *err)
{
	struct decoder *decoder = &perf->decoder;
	struct format *born = read_format(perf->context, "task", "task_newtask", err);
	struct format *left =
		born ? read_format(perf->context, "sched", "sched_switch", err) : NULL;
	const struct field *child = format_field(born, "pid");
	bool ok = left && !taps_add_tracepoint(&decoder->taps, TAP_NEW_TASK, born->id, err) &&
		  !taps_add_tracepoint(&decoder->taps, TAP_IDENTITY, left->id, err);

	if (child)
		decoder->new_task = (struct field){.offset = child->offset,
						   .size = child->size,
						   .big_endian = child->big_endian};
	format_free(born);
	format_free(left);
	if (!ok)
		return -1;
	decoder->processes.ids_differ = true;

	struct thread *command = processes_thread(&decoder->processes, targets->command);

	if (!command)
		return fail_memory(err);
	command->traced_id = targets->command ? targets->command_traced : 0;
	return 0;
}

static int open_taps(struct perf *perf, const struct part_targets *targets, struct error *err)
{
	const struct part_context *context = perf->context;
	struct taps *taps = &perf->decoder.taps;

	taps->targets = targets;
	taps->cpus = &context->plan->cpus;
	if (choose_clock(plan_clock(context->plan), &taps->clock, err) ||
	    gaps_open(&perf->gaps, err) || taps_open(taps, context->plan->buffer_bytes, err))
		return -1;
	return targets->in_pid_namespace && context->top ? learn_ids(perf, targets, err) : 0;
}

static void fall_back(const struct perf *perf, const struct error *cause)
{
	warn(perf->context->warnings,
	     "using ftrace's stacks, whose user part is at most 8 unnamed frames: %s",
	     cause->message);
}

/* A recording goes on without its profile only if that is one part of it, and a default one. */
static int give_up_sampling(struct perf *perf, struct error *err)
{
	const struct part_context *context = perf->context;

	if (!perf->counter)
		return 0;
	if (context->plan->perf.profile_event || !context->plan->needs.count)
		return error_context(err, "cannot profile");
	warn(context->warnings, "recording without a profile: %s", err->message);
	perf->counter = NULL;
	return 0;
}

static int declare(struct perf *perf, const struct part_targets *targets, struct error *err)
{
	const struct plan *plan = perf->context->plan;
	struct meta *news = perf->context->news;
	struct trace_buffer *buffer = outbox_declare(
		&perf->decoder.outbox, news, perf->context->stacks_served, perf->counter, err);

	if (!buffer)
		return -1;
	const struct trace_buffer *first = news->buffers.items;

	snprintf(buffer->clock, sizeof(buffer->clock), "%s", plan_clock(plan));
	snprintf(buffer->tracer, sizeof(buffer->tracer), "nop");
	buffer->page_size = first->page_size ? first->page_size : USUAL_PAGE_SIZE;
	buffer->coverage = targets->whole_machine ? COVERS_MACHINE : COVERS_TASKS;
	if (!copy_ids(&buffer->cpus, &plan->cpus) ||
	    (buffer != first && !copy_ids(&buffer->pids, &first->pids)) ||
	    !meta_set(news, META_UNWIND, bytes_of(unwind_name(plan))))
		return fail_memory(err);
	if (perf->counter && (!meta_set(news, META_PROFILE_EVENT, bytes_of(perf->counter->name)) ||
			      !meta_set_number(news, META_PROFILE_HZ, plan->perf.profile_hz)))
		return fail_memory(err);
	return 0;
}

static bool records_futexes(const struct catalog *catalog)
{
	return catalog_find(catalog, "syscalls:sys_enter_futex") ||
	       catalog_find(catalog, "raw_syscalls:sys_enter");
}

static int follow(struct perf *perf, const struct part_targets *targets, struct error *err)
{
	perf->covers_machine = targets->whole_machine;
	if (!targets->whole_machine && !copy_ids(&perf->processes, &targets->processes))
		return fail_memory(err);
	perf->symbolizer.wants_variables = records_futexes(&perf->context->news->catalog);
	perf->is_attached = true;
	return declare(perf, targets, err);
}

static int attach(void *state, const struct part_targets *targets, struct error *err)
{
	struct perf *perf = state;
	struct part_context *context = perf->context;
	struct taps *taps = &perf->decoder.taps;
	size_t requests = context->stack_requests.count;
	bool is_open = !open_taps(perf, targets, err);

	if (requests && is_open &&
	    !taps_add_stacks(taps, context->stack_requests.items, requests, err))
		context->stacks_served = true;
	else if (requests)
		fall_back(perf, err);
	if (perf->counter &&
	    (!is_open || taps_add_samples(taps, perf->counter, context->plan->perf.profile_hz,
					  context->warnings, err)) &&
	    give_up_sampling(perf, err))
		return -1;
	if (!context->stacks_served && !perf->counter) {
		taps_close(taps);
		return 0;
	}
	if (context->plan->perf.unwind == UNWIND_DWARF && !taps->machine)
		warn(context->warnings, "following frame pointers only: %s",
		     HAVE_ELF
			     ? "ktr cannot unwind by DWARF on this processor"
			     : "ktr was built without elfutils, which names and unwinds user code");
	return follow(perf, targets, err);
}

/* Mappings are followed before they are listed, so that none falls in between. */
static int get_ready(void *state, struct error *err)
{
	struct perf *perf = state;

	if (!perf->is_attached)
		return 0;
	taps_enable(&perf->decoder.taps, true);
	if (perf->covers_machine && !proc_list(&perf->processes))
		return fail_memory(err);
	array_each (process, &perf->processes)
		if (!processes_scan(&perf->decoder.processes, *process))
			return fail_memory(err);
	taps_enable(&perf->decoder.taps, false);
	if (perf->covers_machine)
		return 0;
	return gaps_close_at_start(&perf->gaps, &perf->processes, err);
}

static int start(void *state, uint64_t ts, struct error *err)
{
	struct perf *perf = state;

	if (!perf->is_attached)
		return 0;
	perf->decoder.from = perf->decoder.outbox.earliest = ts;
	perf->perf_reader.decoder = &perf->decoder;
	perf->perf_reader.gaps = &perf->gaps;
	perf->perf_reader.sink = perf->context->sink;
	return perf_reader_start(&perf->perf_reader, err);
}

static int collect_news(struct perf *perf, uint64_t now, struct error *err)
{
	struct decoder *decoder = &perf->decoder;
	struct part_context *context = perf->context;
	struct addresses *kernel = &decoder->fresh_kernel;

	if (now - perf->swept_at >= RESTATE_AFTER_NS) {
		perf->swept_at = now;
		taps_prune(&decoder->taps);
		if (!processes_sweep(&decoder->processes, now))
			return fail_memory(err);
	}
	if (!kernel_symbols_note(context->symbols, kernel->items, kernel->count) ||
	    !kernel_symbols_tell(context->symbols, &decoder->kernel_changes) ||
	    !symbolizer_collect(&perf->symbolizer, &decoder->objects) ||
	    (decoder->throttled &&
	     !meta_set_number(context->news, META_THROTTLED, decoder->throttled)))
		return fail_memory(err);
	kernel->count = 0;
	map_free(&decoder->seen_kernel);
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
			outbox_add_loss(&decoder->outbox, ring->cpu, lost - ring->lost);
	}
}

static int hand_over(struct perf *perf, uint64_t *watermark, bool is_last, struct error *err)
{
	struct outbox *outbox = &perf->decoder.outbox;
	uint64_t now;

	if (perf_reader_drain(&perf->perf_reader, &now, err))
		return -1;
	if (is_last) {
		gaps_finish(&perf->gaps);
		add_untold_losses(&perf->decoder);
	}
	*watermark = MIN(*watermark, now - WRITE_DELAY_NS);
	outbox->earliest = MAX(outbox->earliest, *watermark);
	if (outbox_send(outbox, is_last, perf->context->sink, err))
		return -1;
	return collect_news(perf, now, err);
}

static int flush_up_to(struct perf *perf, uint64_t *watermark, bool is_last, struct error *err)
{
	perf_reader_lock(&perf->perf_reader);

	int result = hand_over(perf, watermark, is_last, err);

	perf_reader_unlock(&perf->perf_reader);
	if (result)
		return -1;
	return symbolizer_run(&perf->symbolizer, perf->context->news) ? 0 : fail_memory(err);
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
	if (flush_up_to(perf, &watermark, true, err))
		return -1;
	if (decoder->throttled)
		warn(warnings,
		     "the kernel suspended sampling %s time%s, so the profile falls short\n"
		     "Use a lower --profile=HZ.",
		     show_count(decoder->throttled).text, plural(decoder->throttled));
	if (perf->gaps.count)
		warn(warnings,
		     "stacks and samples have %s gap%s, in which a CPU or a task had no perf events\n"
		     "'ktr report -e ktr:gap' shows where and why.",
		     show_count(perf->gaps.count).text, plural(perf->gaps.count));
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
	.prepare = prepare,
	.attach = attach,
	.get_ready = get_ready,
	.start = start,
	.flush = flush,
	.halt = halt,
	.stop = stop,
	.release = release,
};
