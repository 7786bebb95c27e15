#include "model/spans.h"

#include <fnmatch.h>
#include <ktr/plugin.h>

#include "base/suggest.h"
#include "model/keyed_spans.h"
#include "model/labels.h"
#include "model/pair_spec.h"
#include "model/timers.h"

/* A listener for only some names. */
struct name_filter {
	struct span_listener listener;
	struct model *model;
	const char *pattern;
	struct map *verdicts; /* by name, since matching is slow */
};

struct spans {
	struct audience audiences[SPAN_KINDS];
	bool started[SPAN_KINDS];
};

/* A timer expires on top of whichever task is running. */
static const struct ktr_need timer_needs[] = {
	{"timer:hrtimer_start", KTR_MACHINE_WIDE},
	{"timer:hrtimer_expire_entry", KTR_MACHINE_WIDE},
	{"timer:hrtimer_expire_exit", KTR_MACHINE_WIDE},
	{"sched:sched_waking", KTR_ALTERNATIVE},
	{"sched:sched_wakeup", KTR_ALTERNATIVE | KTR_READ_ONLY},
	{"sched:sched_switch"},
	{0},
};

static const struct kind {
	const char *name;
	void (*start)(struct model *model);
	bool has_names;
	const char *events, *record_with;
	const struct ktr_need *needs;
} kinds[SPAN_KINDS] = {
	[SPAN_CALL] = {"call", calls_start, true, "ftrace:funcgraph_exit,probes",
		       "-p function_graph, -g FUNC, --kprobe or --uprobe"},
	[SPAN_WAKEUP] = {"wakeup", timeline_start, false, "sched:sched_wak*", "--sched"},
	[SPAN_RUNQUEUE] = {"runqueue", timeline_start, false, "sched:sched_switch", "--sched"},
	[SPAN_OFFCPU] = {"offcpu", timeline_start, false, "sched:sched_switch", "--offcpu"},
	[SPAN_SYSCALL] = {"syscall", syscalls_start, true, "raw_syscalls,syscalls", "--syscalls"},
	[SPAN_LOCK] = {"lock", locks_start, true,
		       "lock:contention_end,sys_exit_futex*,raw_syscalls", "--locks"},
	[SPAN_IO] = {"io", block_start, true, "block:block_*_complete", "--io"},
	[SPAN_IRQ] = {"irq", irq_spans_start, true, "irq,irq_vectors,ipi:ipi_exit", "--irq"},
	[SPAN_MARK] = {"mark", marks_start, true, "ftrace:print", "-e ftrace:print"},
	[SPAN_FILE] = {"file", descriptors_start, true, "syscalls:sys_enter_openat", "--files"},
	[SPAN_CONNECT] = {"connect", descriptors_start, true, "tcp:tcp_retransmit_skb", "--net"},
	[SPAN_ACCEPT] = {"accept", descriptors_start, true, "tcp:tcp_retransmit_skb", "--net"},
	[SPAN_TIMER] = {"timer", timers_start, true, "timer:hrtimer_expire_e*", "--sched --timers",
			timer_needs},
	[SPAN_TIMERLAT] = {"timerlat", timerlat_start, false, "ftrace:timerlat", "--timerlat"},
};

const char *spans_kind_name(enum span_kind kind)
{
	return kinds[kind].name;
}

static struct spans *spans_of(struct model *model)
{
	if (model->spans)
		return model->spans;
	model->spans = arena_new(model->arena, struct spans);
	for (size_t i = 0; i < SPAN_KINDS; i++)
		model->spans->audiences[i] = (struct audience){
			kinds[i].name,
			.plain = {kinds[i].name, kinds[i].name, kinds[i].name, .is_paired = true}};
	return model->spans;
}

void spans_start(struct model *model, enum span_kind kind)
{
	struct spans *spans = spans_of(model);

	if (!spans->started[kind])
		kinds[kind].start(model);
	spans->started[kind] = true;
}

