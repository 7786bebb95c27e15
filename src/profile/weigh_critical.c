/* The time that the end of the command, or of each span, had to wait for. */
#include "profile/critical_path.h"
#include "profile/weights.h"

struct critical {
	struct scale *scale;
	struct steps *steps;
	const struct ktr_stack *runnable, *unsampled, *unknown;
	struct map *waits; /* by place, its stack under `runnable` */
	uint64_t unknown_ns;
};

static const struct ktr_stack *waiting_at(const struct critical *critical,
					  const struct ktr_stack *stack)
{
	struct model *model = critical->scale->model;
	const struct ktr_stack **whole =
		arena_map_at(model->arena, critical->waits, (uintptr_t)stack, sizeof(void *));

	if (!*whole)
		*whole = stack_within(model, critical->runnable, stack);
	return *whole;
}

/* A selection picks among spans. Of the command's one path, it picks a part. */
static bool is_selected(const struct critical *critical, const struct charge *charge)
{
	const struct selector *selector = &critical->scale->model->stream->selector;

	return critical->steps->span ||
	       (selects_cpu(selector, charge->step->cpu) &&
		(!critical->steps->has_command || selects_task(selector, charge->strand->task)));
}

/* What a run's sample leaves of it is part of "[not sampled]", whose sum comes in the end. */
static void date_charge(const struct critical *critical, const struct charge *charge,
			struct ktr_sample sample)
{
	uint64_t ns = charge->to - charge->from;

	scale_date(critical->scale, &sample, charge->from, charge->to);
	if (charge->step->kind != STEP_RUN)
		return;
	sample.stack = critical->unsampled;
	sample.weight = ns - MIN(ns, charge->ns);
	scale_date(critical->scale, &sample, charge->from, charge->to);
}

static void on_charge(void *context, const struct charge *charge)
{
	struct critical *critical = context;
	struct scale *scale = critical->scale;
	const struct step *step = charge->step;
	const struct place *place = &critical->steps->places.items[step->place];
	struct ktr_sample sample = {
		place->stack,  charge->strand->task, step->cpu,  step->kind != STEP_RUN,
		charge->label, place->addresses,     charge->ns, .count = 1};

	if (!is_selected(critical, charge))
		return;
	if (step->kind == STEP_WAIT) {
		sample.stack = waiting_at(critical, place->stack);
		sample.addresses = place->addresses ? place->addresses - 1 : NULL;
	} else if (step->kind == STEP_UNKNOWN) {
		sample.stack = critical->unknown;
		critical->unknown_ns += charge->ns;
	} else if (step->kind == STEP_RUN && !step->sample_ns) {
		sample.stack = critical->unsampled;
		sample.count = 0;
		scale->unsampled_ns += charge->ns;
	}
	scale->estimated_ns += step->flags & STEP_ESTIMATED ? charge->ns : 0;
	if (charge->ns || step->sample_ns)
		scale->add(scale, &sample);
	if (charge->from < charge->to)
		date_charge(critical, charge, sample);
}

static void finish(void *context)
{
	struct critical *critical = context;

	steps_finish(critical->steps);
	critical_path_charge(critical->steps, on_charge, critical);
	tape_store_close(&critical->steps->store);
}

static void explain(void *state, void (*note)(void *context, const char *text), void *context)
{
	const struct critical *critical = state;

	if (critical->unknown_ns)
		note(context,
		     arena_format(
			     critical->scale->model->arena,
			     "The trace does not show what the path did for %s, which is under "
			     "[unknown]. Before such a stretch, it may follow the wrong thread.",
			     show_duration(critical->unknown_ns).text));
	steps_explain(critical->steps, note, context);
}

static void refuse_period(void *context)
{
	const struct model *model = ((struct critical *)context)->scale->model;

	if (model->has_ended)
		return;
	(void)fail_usage(model->arena->err,
			 "the weight critical needs the end of the trace\n"
			 "Record first, then: ktr report --profile --weight critical");
	arena_escape(model->arena);
}

void weigh_critical_path(struct scale *scale, const char *span, const struct span_source *spans)
{
	struct model *model = scale->model;
	struct critical *critical = arena_new(model->arena, struct critical);

	*critical = (struct critical){scale,
				      steps_start(model, span),
				      stack_of_remark(model, "[waiting for a CPU]"),
				      stack_of_remark(model, "[not sampled]"),
				      stack_of_remark(model, "[unknown]"),
				      arena_map(model->arena)};
	scale->explain = explain;
	scale->flush = refuse_period;
	scale->flush_context = critical;
	if (span)
		spans->listen(spans->context, span, steps_add_span, critical->steps);
	model_at_end(model, finish, critical);
}
