/*
 * The passes that make the model's tables. Each kind of span has its own, so its rows are the same
 * whichever other kinds are asked for. A pass stops whenever it has made some rows.
 */
#include "dataset/model_rows.h"
#include "engine/run.h"
#include "model/pair_spec.h"
#include "model/sched/timeline.h"
#include "model/stacks/stacks.h"

enum part {
	PART_SAMPLES,
	PART_INTERVALS,
	PART_TASKS,
	PART_LOSSES,
	PART_OF_FIRST_SPAN
};

static bool has_stacks(const struct source *source)
{
	array_each (format, &source->meta.catalog.formats)
		if (census_of_kind(&source->foreseen, (*format)->id) &&
		    frames_origin(*format) != STACK_NONE && frames_origin(*format) != STACK_SAMPLE)
			return true;
	return false;
}

/* Stacks are dear, so they are read only for the columns that show them. */
static bool needs_stacks(const struct scan *scan, enum own_table table)
{
	size_t columns = scan->dataset->tables.items[table]->columns.count;

	return has_stacks(scan->source) &&
	       (scan_wants(scan, TABLE_STACKS) ||
		(scan_wants(scan, table) && scan->hints.columns >> (columns - 2) & 3));
}

static void start_samples(struct modelling *modelling, struct model *model)
{
	const struct format *format = model_format(model, "ktr:sample");
	bool *kinds = arena_alloc(model->arena, RECORD_LOSS * sizeof(*kinds));

	kinds[format->id] = true;
	stacks_follow_mappings(model);
	model_listen(model, format, put_sample, modelling);
	if (scan_narrow(modelling->scan, kinds, model->arena->err))
		arena_escape(model->arena);
}

static struct scan *scan_of(const struct ktr_run *run)
{
	return container_of(run->analysis, struct scan, analysis);
}

static void start_pass(struct ktr_run *run, void *state)
{
	struct scan *scan = scan_of(run);
	struct model *model = run->model;
	struct modelling *modelling = state;

	*modelling = (struct modelling){scan, run, arena_map(run->arena), arena_map(run->arena)};
	if (scan->part == PART_SAMPLES) {
		start_samples(modelling, model);
	} else if (scan->part == PART_INTERVALS) {
		if (needs_stacks(scan, TABLE_INTERVALS))
			stacks_start(model);
		ktr_on_interval(run, put_interval);
	} else if (scan->part == PART_TASKS) {
		/* It sees deaths, by which a pid that is used again is told from its first owner.
		 */
		timeline_start(model);
		*arena_push(run->arena, &model->any_event) =
			(struct listener){count_event_of_task, state};
	} else if (scan->part == PART_LOSSES) {
		model_listen_for_holes(model, put_loss, state);
	} else {
		if (needs_stacks(scan, TABLE_SPANS))
			stacks_start(model);
		ktr_on_span(run, ktr_argument(run), put_span);
	}
}

static void finish_pass(struct ktr_run *run, void *state)
{
	const struct modelling *modelling = state;

	if (modelling->scan->part == PART_TASKS)
		array_each (task, &modelling->scan->stream.tasks.all)
			put_task(modelling, *task);
	ktr_note_unpaired(run, modelling->left_out,
			  ktr_argument(run) ? ktr_format(run, "%s span", ktr_argument(run))
					    : "interval");
}

#define PASS(...)                                                           \
	(&(const struct ktr_plugin){.name = "sql",                          \
				    .state_size = sizeof(struct modelling), \
				    .start = start_pass,                    \
				    .finish = finish_pass,                  \
				    __VA_ARGS__})

static const struct ktr_need sample_needs[] = {{"ktr:sample"}, {0}};
static const struct ktr_need interval_needs[] = {{"sched:sched_switch"}, {0}};
static const struct ktr_plugin *const passes[] = {
	[PART_SAMPLES] = PASS(.needs = sample_needs),
	[PART_INTERVALS] = PASS(.needs = interval_needs),
	[PART_TASKS] = PASS(),
	[PART_LOSSES] = PASS(),
	[PART_OF_FIRST_SPAN] = PASS(.argument = "SPAN"),
};

