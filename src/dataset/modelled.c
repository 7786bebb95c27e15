/*
 * The tables that the model makes. Each kind of span has a pass of its own, so its rows are the
 * same whichever other kinds are asked for. A pass stops whenever it has made some rows.
 */
#include <xxhash.h>

#include "dataset/maker.h"
#include "engine/run.h"
#include "model/sched/timeline.h"
#include "model/stacks/stacks.h"

#define ROWS_AT_ONCE 64

enum part {
	PART_SAMPLES,
	PART_INTERVALS,
	PART_TASKS,
	PART_LOSSES,
	PART_OF_FIRST_SPAN
};

struct modelling {
	struct scan *scan;
	struct ktr_run *run;
	struct map *stacks, *lives;
	uint64_t left_out;
};

struct known_stack {
	struct datum id, folded;
};

struct life {
	uint64_t first, last, events;
};

#define TASK_COLUMNS                \
	{"pid"}, {"tgid"},          \
	{                           \
		"comm", COLUMN_TEXT \
	}
#define TASK_CELLS(task)                                                        \
	datum_number((task)->pid), datum_number_if((task)->tgid, (task)->tgid), \
		datum_bytes((struct bytes){(task)->comm, (task)->comm_size})
/* These come last. */
#define STACK_COLUMNS                               \
	{"stack_id"},                               \
	{                                           \
		"stack", COLUMN_TEXT, COLUMN_HIDDEN \
	}

static const struct data_column span_columns[] = {
	{"kind", COLUMN_TEXT, 0, LOOKUP_KIND},
	{"name", COLUMN_TEXT},
	{"start_ns", COLUMN_TIME},
	{"duration_ns"},
	{"cpu"},
	TASK_COLUMNS,
	{"detail", COLUMN_TEXT},
	{"result"},
	{"bytes"},
	{"depth"},
	{"self_ns"},
	STACK_COLUMNS,
	{0},
};

static const struct data_column unpaired_columns[] = {
	{"kind", COLUMN_TEXT, 0, LOOKUP_KIND},
	{"name", COLUMN_TEXT},
	{"ts_ns", COLUMN_TIME},
	{"cpu"},
	TASK_COLUMNS,
	{0},
};

static const struct data_column interval_columns[] = {
	{"state", COLUMN_TEXT},
	{"start_ns", COLUMN_TIME},
	{"duration_ns"},
	{"cpu"},
	TASK_COLUMNS,
	{"sleep_state", COLUMN_TEXT},
	{"preempted", COLUMN_FLAG},
	{"cut", COLUMN_FLAG},
	{"waker_pid"},
	{"waker", COLUMN_TEXT},
	STACK_COLUMNS,
	{0},
};

static const struct data_column sample_columns[] = {
	{"ts_ns", COLUMN_TIME, 0, LOOKUP_TIME},
	{"cpu", COLUMN_INTEGER, 0, LOOKUP_CPU},
	TASK_COLUMNS,
	{"cpu_ns"},
	{"period"},
	{"function", COLUMN_TEXT},
	{"object", COLUMN_TEXT},
	STACK_COLUMNS,
	{0},
};

static const struct data_column frame_columns[] = {
	{"stack_id"},
	{"depth"},
	{"function", COLUMN_TEXT},
	{"object", COLUMN_TEXT},
	{"source_file", COLUMN_TEXT},
	{"line"},
	{"in_kernel", COLUMN_FLAG},
	{"inlined", COLUMN_FLAG},
	{0},
};

static const struct data_column task_columns[] = {
	TASK_COLUMNS,
	{"parent_pid"},
	{"first_ns", COLUMN_TIME},
	{"last_ns", COLUMN_TIME},
	{"events"},
	{"of_ktr", COLUMN_FLAG},
	{0},
};

static const struct data_column loss_columns[] = {
	{"cause", COLUMN_TEXT},
	{"start_ns", COLUMN_TIME},
	{"duration_ns"},
	{"cpu"},
	{"buffer", COLUMN_TEXT},
	{"lost"},
	{0},
};

