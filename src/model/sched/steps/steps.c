/* Writes the timeline's intervals as steps, and cuts runs at samples and wakeups. */
#include "model/sched/steps/writer.h"

#include "model/recorded.h"
#include "model/stacks/stacks.h"

#define STREAKS 32
#define LONGEST_EXIT_NS NS_PER_MS /* on a CPU, from telling the parent to the last switch */

/* The latest times in which strands had a CPU without a break. */
struct busy_cpu {
	struct streak {
		uint64_t start, end;
	} streaks[STREAKS];
	uint64_t count;
};

static struct strand *strand_of(struct writer *writer, const struct ktr_task *task)
{
	struct arena *arena = writer->steps.model->arena;

	while (writer->by_task.count <= task->number)
		arena_push(arena, &writer->by_task);
	struct strand **strand = &writer->by_task.items[task->number];

	if (likely(*strand))
		return *strand;
	*strand = arena_new(arena, struct strand);
	**strand = (struct strand){task, .number = writer->steps.strands.count,
				   .is_of_command = is_of_command(writer, task),
				   .state = task->has_retired ? NULL
							      : arena_new(arena, struct living)};
	return *arena_push(arena, &writer->steps.strands) = *strand;
}

struct strand *living_strand(struct writer *writer, const struct ktr_task *task)
{
	if (!task || !task->thread || !timeline_follows(writer->steps.model, task))
		return NULL;
	struct strand *strand = strand_of(writer, task);

	return strand->state ? strand : NULL;
}

bool is_in_window(const struct writer *writer)
{
	const struct model *model = writer->steps.model;

	return model->now >= model->stream->selector.from &&
	       model->now <= model->stream->selector.to;
}

static uint32_t place_of(struct writer *writer, const struct ktr_task *task,
			 const struct ktr_stack *stack)
{
	struct model *model = writer->steps.model;

	if (!stack)
		return 0;
	struct place place = {stack, stacks_addresses(model, task, stack)};
	const void *key =
		place.addresses
			? arena_intern(model->arena, (struct bytes){(char *)&place, sizeof(place)})
			: (const void *)stack;
	uint32_t *number =
		arena_map_at(model->arena, writer->places, (uintptr_t)key, sizeof(*number));

	if (!*number) {
		*number = writer->steps.places.count;
		*arena_push(model->arena, &writer->steps.places) = place;
	}
	return *number;
}

static bool is_at_work(const struct writer *writer, const struct strand *bystander)
{
	const struct strand *origin = bystander->state->origin;

	return origin && (origin->is_of_command || !writer->steps.has_command);
}

static void append(struct writer *writer, struct strand *strand, struct step step)
{
	if (step.end < strand->end || (step.end == strand->end && !step.other && !step.flags))
		return;
	if (step.kind == STEP_RUN) {
		strand->state->run_since_then += step.end - strand->end;
		strand->last_ran = step.end;
	}
	if (is_bystander(writer, strand))
		step.flags |= STEP_FOREIGN | (is_at_work(writer, strand) ? 0 : STEP_ASIDE);
	strand->end = step.end;
	tape_add(&writer->steps.store, &strand->steps, &step, sizeof(step));
}

/* Whatever is missing before `ts` is unknown. */
static void reach(struct writer *writer, struct strand *strand, uint64_t ts)
{
	struct living *state = strand->state;

	if (unlikely(!strand->has_begun)) {
		strand->has_begun = true;
		strand->begin = strand->end = ts;
	}
	if (likely(ts <= strand->end))
		return;
	if (state->samples)
		append(writer, strand, state->sampled);
	state->samples = 0;
	append(writer, strand, (struct step){ts, .kind = STEP_UNKNOWN});
}

/* `step` has its end, its CPU, and what it does for another thread. */
static void end_segment(struct writer *writer, struct strand *strand, struct step step,
			enum bound bound)
{
	struct living *state = strand->state;

	if (state->samples) {
		step.place = state->sampled.place;
		step.sample_ns = state->sampled.sample_ns;
		step.sample_ago = MIN(step.end - MIN(state->sampled.end, step.end), UINT32_MAX);
	}
	step.kind = STEP_RUN;
	step.shape = state->samples > 1 ? LONG_SHAPE : SHAPE_OF(state->opened_by, bound);
	append(writer, strand, step);
	state->samples = 0;
	state->opened_by = bound;
}

