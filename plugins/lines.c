/*
 * A function's weight by source line: the hottest lines, inlined ones too, and then its own source
 * in order. Under recursion a stack counts at the innermost call, so the lines add up to the total.
 */
#include <ktr/plugin.h>

#define CONTEXT 3 /* lines shown around one that has weight */

enum {
	SELF,
	TOTAL,
};

struct state {
	struct ktr_run *run;
	struct ktr_profile *profile;
	struct ktr_table *lines, *source;
};

struct subject {
	const struct ktr_function *function;
	const char *label;
	uint64_t total, unplaced;
	struct ktr_tally *places;      /* by innermost place, which may be NULL */
	const struct ktr_place *entry; /* in the function's own file */
	struct ktr_tally *own_lines;   /* by line of that file */
	uint32_t first, last;          /* of those */
};

static void start(struct ktr_run *run, void *context)
{
	struct state *state = context;

	*state = (struct state){run, ktr_profile_new(run, NULL)};
	ktr_profile_keep_addresses(state->profile);
}

static const struct ktr_place *outermost(const struct ktr_place *place)
{
	while (place && place->outer)
		place = place->outer;
	return place;
}

static struct ktr_row *own_line(const struct subject *subject, uint32_t line)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): a key is never followed */
	return ktr_tally_row(subject->own_lines, (void *)(uintptr_t)line, NULL, NULL, 0, NULL);
}

static void charge(struct ktr_row *row, const struct ktr_sample *sample, bool is_self)
{
	row->sums[TOTAL] += sample->weight;
	row->sums[SELF] += is_self ? sample->weight : 0;
	row->squares += sample->squares;
}

static void add_sample(struct ktr_run *run, struct subject *subject,
		       const struct ktr_sample *sample)
{
	uint64_t address;
	bool is_self;

	if (!ktr_sample_address(sample, subject->function, &address, &is_self))
		return;
	const struct ktr_place *place = ktr_place_at(run, subject->function, address);
	const struct ktr_place *own = outermost(place);
	/* One line may be inlined in several places, which this table does not tell apart. */
	const char *key = place ? ktr_format(run, "%s:%u", place->file, place->line) : NULL;
	struct ktr_row *row =
		ktr_tally_row(subject->places, key, place ? place->inlined : NULL, NULL, 0, NULL);

	row->data = (void *)place;
	charge(row, sample, is_self);
	subject->total += sample->weight;
	subject->unplaced += place ? 0 : sample->weight;
	/* An inlined function has no address of its own to find its file by. */
	if (!subject->entry && subject->function->is_inlined)
		subject->entry = own;
	if (!own || !subject->entry || own->file != subject->entry->file || !own->line)
		return;
	charge(own_line(subject, own->line), sample, is_self);
	subject->first = own->line < subject->first ? own->line : subject->first;
	subject->last = own->line > subject->last ? own->line : subject->last;
}

static void put_weights(struct ktr_table *table, const struct subject *subject,
			const struct ktr_row *row)
{
	ktr_put_text(table, subject->label);
	ktr_put_share(table, row->sums[TOTAL], subject->total);
	ktr_put_number(table, row->sums[SELF]);
	ktr_table_variance(table, row->squares);
}

static void put_places(const struct state *state, const struct subject *subject)
{
	struct ktr_table *table = state->lines;

	for (const struct ktr_row *row = NULL; (row = ktr_tally_next(subject->places, row));) {
		const struct ktr_place *place = row->data;
		const char *text = place ? ktr_source_line(state->run, subject->function,
							   place->file, place->line)
					 : NULL;

		while (text && *text == ' ')
			text++;
		put_weights(table, subject, row);
		ktr_table_rank(table, subject->function->number);
		ktr_put_text(table, place ? ktr_show_place(state->run, place) : "[no line]");
		ktr_put_text(table, place ? place->file : NULL);
		ktr_put_number_if(table, place, place ? place->line : 0);
		ktr_put_text(table, place ? place->inlined : NULL);
		ktr_put_text(table, text);
	}
}

static bool is_near_weight(const struct subject *subject, uint32_t line)
{
	for (uint32_t near = line > CONTEXT ? line - CONTEXT : 1; near <= line + CONTEXT; near++)
		if (own_line(subject, near)->sums[TOTAL])
			return true;
	return false;
}