static struct datum text_unless_empty(const char *text)
{
	return datum_text(text && *text ? text : NULL);
}

static void pause_if_due(struct scan *scan)
{
	scan->analysis.has_stopped |= scan->queue.count >= ROWS_AT_ONCE || scan->scratch.failed;
}

/* Of what its rows in `stacks` say, so that it is the same in every pass, file and host. */
static int64_t stack_id(const struct ktr_stack *stack)
{
	uint64_t hash = stack->is_cut;

	for (size_t i = 0; i < stack->depth; i++) {
		const struct ktr_function *frame = stack->frames[i];

		hash += (uint64_t)frame->line << 2 | frame->in_kernel << 1 | frame->is_inlined;
		hash = XXH3_64bits_withSeed(frame->name, strlen(frame->name), hash);
		hash = XXH3_64bits_withSeed(frame->object, strlen(frame->object), hash);
		hash = XXH3_64bits_withSeed(frame->file, strlen(frame->file), hash);
	}
	return (int64_t)(hash >> 1);
}

static void put_frames(struct modelling *modelling, const struct ktr_stack *stack, struct datum id)
{
	static const struct ktr_function cut = {"[cut]", "", "", ""};
	struct scan *scan = modelling->scan;

	if (!scan_wants(scan, TABLE_STACKS) || map_get(&scan->stacks_given, id.number))
		return;
	arena_require(&scan->analysis.arena, map_put(&scan->stacks_given, id.number, scan));
	for (size_t i = 0; i < stack->depth + !!stack->is_cut; i++) {
		const struct ktr_function *frame = i < stack->depth ? stack->frames[i] : &cut;

		SCAN_PUSH(scan, TABLE_STACKS, id, datum_number(i), datum_text(frame->name),
			  text_unless_empty(frame->object), text_unless_empty(frame->file),
			  datum_number_if(frame->line, frame->line), datum_number(frame->in_kernel),
			  datum_number(frame->is_inlined));
	}
}

static struct known_stack know_stack(struct modelling *modelling, const struct ktr_stack *stack)
{
	struct arena *arena = &modelling->scan->analysis.arena;
	struct buffer *folded = &modelling->scan->scratch;

	if (!stack)
		return (struct known_stack){0};
	struct known_stack *known =
		arena_map_at(arena, modelling->stacks, (uintptr_t)stack, sizeof(*known));

	if (likely(known->id.is_known))
		return *known;
	folded->size = 0;
	if (stack->is_cut)
		fold_frame(folded, "[cut]");
	for (size_t i = stack->depth; i--;)
		fold_frame(folded, stack->frames[i]->name);
	*known = (struct known_stack){datum_number(stack_id(stack)),
				      datum_text(arena_intern(arena, buffer_bytes(folded)))};
	put_frames(modelling, stack, known->id);
	return *known;
}

static const char *detail_of(const struct ktr_span *span)
{
	static const char *const operations[] = {[KTR_OPEN] = "open",
						 [KTR_READ] = "read",
						 [KTR_WRITE] = "write",
						 [KTR_SYNC] = "sync"};

	if (!strcmp(span->kind, "irq"))
		return span->is_threaded ? "threaded" : span->is_soft ? "soft" : "hard";
	return span->lock                         ? span->lock->kind
	       : span->io                         ? span->io->direction
	       : span->file                       ? operations[span->file->operation]
	       : span->call && span->call->caller ? span->call->caller->name
						  : NULL;
}

static struct datum result_of(const struct ktr_span *span)
{
	if (span->file)
		return datum_number_if(span->file->has_result, -(int64_t)span->file->error);
	return datum_number_if(!strcmp(span->kind, "syscall") || !strcmp(span->kind, "connect"),
			       span->result);
}

