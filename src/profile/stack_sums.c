#include "profile/stack_sums.h"

#include <fnmatch.h>

#include "base/suggest.h"
#include "config.h"
#include "model/labels.h"
#include "model/memory/memory.h"
#include "model/recorded.h"
#include "model/sched/steps/steps.h"

#define SAMPLES "ktr:sample"
#define SWITCHES "sched:sched_switch"
#define WAKEUPS "sched:sched_wak*"
#define CRITICAL "critical"

static const char *const named_weights[] = {"cpu",   "offcpu", "offwake",     "wall", CRITICAL,
					    "calls", "locks",  "allocations", "leaks"};

struct profiles *profiles_new(struct arena *arena, struct model *model, struct span_source spans)
{
	struct profiles *profiles = arena_new(arena, struct profiles);

	*profiles = (struct profiles){arena, model, spans, .cut = stack_of_remark(model, "[cut]"),
				      .no_stack = stack_of_remark(model, "[no stack]")};
	return profiles;
}

/* Applies --root, and gives a frame to what is missing. NULL if --root rules the stack out. */
static const struct ktr_stack *shape(const struct stack_sums *sums, const struct ktr_stack *stack)
{
	struct model *model = sums->scale.model;
	size_t depth = ktr_stack_depth(stack);

	if (model->options.root) {
		while (depth && fnmatch(model->options.root, stack->frames[depth - 1]->name, 0) &&
		       strcmp(model->options.root, stack->frames[depth - 1]->name) != 0)
			depth--;
		return depth ? stack_of_frames(model, stack->frames, depth, false) : NULL;
	}
	if (!stack)
		return sums->profiles->no_stack;
	if (!stack->is_cut)
		return stack;
	return stack_within(
		model,
		stack_of_frames(model, stack->frames, MIN(depth, MAX_STACK_DEPTH - 1), false),
		sums->profiles->cut);
}

static bool is_same_place(const struct ktr_sample *a, const struct ktr_sample *b)
{
	return a->stack == b->stack && a->task == b->task && a->cpu == b->cpu &&
	       a->addresses == b->addresses && a->label == b->label &&
	       a->is_off_cpu == b->is_off_cpu;
}

static struct stack_sums_entry *entry_at(struct stack_sums *sums, struct ktr_sample place)
{
	struct arena *arena = sums->profiles->arena;
	uint64_t hash =
		(uintptr_t)place.stack + (uintptr_t)place.task * 0x9e3779b97f4a7c15ULL +
		((uintptr_t)place.addresses ^ (uintptr_t)place.label) * 0xc2b2ae3d27d4eb4fULL +
		place.cpu;
	struct stack_sums_entry *head = map_get(sums->by_hash, hash), *entry = head;

	while (entry && !is_same_place(&entry->sample, &place))
		entry = entry->same_hash;
	if (likely(entry))
		return entry;
	place.weight = place.count = 0;
	place.squares = 0;
	entry = arena_new(arena, struct stack_sums_entry);
	*entry = (struct stack_sums_entry){place, head, .number = sums->entry_count++};
	arena_require(arena, map_put(sums->by_hash, hash, entry));
	return entry;
}

static struct stack_sums_entry *entry_for(struct stack_sums *sums, struct ktr_sample place,
					  const struct ktr_stack *shaped)
{
	struct model *model = sums->scale.model;

	if (!place.addresses && !sums->is_of_calls)
		place.addresses = stacks_addresses(model, place.task, place.stack);
	place.stack = shaped;
	if (unlikely(model->options.by.has_parts))
		place.label = label_with_cgroup(
			model, label_with_object(model, place.label, shaped->frames[0]->object),
			place.task);
	return entry_at(sums, place);
}

static void enlist(struct stack_sums *sums, struct stack_sums_entry *entry)
{
	*(sums->last ? &sums->last->next : &sums->first) = entry;
	sums->last = entry;
	sums->profiles->labels = NULL;
	entry->is_listed = true;
}

