/* Self and total weight by function, or by what --by says. A stack counts once in each total. */
#include <ktr/plugin.h>
#include <string.h>

enum {
	SELF,
	TOTAL,
	COUNT,
};

struct state {
	struct ktr_profile *profile;
};

/* What a table's rows stand for. */
enum subject {
	FUNCTIONS,
	OBJECTS,
	GROUPS,
};

static void start(struct ktr_run *run, void *context)
{
	((struct state *)context)->profile = ktr_profile_new(run, NULL);
}

/* Objects of one name in two folders stay two. A frame that is no code stands for itself. */
static const char *object_key(const struct ktr_function *function)
{
	return *function->path     ? function->path
	       : *function->object ? function->object
				   : function->name;
}

static void add_sample(const struct ktr_profile *profile, struct ktr_tally *tally,
		       enum subject subject, const struct ktr_sample *sample)
{
	size_t depth = subject == GROUPS ? 1 : ktr_stack_depth(sample->stack);

	for (size_t i = 0; i < depth; i++) {
		const struct ktr_function *function = ktr_stack_frame(sample->stack, i);
		const void *key = subject == FUNCTIONS ? (const void *)function
				  : subject == OBJECTS ? object_key(function)
						       : ktr_sample_group(profile, sample);
		struct ktr_row *row =
			ktr_tally_row(tally, key, NULL, sample->task, sample->cpu, sample->label);

		/* A row remembers the last sample that it counted, so recursion counts once. */
		if (row->data == sample)
			continue;
		row->data = (void *)sample;
		row->sums[TOTAL] += sample->weight;
		row->sums[SELF] += i ? 0 : sample->weight;
		row->sums[COUNT] += i ? 0 : sample->count;
		row->squares += i ? 0 : sample->squares;
	}
}

static void put_subject(struct ktr_table *table, const struct ktr_profile *profile,
			enum subject subject, const void *key)
{
	if (subject == FUNCTIONS) {
		ktr_put_text(table, ktr_function_label(profile, key));
		ktr_put_function(table, key, NULL);
		return;
	}
	const char *slash = subject == OBJECTS ? strrchr(key, '/') : NULL;
	const char *name = slash ? slash + 1 : key;

	ktr_put_text(table, key);
	ktr_put_function(
		table,
		&(struct ktr_function){name, subject == OBJECTS ? name : "", slash ? key : "", ""},
		NULL);
}

static void make_table(struct ktr_run *run, const struct ktr_profile *profile, const char *name,
		       enum subject subject, const char *by)
{
	const struct ktr_weight *weight = ktr_profile_weight(profile);
	bool is_calls = !strcmp(weight->name, "calls"), is_grouped = by && subject != OBJECTS;
	struct ktr_column columns[] = {
		{"self_ns", "SELF", KTR_DURATION, KTR_SORTS},
		{"self_percent", "%", KTR_PERCENT},
		{"total_ns", "TOTAL", KTR_DURATION, subject == GROUPS ? KTR_HIDDEN : 0},
		{"total_percent", "%", KTR_PERCENT, subject == GROUPS ? KTR_HIDDEN : 0},
		{is_calls ? "calls" : "samples", is_calls ? "CALLS" : "SAMPLES", KTR_COUNT,
		 KTR_WIDE},
		{"", NULL, KTR_GROUP},
		{"label", subject == OBJECTS ? "OBJECT" : "FUNCTION", KTR_TEXT,
		 KTR_DETAIL | (subject == GROUPS ? KTR_HIDDEN : 0)},
		KTR_FUNCTION_COLUMNS(subject == FUNCTIONS ? 0 : KTR_HIDDEN),
		{"inlined", "INLINED", KTR_FLAG, KTR_HIDDEN | KTR_DETAIL},
		{0},
	};
	struct ktr_tally *tally = ktr_tally_new(run, NULL, is_grouped);
	const char *title = ktr_format(run, "%s by %s%s", weight->title, by ? by : "function",
				       by && subject == FUNCTIONS ? " and function" : "");

	for (const struct ktr_sample *sample = NULL; (sample = ktr_profile_next(profile, sample));)
		add_sample(profile, tally, subject, sample);
	ktr_profile_columns(profile, columns);
	struct ktr_table *table = ktr_table_new(run, name, title, columns, tally);

	for (const struct ktr_row *row = NULL; (row = ktr_tally_next(tally, row));) {
		ktr_put_share(table, row->sums[SELF], ktr_profile_total(profile));
		ktr_put_share(table, row->sums[TOTAL], ktr_profile_total(profile));
		ktr_put_number(table, row->sums[COUNT]);
		ktr_put_group(table, row->group);
		ktr_table_variance(table, row->squares);
		put_subject(table, profile, subject, row->key);
		ktr_put_number(table, subject == FUNCTIONS &&
					      ((const struct ktr_function *)row->key)->is_inlined);
	}
}

static void finish(struct ktr_run *run, void *context)
{
	const struct ktr_profile *profile = ((struct state *)context)->profile;
	const char *by = ktr_grouping(run);
	enum subject subject = !by ? FUNCTIONS : !strcmp(by, "object") ? OBJECTS : GROUPS;

	make_table(run, profile, "profile", subject, by);
	if (subject == GROUPS)
		make_table(run, profile, "profile_functions", FUNCTIONS, by);
}

KTR_PLUGIN(.name = "profile", .summary = "self and total time by function, for any --weight",
	   .record_with = "--profile", .state_size = sizeof(struct state), .start = start,
	   .finish = finish,
	   .help = "self and total time by function, from samples or any other --weight",
	   .in_summary = KTR_SUMMARY_TOP);
