/* Picks what may be worth speeding up, and replays each. */
#include "model/stacks/reading.h"
#include "profile/critical_path.h"
#include "views/whatif/replay.h"

#define FACTOR 2
#define USUALLY_TRIED 12
#define SMALLEST_PART 0.01 /* of the time */
#define NEARLY_ALL 0.95

/* Time off the path counts too, since others may have waited for the CPU that it took. */
struct use {
	double critical_ns, cpu_ns;
};

struct candidate {
	enum target_kind kind;
	const char *name;
	uint32_t number;
	struct use use;
	double self_ns;    /* of its promise */
	size_t last_place; /* so that recursion counts once */
	bool is_inlined, is_redundant;
};

struct call {
	struct candidate *caller, *callee;
	struct use use;
	size_t last_place;
};

struct choice {
	const struct forecaster *forecaster;
	struct steps *steps;
	struct arena *arena;
	struct use *places, *strands, *resources;
	double path_ns;
	struct map *by_name, *calls;
	ARRAY(struct candidate *) all;
};

static double promise(const struct choice *choice, struct use use)
{
	return use.critical_ns + use.cpu_ns / choice->forecaster->cast.cpus;
}

static void add_use(struct use *sum, struct use use)
{
	sum->critical_ns += use.critical_ns;
	sum->cpu_ns += use.cpu_ns;
}

static void on_charge(void *context, const struct charge *charge)
{
	struct choice *choice = context;
	const struct step *step = charge->step;
	double ns = (double)charge->ns;
	bool is_at_work = step->kind == STEP_RUN || step->flags & STEP_PREEMPTED;

	choice->path_ns += ns;
	if (is_at_work)
		choice->strands[charge->strand->number].critical_ns += ns;
	if (is_at_work || (step->kind == STEP_SLEEP && !step->other))
		choice->places[step->place].critical_ns += ns;
	if (step->kind == STEP_SLEEP)
		choice->resources[step->disk].critical_ns += ns;
}

static void add_cpu_time(struct choice *choice, const struct strand *strand)
{
	uint64_t start = strand->begin;

	for (uint64_t i = 0; i < strand->steps.count; i++) {
		struct step step = step_at(choice->steps, strand, i);

		if (step.kind == STEP_RUN && !(step.flags & STEP_FOREIGN)) {
			choice->places[step.place].cpu_ns += step.sample_ns;
			choice->strands[strand->number].cpu_ns += (double)(step.end - start);
		}
		start = step.end;
	}
}

static struct candidate *candidate_of(struct choice *choice, enum target_kind kind,
				      const char *name)
{
	const char *interned = arena_intern(choice->arena, bytes_of(name));
	struct candidate *candidate = arena_map_at(
		choice->arena, choice->by_name, (uint64_t)(uintptr_t)interned * TARGET_KINDS + kind,
		sizeof(*candidate));

	if (!candidate->name) {
		*candidate = (struct candidate){kind, interned, choice->all.count};
		*arena_push(choice->arena, &choice->all) = candidate;
	}
	return candidate;
}

static void add_call(struct choice *choice, struct candidate *caller, struct candidate *callee,
		     size_t place)
{
	struct call *call = arena_map_at(choice->arena, choice->calls,
					 map_pair(caller->number, callee->number), sizeof(*call));

	if (call->last_place != place)
		add_use(&call->use, choice->places[place]);
	*call = (struct call){caller, callee, call->use, place};
}

static void add_functions(struct choice *choice, size_t place)
{
	const struct ktr_stack *stack = choice->steps->places.items[place].stack;
	const struct ktr_function *innermost = stack_place(stack);
	struct candidate *callee = NULL;
	bool is_self = true;

	for (size_t i = 0; i < stack->depth; i++) {
		const struct ktr_function *function = stack->frames[i];

		if ((function != innermost && !is_programs_own(function)) ||
		    starts_with(function->object, "ld-linux"))
			continue;
		struct candidate *candidate = candidate_of(choice, TARGET_FUNCTION, function->name);

		if (candidate->last_place != place)
			add_use(&candidate->use, choice->places[place]);
		candidate->self_ns += is_self ? promise(choice, choice->places[place]) : 0;
		is_self &= function->is_inlined;
		candidate->last_place = place;
		candidate->is_inlined = function->is_inlined;
		if (callee && callee != candidate)
			add_call(choice, candidate, callee, place);
		callee = candidate;
	}
}

/* Of a chain of functions with the same time, the innermost that is really called stands for all.
 */
static void drop_wrappers(const struct choice *choice)
{
	map_each (slot, choice->calls) {
		const struct call *call = slot->value;
		double shared = promise(choice, call->use) / NEARLY_ALL;

		if (shared >= promise(choice, call->caller->use) &&
		    shared >= promise(choice, call->callee->use))
			(call->callee->is_inlined ? call->callee : call->caller)->is_redundant =
				true;
	}
}

/* To make all of a program faster is no advice. */
static void drop_roots(const struct choice *choice)
{
	array_each (each, &choice->all) {
		struct candidate *function = *each;

		if (!strcmp(function->name, "main") || !strcmp(function->name, "_start"))
			function->is_redundant |=
				2 * function->self_ns < promise(choice, function->use);
	}
}

