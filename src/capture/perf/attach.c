/* Decides what perf is to take, opens its events, and tells the trace of them. */
#include <inttypes.h>
#include <stdio.h>

#include "capture/perf/state.h"
#include "capture/perf/tap_kinds.h"
#include "config.h"

#define USUAL_PAGE_SIZE 4096

static bool wants_stacks(const struct part_context *context)
{
	array_each (need, &context->plan->needs)
		if (need->wants_stack)
			return true;
	return context->stack_requests.count || context->plan->stack_per_event;
}

static bool wants_regions(const struct plan *plan)
{
	array_each (need, &plan->needs)
		if (!strcmp(need->name, "ktr:region"))
			return true;
	return false;
}

static const struct machine *choose_machine(const struct plan *plan)
{
	return HAVE_ELF && plan->perf.unwind == UNWIND_DWARF ? machine_of_host() : NULL;
}

static const char *unwind_name(const struct plan *plan)
{
	return choose_machine(plan) ? "dwarf" : "fp";
}

static void describe(struct part_context *context, const struct counter *counter)
{
	const struct plan *plan = context->plan;

	if (counter)
		buffer_printf(&context->description, "sample %s %" PRIu64 " times a second\n",
			      counter->name, plan->perf.profile_hz);
	buffer_printf(&context->description, "take stacks through perf events, and unwind by %s\n",
		      unwind_name(plan));
	if (plan->perf.has_budget)
		buffer_add_text(&context->description,
				"estimate the stacks of short sleeps while a CPU switches often\n");
}