static void put_source(const struct state *state, const struct subject *subject)
{
	uint32_t line = subject->first > CONTEXT ? subject->first - CONTEXT : 1;

	if (!subject->last)
		return;
	if (line < subject->function->line && subject->function->line <= subject->first)
		line = subject->function->line;
	for (; line <= subject->last + CONTEXT; line++) {
		const char *text =
			ktr_source_line(state->run, subject->function, subject->entry->file, line);

		if (!text)
			return;
		if (!is_near_weight(subject, line))
			continue;
		put_weights(state->source, subject, own_line(subject, line));
		ktr_put_number(state->source, line);
		ktr_put_text(state->source, text);
		/* In most languages, this is where the function ends. */
		if (line >= subject->last && *text == '}')
			return;
	}
}

/* False if none of its weight has a line. */
static bool show_function(const struct state *state, const struct ktr_function *function)
{
	struct ktr_run *run = state->run;
	struct subject subject = {
		function,
		ktr_function_label(state->profile, function),
		.places = ktr_tally_new(run, NULL, false),
		.entry = outermost(ktr_place_at(run, function, function->address)),
		.own_lines = ktr_tally_new(run, NULL, false),
		.first = UINT32_MAX,
	};

	for (const struct ktr_sample *sample = NULL;
	     (sample = ktr_profile_next(state->profile, sample));)
		add_sample(run, &subject, sample);
	put_places(state, &subject);
	put_source(state, &subject);
	return subject.entry || subject.unplaced < subject.total;
}

static void make_tables(struct state *state, size_t functions)
{
	struct ktr_run *run = state->run;
	const struct ktr_column function = {"function", "OF", KTR_TEXT,
					    functions > 1 ? KTR_ONCE : KTR_HIDDEN};
	struct ktr_column lines[] = {
		function,
		{"total_ns", "TOTAL", KTR_DURATION, KTR_SORTS},
		{"percent", "%", KTR_PERCENT},
		{"self_ns", "SELF", KTR_DURATION},
		{"place", "LINE", KTR_TEXT, KTR_QUALIFIES},
		{"file", NULL, KTR_TEXT, KTR_HIDDEN | KTR_DETAIL},
		{"line", NULL, KTR_INTEGER, KTR_HIDDEN | KTR_DETAIL},
		{"inlined", "INLINED", KTR_TEXT, KTR_SPARSE},
		{"text", "SOURCE", KTR_TEXT, KTR_SPARSE},
		{0},
	};
	struct ktr_column source[] = {
		function,
		{"total_ns", "TOTAL", KTR_DURATION, KTR_SPARSE},
		{"percent", "%", KTR_PERCENT, KTR_SPARSE},
		{"self_ns", "SELF", KTR_DURATION, KTR_SPARSE | KTR_WIDE},
		{"line", "LINE", KTR_INTEGER, KTR_QUALIFIES},
		{"text", "SOURCE", KTR_TEXT},
		{0},
	};

	ktr_profile_columns(state->profile, lines);
	ktr_profile_columns(state->profile, source);
	state->lines = ktr_table_new(run, "lines",
				     ktr_format(run, "%s in %s, by line",
						ktr_profile_weight(state->profile)->title,
						ktr_argument(run)),
				     lines, NULL);
	state->source = ktr_table_new(run, "source", "Its source", source, NULL);
	ktr_table_fix_limit(state->source, 0);
	if (functions > 1)
		ktr_table_limit(state->lines, 0);
}

static void finish(struct ktr_run *run, void *context)
{
	struct state *state = context;
	const struct ktr_function *const *functions;
	size_t count = ktr_profile_find_code(run, state->profile, ktr_argument(run), &functions);
	bool has_lines = false;

	make_tables(state, count);
	for (size_t i = 0; i < count; i++)
		has_lines |= show_function(state, functions[i]);
	if (!has_lines)
		ktr_fail(
			run,
			"%s has no debug information for %s\n"
			"Build it with -g, or install its debug package. --annotate needs neither.",
			functions[0]->object, functions[0]->name);
}

KTR_PLUGIN(.name = "lines", .summary = "a function's time by source line and inlined function",
	   .argument = "FUNC", .record_with = "--profile", .state_size = sizeof(struct state),
	   .start = start, .finish = finish);
