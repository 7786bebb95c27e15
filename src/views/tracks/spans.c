/* Tracks of calls, system calls, interrupts, marks, waits for locks, block I/O and plugins. */
#include "model/calls/calls.h"
#include "model/descriptors/descriptors.h"
#include "model/marks.h"
#include "views/call_text.h"
#include "views/tracks/tracker.h"

/* In a call's memo; else that is 0, or holds the scrap with its arguments. */
#define NOT_SELECTED 1

/* A span that lacks an end has no length that could be trusted, so it is a mere instant. */
static struct track_row row_of(struct tracker *tracker, const struct track *track,
			       const struct ktr_span *span)
{
	struct track_row row = {ROW_INSTANT,
				track,
				NULL,
				span->start_ns,
				span->start_ns,
				span->name,
				.stack = tracker_stack(tracker, span->stack)};

	if (span->is_paired) {
		row.kind = ROW_SLICE;
		row.end += span->duration_ns;
	} else {
		row.details[1] = text_detail("unpaired", bytes_of("its duration is unknown"));
	}
	return row;
}

static struct track_row thread_row(struct tracker *tracker, enum track_kind kind,
				   const struct ktr_span *span)
{
	return row_of(tracker, track_of_thread(tracker, kind, span->task, span->cpu), span);
}

static void on_syscall(void *tracker, const struct ktr_span *span)
{
	struct track_row row = thread_row(tracker, TRACK_SYSCALLS, span);

	if (span->is_paired)
		row.details[0] = number_detail("result", span->result);
	tracker_emit(tracker, &row);
}

static void on_mark(void *tracker, const struct ktr_span *span)
{
	struct track_row row = thread_row(tracker, TRACK_MARKS, span);

	row.depth = marks_depth(span->task);
	tracker_emit(tracker, &row);
}

static void on_lock(void *tracker, const struct ktr_span *span)
{
	struct track_row row = thread_row(tracker, TRACK_LOCKS, span);

	if (span->lock)
		row.details[0] = text_detail("kind", bytes_of(span->lock->kind));
	if (span->lock && span->lock->caller)
		row.place = tracker_function_name(tracker, span->lock->caller);
	tracker_emit(tracker, &row);
}

static void on_irq(void *tracker, const struct ktr_span *span)
{
	/* That is a thread's turn on a CPU, which is drawn as any other's is. */
	if (span->is_threaded)
		return;
	struct track_row row = row_of(tracker, track_of_cpu(tracker, TRACK_IRQS, span->cpu), span);

	row.depth = span->is_soft ? 0 : 1;
	row.details[0] = text_detail("kind", bytes_of(span->is_soft ? "soft" : "hard"));
	tracker_emit(tracker, &row);
}

static void on_io(void *context, const struct ktr_span *span)
{
	struct tracker *tracker = context;
	struct track_row row = row_of(tracker, track_named(tracker, TRACK_IO, span->name, 0), span);

	if (span->io) {
		row.name = arena_format(tracker->arena, "%s %s", span->name, span->io->direction);
		row.details[0] = number_detail("bytes", (int64_t)span->io->bytes);
		row.details[1] = number_detail("sector", (int64_t)span->io->sector);
	}
	tracker_emit(tracker, &row);
}

static void draw_on_named(struct tracker *tracker, const char *track, const struct ktr_span *span)
{
	struct track_row row = row_of(tracker, track_named(tracker, TRACK_ASYNC, track, 0), span);

	row.details[0] = number_detail("pid", span->task->pid);
	if (span->is_paired)
		row.details[1] = number_detail("cpu", span->cpu);
	tracker_emit(tracker, &row);
}

static void on_produced(void *tracker, const struct ktr_span *span)
{
	draw_on_named(tracker, span->kind, span);
}

static void on_produced_of_cpu(void *context, const struct ktr_span *span)
{
	struct tracker *tracker = context;

	draw_on_named(tracker, arena_format(tracker->arena, "CPU %u %s", span->cpu, span->kind),
		      span);
}

