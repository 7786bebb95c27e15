/*
 * The analysis's arena is handed over with each period, and the plugins start again in an empty
 * one. The model has an arena of its own, which is replaced when dead tasks and old stacks fill it.
 */
#include "engine/periods.h"

#include <malloc.h>

#include "engine/binaries.h"
#include "engine/registry.h"
#include "engine/run.h"
#include "model/sched/timeline.h"
#include "profile/stack_sums.h"

/* Tables name the model's functions, so its memory stays for as long as any of its periods. */
struct model_memory {
	struct arena arena;
	unsigned users;
};

struct kept_period {
	struct period period;
	struct analysis analysis; /* as it was at the end, with the period's arena */
	struct model_memory *memory;
};

struct periods {
	struct analysis *analysis;
	const struct period_reader *reader;
	struct model_memory *memory;
	struct period current;
	uint64_t start, heap_at_start;
	bool is_renewed, has_stopped;
};

static void release(struct model_memory *memory)
{
	if (!memory || --memory->users)
		return;
	arena_free(&memory->arena);
	free(memory);
}

/* Both then leave by the same way. */
static void move_arena(struct arena *to, struct arena *from)
{
	*to = *from;
	*from = (struct arena){.err = to->err};
	memcpy(from->escape, to->escape, sizeof(jmp_buf));
}

static uint64_t heap_size(void)
{
	struct mallinfo2 heap = mallinfo2();

	return heap.uordblks + heap.hblkhd;
}

static void empty_all_sums(struct analysis *analysis)
{
	if (!analysis->profiles)
		return;
	analysis->profiles->labels = NULL;
	array_each (entry, &analysis->profiles->all_sums) {
		struct stack_sums *sums = *entry;

		sums->scale.unpaired = sums->scale.idle_ns = sums->scale.negative = 0;
		sums->scale.unsampled_ns = sums->scale.own = 0;
		sums->scale.others_ns = sums->scale.estimated_ns = 0;
		sums->first = sums->last = NULL;
		sums->total = sums->stackless = sums->cut = 0;
		sums->by_hash = arena_map(&analysis->arena);
	}
}

/* A plugin's state stays where it is, since the model's listeners point to it. */
static void restart_views(struct periods *periods)
{
	struct analysis *analysis = periods->analysis;

	analysis->results = (struct results){0};
	analysis->warned = NULL;
	empty_all_sums(analysis);
	array_each (entry, &analysis->runs) {
		struct ktr_run *run = *entry;
		const struct ktr_plugin *plugin = run->view.plugin;

		*run = (struct ktr_run){analysis,
					run->arena,
					run->model,
					run->view,
					run->state,
					{plugin->name},
					.is_restart = true,
					.producers = run->producers,
					.kept = run->kept,
					.kept_size = run->kept_size,
					.period_start = periods->current.from};
		plugin->start(run, memset(run->state, 0, plugin->state_size));
	}
}

static void start_model(struct periods *periods)
{
	struct analysis *analysis = periods->analysis;
	struct arena *arena = &analysis->arena;
	jmp_buf escape;

	analysis->stream->start = periods->current.from;
	memcpy(escape, arena->escape, sizeof(jmp_buf));
	int failed = analysis_start(analysis, arena->err);

	memcpy(arena->escape, escape, sizeof(jmp_buf));
	if (failed)
		arena_escape(arena);
	periods->memory = calloc(1, sizeof(*periods->memory));
	arena_require(arena, periods->memory);
	periods->memory->users = 1;
	move_arena(&periods->memory->arena, arena);
	analysis->model.arena = &periods->memory->arena;
	array_each (producer, &analysis->producers.runs)
		(*producer)->arena = analysis->model.arena;
	periods->heap_at_start = 0;
}

static void forget_tasks(struct stream *stream, struct arena *arena)
{
	struct meta *meta = &stream->source->meta;

	/* A task that has been renamed must not fall back on the name that the recorder noted. */
	map_each (slot, &stream->tasks.by_pid) {
		const struct ktr_task *task = slot->value;

		if (task->is_named && map_get(&meta->tasks, (uint32_t)task->pid))
			arena_require(arena, meta_set_task(meta, task->pid, task->tgid,
							   bytes_of(task->comm)));
	}
	tasks_free(&stream->tasks);
	stream->tasks = (struct tasks){.source = stream->source};
}

