/* <ktr/plugin.h>: what a plugin asks of its run. */
#include "engine/run.h"

#include <stdarg.h>
#include <stdio.h>

#include "engine/registry.h"
#include "model/calls/calls.h"
#include "model/locks/locks.h"
#include "model/sched/rivals.h"
#include "model/sched/timeline.h"
#include "model/stacks/stacks.h"
#include "model/values.h"

#define LONGEST_TEXT 2048

struct event_callback {
	void (*call)(void *state, const struct ktr_event *event);
	void *state;
};

static void pass_if_selected(void *context, const struct ktr_event *event)
{
	const struct event_callback *callback = context;

	if (selects_item(&event->model->stream->selector, &event->item))
		callback->call(callback->state, event);
}

static void listen_to_events(struct ktr_run *run, const char *pattern, event_handler *handle,
			     void *context)
{
	array_each (format, &run->model->meta->catalog.formats)
		if (event_pattern_matches(pattern, (*format)->system, (*format)->name))
			model_listen(run->model, *format, handle, context);
}

void ktr_on_every_event(struct ktr_run *run, const char *pattern,
			void (*callback)(void *state, const struct ktr_event *event))
{
	if (!run->is_restart)
		listen_to_events(run, pattern, callback, run->state);
}

void ktr_on_event(struct ktr_run *run, const char *pattern,
		  void (*callback)(void *state, const struct ktr_event *event))
{
	/* A span is selected as a whole, so its producer must see both ends. */
	if (run->is_restart || run->production) {
		ktr_on_every_event(run, pattern, callback);
		return;
	}
	struct event_callback *kept = arena_new(run->arena, struct event_callback);

	*kept = (struct event_callback){callback, run->state};
	listen_to_events(run, pattern, pass_if_selected, kept);
}

struct loss_callback {
	void (*call)(void *state, const struct ktr_loss *loss);
	void *state;
};

static void pass_loss(void *context, const struct ktr_event *event)
{
	const struct loss_callback *callback = context;
	const struct item *item = &event->item;
	bool is_over = item->type == ITEM_LOSS;

	if (!model_is_hole_in_stacks(event->model, item))
		callback->call(callback->state,
			       &(struct ktr_loss){item->cpu, is_over, item->ts,
						  is_over && item->record.kind == RECORD_LOSS
							  ? item->record.lost
							  : 0});
}

void ktr_on_loss(struct ktr_run *run, void (*callback)(void *state, const struct ktr_loss *loss))
{
	if (run->is_restart)
		return;
	struct loss_callback *kept = arena_new(run->arena, struct loss_callback);

	*kept = (struct loss_callback){callback, run->state};
	model_listen_for_holes(run->model, pass_loss, kept);
}

bool ktr_intact_since(const struct ktr_run *run, uint32_t cpu, uint64_t time_ns)
{
	return cpu == KTR_ALL_CPUS ? model_intact_since(run->model, time_ns)
				   : model_cpu_intact_since(run->model, cpu, time_ns);
}

void follow_stacks_if_needed(struct ktr_run *run)
{
	for (const struct ktr_need *need = run->view.plugin->needs; need && need->event; need++)
		if (need->flags & KTR_WITH_STACK)
			stacks_start(run->model);
}

void ktr_on_span(struct ktr_run *run, const char *span,
		 void (*callback)(void *state, const struct ktr_span *span))
{
	if (run->is_restart)
		return;
	follow_stacks_if_needed(run);
	producers_listen(run->producers, span, callback, run->state);
}

static void note_deadlock(void *run, const struct ktr_deadlock *deadlock)
{
	((struct ktr_run *)run)->has_news = true;
}

void ktr_on_deadlock(struct ktr_run *run,
		     void (*callback)(void *state, const struct ktr_deadlock *deadlock))
{
	if (run->is_restart)
		return;
	locks_on_deadlock(run->model, callback, run->state);
	locks_on_deadlock(run->model, note_deadlock, run);
}

bool ktr_on_value(struct ktr_run *run, const char *field,
		  void (*callback)(void *state, const struct ktr_value *value))
{
	struct error ignored;

	/* "call:main.run" is a span, and "lock:contention_end.ret" is none. */
	if (!values_event(field).size ||
	    (!registry_check_span(run->producers->registry, field, &ignored) &&
	     !values_exist(run->model, field)))
		return false;
	if (!run->is_restart)
		values_listen(run->model, field, callback, run->state);
	return true;
}

void ktr_on_hit(struct ktr_run *run, void (*callback)(void *state, const struct ktr_hit *hit))
{
	if (run->is_restart)
		return;
	calls_listen_for_hits(run->model, callback, run->state);
}

void ktr_on_states(struct ktr_run *run, unsigned states,
		   void (*callback)(void *state, const struct ktr_interval *interval))
{
	if (run->is_restart)
		return;
	follow_stacks_if_needed(run);
	timeline_listen(run->model, states, callback, run->state);
}

void ktr_on_interval(struct ktr_run *run,
		     void (*callback)(void *state, const struct ktr_interval *interval))
{
	ktr_on_states(run, KTR_ALL_STATES, callback);
}