static const struct ktr_stack *shaped_once(struct stack_sums *sums, const struct ktr_stack *stack)
{
	struct shaped {
		bool is_made;
		const struct ktr_stack *stack;
	} *shaped = arena_map_at(sums->scale.model->arena, sums->shaped, (uintptr_t)stack,
				 sizeof(*shaped));

	if (unlikely(!shaped->is_made))
		*shaped = (struct shaped){true, shape(sums, stack)};
	return shaped->stack;
}

/* False for one that is only a remark, such as "[waiting for a CPU]". */
static bool has_code(const struct ktr_stack *stack)
{
	return stack && (stack->depth > 1 || *stack->frames[0]->object);
}

static void enter(struct scale *scale, const struct ktr_sample *sample)
{
	struct stack_sums *sums = container_of(scale, struct stack_sums, scale);
	struct arena *arena = scale->model->arena;
	const struct ktr_stack *shaped = shaped_once(sums, sample->stack);

	if (!shaped)
		return;
	if (unlikely(model_hides(scale->model, sample->task))) {
		scale->own += sample->weight;
		return;
	}
	if (__builtin_add_overflow(sums->total, sample->weight, &sums->total)) {
		(void)fail(arena->err,
			   "the sum of the weight %s does not fit in 64 bits\n"
			   "Weigh by an amount, such as a size, and not by an address.",
			   sums->weight.name);
		arena_escape(arena);
	}
	struct stack_sums_entry *entry = entry_for(sums, *sample, shaped);

	if (unlikely(!entry->is_listed))
		enlist(sums, entry);
	sample_add(&entry->sample, sample);
	sums->stackless += has_code(sample->stack) ? 0 : sample->weight;
	sums->cut += ktr_stack_is_cut(sample->stack) ? sample->weight : 0;
}

static void date(struct scale *scale, const struct ktr_sample *sample, uint64_t start, uint64_t end)
{
	struct stack_sums *sums = container_of(scale, struct stack_sums, scale);
	const struct ktr_stack *shaped = shaped_once(sums, sample->stack);

	if (shaped && !model_hides(scale->model, sample->task))
		accruals_add(sums->profiles->arena, &sums->dates,
			     (struct accrual){entry_for(sums, *sample, shaped)->number,
					      .start = start, .end = end,
					      .amount = sample->weight});
}

void stack_sums_keep_dates(struct stack_sums *sums)
{
	sums->scale.date = date;
}

/* What follows "critical:", or NULL. */
static const char *critical_span(const char *weight)
{
	return starts_with(weight, CRITICAL ":") ? weight + strlen(CRITICAL ":") : NULL;
}

static void describe_critical(struct stack_sums *sums, const char *name)
{
	struct arena *arena = sums->scale.model->arena;
	const char *span = critical_span(name), *flags;

	sums->weight = (struct ktr_weight){arena_intern(arena, bytes_of(name)),
					   span ? arena_format(arena, "Critical path of %s", span)
						: "Critical path",
					   "sample", KTR_DURATION};
	sums->needs[0] = SWITCHES;
	sums->needs[1] = WAKEUPS;
	if (span)
		spans_describe(span, &sums->needs[2], &flags);
	sums->record_with = steps_record_with(arena, span);
	sums->has_samples = sums->is_critical = true;
}