static void renew_model(struct periods *periods)
{
	struct analysis *analysis = periods->analysis;

	timeline_hand_over(&analysis->model);
	forget_tasks(analysis->stream, &analysis->arena);
	model_free(&analysis->model);
	release(take(periods->memory));
	memset(&analysis->runs, 0, sizeof(analysis->runs));
	analysis->profiles = NULL;
	start_model(periods);
}

/* A new model would not know of a hole that is open. */
static bool is_due_for_renewal(struct periods *periods)
{
	uint64_t heap = heap_size();

	if (!periods->heap_at_start || heap < periods->heap_at_start)
		periods->heap_at_start = heap;
	return heap - periods->heap_at_start >= periods->reader->growth_limit &&
	       !periods->analysis->model.open_holes;
}

static void finish_views(struct periods *periods)
{
	struct analysis *analysis = periods->analysis;
	struct stream *stream = analysis->stream;
	struct selector *selector = &stream->selector;
	struct census *census = &stream->source->census;

	analysis->model.now = MAX(analysis->model.now, periods->current.to);
	if (periods->current.is_last)
		model_finish(&analysis->model);
	else
		timeline_cut(&analysis->model);
	for (size_t i = 0; analysis->profiles && i < analysis->profiles->all_sums.count; i++) {
		const struct scale *scale = &analysis->profiles->all_sums.items[i]->scale;

		if (scale->flush)
			scale->flush(scale->flush_context);
	}
	/* Only now: the window would also rule out every span that began before it. */
	selector->from = periods->current.from;
	selector->to = periods->current.to;
	census->last_ts = MAX(census->last_ts, selector->to);
	array_each (run, &analysis->runs) {
		if (periods->is_renewed)
			ktr_note(*run,
				 "To bound its memory, ktr has just forgotten what was under way.");
		finish_view(*run);
	}
	selector->from = 0;
	selector->to = UINT64_MAX;
}

/* The sums go on into the next period, so this one keeps copies. */
static struct profiles *copy_profiles(struct analysis *analysis)
{
	if (!analysis->profiles)
		return NULL;
	struct profiles *copy = arena_new(&analysis->arena, struct profiles);

	*copy = *analysis->profiles;
	memset(&copy->all_sums, 0, sizeof(copy->all_sums));
	array_each (original, &analysis->profiles->all_sums) {
		struct stack_sums *sums = *arena_push(&analysis->arena, &copy->all_sums) =
			arena_new(&analysis->arena, struct stack_sums);

		*sums = **original;
		sums->profiles = copy;
	}
	return copy;
}

static struct period *keep_period(struct periods *periods)
{
	struct analysis *analysis = periods->analysis;
	struct profiles *profiles = copy_profiles(analysis);
	struct kept_period *kept = malloc(sizeof(*kept));

	arena_require(&analysis->arena, kept);
	*kept = (struct kept_period){periods->current, *analysis, periods->memory};
	move_arena(&kept->analysis.arena, &analysis->arena);
	kept->period.results = analysis->results;
	kept->period.since_start = kept->period.to - periods->start;
	kept->memory->users++;
	kept->analysis.model.arena = &kept->analysis.arena;
	kept->analysis.profiles = profiles;
	analysis->binaries = NULL; /* they are in the arena that the period has taken */
	if (profiles) {
		profiles->arena = &kept->analysis.arena;
		profiles->model = &kept->analysis.model;
		array_each (sums, &profiles->all_sums)
			(*sums)->scale.model = &kept->analysis.model;
	}
	return &kept->period;
}

/* Returns whether the model was replaced. */
static bool end_periods_before(struct periods *periods, uint64_t ts)
{
	const struct period_reader *reader = periods->reader;
	bool has_renewed = false;

	while (ts >= periods->current.to && !periods->has_stopped) {
		uint64_t end = periods->current.to;

		finish_views(periods);
		periods->has_stopped = !reader->on_period(reader->context, keep_period(periods));
		periods->current = (struct period){end, end + reader->length_ns};
		periods->is_renewed = is_due_for_renewal(periods);
		if (periods->is_renewed)
			renew_model(periods);
		has_renewed |= periods->is_renewed;
		restart_views(periods);
	}
	return has_renewed;
}

/* All that is older than the horizon has been taken by now, so periods end without events too. */
static bool before_read(void *context)
{
	struct periods *periods = context;
	uint64_t horizon = periods->analysis->stream->merge.horizon;

	if (horizon != UINT64_MAX) {
		end_periods_before(periods, horizon);
		meta_forget(periods->analysis->model.meta, horizon, periods->current.from);
	}
	if (!periods->has_stopped && periods->reader->before_read)
		periods->has_stopped = !periods->reader->before_read(periods->reader->context);
	return !periods->has_stopped;
}