struct audience *spans_audience(struct model *model, enum span_kind kind)
{
	return &spans_of(model)->audiences[kind];
}

static const struct kind *find_kind(const char *spec)
{
	for (size_t i = 0; i < SPAN_KINDS; i++)
		if (bytes_equal((struct bytes){spec, strcspn(spec, ":")}, kinds[i].name))
			return &kinds[i];
	return NULL;
}

bool spans_are_of_scheduler(const char *name)
{
	const struct kind *kind = find_kind(name);

	return kind && (kind->start == timeline_start || kind->start == timers_start);
}

/* NULL for a pair, and for "timer:hrtimer_start", which is an event. */
static const struct kind *kind_of(const char *spec)
{
	const char *name = starts_with(spec, "timer:") ? spec + strlen("timer:") : "*";

	if (is_pair_spec(spec) ||
	    (fnmatch(name, REAL_TIME_TIMER, 0) && fnmatch(name, ORDINARY_TIMER, 0)))
		return NULL;
	return find_kind(spec);
}

void spans_describe(const char *spec, const char **events, const char **record_with)
{
	const struct kind *kind = kind_of(spec);

	*events = kind ? kind->events : NULL;
	*record_with = kind ? kind->record_with : NULL;
}

const struct ktr_need *spans_needs(const char *spec)
{
	const struct kind *kind = kind_of(spec);

	return kind ? kind->needs : NULL;
}

int spans_check(const char *spec, struct error *err)
{
	struct suggest suggest = {.wanted = spec};
	const struct kind *kind = kind_of(spec);
	const char *colon = strchr(spec, ':');

	if (is_pair_spec(spec))
		return pair_spec_parse(&(struct pair_spec){0}, spec, err);
	if (kind && (!colon || (kind->has_names && colon[1])))
		return 0;
	for (size_t i = 0; i < SPAN_KINDS; i++)
		suggest_offer(&suggest, kinds[i].name);
	fail_usage(err, "'%s' is not a span", spec);
	suggest_hint(&suggest, err);
	return error_hint(
		err,
		"A span is call[:FUNC], wakeup, runqueue, offcpu, syscall[:NAME], lock[:NAME],\n"
		"io, irq[:NAME], mark[:NAME], file[:PATH], connect[:ADDRESS], accept[:ADDRESS],\n"
		"timer[:real-time|:ordinary], timerlat, or START..END[@FIELD[=FIELD]] for any two events.");
}

static void pass_if_named(void *context, const struct ktr_span *span)
{
	const struct name_filter *filter = context;
	struct verdict {
		bool is_made, matches;
	} *verdict = arena_map_at(filter->model->arena, filter->verdicts, (uintptr_t)span->name,
				  sizeof(*verdict));

	if (!verdict->is_made)
		*verdict = (struct verdict){true, !strcmp(filter->pattern, span->name) ||
							  !fnmatch(filter->pattern, span->name, 0)};
	if (verdict->matches)
		filter->listener.handle(filter->listener.context, span);
}

static struct span_listener for_names(struct model *model, struct span_listener listener,
				      const char *pattern)
{
	struct arena *arena = model->arena;
	struct name_filter *filter = arena_new(arena, struct name_filter);

	*filter = (struct name_filter){listener, model, arena_intern(arena, bytes_of(pattern)),
				       arena_map(arena)};
	return (struct span_listener){pass_if_named, filter};
}

/* Only switches can show that a task kept away from a loss. They cost time, so not without need. */
void spans_prepare_for_losses(struct model *model)
{
	const struct source *source = model->stream->source;
	bool may_have_holes = !source->foreseen.events || source->faults.count ||
			      census_of_kind(&source->foreseen, RECORD_DAMAGE);

	map_each (slot, &source->foreseen.lanes)
		may_have_holes |= census_lost(&source->foreseen, model->meta, slot->key) != 0;
	if (may_have_holes)
		timeline_start(model);
}