/* False if `name` is not one of `named_weights`. */
static bool describe_named(struct stack_sums *sums, const char *name)
{
	struct model *model = sums->scale.model;
	const char *flags;

	if (!strcmp(name, "cpu")) {
		bool is_time = samples_are_time(model);

		sums->weight = (struct ktr_weight){
			"cpu", is_time ? "CPU time" : meta_get(model->meta, META_PROFILE_EVENT),
			"sample", is_time ? KTR_DURATION : KTR_COUNT};
		sums->needs[0] = SAMPLES;
		sums->record_with = "--profile";
		sums->has_samples = true;
	} else if (!strcmp(name, "offcpu")) {
		sums->weight =
			(struct ktr_weight){"offcpu", "Time off the CPU", "wait", KTR_DURATION};
		sums->needs[0] = SWITCHES;
		sums->record_with = "--offcpu";
		sums->has_sleeps = true;
	} else if (!strcmp(name, "offwake")) {
		sums->weight = (struct ktr_weight){"offwake", "Time off the CPU, with wakers",
						   "wait", KTR_DURATION};
		sums->needs[0] = SWITCHES;
		sums->needs[1] = WAKEUPS;
		sums->record_with = "--why";
		sums->has_sleeps = true;
	} else if (!strcmp(name, "wall")) {
		sums->weight =
			(struct ktr_weight){"wall", "Wall-clock time", "sample", KTR_DURATION};
		sums->needs[0] = SAMPLES;
		sums->needs[1] = SWITCHES;
		sums->record_with = "--profile --offcpu";
		sums->has_samples = sums->has_sleeps = true;
	} else if (HAVE_READER && (!strcmp(name, CRITICAL) || critical_span(name))) {
		describe_critical(sums, name);
	} else if (!strcmp(name, "calls")) {
		sums->weight = (struct ktr_weight){"calls", "Time in calls", "call", KTR_DURATION};
		spans_describe("call", &sums->needs[0], &flags);
		sums->record_with = flags;
		sums->is_of_calls = true;
	} else if (!strcmp(name, "locks")) {
		sums->weight = (struct ktr_weight){"locks", "Time waiting for locks", "wait",
						   KTR_DURATION};
		spans_describe("lock", &sums->needs[0], &flags);
		sums->record_with = "--locks";
	} else if (!strcmp(name, "allocations") || !strcmp(name, "leaks")) {
		sums->weight = !strcmp(name, "leaks")
				       ? (struct ktr_weight){"leaks", "Bytes not freed", "block",
							     KTR_BYTES}
				       : (struct ktr_weight){"allocations", "Bytes allocated",
							     "block", KTR_BYTES};
		sums->needs[0] = ALLOCATION_EVENTS;
		sums->record_with = "--memory";
	}
	return sums->weight.name;
}

static int refuse_event(const struct model *model, const char *name, struct error *err)
{
	struct suggest suggest = {.wanted = name};

	for (size_t i = 0; i < COUNT_OF(named_weights); i++)
		suggest_offer(&suggest, named_weights[i]);
	array_each (format, &model->meta->catalog.formats)
		suggest_offer_as(&suggest,
				 strchr(name, ':') ? (*format)->full_name : (*format)->name,
				 (*format)->full_name);
	(void)fail_usage(err, "--weight: '%s' is not a weight, nor an event of this trace", name);
	suggest_hint(&suggest, err);
	return error_hint(
		err,
		"Give cpu, offcpu, offwake, wall, critical[:SPAN], calls, locks, allocations, leaks, or EVENT[.FIELD].");
}

static int refuse_field(struct arena *arena, const struct format *format, const char *name,
			struct error *err)
{
	const char *list = NULL;

	array_each (field, &format->fields)
		if (field->shape == FIELD_NUMBER && !starts_with(field->name, "common_"))
			list = list ? arena_format(arena, "%s, %s", list, field->name)
				    : field->name;
	return fail_usage(err, "--weight: %s has no number named '%s'\nIts numbers are: %s.",
			  format->full_name, name, list ? list : "none");
}