static void on_span(void *state, const struct ktr_span *span)
{
	struct modelling *modelling = state;
	struct scan *scan = modelling->scan;
	const struct ktr_call *call = span->call;
	uint64_t bytes = span->io ? span->io->bytes : span->file ? span->file->bytes : 0;
	struct known_stack stack = know_stack(modelling, span->stack);
	struct datum kind = datum_text(span->kind), name = datum_text(span->name);

	modelling->left_out += !span->is_paired && scan_wants(scan, TABLE_SPANS) &&
			       !scan_wants(scan, TABLE_UNPAIRED);
	if (span->is_paired)
		SCAN_PUSH(scan, TABLE_SPANS, kind, name, datum_number(span->start_ns),
			  datum_number(span->duration_ns), datum_number(span->cpu),
			  TASK_CELLS(span->task), datum_text(detail_of(span)), result_of(span),
			  datum_number_if(span->io || span->file, bytes),
			  datum_number_if(call, call ? call->depth : 0),
			  datum_number_if(call, call ? call->self_ns : 0), stack.id, stack.folded);
	else
		SCAN_PUSH(scan, TABLE_UNPAIRED, kind, name, datum_number(span->start_ns),
			  datum_number(span->cpu), TASK_CELLS(span->task));
	pause_if_due(scan);
}

static void on_interval(void *state, const struct ktr_interval *interval)
{
	static const char *const states[] = {
		[KTR_RUNNING] = "running", [KTR_RUNNABLE] = "runnable", [KTR_BLOCKED] = "blocked"};
	struct modelling *modelling = state;
	bool is_blocked = interval->state == KTR_BLOCKED;
	const struct ktr_task *waker = is_blocked ? interval->waker : NULL;

	if (!interval->is_selected || !interval->task->pid)
		return;
	modelling->left_out += !interval->is_known && scan_wants(modelling->scan, TABLE_INTERVALS);
	if (!interval->is_known || interval->duration_ns < ktr_min_duration(modelling->run))
		return;
	struct known_stack stack = know_stack(modelling, interval->stack);

	SCAN_PUSH(modelling->scan, TABLE_INTERVALS, datum_text(states[interval->state]),
		  datum_number(interval->start_ns), datum_number(interval->duration_ns),
		  datum_number(interval->cpu), TASK_CELLS(interval->task),
		  datum_text(is_blocked ? interval->sleep_state : NULL),
		  datum_number(interval->is_preemption),
		  datum_number(interval->open_at_start || interval->open_at_end),
		  datum_number_if(waker, waker ? waker->pid : 0),
		  datum_text(waker        ? waker->comm
			     : is_blocked ? interval->waker_irq
					  : NULL),
		  stack.id, stack.folded);
	pause_if_due(modelling->scan);
}

static void on_sample(void *state, const struct ktr_event *event)
{
	struct modelling *modelling = state;
	struct scan *scan = modelling->scan;
	uint64_t key[3];
	struct stack raw;

	if (!scan_takes_event(scan, &event->item, scan->state, key))
		return;
	const struct ktr_stack *frames = stacks_read(event, &raw);
	const struct ktr_function *top = ktr_stack_depth(frames) ? frames->frames[0] : NULL;
	struct known_stack stack = know_stack(modelling, frames);
	struct queued_row *row = SCAN_PUSH(
		scan, TABLE_SAMPLES, datum_number(event->item.ts), datum_number(event->item.cpu),
		TASK_CELLS(event->task), datum_number_if(raw.cpu_ns, raw.cpu_ns),
		datum_number(raw.period), datum_text(top ? top->name : NULL),
		text_unless_empty(top ? top->object : NULL), stack.id, stack.folded);

	if (row)
		memcpy(row->key, key, sizeof(key));
	pause_if_due(scan);
}