void spans_join(struct model *model, struct audience *audience, const char *spec,
		span_handler *handle, void *context)
{
	struct span_listener listener = {handle, context};
	const char *colon = strchr(spec, ':');

	*arena_push(model->arena, &audience->listeners) =
		colon ? for_names(model, listener, colon + 1) : listener;
}

void spans_listen(struct model *model, const char *spec, span_handler *handle, void *context)
{
	const struct kind *kind = find_kind(spec);

	if (is_pair_spec(spec)) {
		struct audience *audience = arena_new(model->arena, struct audience);

		audience->kind = "pair";
		pairs_start(model, spec, audience);
		spans_join(model, audience, audience->kind, handle, context);
	} else if (spans_check(spec, model->arena->err) || !kind) {
		arena_escape(model->arena);
	} else {
		spans_start(model, kind - kinds);
		spans_join(model, spans_audience(model, kind - kinds), spec, handle, context);
	}
	if (kind != &kinds[SPAN_IO] && kind != &kinds[SPAN_IRQ])
		spans_prepare_for_losses(model);
}

const char *spans_label(const struct ktr_event *event)
{
	return label_with_fields(NULL, event);
}

bool span_is_hidden(const struct model *model, const struct ktr_span *span)
{
	return model_hides(model, span->task) && strcmp(span->kind, kinds[SPAN_IRQ].name) != 0 &&
	       !(keyed_span_flags(span) & KTR_INTERRUPTS);
}

const struct ktr_task *span_finisher(const struct ktr_span *span)
{
	const struct ktr_event *end = span->pair ? span->pair->end : NULL;

	return end && end->task->pid && !context_of(end) ? end->task : span->task;
}

void span_apply_selection(struct opening *opening, const struct ktr_event *event)
{
	const struct selector *selector = &event->model->stream->selector;

	opening->is_selected = !selector->kinds || selects_record(selector, &event->item);
	opening->label = spans_label(event);
}

void span_fill(struct model *model, struct opening *opening, const struct ktr_event *end,
	       struct ktr_span *span)
{
	span->is_paired = opening->is_open && end &&
			  (likely(model_intact_since(model, opening->ts)) ||
			   (opening->is_own && timeline_saw_all_of(opening, end)));
	if (!opening->is_open && end)
		span_open(opening, end);
	opening->is_open = false;
	span->task = opening->task;
	span->cpu = opening->cpu;
	span->start_ns = opening->ts;
	span->duration_ns = model->now - opening->ts;
	span->stack = opening->stack;
	span->label = opening->label;
	if (model->options.by.field_count && end)
		span->label = label_with_fields(span->label, end);
}

bool span_emit(struct model *model, struct audience *audience, const struct opening *opening,
	       struct ktr_span *span)
{
	const struct selector *selector = &model->stream->selector;

	if (!opening->is_selected || span->start_ns < selector->from ||
	    span->start_ns > selector->to ||
	    (span->is_paired && span->duration_ns < model->options.min_ns) ||
	    (selector->by_task && !selects_task(selector, span->task)) ||
	    (selector->asked->cpus.count && !selects_cpu(selector, span->cpu)))
		return false;
	span->kind = audience->kind;
	if (!span->identity)
		span->identity = span->name;
	if (!span->is_paired)
		*span = (struct ktr_span){span->kind,
					  span->name,
					  span->identity,
					  span->task,
					  span->cpu,
					  .start_ns = span->start_ns,
					  .label = span->label,
					  .is_soft = span->is_soft,
					  .is_threaded = span->is_threaded,
					  .file = span->file,
					  .connection = span->connection};
	span_hand_over(audience, span);
	return true;
}

void span_close(struct model *model, struct audience *audience, struct opening *opening,
		const struct ktr_event *end, struct ktr_span *span)
{
	if (!opening->is_open && !end)
		return;
	span_fill(model, opening, end, span);
	span_emit(model, audience, opening, span);
}
