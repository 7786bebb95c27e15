/* The columns of the tables that the model makes, and a row of each. */
#include "dataset/model_rows.h"

#include <xxhash.h>

#include "model/stacks/stacks.h"

#define ROWS_AT_ONCE 64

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

void put_span(void *state, const struct ktr_span *span)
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

void put_interval(void *state, const struct ktr_interval *interval)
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

void put_sample(void *state, const struct ktr_event *event)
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

void put_loss(void *state, const struct ktr_event *event)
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

void count_event_of_task(void *state, const struct ktr_event *event)
{
	const struct modelling *modelling = state;

	if (!selects_item(&modelling->scan->stream.selector, &event->item))
		return;
	struct life *life = arena_map_at(event->model->arena, modelling->lives, event->task->number,
					 sizeof(*life));

	*life = (struct life){life->events ? life->first : event->item.ts, event->item.ts,
			      life->events + 1};
}

void put_task(const struct modelling *modelling, const struct ktr_task *task)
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

void model_add_tables(struct dataset *dataset)
{
	schema_add_own_table(dataset, "spans", "calls, wakeups, system calls, I/O and other spans",
			     &model_passes, span_columns)
		->is_long = true;
	schema_add_own_table(dataset, "unpaired_spans", "spans that lack an end, or lost events",
			     &model_passes, unpaired_columns);
	schema_add_own_table(dataset, "intervals",
			     "when each thread ran, waited for a CPU or slept", &model_passes,
			     interval_columns)
		->is_long = true;
	schema_add_own_table(dataset, "samples", "CPU samples", &model_passes, sample_columns)
		->is_long = true;
	schema_add_own_table(dataset, "stacks", "the frames of each stack_id", &model_passes,
			     frame_columns);
	schema_add_own_table(dataset, "tasks", "each thread", &model_passes, task_columns);
	schema_add_own_table(dataset, "losses", "times in which events may be missing",
			     &model_passes, loss_columns);
}