/* If the thread is running, brings it up to the start of what is known of this run. */
static bool enter_run(struct writer *writer, struct strand *strand, const struct ktr_event *event,
		      uint32_t *cpu)
{
	const struct model *model = writer->steps.model;
	const struct timeline *timeline = model->timeline;
	const struct schedule *schedule = schedule_if_any(strand->task);
	uint64_t since;

	if (schedule && schedule->phase == PHASE_RUNNING) {
		*cpu = schedule->cpu;
		since = schedule->since;
	} else if (event->task == strand->task && (!schedule || schedule->phase == PHASE_UNSEEN)) {
		*cpu = event->item.cpu;
		since = *cpu < timeline->cpus.count ? timeline->cpus.items[*cpu].since
						    : model->stream->start;
	} else {
		return false;
	}
	reach(writer, strand, MIN(MAX(since, model->stream->selector.from), model->now));
	if (unlikely(!model_intact_since(model, strand->end)) &&
	    !model_cpu_intact_since(model, *cpu, strand->end))
		reach(writer, strand, model->now);
	return true;
}

void end_segment_by_wakeup(struct writer *writer, struct strand *strand,
			   const struct ktr_event *event, struct step wakeup)
{
	const struct model *model = writer->steps.model;

	wakeup.end = model->now;
	if (enter_run(writer, strand, event, &wakeup.cpu))
		end_segment(writer, strand, wakeup, BOUND_WAKEUP);
	else if (event->task == strand->task && !model_intact_since(model, strand->end))
		reach(writer, strand, model->now);
}

static void on_sample(void *context, const struct ktr_event *event)
{
	struct writer *writer = context;
	struct strand *strand = is_in_window(writer) ? living_strand(writer, event->task) : NULL;
	struct stack raw;
	uint32_t cpu;

	if (!strand || !enter_run(writer, strand, event, &cpu))
		return;
	uint32_t place = place_of(writer, event->task, stacks_read(event, &raw));
	struct living *state = strand->state;

	if (state->samples)
		append(writer, strand, state->sampled);
	state->samples = MIN(state->samples + 1, 2);
	state->sampled = (struct step){event->model->now,
				       .place = place,
				       .sample_ns = MAX(MIN(raw.cpu_ns, UINT32_MAX), 1),
				       .cpu = cpu,
				       .kind = STEP_RUN,
				       .shape = LONG_SHAPE};
}

static struct busy_cpu *busy_cpu(struct writer *writer, uint32_t number)
{
	struct arena *arena = writer->steps.model->arena;

	while (writer->cpus.count <= number)
		arena_push(arena, &writer->cpus);
	if (!writer->cpus.items[number])
		writer->cpus.items[number] = arena_new(arena, struct busy_cpu);
	return writer->cpus.items[number];
}

static void note_busy(struct busy_cpu *cpu, uint64_t start, uint64_t end)
{
	struct streak *last = &cpu->streaks[(cpu->count - 1) % STREAKS];

	if (cpu->count && last->end >= start)
		last->end = end;
	else
		cpu->streaks[cpu->count++ % STREAKS] = (struct streak){start, end};
}

/* What lies before the streaks that are remembered is taken to have been like them. */
static uint64_t busy_between(const struct busy_cpu *cpu, uint64_t start, uint64_t end)
{
	uint64_t busy = 0, oldest = end;

	for (uint64_t back = 1; back <= MIN(cpu->count, STREAKS); back++) {
		const struct streak *streak = &cpu->streaks[(cpu->count - back) % STREAKS];

		if (streak->end <= start)
			return busy;
		oldest = MAX(streak->start, start);
		busy += MIN(streak->end, end) - MIN(oldest, end);
	}
	if (cpu->count <= STREAKS || oldest >= end)
		return busy;
	return (uint64_t)((double)busy / (double)(end - oldest) * (double)(end - start));
}

static void write_run(struct writer *writer, struct strand *strand, const struct ktr_interval *run,
		      struct step step)
{
	if (!is_bystander(writer, strand))
		note_busy(busy_cpu(writer, run->cpu), run->start_ns, step.end);
	end_segment(writer, strand, step, run->is_preemption ? BOUND_PREEMPTION : BOUND_SLEEP);
}

static void write_absence(struct writer *writer, struct strand *strand,
			  const struct ktr_interval *interval, struct step step)
{
	step.place = place_of(writer, strand->task, interval->stack);
	if (interval->state == KTR_BLOCKED) {
		step.kind = STEP_SLEEP;
		causes_explain(writer, strand, interval, &step);
	} else {
		step.kind = STEP_WAIT;
		step.flags = interval->is_preemption ? STEP_PREEMPTED : 0;
		step.shared_ns = busy_between(busy_cpu(writer, step.cpu), strand->end, step.end);
	}
	step.flags |= interval->is_stack_estimated ? STEP_ESTIMATED : 0;
	if (step.end > strand->end)
		append(writer, strand, step);
}