static void on_hole(void *state, const struct ktr_event *event)
{
	struct scan *scan = ((struct modelling *)state)->scan;
	const struct item *item = &event->item;
	const struct meta *meta = event->model->meta;
	bool is_pause = item->record.kind == RECORD_PAUSE,
	     is_loss = item->record.kind == RECORD_LOSS;

	if (item->type != ITEM_LOSS || !selects_item(&scan->stream.selector, item))
		return;
	uint64_t start = MIN(MAX(item->record.ts, scan->trace->start), item->ts);

	SCAN_PUSH(scan, TABLE_LOSSES,
		  datum_text(is_pause  ? pause_cause_name(item->record.cause)
			     : is_loss ? "loss"
				       : "damage"),
		  datum_number(start), datum_number(item->ts - start),
		  datum_number_if(!is_pause, item->cpu),
		  datum_text(!is_pause && item->buffer < meta->buffers.count
				     ? meta->buffers.items[item->buffer].name
				     : NULL),
		  datum_number_if(is_loss && item->record.lost, item->record.lost));
	pause_if_due(scan);
}

static void on_any_event(void *state, const struct ktr_event *event)
{
	const struct modelling *modelling = state;

	if (!selects_item(&modelling->scan->stream.selector, &event->item))
		return;
	struct life *life = arena_map_at(event->model->arena, modelling->lives, event->task->number,
					 sizeof(*life));

	*life = (struct life){life->events ? life->first : event->item.ts, event->item.ts,
			      life->events + 1};
}

static void put_task(const struct modelling *modelling, const struct ktr_task *task)
{
	struct scan *scan = modelling->scan;
	const struct life *life = map_get(modelling->lives, task->number) ?: &(struct life){0};

	if (task->pid && selects_task(&scan->stream.selector, task))
		SCAN_PUSH(scan, TABLE_TASKS, TASK_CELLS(task),
			  datum_number_if(task->parent, task->parent ? task->parent->pid : 0),
			  datum_number_if(life->events, life->first),
			  datum_number_if(life->events, life->last), datum_number(life->events),
			  datum_number(task_is_own(task, &scan->source->meta)));
}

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
	model_listen(model, format, on_sample, modelling);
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
		ktr_on_interval(run, on_interval);
	} else if (scan->part == PART_TASKS) {
		/* It sees deaths, by which a pid that is used again is told from its first owner.
		 */
		timeline_start(model);
		*arena_push(run->arena, &model->any_event) = (struct listener){on_any_event, state};
	} else if (scan->part == PART_LOSSES) {
		model_listen_for_holes(model, on_hole, state);
	} else {
		if (needs_stacks(scan, TABLE_SPANS))
			stacks_start(model);
		ktr_on_span(run, ktr_argument(run), on_span);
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

static bool is_pair(const char *span)
{
	const char *events, *flags;

	spans_describe(span, &events, &flags);
	return !events && strstr(span, "..");
}

/* ktr's kinds, those of plugins, and the pairs that were asked for. NULL past the last. */
static const char *span_at(const struct dataset *dataset, size_t index)
{
	if (index < SPAN_KINDS)
		return spans_kind_name(index);
	index -= SPAN_KINDS;
	array_each (entry, &dataset->registry->entries)
		if (entry->plugin->span && !index--)
			return entry->plugin->span;
	array_each (span, dataset->spans)
		if (is_pair(*span) && !index--)
			return *span;
	return NULL;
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
	       scan_allows(scan, LOOKUP_KIND, is_pair(span) ? "pair" : span);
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

void modelled_add_tables(struct dataset *dataset)
{
	static const struct row_maker maker = {start, next, NULL, free_repeats};

	schema_add_own_table(dataset, "spans", "calls, wakeups, system calls, I/O and other spans",
			     &maker, span_columns)
		->is_long = true;
	schema_add_own_table(dataset, "unpaired_spans", "spans that lack an end, or lost events",
			     &maker, unpaired_columns);
	schema_add_own_table(dataset, "intervals",
			     "when each thread ran, waited for a CPU or slept", &maker,
			     interval_columns)
		->is_long = true;
	schema_add_own_table(dataset, "samples", "CPU samples", &maker, sample_columns)->is_long =
		true;
	schema_add_own_table(dataset, "stacks", "the frames of each stack_id", &maker,
			     frame_columns);
	schema_add_own_table(dataset, "tasks", "each thread", &maker, task_columns);
	schema_add_own_table(dataset, "losses", "times in which events may be missing", &maker,
			     loss_columns);
}
