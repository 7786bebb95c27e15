/* <ktr/plugin.h>: what a plugin asks of its run. */
#include "engine/run.h"

#include <stdarg.h>
#include <stdio.h>

#include "model/calls.h"
#include "model/rivals.h"
#include "model/stacks.h"
#include "model/timeline.h"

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

void ktr_on_event(struct ktr_run *run, const char *pattern,
		  void (*callback)(void *state, const struct ktr_event *event))
{
	if (run->is_restart)
		return;
	struct event_callback *kept = arena_new(run->arena, struct event_callback);

	*kept = (struct event_callback){callback, run->state};
	array_each (format, &run->model->meta->catalog.formats)
		if (event_pattern_matches(pattern, (*format)->system, (*format)->name))
			model_listen(run->model, *format, pass_if_selected, kept);
}

/* Stacks cost time to read, so only a plugin that records them gets them. */
static void follow_stacks_if_needed(struct ktr_run *run)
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
	spans_listen(run->model, span, callback, run->state);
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

uint64_t ktr_duration(const struct ktr_run *run)
{
	const struct stream *stream = run->model->stream;
	uint64_t from = MAX(stream->start, stream->selector.from);
	uint64_t to = MIN(stream_end(stream), stream->selector.to);
	struct pause_totals paused = {0};

	pauses_sum(&run->model->meta->pauses, from, to, &paused);
	return to > from ? to - from - paused.time[PAUSE_TRACING_OFF] : 0;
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

void ktr_note(struct ktr_run *run, const char *format, ...)
{
	char text[LONGEST_TEXT];

	FORMAT_INTO(text, format);
	*arena_push(run->arena, &run->section.notes) = arena_intern(run->arena, bytes_of(text));
}

/* A trace that lost nothing must not seem to have. */
const char *unpaired_note(struct arena *arena, const struct model *model, uint64_t count,
			  const char *what)
{
	return arena_format(
		arena, "Left out: %s %s%s %s.", show_count(count).text, what, plural(count),
		model_intact_since(model, 0)
			? "whose start or end the trace does not show"
			: "cut by lost events, or whose start or end the trace does not show. "
			  "A loss cuts the long ones most, so totals, MAX and the percentiles "
			  "may be too low");
}

void ktr_note_unpaired(struct ktr_run *run, uint64_t count, const char *what)
{
	run->has_left_out |= count > 0;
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