/* Whatever the thread did within the hole, it went on only after this waker. */
static bool is_woken_after_loss(const struct strand *strand, const struct ktr_interval *interval)
{
	const struct strand *waker = strand->state->cause.strand;

	return interval->state == KTR_BLOCKED && !interval->open_at_end && waker &&
	       waker->task == interval->waker && strand->state->woken_at > strand->end;
}

static void on_interval(void *context, const struct ktr_interval *interval)
{
	struct writer *writer = context;
	struct strand *strand = interval->task->pid ? strand_of(writer, interval->task) : NULL;
	struct step step = {interval->start_ns + interval->duration_ns, .cpu = interval->cpu};

	if (!strand || !strand->state || interval->cpu == NO_CPU)
		return;
	reach(writer, strand, interval->start_ns);
	if (interval->is_known && interval->state == KTR_RUNNING) {
		write_run(writer, strand, interval, step);
	} else if (interval->is_known) {
		write_absence(writer, strand, interval, step);
	} else if (is_woken_after_loss(strand, interval)) {
		step.end = strand->state->woken_at;
		write_absence(writer, strand, interval, step);
	} else if (interval->state == KTR_RUNNING && !interval->open_at_end) {
		reach(writer, strand, writer->steps.model->now);
		strand->last_ran = strand->end;
	}
}

static void on_exit_event(void *context, const struct ktr_event *event)
{
	struct strand *strand = is_in_window(context) ? living_strand(context, event->task) : NULL;

	if (strand)
		strand->state->is_exiting = true;
}

static void retire(void *context, struct ktr_task *task)
{
	struct writer *writer = context;
	struct steps *steps = &writer->steps;
	struct strand *strand =
		task->number < writer->by_task.count ? writer->by_task.items[task->number] : NULL;
	const struct living *state = strand ? strand->state : NULL;

	if (!state)
		return;
	if (state->samples)
		append(writer, strand, state->sampled);
	/* The recorder learns of a command's end before its last switch. */
	if (timeline_exit_time(task) <= strand->end || state->is_exiting)
		strand->exit_at = state->told_parent_at && state->run_since_then <= LONGEST_EXIT_NS
					  ? state->told_parent_at
					  : strand->end;
	strand->pace = pace_of(&state->rhythm);
	tape_seal(&steps->store, &strand->steps, sizeof(struct step));
	if (strand->holds)
		tape_seal(&steps->store, strand->holds, sizeof(struct hold));
	arena_delete(steps->model->arena, strand->state);
}

static void on_hole(void *context, const struct ktr_event *event)
{
	struct writer *writer = context;
	const struct model *model = event->model;
	const struct selector *selector = &model->stream->selector;
	uint64_t now = MIN(MAX(model->now, selector->from), selector->to);

	if (writer->is_in_hole)
		writer->steps.lost_ns += now - writer->hole_since;
	writer->is_in_hole = model->open_holes;
	writer->hole_since = now;
}

/* One that another thread ends had to wait for that thread. */
void steps_add_span(void *context, const struct ktr_span *span)
{
	struct writer *writer = writer_of(context);
	const struct selector *selector = &writer->steps.model->stream->selector;

	if (!span->is_paired || !span->task->pid || span_is_of_goroutine(span)) {
		writer->steps.unpaired += !span->is_paired;
		writer->steps.of_goroutines += span_is_of_goroutine(span);
		return;
	}
	if (span->start_ns < selector->from || span->start_ns + span->duration_ns > selector->to) {
		writer->steps.beyond_window++;
		return;
	}
	const struct strand *first = strand_of(writer, span->task);
	const struct strand *last = living_strand(writer, span_finisher(span));
	struct kept_span kept = {span->start_ns, span->start_ns + span->duration_ns, span->label,
				 first->number, (last ? last : first)->number};

	tape_add(&writer->steps.store, &writer->steps.spans, &kept, sizeof(kept));
}

struct steps *steps_start(struct model *model, const char *span)
{
	struct arena *arena = model->arena;
	struct writer *writer = arena_new(arena, struct writer);

	*writer = (struct writer){
		{model, {arena, .fd = -1}, span, .has_command = knows_command(model, span)},
		.places = arena_map(arena),
		.awaited = arena_map(arena),
		.senders = arena_map(arena)};
	arena_push(arena, &writer->steps.strands);
	arena_push(arena, &writer->steps.places);
	arena_push(arena, &writer->steps.resources);
	stacks_start(model);
	timeline_listen(model, KTR_ALL_STATES, on_interval, writer);
	model_listen(model, model_format(model, "sched:sched_process_exit"), on_exit_event, writer);
	causes_start(writer);
	if (samples_are_time(model))
		model_listen(model, model_format(model, "ktr:sample"), on_sample, writer);
	model_listen_for_holes(model, on_hole, writer);
	model_at_retirement(model, retire, writer);
	return &writer->steps;
}