static void take_item(struct periods *periods, struct item *item)
{
	struct analysis *analysis = periods->analysis;

	if (unlikely(item->ts >= periods->current.to) && end_periods_before(periods, item->ts) &&
	    item->type == ITEM_EVENT)
		arena_require(&analysis->arena, tasks_note(&analysis->stream->tasks, item));
	periods->current.events += item->type == ITEM_EVENT;
	if (unlikely(item->type == ITEM_LOSS) && item->record.kind != RECORD_PAUSE)
		periods->current.lost += MAX(item->record.lost, 1);
	model_take(&analysis->model, &(struct ktr_event){*item});
}

static int take_items(struct periods *periods, struct error *err)
{
	struct item item;
	int got = 0;

	while (!periods->has_stopped &&
	       (got = stream_next(periods->analysis->stream, &item, err)) > 0)
		take_item(periods, &item);
	return got;
}

static int read_periods(struct periods *periods, struct error *err)
{
	struct analysis *analysis = periods->analysis;

	analysis->arena.err = err;
	if (setjmp(analysis->arena.escape))
		return -1;
	start_model(periods);
	restart_views(periods);
	if (take_items(periods, err) < 0)
		return -1;
	uint64_t end = stream_end(analysis->stream);

	end_periods_before(periods, end ? end - 1 : 0);
	if (periods->has_stopped)
		return 0;
	periods->current.to = MAX(end, periods->current.from);
	periods->current.is_last = true;
	finish_views(periods);
	periods->reader->on_period(periods->reader->context, keep_period(periods));
	return 0;
}

int periods_run(struct analysis *analysis, const struct period_reader *reader, struct error *err)
{
	struct stream *stream = analysis->stream;
	const struct meta *meta = &stream->source->meta;

	if (merge_await_horizon(&stream->merge, err))
		return -1;
	uint64_t start = meta_get_number(meta, META_START);
	struct periods periods = {analysis, reader, .current = {start, start + reader->length_ns},
				  .start = start};

	if (!clock_is_nanoseconds(meta_clock(meta)))
		return fail_usage(err,
				  "the clock %s counts ticks, which make no periods\n"
				  "Leave -C out.",
				  meta_clock(meta));
	if (!start)
		return fail(err, "the trace does not say when it began");
	stream->has_started = true;
	selector_set_start(&stream->selector, start, true);
	stream->merge.before_read = before_read;
	stream->merge.context = &periods;

	int status = read_periods(&periods, err);

	stream->merge.before_read = NULL;
	stream->merge.context = NULL;
	model_free(&analysis->model);
	release(periods.memory);
	return status;
}

bool period_has_stacks(const struct period *period)
{
	const struct profiles *profiles =
		container_of(period, const struct kept_period, period)->analysis.profiles;

	return profiles && profiles->all_sums.count;
}

int period_callers(struct period *period, const char *function, struct results *results,
		   struct error *err)
{
	struct analysis *analysis = &container_of(period, struct kept_period, period)->analysis;
	struct arena *arena = &analysis->arena;
	const struct ktr_plugin *plugin = built_in_plugin_named("callers");
	struct ktr_run run = {
		analysis, arena,          &analysis->model,   {plugin, function},
		NULL,     {plugin->name}, .is_restart = true, .producers = &analysis->producers};

	arena->err = err;
	if (setjmp(arena->escape))
		return -1;
	/* Only a weight that was gathered can be asked for now. */
	analysis->options = (struct analysis_options){0};
	array_each (sums, &analysis->profiles->all_sums)
		if (!analysis->options.weight && ((*sums)->total || (*sums)->has_samples))
			analysis->options.weight = (*sums)->weight.name;
	if (!analysis->options.weight)
		return fail(err, "this period has no stacks");
	analysis->results = (struct results){0};
	run.state = arena_alloc(arena, plugin->state_size);
	plugin->start(&run, run.state);
	finish_view(&run);
	*results = analysis->results;
	return 0;
}

void period_free(struct period *period)
{
	if (!period)
		return;
	struct kept_period *kept = container_of(period, struct kept_period, period);

	binaries_free(kept->analysis.binaries);
	arena_free(&kept->analysis.arena);
	release(kept->memory);
	free(kept);
}
