/*
 * The side band: deep stacks at tracepoints, and samples, from perf events on the trace's clock.
 * It joins a recording that has a profile, or an event that wants stacks.
 */
#include <inttypes.h>
#include <stdio.h>

#include "capture/sideband/namer.h"
#include "capture/sideband/pump.h"
#include "config.h"
#include "file/meta_codec.h"

/* Between taking a record's time and finishing it, a virtual CPU may be put off for this long. */
#define WRITE_DELAY_NS (50 * NS_PER_MS)
#define USUAL_PAGE_SIZE 4096

struct sideband {
	struct part_context *context;
	const struct counter *counter; /* NULL unless sampling */
	bool is_attached;
	bool covers_machine;
	struct ids processes; /* those that exist at the start */
	struct translator translator;
	struct gaps gaps;
	struct pump pump;
	struct namer namer;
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
	return HAVE_ELF && plan->sideband.unwind == UNWIND_DWARF ? machine_of_host() : NULL;
}

static const char *unwind_name(const struct plan *plan)
{
	return choose_machine(plan) ? "dwarf" : "fp";
}

static int prepare(struct part_context *context, void **state, struct error *err)
{
	const struct sideband_settings *settings = &context->plan->sideband;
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

	struct sideband *sideband = calloc(1, sizeof(*sideband));

	if (!sideband)
		return fail_memory(err);
	sideband->context = context;
	sideband->counter = counter;
	translator_init(&sideband->translator, choose_machine(context->plan));
	sideband->gaps.translator = &sideband->translator;
	*state = sideband;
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
static int learn_ids(struct sideband *sideband, const struct part_targets *targets,
		     struct error *err)
{
	struct translator *translator = &sideband->translator;
	struct format *born = read_format(sideband->context, "task", "task_newtask", err);
	struct format *left =
		born ? read_format(sideband->context, "sched", "sched_switch", err) : NULL;
	const struct field *child = format_field(born, "pid");
	bool ok = left && !taps_add_tracepoint(&translator->taps, TAP_NEW_TASK, born->id, err) &&
		  !taps_add_tracepoint(&translator->taps, TAP_IDENTITY, left->id, err);

	if (child)
		translator->new_task = (struct field){.offset = child->offset,
						      .size = child->size,
						      .big_endian = child->big_endian};
	format_free(born);
	format_free(left);
	if (!ok)
		return -1;
	translator->roster.ids_differ = true;

	struct thread *command = roster_thread(&translator->roster, targets->command);

	if (!command)
		return fail_memory(err);
	command->traced_id = targets->command ? targets->command_traced : 0;
	return 0;
}

static int open_taps(struct sideband *sideband, const struct part_targets *targets,
		     struct error *err)
{
	const struct part_context *context = sideband->context;
	struct taps *taps = &sideband->translator.taps;

	taps->targets = targets;
	taps->cpus = &context->plan->cpus;
	if (choose_clock(plan_clock(context->plan), &taps->clock, err) ||
	    gaps_open(&sideband->gaps, err) || taps_open(taps, context->plan->buffer_bytes, err))
		return -1;
	return targets->in_pid_namespace && context->top ? learn_ids(sideband, targets, err) : 0;
}

static void fall_back(const struct sideband *sideband, const struct error *cause)
{
	warn(sideband->context->warnings,
	     "using ftrace's stacks, whose user part is at most 8 unnamed frames: %s",
	     cause->message);
}

/* A recording goes on without its profile only if that is one part of it, and a default one. */
static int give_up_sampling(struct sideband *sideband, struct error *err)
{
	const struct part_context *context = sideband->context;

	if (!sideband->counter)
		return 0;
	if (context->plan->sideband.profile_event || !context->plan->needs.count)
		return error_context(err, "cannot profile");
	warn(context->warnings, "recording without a profile: %s", err->message);
	sideband->counter = NULL;
	return 0;
}

static int declare(struct sideband *sideband, const struct part_targets *targets, struct error *err)
{
	const struct plan *plan = sideband->context->plan;
	struct meta *news = sideband->context->news;
	struct trace_buffer *buffer =
		outbox_declare(&sideband->translator.outbox, news, sideband->context->stacks_served,
			       sideband->counter, err);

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
	if (sideband->counter &&
	    (!meta_set(news, META_PROFILE_EVENT, bytes_of(sideband->counter->name)) ||
	     !meta_set_number(news, META_PROFILE_HZ, plan->sideband.profile_hz)))
		return fail_memory(err);
	return 0;
}

static bool records_futexes(const struct catalog *catalog)
{
	return catalog_find(catalog, "syscalls:sys_enter_futex") ||
	       catalog_find(catalog, "raw_syscalls:sys_enter");
}

static int follow(struct sideband *sideband, const struct part_targets *targets, struct error *err)
{
	sideband->covers_machine = targets->whole_machine;
	if (!targets->whole_machine && !copy_ids(&sideband->processes, &targets->processes))
		return fail_memory(err);
	sideband->namer.wants_variables = records_futexes(&sideband->context->news->catalog);
	sideband->is_attached = true;
	return declare(sideband, targets, err);
}

static int attach(void *state, const struct part_targets *targets, struct error *err)
{
	struct sideband *sideband = state;
	struct part_context *context = sideband->context;
	struct taps *taps = &sideband->translator.taps;
	size_t requests = context->stack_requests.count;
	bool is_open = !open_taps(sideband, targets, err);

	if (requests && is_open &&
	    !taps_add_stacks(taps, context->stack_requests.items, requests, err))
		context->stacks_served = true;
	else if (requests)
		fall_back(sideband, err);
	if (sideband->counter &&
	    (!is_open ||
	     taps_add_samples(taps, sideband->counter, context->plan->sideband.profile_hz,
			      context->warnings, err)) &&
	    give_up_sampling(sideband, err))
		return -1;
	if (!context->stacks_served && !sideband->counter) {
		taps_close(taps);
		return 0;
	}
	if (context->plan->sideband.unwind == UNWIND_DWARF && !taps->machine)
		warn(context->warnings, "following frame pointers only: %s",
		     HAVE_ELF
			     ? "ktr cannot unwind by DWARF on this processor"
			     : "ktr was built without elfutils, which names and unwinds user code");
	return follow(sideband, targets, err);
}

/* Mappings are followed before they are listed, so that none falls in between. */
static int get_ready(void *state, struct error *err)
{
	struct sideband *sideband = state;

	if (!sideband->is_attached)
		return 0;
	taps_enable(&sideband->translator.taps, true);
	if (sideband->covers_machine && !proc_list(&sideband->processes))
		return fail_memory(err);
	array_each (process, &sideband->processes)
		if (!roster_scan(&sideband->translator.roster, *process))
			return fail_memory(err);
	taps_enable(&sideband->translator.taps, false);
	if (sideband->covers_machine)
		return 0;
	return gaps_close_at_start(&sideband->gaps, &sideband->processes, err);
}

static int start(void *state, uint64_t ts, struct error *err)
{
	struct sideband *sideband = state;

	if (!sideband->is_attached)
		return 0;
	sideband->translator.from = sideband->translator.outbox.earliest = ts;
	sideband->pump.translator = &sideband->translator;
	sideband->pump.gaps = &sideband->gaps;
	sideband->pump.sink = sideband->context->sink;
	return pump_start(&sideband->pump, err);
}

static int collect_news(struct sideband *sideband, uint64_t now, struct error *err)
{
	struct translator *translator = &sideband->translator;
	struct part_context *context = sideband->context;
	struct addresses *kernel = &translator->fresh_kernel;

	if (now - sideband->swept_at >= RESTATE_AFTER_NS) {
		sideband->swept_at = now;
		taps_prune(&translator->taps);
		if (!roster_sweep(&translator->roster, now))
			return fail_memory(err);
	}
	if (!kernel_symbols_note(context->symbols, kernel->items, kernel->count) ||
	    !kernel_symbols_tell(context->symbols, &translator->kernel_changes) ||
	    !namer_collect(&sideband->namer, &translator->objects) ||
	    (translator->throttled &&
	     !meta_set_number(context->news, META_THROTTLED, translator->throttled)))
		return fail_memory(err);
	kernel->count = 0;
	map_free(&translator->seen_kernel);
	symtab_free(&translator->kernel_changes);

	int result = meta_merge(context->news, &translator->news, err);

	meta_free(&translator->news);
	return result;
}

/* The kernel tells of a loss only with the next record, and at the end there is none. */
static void add_untold_losses(struct translator *translator)
{
	array_each (ring, &translator->taps.rings) {
		uint64_t lost = taps_lost(&translator->taps, ring);

		if (lost > ring->lost)
			outbox_add_loss(&translator->outbox, ring->cpu, lost - ring->lost);
	}
}

static int hand_over(struct sideband *sideband, uint64_t *watermark, bool is_last,
		     struct error *err)
{
	struct outbox *outbox = &sideband->translator.outbox;
	uint64_t now;

	if (pump_drain(&sideband->pump, &now, err))
		return -1;
	if (is_last) {
		gaps_finish(&sideband->gaps);
		add_untold_losses(&sideband->translator);
	}
	*watermark = MIN(*watermark, now - WRITE_DELAY_NS);
	outbox->earliest = MAX(outbox->earliest, *watermark);
	if (outbox_send(outbox, is_last, sideband->context->sink, err))
		return -1;
	return collect_news(sideband, now, err);
}

static int flush_up_to(struct sideband *sideband, uint64_t *watermark, bool is_last,
		       struct error *err)
{
	pump_lock(&sideband->pump);

	int result = hand_over(sideband, watermark, is_last, err);

	pump_unlock(&sideband->pump);
	if (result)
		return -1;
	return namer_run(&sideband->namer, sideband->context->news) ? 0 : fail_memory(err);
}

static int flush(void *state, uint64_t *watermark, struct error *err)
{
	struct sideband *sideband = state;

	return sideband->pump.is_running ? flush_up_to(sideband, watermark, false, err) : 0;
}

static void halt(void *state)
{
	struct sideband *sideband = state;

	sideband->translator.until = taps_now(&sideband->translator.taps);
}

static int stop(void *state, struct error *err)
{
	struct sideband *sideband = state;
	const struct translator *translator = &sideband->translator;
	const struct warnings *warnings = sideband->context->warnings;
	uint64_t watermark = UINT64_MAX;

	if (!sideband->pump.is_running)
		return 0;
	taps_disable(&sideband->translator.taps);
	pump_stop(&sideband->pump);
	if (flush_up_to(sideband, &watermark, true, err))
		return -1;
	if (translator->throttled)
		warn(warnings,
		     "the kernel suspended sampling %s time%s, so the profile falls short\n"
		     "Use a lower --profile=HZ.",
		     show_count(translator->throttled).text, plural(translator->throttled));
	if (sideband->gaps.count)
		warn(warnings,
		     "stacks and samples have %s gap%s, in which a CPU or a task had no perf events\n"
		     "'ktr report -e ktr:gap' shows where and why.",
		     show_count(sideband->gaps.count).text, plural(sideband->gaps.count));
	if (translator->strangers)
		warn(warnings,
		     "left out %s sample%s of tasks that this pid namespace cannot identify",
		     show_count(translator->strangers).text, plural(translator->strangers));
	return 0;
}

static void release(void *state)
{
	struct sideband *sideband = state;

	pump_free(&sideband->pump);
	gaps_free(&sideband->gaps);
	namer_free(&sideband->namer);
	translator_free(&sideband->translator);
	ids_free(&sideband->processes);
	free(sideband);
}

const struct part sideband_part = {
	.prepare = prepare,
	.attach = attach,
	.get_ready = get_ready,
	.start = start,
	.flush = flush,
	.halt = halt,
	.stop = stop,
	.release = release,
};