/* ktr's kinds, those of plugins, and the pairs that were asked for. NULL past the last. */
static const char *span_at(const struct dataset *dataset, size_t index)
{
	if (index < SPAN_KINDS)
		return spans_kind_name(index);
	index -= SPAN_KINDS;
	array_each (entry, &dataset->registry->entries)
		for (size_t i = 0; plugin_span_kind(entry->plugin, i).name; i++)
			if (!index--)
				return plugin_span_kind(entry->plugin, i).name;
	array_each (span, dataset->spans)
		if (is_pair_spec(*span) && !index--)
			return *span;
	return NULL;
}

const char *model_span_kind(const struct dataset *dataset, size_t index)
{
	const char *span = span_at(dataset, index);

	return span && is_pair_spec(span) ? "pair" : span;
}

static bool is_wanted(const struct scan *scan, const char *span)
{
	static const enum own_table tables[] = {[PART_SAMPLES] = TABLE_SAMPLES,
						[PART_INTERVALS] = TABLE_INTERVALS,
						[PART_TASKS] = TABLE_TASKS,
						[PART_LOSSES] = TABLE_LOSSES};

	if (scan_wants(scan, TABLE_STACKS) && scan->part != PART_TASKS &&
	    scan->part != PART_LOSSES && (scan->part == PART_SAMPLES || has_stacks(scan->source)))
		return true;
	if (!span)
		return scan_wants(scan, tables[scan->part]);
	return (scan_wants(scan, TABLE_SPANS) || scan_wants(scan, TABLE_UNPAIRED)) &&
	       scan_allows(scan, LOOKUP_KIND,
			   model_span_kind(scan->dataset, scan->part - PART_OF_FIRST_SPAN));
}

static enum part_status start(struct scan *scan, struct error *err)
{
	const struct dataset *dataset = scan->dataset;
	struct analysis *analysis = &scan->analysis;
	bool is_of_spans = scan->part >= PART_OF_FIRST_SPAN;
	const char *span = is_of_spans ? span_at(dataset, scan->part - PART_OF_FIRST_SPAN) : NULL;
	struct view pass = {passes[MIN(scan->part, PART_OF_FIRST_SPAN)], span, .is_optional = true};

	if (is_of_spans && !span)
		return NO_MORE_PARTS;
	if (scan_borrow(scan, err))
		return PART_FAILED;
	if (!is_wanted(scan, span))
		return PART_IS_EMPTY;
	*analysis = (struct analysis){&scan->stream, .options.model = dataset->options.model,
				      .registry = dataset->registry};
	if (!(scan->state = calloc(1, sizeof(struct map))) || !array_add(&analysis->views, pass))
		return fail_memory(err);
	if (scan_open_stream(scan, err) || analysis_start(analysis, err))
		return PART_FAILED;
	if (!analysis->runs.count && scan->hints.restricted & 1U << LOOKUP_KIND)
		scan_note(scan, TEXT("The trace lacks the events that make %s spans.", span),
			  false);
	return analysis->runs.count ? PART_STARTED : PART_IS_EMPTY;
}

static int next(struct scan *scan, struct error *err)
{
	struct analysis *analysis = &scan->analysis;

	while (!scan_pop(scan)) {
		if (analysis->model.has_ended || scan->scratch.failed) {
			if (scan->part != PART_LOSSES)
				scan_note_results(scan, &analysis->results);
			return 0;
		}
		analysis->has_stopped = false;
		if (analysis_run(analysis, err))
			return -1;
	}
	return 1;
}

/* The state is what scan_takes_event() knows of samples. */
static void free_repeats(void *state)
{
	map_free_values(state);
	free(state);
}

const struct row_maker model_passes = {start, next, NULL, free_repeats};
