/* Writes the timeline's intervals as steps, and cuts runs at samples and wakeups. */
#include "model/sched/steps/writer.h"

#include "model/recorded.h"
#include "model/stacks/stacks.h"

struct strand *strand_of(struct writer *writer, const struct ktr_task *task)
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

static void append(struct writer *writer, struct strand *strand, struct step step)
{
	if (step.end <= strand->end)
		return;
	if (step.kind == STEP_RUN)
		strand->last_ran = step.end;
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

/* `step` has its end and its CPU. */
static void end_segment(struct writer *writer, struct strand *strand, struct step step)
{
	struct living *state = strand->state;

	if (state->samples) {
		step.place = state->sampled.place;
		step.sample_ns = state->sampled.sample_ns;
		step.sample_ago = MIN(step.end - MIN(state->sampled.end, step.end), UINT32_MAX);
	}
	step.kind = STEP_RUN;
	append(writer, strand, step);
	state->samples = 0;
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
			   const struct ktr_event *event)
{
	const struct model *model = writer->steps.model;
	struct step wakeup = {model->now};

	if (enter_run(writer, strand, event, &wakeup.cpu))
		end_segment(writer, strand, wakeup);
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
	state->sampled = (struct step){event->model->now, .place = place,
				       .sample_ns = MAX(MIN(raw.cpu_ns, UINT32_MAX), 1), .cpu = cpu,
				       .kind = STEP_RUN};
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
		end_segment(writer, strand, step);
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
	if (timeline_exit_time(task) <= strand->end)
		strand->exit_at = strand->end;
	tape_seal(&steps->store, &strand->steps, sizeof(struct step));
	arena_delete(steps->model->arena, strand->state);
}

/* One that another thread ends had to wait for that thread. */
void steps_add_span(void *context, const struct ktr_span *span)
{
	struct writer *writer = writer_of(context);
	const struct selector *selector = &writer->steps.model->stream->selector;
	const struct ktr_event *end = span->pair ? span->pair->end : NULL;

	if (!span->is_paired || !span->task->pid) {
		writer->steps.unpaired += !span->is_paired;
		return;
	}
	if (span->start_ns < selector->from || span->start_ns + span->duration_ns > selector->to) {
		writer->steps.beyond_window++;
		return;
	}
	const struct strand *first = strand_of(writer, span->task);
	const struct strand *last =
		end && !context_of(end) ? living_strand(writer, end->task) : NULL;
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
		.senders = arena_map(arena)};
	arena_push(arena, &writer->steps.strands);
	arena_push(arena, &writer->steps.places);
	stacks_start(model);
	timeline_listen(model, KTR_ALL_STATES, on_interval, writer);
	causes_start(writer);
	if (samples_are_time(model))
		model_listen(model, model_format(model, "ktr:sample"), on_sample, writer);
	model_at_retirement(model, retire, writer);
	return &writer->steps;
}
