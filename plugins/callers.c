/*
 * Who calls a function, and where its weight goes. Recursion is folded: the caller is that of its
 * outermost frame, and the callee that of its innermost, so each side adds up to its total.
 */
#include <ktr/plugin.h>
#include <string.h>

enum {
	WEIGHT,
	SELF,
	CALLS,
};

struct state {
	struct ktr_profile *profile;
	struct ktr_tally *functions, *callers, *callees;
};

static void start(struct ktr_run *run, void *context)
{
	((struct state *)context)->profile = ktr_profile_new(run, NULL);
}

static struct ktr_row *row_of(struct ktr_tally *tally, const struct ktr_function *function,
			      const struct ktr_function *other)
{
	return ktr_tally_row(tally, function, other, NULL, 0, NULL);
}

static void add_sample(struct state *state, const struct ktr_function *function,
		       const struct ktr_sample *sample)
{
	const struct ktr_stack *stack = sample->stack;
	size_t inner = 0, outer = ktr_stack_depth(stack);

	while (outer && ktr_stack_frame(stack, outer - 1) != function)
		outer--;
	if (!outer--)
		return;
	while (ktr_stack_frame(stack, inner) != function)
		inner++;
	struct ktr_row *own = row_of(state->functions, function, NULL);
	struct ktr_row *caller =
		row_of(state->callers, function, ktr_stack_frame(stack, outer + 1));
	struct ktr_row *callee =
		row_of(state->callees, function, inner ? ktr_stack_frame(stack, inner - 1) : NULL);

	own->sums[WEIGHT] += sample->weight;
	own->sums[SELF] += inner ? 0 : sample->weight;
	own->sums[CALLS] += inner ? 0 : sample->count;
	caller->sums[WEIGHT] += sample->weight;
	caller->squares += sample->squares;
	callee->squares += sample->squares;
	own->squares += sample->squares;
	caller->sums[CALLS] += outer ? 0 : sample->count;
	callee->sums[WEIGHT] += sample->weight;
	callee->sums[CALLS] += inner == 1 ? sample->count : 0;
}

static bool counts_calls(const struct state *state)
{
	return !strcmp(ktr_profile_weight(state->profile)->name, "calls");
}

static void put_function(struct ktr_table *table, const struct state *state,
			 const struct ktr_function *function, const char *otherwise)
{
	ktr_put_text(table, function ? ktr_function_label(state->profile, function) : otherwise);
	ktr_put_function(table, function, otherwise);
}

static void make_side(struct ktr_run *run, struct state *state, bool of_callers, size_t functions)
{
	struct ktr_tally *tally = of_callers ? state->callers : state->callees;
	struct ktr_column columns[] = {
		{"function", "OF", KTR_TEXT,
		 KTR_QUALIFIES | (functions > 1 ? KTR_ONCE : KTR_HIDDEN)},
		{"total_ns", "TOTAL", KTR_DURATION, KTR_SORTS},
		{"percent", "%", KTR_PERCENT},
		{"calls", "CALLS", KTR_COUNT},
		{"label", of_callers ? "CALLER" : "CALLEE", KTR_TEXT, KTR_DETAIL},
		KTR_FUNCTION_COLUMNS(0),
		{0},
	};

	ktr_profile_columns(state->profile, columns);
	struct ktr_table *table = ktr_table_new(
		run, of_callers ? "callers" : "callees",
		ktr_format(run, "%s of %s", of_callers ? "Callers" : "Callees", ktr_argument(run)),
		columns, NULL);

	ktr_table_limit(table, 0);
	for (const struct ktr_row *row = NULL; (row = ktr_tally_next(tally, row));) {
		const struct ktr_function *function = row->key;

		ktr_put_text(table, ktr_function_label(state->profile, function));
		ktr_table_variance(table, row->squares);
		ktr_table_rank(table, function->number);
		ktr_put_share(table, row->sums[WEIGHT],
			      row_of(state->functions, function, NULL)->sums[WEIGHT]);
		ktr_put_number_if(table, counts_calls(state) && (of_callers || row->subkey),
				  row->sums[CALLS]);
		put_function(table, state, row->subkey, of_callers ? "[outermost]" : "[self]");
	}
}

static void make_totals(struct ktr_run *run, struct state *state)
{
	struct ktr_column columns[] = {
		{"self_ns", "SELF", KTR_DURATION},
		{"self_percent", "%", KTR_PERCENT},
		{"total_ns", "TOTAL", KTR_DURATION, KTR_SORTS},
		{"total_percent", "%", KTR_PERCENT},
		{"calls", "CALLS", KTR_COUNT},
		{"label", "FUNCTION", KTR_TEXT, KTR_DETAIL},
		KTR_FUNCTION_COLUMNS(0),
		{0},
	};

	ktr_profile_columns(state->profile, columns);
	struct ktr_table *table = ktr_table_new(
		run, "function", ktr_profile_weight(state->profile)->title, columns, NULL);

	for (const struct ktr_row *row = NULL; (row = ktr_tally_next(state->functions, row));) {
		ktr_put_share(table, row->sums[SELF], ktr_profile_total(state->profile));
		ktr_put_share(table, row->sums[WEIGHT], ktr_profile_total(state->profile));
		ktr_put_number_if(table, counts_calls(state), row->sums[CALLS]);
		put_function(table, state, row->key, NULL);
		ktr_table_variance(table, row->squares);
	}
}

static void finish(struct ktr_run *run, void *context)
{
	struct state *state = context;
	const struct ktr_function *const *functions;
	size_t count = ktr_profile_find(state->profile, ktr_argument(run), &functions);

	state->functions = ktr_tally_new(run, NULL, false);
	state->callers = ktr_tally_new(run, NULL, false);
	state->callees = ktr_tally_new(run, NULL, false);
	for (const struct ktr_sample *sample = NULL;
	     (sample = ktr_profile_next(state->profile, sample));)
		for (size_t i = 0; i < count; i++)
			add_sample(state, functions[i], sample);
	make_side(run, state, true, count);
	make_side(run, state, false, count);
	make_totals(run, state);
}

KTR_PLUGIN(.name = "callers", .summary = "who calls a function, and where its time goes",
	   .argument = "FUNC", .record_with = "--profile", .state_size = sizeof(struct state),
	   .start = start, .finish = finish);