const char *ktr_argument(const struct ktr_run *run)
{
	return run->view.argument;
}

uint64_t ktr_min_duration(const struct ktr_run *run)
{
	return run->model->options.min_ns;
}

bool ktr_wants_stacks(const struct ktr_run *run)
{
	return run->analysis->options.stacks;
}

const char *ktr_clock(const struct ktr_run *run)
{
	return meta_clock(run->model->meta);
}

bool ktr_counts_ticks(const struct ktr_run *run)
{
	return !clock_is_nanoseconds(meta_clock(run->model->meta));
}

uint64_t ktr_duration(const struct ktr_run *run)
{
	const struct stream *stream = run->model->stream;
	uint64_t from = MAX(stream->start, stream->selector.from);
	uint64_t to = MIN(stream_end(stream), stream->selector.to);
	struct pause_totals paused = {0};

	pauses_sum(&run->model->meta->pauses, from, to, &paused);
	return to > from ? to - from - paused.time[PAUSE_TRACING_OFF] : 0;
}

uint64_t ktr_selected_ns(const struct ktr_run *run, uint32_t cpu, uint64_t from_ns, uint64_t to_ns)
{
	const struct stream *stream = run->model->stream;
	uint64_t from =
		MAX(MAX(from_ns, run->period_start), MAX(stream->start, stream->selector.from));
	uint64_t to = MIN(to_ns == KTR_END ? stream_end(stream) : to_ns, stream->selector.to);

	return to > from && (cpu == KTR_ALL_CPUS || selects_cpu(&stream->selector, cpu)) ? to - from
											 : 0;
}

uint64_t ktr_event_count(const struct ktr_run *run, const char *pattern)
{
	return model_event_count(run->model, pattern);
}

bool ktr_sees_all_tasks(const struct ktr_run *run)
{
	return timeline_sees_all(run->model);
}

size_t ktr_wait_shares(struct ktr_run *run, const struct ktr_span *wait, struct ktr_share *shares,
		       size_t most)
{
	struct legs legs = {0};
	size_t count = 0;

	if (!timeline_sees_all(run->model))
		return 0;
	rivals_legs_of(run->model, wait->task, run->arena, &legs);
	const struct shares *found = rivals_in(run->model, &legs);

	array_each (share, &found->list)
		if (share->task && count < most)
			shares[count++] = *share;
	arena_drop(run->arena, &legs);
	return count;
}

void *ktr_alloc(struct ktr_run *run, size_t size)
{
	return arena_alloc(run->arena, size);
}

void *ktr_keep(struct ktr_run *run, size_t size)
{
	if (!run->kept) {
		run->kept = arena_alloc(run->model->arena, size);
		run->kept_size = size;
	}
	if (size != run->kept_size)
		ktr_fail(run, "%s asks to keep two pieces of memory", run->view.plugin->name);
	return run->kept;
}

const char *ktr_format(struct ktr_run *run, const char *format, ...)
{
	char text[LONGEST_TEXT];

	FORMAT_INTO(text, format);
	return arena_intern(run->arena, bytes_of(text));
}

const char *ktr_show_duration(struct ktr_run *run, uint64_t ns)
{
	if (run->analysis->results.is_ticks)
		return ktr_format(run, "%s ticks", show_count(ns).text);
	return ktr_format(run, "%s", show_duration(ns).text);
}

const char *ktr_show_task(struct ktr_run *run, const struct ktr_task *task)
{
	return ktr_format(run, "%s-%d", ktr_task_comm(task), ktr_task_pid(task));
}

bool ktr_task_is_hidden(const struct ktr_run *run, const struct ktr_task *task)
{
	return model_hides(run->model, task);
}

void ktr_note(struct ktr_run *run, const char *format, ...)
{
	char text[LONGEST_TEXT];

	FORMAT_INTO(text, format);
	*arena_push(run->arena, &run->section.notes) = arena_intern(run->arena, bytes_of(text));
}

void ktr_warn(struct ktr_run *run, const char *format, ...)
{
	struct analysis *analysis = run->analysis;
	/* In `ktr top`, a producer's own arena outlasts the period's results. */
	struct arena *arena = run->producers->analysis ? &analysis->arena : run->arena;
	char text[LONGEST_TEXT];

	FORMAT_INTO(text, format);
	const char *warning = arena_format(arena, "%s: %s", run->view.plugin->name, text);

	if (!analysis->warned)
		analysis->warned = arena_map(arena);
	if (map_get(analysis->warned, (uintptr_t)warning))
		return;
	arena_require(arena, map_put(analysis->warned, (uintptr_t)warning, run));
	*arena_push(arena, &analysis->results.warnings) = warning;
	if (run->producers->warnings)
		warn(run->producers->warnings, "%s", warning);
}

void ktr_note_unpaired(struct ktr_run *run, uint64_t count, const char *what)
{
	run->has_news |= count > 0;
	if (count)
		ktr_note(run, "%s", unpaired_note(run->arena, run->model, count, what));
}

void ktr_fail(struct ktr_run *run, const char *format, ...)
{
	char text[LONGEST_TEXT];

	FORMAT_INTO(text, format);
	fail(run->arena->err, "%s", text);
	arena_escape(run->arena);
}