static int describe_event(struct stack_sums *sums, const char *weight, const struct format **format,
			  const struct field **field, struct error *err)
{
	struct model *model = sums->scale.model;
	const char *dot = strrchr(weight, '.');
	const char *event =
		dot ? arena_intern(model->arena, (struct bytes){weight, dot - weight}) : weight;

	*format = model_format(model, event);
	if (!*format)
		return refuse_event(model, event, err);
	*field = dot ? format_field(*format, dot + 1) : NULL;
	if (dot && (!*field || (*field)->shape != FIELD_NUMBER))
		return refuse_field(model->arena, *format, dot + 1, err);
	const char *name = arena_format(model->arena, "%s%s", (*format)->full_name, dot ? dot : "");

	sums->weight = (struct ktr_weight){name, name, "event", KTR_COUNT};
	sums->needs[0] = (*format)->full_name;
	sums->record_with = arena_format(model->arena, "-e %s -T", (*format)->full_name);
	return 0;
}

int stack_sums_check(const struct stack_sums *sums, bool has_been_read, struct error *err)
{
	const struct model *model = sums->scale.model;

	for (size_t i = 0; i < COUNT_OF(sums->needs) && sums->needs[i]; i++) {
		const char *events = sums->needs[i];

		if (!trace_has(model, events, has_been_read))
			return fail(err,
				    "the trace has no %s%s, which the weight %s needs\n"
				    "Record with: ktr record %s",
				    !strcmp(events, SAMPLES) ? "samples"
				    : strchr(events, ',')    ? sums->weight.name
							     : events,
				    strcmp(events, SAMPLES) != 0 && !strchr(events, ',') ? " events"
											 : "",
				    sums->weight.name, sums->record_with);
	}
	if (sums->has_samples && sums->has_sleeps && !samples_are_time(model))
		return fail(err,
			    "the trace's samples count %s, and the weight wall needs time\n"
			    "Record with: ktr record %s",
			    meta_get(model->meta, META_PROFILE_EVENT), sums->record_with);
	return 0;
}

static void start(struct stack_sums *sums, const struct format *format, const struct field *field)
{
	struct arena *arena = sums->scale.model->arena;

	sums->by_hash = arena_map(arena);
	sums->shaped = arena_map(arena);
	*arena_push(arena, &sums->profiles->all_sums) = sums;
	if (HAVE_READER && sums->is_critical)
		weigh_critical_path(&sums->scale, critical_span(sums->weight.name),
				    &sums->profiles->spans);
	else if (sums->has_samples && sums->has_sleeps)
		weigh_wall_time(&sums->scale);
	else if (sums->has_samples)
		weigh_samples(&sums->scale);
	else if (sums->has_sleeps)
		weigh_time_off_cpu(&sums->scale, !strcmp(sums->weight.name, "offwake"));
	if (sums->is_of_calls)
		weigh_calls(&sums->scale);
	if (!strcmp(sums->weight.name, "locks"))
		weigh_locks(&sums->scale);
	if (!strcmp(sums->weight.name, "allocations"))
		weigh_allocations(&sums->scale);
	if (!strcmp(sums->weight.name, "leaks"))
		weigh_leaks(&sums->scale);
	if (format)
		weigh_events(&sums->scale, format, field);
}

struct stack_sums *stack_sums_of(struct profiles *profiles, const char *weight, struct error *err)
{
	struct stack_sums *sums = arena_new(profiles->arena, struct stack_sums);
	const struct format *format = NULL;
	const struct field *field = NULL;

	*sums = (struct stack_sums){{profiles->model, enter}, profiles};
	if ((!describe_named(sums, weight) && describe_event(sums, weight, &format, &field, err)) ||
	    stack_sums_check(sums, false, err))
		return NULL;
	array_each (other, &sums->profiles->all_sums)
		if (!strcmp((*other)->weight.name, sums->weight.name))
			return *other;
	start(sums, format, field);
	return sums;
}

static uint64_t lost_stacks(const struct model *model, uint64_t *gaps)
{
	const struct census *census = &model->stream->source->census;
	uint64_t lost = 0;

	map_each (slot, &census->lanes) {
		*gaps += stack_gaps_in(model->stream->source, slot->key);

		size_t buffer = slot->key >> 32;

		if (buffer < model->meta->buffers.count &&
		    !strcmp(model->meta->buffers.items[buffer].name, STACKS_BUFFER))
			lost += census_lost(census, model->meta, slot->key);
	}
	return lost - *gaps;
}