int perf_prepare(struct part_context *context, void **state, struct error *err)
{
	const struct perf_settings *settings = &context->plan->perf;
	const char *name = settings->profile_event ? settings->profile_event : DEFAULT_COUNTER;
	const struct counter *counter = NULL;

	if (settings->profile_hz && !(counter = counter_find(name, err)))
		return -1;
	if (counter || wants_stacks(context))
		describe(context, counter);
	else if (!context->defined_events.count)
		return 0;

	struct perf *perf = calloc(1, sizeof(*perf));

	if (!perf)
		return fail_memory(err);
	perf->context = context;
	perf->counter = counter;
	decoder_init(&perf->decoder, choose_machine(context->plan));
	perf->decoder.unwinders.placement = context->plan->placement;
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

/* Gives the event's id, and keeps where a number lies in its records. */
static int learn_field(const struct part_context *context, const char *system, const char *event,
		       const char *name, struct field *kept, uint32_t *id, struct error *err)
{
	CLEANUP(buffer_free) struct buffer text = {0};

	if (tracedir_read(context->top, TEXT("events/%s/%s/format", system, event), &text, err))
		return -1;
	struct format *format = format_parse(system, buffer_bytes(&text), context->news->abi, err);
	const struct field *field = format_field(format, name);

	if (!format)
		return -1;
	if (field)
		*kept = (struct field){.offset = field->offset,
				       .size = field->size,
				       .big_endian = field->big_endian};
	*id = format->id;
	format_free(format);
	return 0;
}

static int add_tracepoint(struct perf *perf, enum tap_role role, struct error *err)
{
	struct decoder *decoder = &perf->decoder;
	uint32_t id;

	if (role == TAP_NEW_TASK ? learn_field(perf->context, "task", "task_newtask", "pid",
					       &decoder->new_task, &id, err)
				 : learn_field(perf->context, "sched", "sched_switch", "next_pid",
					       &decoder->next_pid, &id, err))
		return -1;
	return taps_add_tracepoint(&decoder->taps, role, id, err);
}

/* What the requests come to. Stacks at uprobes come with the probes' own events. */
struct wishes {
	struct event_requests stacks, user_stacks, probes;
	bool has_probe_stacks;
	bool spares_others; /* the probes can be kept to the chosen tasks */
};

static void wishes_free(struct wishes *wishes)
{
	array_free(&wishes->stacks);
	array_free(&wishes->user_stacks);
	array_free(&wishes->probes);
}

static bool sort_out(struct wishes *wishes, const struct event_requests *requests,
		     struct event_requests *others)
{
	array_each (request, requests) {
		bool is_probe = false;

		array_each (probe, &wishes->probes)
			if (probe->id == request->id)
				probe->wants_stack = wishes->has_probe_stacks = is_probe = true;
		if (!is_probe && !array_add(others, *request))
			return false;
	}
	return true;
}

/* Where all processes have a uprobe ftrace is cheaper, but the kernel lets only one of the two have
 * a uprobe. */
static bool gather_wishes(struct wishes *wishes, const struct part_context *context,
			  const struct part_targets *targets)
{
	array_each (request, &context->uprobes)
		if (!array_add(&wishes->probes, *request))
			return false;
	if (!sort_out(wishes, &context->stack_requests, &wishes->stacks) ||
	    !sort_out(wishes, &context->user_stack_requests, &wishes->user_stacks))
		return false;
	wishes->spares_others =
		wishes->probes.count && !targets->whole_machine && tasks_can_keep_their_events();
	if (!wishes->spares_others && !wishes->has_probe_stacks)
		wishes->probes.count = 0;
	return true;
}

/* perf numbers tasks as this namespace does, but a tracepoint's own record has ftrace's ids. */
static int open_taps(struct perf *perf, const struct part_targets *targets,
		     const struct wishes *wishes, struct error *err)
{
	const struct part_context *context = perf->context;
	const struct plan *plan = context->plan;
	struct decoder *decoder = &perf->decoder;
	struct taps *taps = &decoder->taps;

	taps->targets = targets;
	taps->cpus = &plan->cpus;
	taps->copy_size = plan->perf.stack_size;
	taps->takes_stacks = perf->counter || wishes->stacks.count || wishes->user_stacks.count;
	taps->takes_probes = wishes->probes.count;
	taps->pins_events = wishes->spares_others;
	taps->names_code = decoder->has_stacks = taps->takes_stacks || wishes->has_probe_stacks;
	taps->tells_of_data = decoder->has_regions = decoder->has_stacks && wants_regions(plan);
	taps->has_task_events =
		taps->takes_probes || (perf->counter && !counter_suits_cpus(perf->counter));
	/* With nothing to gain, other tasks' forks and mappings need not be heard of. */
	if (!taps->takes_stacks)
		taps->pid_filter = NULL;
	decoder->processes.ids_differ = targets->in_pid_namespace && context->top;
	if (!chosen_open(&decoder->chosen, targets))
		return fail_memory(err);
	if (choose_clock(plan_clock(plan), &taps->clock, err) || gaps_open(&perf->gaps, err) ||
	    taps_open(taps, plan->buffer_bytes, err))
		return -1;
	if (!decoder->processes.ids_differ)
		return 0;
	return add_tracepoint(perf, TAP_NEW_TASK, err) ? -1
						       : add_tracepoint(perf, TAP_IDENTITY, err);
}

static void fall_back(const struct perf *perf, const struct error *cause)
{
	warn(perf->context->warnings,
	     "using ftrace's stacks, whose user part is at most 8 unnamed frames: %s",
	     cause->message);
}

/* `err` says why, if the taps are not open. */
static void serve_requests(struct perf *perf, const struct wishes *wishes, bool is_open,
			   struct error *err)
{
	struct part_context *context = perf->context;
	struct decoder *decoder = &perf->decoder;
	struct taps *taps = &decoder->taps;
	bool has_budget = context->plan->perf.has_budget;
	uint32_t id;

	context->uprobes_served =
		wishes->probes.count && is_open && !taps_add_probes(taps, &wishes->probes, err);
	if (wishes->spares_others && !context->uprobes_served)
		warn(context->warnings, "the uprobes slow every process that runs their code: %s",
		     err->message);

	perf->has_probe_stacks = context->uprobes_served && wishes->has_probe_stacks;

	bool has_probes = context->uprobes_served || !wishes->has_probe_stacks;

	context->stacks_served =
		context->stack_requests.count && is_open && has_probes &&
		!learn_field(context, "sched", "sched_switch", "prev_state", &decoder->prev_state,
			     &id, err) &&
		!taps_add_stacks(taps, &wishes->stacks,
				 has_budget ? STACKS_ON_BUDGET : STACKS_WHOLE, err);
	context->user_stacks_served =
		context->user_stack_requests.count && is_open && has_probes &&
		!taps_add_stacks(taps, &wishes->user_stacks, STACKS_OF_USER, err);
	if ((context->stack_requests.count && !context->stacks_served) ||
	    (context->user_stack_requests.count && !context->user_stacks_served))
		fall_back(perf, err);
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

/* An isolated CPU gets no timer until a chosen task comes to it. */
static int spare_reserved_cpus(struct perf *perf, struct error *err)
{
	CLEANUP(topology_free) struct topology topology = {0};
	struct taps *taps = &perf->decoder.taps;

	if (chosen_is_everyone(&perf->decoder.chosen) || !counter_suits_cpus(perf->counter) ||
	    !perf->context->top)
		return 0;
	if (topology_read(&topology, err))
		return -1;
	array_each (cpu, &topology.reserved)
		if (!taps_set_mode(taps, *cpu, CPU_DORMANT, true))
			return fail_memory(err);
	return topology.reserved.count ? add_tracepoint(perf, TAP_ARRIVAL, err) : 0;
}

static int start_sampling(struct perf *perf, bool is_open, struct error *err)
{
	const struct part_context *context = perf->context;
	uint64_t hz = context->plan->perf.profile_hz;

	if (!perf->counter)
		return 0;
	if (!is_open ||
	    taps_add_samples(&perf->decoder.taps, perf->counter, hz, context->warnings, err))
		return give_up_sampling(perf, err);
	perf->decoder.sample_period_ns = NS_PER_S / hz;
	return spare_reserved_cpus(perf, err);
}

static struct trace_buffer *add_buffer(const struct perf *perf, struct outbox *outbox,
				       const char *name)
{
	const struct plan *plan = perf->context->plan;
	struct meta *news = perf->context->news;
	struct trace_buffer *buffer = meta_buffer(news, outbox->buffer = news->buffers.count);
	const struct trace_buffer *first = news->buffers.items;

	if (!buffer)
		return NULL;
	snprintf(buffer->name, sizeof(buffer->name), "%s", name);
	snprintf(buffer->clock, sizeof(buffer->clock), "%s", plan_clock(plan));
	snprintf(buffer->tracer, sizeof(buffer->tracer), "nop");
	buffer->page_size = first->page_size ? first->page_size : USUAL_PAGE_SIZE;
	buffer->coverage = plan_covers_machine(plan) ? COVERS_MACHINE : COVERS_TASKS;
	if (!copy_ids(&buffer->cpus, &plan->cpus) ||
	    (buffer != first && !copy_ids(&buffer->pids, &first->pids)))
		return NULL;
	return buffer;
}

static bool takes_stacks_at_events(const struct perf *perf)
{
	return perf->context->stacks_served || perf->context->user_stacks_served ||
	       perf->has_probe_stacks;
}

static unsigned side_events(const struct perf *perf)
{
	const struct part_context *context = perf->context;
	const struct decoder *decoder = &perf->decoder;

	return SIDE_BIT(SIDE_GAP) | (decoder->has_stacks ? SIDE_OF_TASKS : 0) |
	       (decoder->has_regions ? SIDE_BIT(SIDE_REGION) : 0) |
	       (takes_stacks_at_events(perf) ? SIDE_BIT(SIDE_STACK) : 0) |
	       (context->stacks_served ? SIDE_BIT(SIDE_ASLEEP) : 0) |
	       (perf->counter ? SIDE_BIT(SIDE_SAMPLE) : 0);
}

static bool declare_stacks(struct perf *perf, const struct ids *enabled)
{
	const struct plan *plan = perf->context->plan;
	struct meta *news = perf->context->news;
	struct trace_buffer *buffer = add_buffer(perf, &perf->decoder.outbox, STACKS_BUFFER);

	return buffer && copy_ids(&buffer->enabled, enabled) &&
	       meta_set(news, META_UNWIND, bytes_of(unwind_name(plan))) &&
	       (!perf->counter ||
		(meta_set(news, META_PROFILE_EVENT, bytes_of(perf->counter->name)) &&
		 meta_set_number(news, META_PROFILE_HZ, plan->perf.profile_hz)));
}

/* They cannot share a lane with ftrace's events, which another thread writes. */
static bool declare_probes(struct perf *perf, const struct wishes *wishes)
{
	struct decoder *decoder = &perf->decoder;
	struct trace_buffer *buffer = perf->context->main_buffer_is_free
					      ? perf->context->news->buffers.items
					      : add_buffer(perf, &decoder->probes, "uprobes");

	if (!buffer)
		return false;
	memcpy(decoder->probes.ids, decoder->outbox.ids, sizeof(decoder->probes.ids));
	array_each (probe, &wishes->probes)
		if (!array_add(&buffer->enabled, probe->id) ||
		    (probe->filter && !ids_contain(&buffer->filtered, probe->id) &&
		     !array_add(&buffer->filtered, probe->id)))
			return false;
	return !wishes->has_probe_stacks ||
	       array_add(&buffer->enabled, decoder->probes.ids[SIDE_STACK]);
}

static bool records_futexes(const struct catalog *catalog)
{
	return catalog_find(catalog, "syscalls:sys_enter_futex") ||
	       catalog_find(catalog, "raw_syscalls:sys_enter");
}

static int declare(struct perf *perf, const struct wishes *wishes, struct error *err)
{
	struct part_context *context = perf->context;
	struct decoder *decoder = &perf->decoder;
	CLEANUP(ids_free) struct ids enabled = {0};

	if (outbox_declare(&decoder->outbox, context->news, side_events(perf), &enabled, err))
		return -1;
	if ((context->uprobes_served && !declare_probes(perf, wishes)) ||
	    (decoder->has_stacks && !declare_stacks(perf, &enabled)))
		return fail_memory(err);
	context->stacks_buffer = decoder->has_stacks ? decoder->outbox.buffer : MAX_BUFFERS;
	perf->symbolizer.wants_variables = records_futexes(&context->news->catalog);
	return decoder->has_stacks
		       ? symbolizer_start(&perf->symbolizer, &decoder->objects, context, err)
		       : 0;
}

int perf_attach(void *state, const struct part_targets *targets, struct error *err)
{
	struct perf *perf = state;
	struct part_context *context = perf->context;
	struct decoder *decoder = &perf->decoder;
	CLEANUP(wishes_free) struct wishes wishes = {0};

	if (!gather_wishes(&wishes, context, targets))
		return fail_memory(err);
	if (!perf->counter && !wishes.stacks.count && !wishes.user_stacks.count &&
	    !wishes.probes.count)
		return 0;
	bool is_open = !open_taps(perf, targets, &wishes, err);

	serve_requests(perf, &wishes, is_open, err);
	if (start_sampling(perf, is_open, err))
		return -1;
	decoder->has_stacks = takes_stacks_at_events(perf) || perf->counter;
	if (!decoder->has_stacks && !context->uprobes_served) {
		taps_close(&decoder->taps);
		return 0;
	}
	if (decoder->has_stacks && context->plan->perf.unwind == UNWIND_DWARF &&
	    !decoder->taps.machine)
		warn(context->warnings, "following frame pointers only: %s",
		     HAVE_ELF
			     ? "ktr cannot unwind by DWARF on this processor"
			     : "ktr was built without elfutils, which names and unwinds user code");
	decoder->looks_at_sleepers = context->stacks_served;
	perf->is_attached = true;
	return declare(perf, &wishes, err);
}
