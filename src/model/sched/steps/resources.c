/* Which steps a lock was held in, and which sleeps were for a disk. */
#include "model/locks/locks.h"
#include "model/recorded.h"
#include "model/sched/steps/writer.h"

/* A completion wakes those who wait for it at once. */
#define WAKEUP_AFTER_IO_NS NS_PER_MS

struct release {
	uint64_t ts;
	const struct strand *heir;
};

static uint32_t resource_named(struct writer *writer, const char *name, bool is_disk)
{
	struct arena *arena = writer->steps.model->arena;
	uint32_t *number = arena_map_at(arena, writer->resources,
					(uint64_t)(uintptr_t)name << 1 | is_disk, sizeof(*number));

	if (!*number) {
		*number = writer->steps.resources.count;
		*arena_push(arena, &writer->steps.resources) = (struct resource){name, is_disk};
	}
	return *number;
}

/* Nobody holds what a join, a condition or a barrier waits for. */
static bool can_be_held(struct writer *writer, const struct schedule *schedule, const char *kind)
{
	const char *shown = kind_awaited_at(writer, schedule->left.stack);

	kind = *shown ? shown : kind ?: "futex";
	return strcmp(kind, "join") != 0 && strcmp(kind, "condvar") != 0 &&
	       strcmp(kind, "barrier") != 0;
}

/* The waker had the lock since it was handed it, or else at least while this waiter slept. */
void resources_note_wakeup(struct writer *writer, struct strand *waker,
			   const struct strand *sleeper)
{
	struct model *model = writer->steps.model;
	const struct schedule *schedule = sleeper->task->thread->schedule;
	const char *name, *kind;
	bool in_kernel;

	if (schedule->phase != PHASE_ASLEEP ||
	    !locks_awaited(model, sleeper->task, true, &name, &kind, &in_kernel) ||
	    (!in_kernel && !can_be_held(writer, schedule, kind)))
		return;
	struct hold hold = {.end = waker->end, .lock = resource_named(writer, name, false)};
	struct release *last =
		arena_map_at(model->arena, writer->releases, hold.lock, sizeof(*last));

	hold.start = last->heir == waker && waker->state->woken_at == last->ts
			     ? last->ts
			     : MAX(last->ts, schedule->since);
	hold.start = MAX(hold.start, waker->state->held_until);
	*last = (struct release){model->now, sleeper};
	if (hold.start >= hold.end)
		return;
	if (!waker->holds)
		waker->holds = arena_new(model->arena, struct tape);
	tape_add(&writer->steps.store, waker->holds, &hold, sizeof(hold));
	waker->state->held_until = hold.end;
	writer->steps.resources.items[hold.lock].total_ns += hold.end - hold.start;
}

static void on_request(void *context, const struct ktr_span *span)
{
	struct writer *writer = context;
	struct strand *strand = span->is_paired ? living_strand(writer, span->task) : NULL;
	const struct schedule *schedule = strand ? schedule_if_any(span->task) : NULL;

	if (!schedule || schedule->phase != PHASE_ASLEEP)
		return;
	struct request_seen *seen = &strand->state->request;
	uint32_t disk = resource_named(writer, span->name, true);
	bool is_same_sleep = seen->completed >= schedule->since;

	/* That of dm or md ends just after its member's, which is the one that took the time. */
	if (is_same_sleep && span->io->reached_member) {
		seen->completed = writer->steps.model->now;
		return;
	}
	*seen = (struct request_seen){is_same_sleep && seen->disk == disk
					      ? MIN(seen->issued, span->start_ns)
					      : span->start_ns,
				      writer->steps.model->now, disk};
}

bool resources_explain(struct writer *writer, struct strand *strand,
		       const struct ktr_interval *sleep, struct step *step)
{
	const struct request_seen *seen = &strand->state->request;
	const struct strand *waker = strand->state->cause.strand;

	if (!seen->disk || seen->completed < sleep->start_ns || seen->completed > step->end ||
	    (waker && (!waker->state || !waker->state->is_kernels)) ||
	    (*sleep->sleep_state != 'D' && step->end - seen->completed > WAKEUP_AFTER_IO_NS))
		return false;
	step->disk = seen->disk;
	step->at = MAX(seen->issued, sleep->start_ns);
	writer->steps.resources.items[seen->disk].total_ns += step->end - step->at;
	return true;
}

static bool has_spans(const struct model *model, enum span_kind kind)
{
	const char *events, *flags;

	spans_describe(spans_kind_name(kind), &events, &flags);
	return trace_has(model, events, false);
}

void steps_keep_resources(struct steps *steps)
{
	struct writer *writer = writer_of(steps);
	struct model *model = steps->model;

	writer->resources = arena_map(model->arena);
	writer->releases = arena_map(model->arena);
	writer->has_locks = has_spans(model, SPAN_LOCK);
	if (writer->has_locks)
		spans_start(model, SPAN_LOCK);
	if (has_spans(model, SPAN_IO))
		spans_listen(model, spans_kind_name(SPAN_IO), on_request, writer);
}