static void add_processes(struct choice *choice)
{
	size_t first = choice->all.count;

	for (size_t i = 1; i < choice->steps->strands.count; i++) {
		const struct ktr_task *task = choice->steps->strands.items[i]->task;

		if (promise(choice, choice->strands[i]) > 0 &&
		    !model_hides(choice->steps->model, task))
			add_use(&candidate_of(choice, TARGET_PROCESS,
					      name_of_process(choice->steps->model, task))
					 ->use,
				choice->strands[i]);
	}
	if (first && choice->all.count == first + 1)
		choice->all.items[first]->is_redundant = true;
}

static void add_resources(struct choice *choice)
{
	for (size_t i = 1; i < choice->steps->resources.count; i++) {
		const struct resource *resource = &choice->steps->resources.items[i];

		candidate_of(choice, resource->is_disk ? TARGET_DISK : TARGET_LOCK, resource->name)
			->use =
			(struct use){choice->resources[i].critical_ns,
				     (double)resource->total_ns * choice->forecaster->cast.cpus};
	}
}

static void gather(struct choice *choice)
{
	struct steps *steps = choice->steps;

	choice->places = arena_alloc(choice->arena, steps->places.count * sizeof(struct use));
	choice->strands = arena_alloc(choice->arena, steps->strands.count * sizeof(struct use));
	choice->resources = arena_alloc(choice->arena, steps->resources.count * sizeof(struct use));
	critical_path_charge(steps, on_charge, choice);
	for (size_t i = 1; i < steps->strands.count; i++)
		add_cpu_time(choice, steps->strands.items[i]);
	for (size_t i = 1; i < steps->places.count; i++)
		if (promise(choice, choice->places[i]) > 0)
			add_functions(choice, i);
	drop_wrappers(choice);
	drop_roots(choice);
	add_processes(choice);
	add_resources(choice);
}

static int by_promise(const void *left, const void *right, void *choice)
{
	const struct candidate *a = *(struct candidate *const *)left;
	const struct candidate *b = *(struct candidate *const *)right;

	return COMPARE(promise(choice, b->use), promise(choice, a->use))
		       ?: COMPARE(a->number, b->number);
}

static void put_candidate(const struct choice *choice, struct ktr_table *table,
			  const struct candidate *candidate)
{
	const struct forecaster *forecaster = choice->forecaster;
	uint64_t before[MEASURES], after[MEASURES];
	struct scenario scenario;

	scenario_init(&scenario, &forecaster->cast);
	scenario_add(&scenario, candidate->kind, candidate->name, FACTOR);
	if (candidate->kind == TARGET_FUNCTION)
		scenario_settle(&scenario);
	struct outcome outcome = forecast_likely(forecaster, &scenario);

	scenario_free(&scenario);
	for (size_t i = 0; i < MEASURES; i++) {
		before[i] = whole_ns(forecaster->before.ns[i]);
		after[i] = MIN(whole_ns(outcome.ns[i]), before[i]);
	}
	ktr_put_share(table, before[MEASURE_MEAN] - after[MEASURE_MEAN], before[MEASURE_MEAN]);
	ktr_put_number(table, after[MEASURE_MEAN]);
	ktr_put_number_if(table, choice->steps->span, before[MEASURE_P99] - after[MEASURE_P99]);
	ktr_put_number_if(
		table, candidate->kind != TARGET_LOCK,
		whole_ns(candidate->use.critical_ns / (double)choice->steps->spans.count));
	ktr_put_text(table, target_kind_name(candidate->kind));
	ktr_put_text(table, candidate->name);
}

void candidates_make_table(const struct forecaster *forecaster)
{
	static const struct ktr_column columns[] = {
		{"saving_ns", "SAVING", KTR_DURATION, KTR_SORTS},
		{"saving_percent", "%", KTR_PERCENT},
		{"after_ns", "AFTER", KTR_DURATION},
		{"p99_saving_ns", "P99 SAVING", KTR_DURATION},
		{"critical_ns", "ON PATH", KTR_DURATION},
		{"kind", "KIND", KTR_TEXT},
		{"name", "NAME", KTR_TEXT},
		{0},
	};
	struct ktr_run *run = forecaster->run;
	struct steps *steps = forecaster->cast.steps;
	struct choice choice = {forecaster, steps, run->arena, .by_name = arena_map(run->arena),
				.calls = arena_map(run->arena)};
	uint64_t most = run->analysis->options.top ?: USUALLY_TRIED, worthy = 0;
	const char *title =
		arena_format(run->arena, "What each would save of %s %s, if it were twice as fast",
			     steps->span ? "the mean of" : "the",
			     show_duration(whole_ns(forecaster->before.ns[MEASURE_MEAN])).text);
	struct ktr_table *table = ktr_table_new(run, "candidates", title, columns, NULL);

	gather(&choice);
	if (choice.all.count)
		qsort_r(choice.all.items, choice.all.count, sizeof(void *), by_promise, &choice);
	array_each (candidate, &choice.all)
		if (!(*candidate)->is_redundant &&
		    promise(&choice, (*candidate)->use) >= SMALLEST_PART * choice.path_ns &&
		    worthy++ < most)
			put_candidate(&choice, table, *candidate);
	if (worthy > most)
		ktr_note(run,
			 "Only the %s that took the most time were tried, of %s. --top tries more.",
			 show_count(most).text, show_count(worthy).text);
}