static void start_producers(struct tracker *tracker)
{
	struct producers *producers = &tracker->analysis->producers;

	if (!producers->registry)
		return;
	array_each (entry, &producers->registry->entries) {
		const struct ktr_plugin *plugin = entry->plugin;
		struct ktr_span_kind kind;

		if (!plugin->produce || needs_missing_for(tracker->model, plugin, false))
			continue;
		producers_start(producers, plugin);
		for (size_t i = 0; (kind = plugin_span_kind(plugin, i)).name; i++)
			producers_listen(producers, kind.name,
					 kind.flags & KTR_OF_CPU ? on_produced_of_cpu : on_produced,
					 tracker);
	}
}

static bool selects_event(const struct tracker *tracker, const struct ktr_event *event)
{
	return !tracker->selector->kinds || selects_record(tracker->selector, &event->item);
}

static void start_call(struct tracker *tracker, const struct call_step *step)
{
	*step->memo = selects_event(tracker, step->event) ? 0 : NOT_SELECTED;
	if (*step->memo || !step->is_shown || !tracker->sink->wants_details)
		return;
	tracker->text.size = 0;
	describe_arguments(step->event, &tracker->text);
	if (!tracker->text.size)
		return;
	struct scrap *scrap = scrap_take(tracker);

	snprintf(scrap->text, sizeof(scrap->text), "%s", buffer_text(&tracker->text));
	*step->memo = (uintptr_t)scrap;
}

static void draw_call(struct tracker *tracker, const struct call_step *step, const char *arguments)
{
	const struct ktr_span *span = step->span;
	struct track_row row = thread_row(tracker, TRACK_CALLS, span);
	uint64_t now = tracker->model->now;

	row.name = tracker_function_name(tracker, step->function);
	row.depth = step->depth;
	row.is_approximate = !step->had_start || row.end != now;
	row.end = MAX(row.start, MIN(row.end, now));
	row.details[0] = text_detail("arguments", bytes_of(arguments));
	if (span->is_paired && tracker->sink->wants_details) {
		tracker->text.size = 0;
		describe_result(step->event, &tracker->text);
		row.details[1] = text_detail("result", buffer_bytes(&tracker->text));
	}
	tracker_emit(tracker, &row);
}

/* Watching, unlike listening for spans, also gives the calls that lie around the window. */
static void on_call_step(void *context, const struct call_step *step)
{
	struct tracker *tracker = context;
	const struct ktr_span *span = step->span;

	if (!span) {
		start_call(tracker, step);
		return;
	}
	if (step->had_start ? *step->memo == NOT_SELECTED : !selects_event(tracker, step->event))
		return;
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): the memo is the model's one word for us */
	struct scrap *scrap = step->had_start ? (struct scrap *)(uintptr_t)*step->memo : NULL;

	if (step->is_shown && !step->is_withdrawn && selects_task(tracker->selector, span->task) &&
	    selects_cpu(tracker->selector, span->cpu) &&
	    (!span->is_paired || span->duration_ns >= tracker->model->options.min_ns))
		draw_call(tracker, step, scrap ? scrap->text : "");
	if (scrap)
		scrap_return(tracker, scrap);
}

void track_spans(struct tracker *tracker)
{
	struct model *model = tracker->model;

	calls_watch(model, on_call_step, tracker);
	spans_listen(model, "syscall", on_syscall, tracker);
	spans_listen(model, "mark", on_mark, tracker);
	spans_listen(model, "lock", on_lock, tracker);
	spans_listen(model, "irq", on_irq, tracker);
	spans_listen(model, "io", on_io, tracker);
	for (enum span_kind kind = SPAN_FILE;
	     descriptors_were_asked_for(model->meta) && kind <= SPAN_ACCEPT; kind++)
		spans_listen(model, spans_kind_name(kind), on_produced, tracker);
	start_producers(tracker);
}