#define NOTE(...) note(context, arena_format(model->arena, __VA_ARGS__))

void stack_sums_explain(const struct stack_sums *sums,
			void (*note)(void *context, const char *text), void *context)
{
	const struct model *model = sums->scale.model;
	const struct scale *scale = &sums->scale;
	uint64_t gaps = 0, lost = sums->is_of_calls ? 0 : lost_stacks(model, &gaps);
	uint64_t throttled = sums->has_samples ? meta_get_number(model->meta, META_THROTTLED) : 0;
	double percent = 100.0 / (double)MAX(sums->total, 1);

	if (sums->weight.type == KTR_BYTES)
		memory_explain(model, note, context);
	if (scale->explain)
		scale->explain(scale->flush_context, note, context);
	if (lost)
		NOTE("Lost while recording: %s of the samples and stacks%s. A larger %s loses fewer.",
		     show_count(lost).text, sums->has_samples ? ", so the figures are too low" : "",
		     meta_is_from_perf(model->meta) ? "-m or a lower -F for perf"
						    : "-b, a lower --profile=HZ or --unwind fp");
	if (gaps)
		NOTE("Stacks and samples have %s gap%s, in which a CPU or a task had no perf events%s. "
		     "'ktr report -e ktr:gap' shows where and why.",
		     show_count(gaps).text, plural(gaps),
		     sums->has_samples ? ", so the figures are too low" : "");
	if (throttled)
		NOTE("The kernel throttled sampling %s time%s, so the figures are too low. Record with a "
		     "lower --profile=HZ.",
		     show_count(throttled).text, plural(throttled));
	if (scale->unpaired)
		note(context, unpaired_note(model->arena, model, scale->unpaired,
					    sums->is_of_calls ? "call" : "wait"));
	if (scale->idle_ns && !model->options.root)
		NOTE("Left out: %s that kernel threads spent without work.",
		     show_duration(scale->idle_ns).text);
	if (scale->others_ns)
		NOTE("Left out: %s that tasks slept whose stacks were not recorded, which --comm '*' shows.",
		     show_duration(scale->others_ns).text);
	if ((double)scale->unsampled_ns * percent >= 5 && !model->options.root)
		NOTE("No sample fell in %s on a CPU, which is under [not sampled]: the functions that "
		     "ran then are too low.",
		     show_duration(scale->unsampled_ns).text);
	if (scale->estimated_ns)
		NOTE("The stacks of %s off the CPU are estimates, pieced together from like ones. The "
		     "time itself is exact, and 'ktr record --offcpu' takes every stack.",
		     show_duration(scale->estimated_ns).text);
	if (scale->own)
		NOTE("Left out: %s of ktr's own threads, which --self shows.",
		     (sums->weight.type == KTR_DURATION ? show_duration : show_count)(scale->own)
			     .text);
	if (scale->negative)
		NOTE("Left out: %s event%s with a value below zero.",
		     show_count(scale->negative).text, plural(scale->negative));
	if (model->options.root && !sums->total)
		NOTE("No stack of this weight holds '%s'. Such stacks come from: ktr record %s",
		     model->options.root, sums->record_with);
	else if (!sums->total && sums->has_sleeps && !sums->has_samples)
		NOTE("No time off the CPU is selected. For waits with stacks: ktr record %s",
		     sums->record_with);
	if (sums->stackless && sums->stackless == sums->total)
		NOTE("The trace has no stacks for this weight. Record with: ktr record %s",
		     sums->record_with);
	if ((double)sums->cut * percent >= 0.05 && !model->options.root)
		NOTE("%.1f%% is in stacks that lack their outer frames, shown under [cut]: the totals of "
		     "those callers are too low.",
		     (double)sums->cut * percent);

	const char *advice = advice_on_unnamed_jit_code(sums);

	if (advice)
		note(context, advice);
}
