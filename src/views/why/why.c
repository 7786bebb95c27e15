/* The later passes, which know when the spans are, and so remember only what they need. */
#include "views/why/findings.h"

#define DEFAULT_WAKERS 6
#define MOST_WAKERS 1000 /* each takes room on the stack */
#define MOST_DETOUR_PASSES 3

struct explaining {
	struct why *why;
	struct grove grove;
	struct explained **by_start;
	size_t count, first_open;
};

static const struct ktr_task *task_numbered(const struct model *model, uint32_t number)
{
	const struct tasks *tasks = &model->stream->tasks;

	return number < tasks->all.count ? tasks->all.items[number] : NULL;
}

/* A span of any length takes little memory, since it is explained piece by piece as it goes. */
static void advance(struct explaining *explaining, struct explained *one, bool is_final)
{
	struct model *model = explaining->grove.run->model;

	one->task = task_numbered(model, one->task_number);
	if (one->task)
		causes_add(&explaining->grove, one,
			   is_final ? one->end
				    : MIN(history_final_until(model, one->task), one->end));
}

static void on_event(void *context, const struct ktr_event *event)
{
	struct explaining *explaining = context;
	uint64_t keep_from = UINT64_MAX;

	for (size_t i = explaining->first_open; i < explaining->count; i++) {
		struct explained *one = explaining->by_start[i];

		if (one->start > event->model->now)
			break;
		if (one->done < one->end)
			advance(explaining, one, false);
		if (one->done < one->end) {
			keep_from = MIN(keep_from, one->done);
			continue;
		}
		explaining->by_start[i] = explaining->by_start[explaining->first_open];
		explaining->by_start[explaining->first_open++] = one;
	}
	history_keep_from(event->model, keep_from);
}

static void on_span(void *context, const struct ktr_span *span)
{
	struct explaining *explaining = context;
	struct contrast *contrast = &explaining->why->findings->contrast;
	bool is_slow = span->duration_ns >= contrast->slow_from;

	if (!span->is_paired || strcmp(span->name, contrast->name) != 0 ||
	    !why_considers(explaining->why, explaining->grove.run->model, span))
		return;
	if (is_slow || (span->duration_ns >= contrast->typical_from &&
			span->duration_ns <= contrast->typical_to &&
			contrast->typical_seen++ % contrast->stride == 0))
		causes_add_to_contrast(&explaining->grove, contrast,
				       is_slow ? GROUP_SLOW : GROUP_TYPICAL, span);
}

static int by_start(const void *left, const void *right)
{
	return COMPARE((*(struct explained *const *)left)->start,
		       (*(struct explained *const *)right)->start);
}

static void enlist(struct explaining *explaining, struct explained *one)
{
	one->task = NULL;
	one->done = one->start;
	one->root = (struct branch){0};
	explaining->by_start[explaining->count++] = one;
}

static void start(struct ktr_run *run, void *context)
{
	struct why *why = container_of(run->analysis, struct why, analysis);
	struct findings *findings = why->findings;
	struct explaining *explaining = context;
	uint64_t depth = why->question.depth;
	const struct ktr_plugin *producer =
		findings->span ? registry_producer_of(why->question.registry, findings->span)
			       : NULL;

	history_start(run->model, findings->trace);
	*explaining = (struct explaining){
		why,
		{run, &why->question, findings, findings->detour_count,
		 /* Another tool's pid filter does not say whose switches are missing. */
		 findings->trace.sees_all_tasks || model_has_pid_filter(run->model),
		 arena_map(run->arena), arena_map(run->arena)},
		arena_alloc(run->arena,
			    (findings->cases.count + findings->detour_count) * sizeof(void *)),
	};
	array_each (one, &findings->cases) {
		one->wakers_left = depth ? MIN(depth, MOST_WAKERS) : DEFAULT_WAKERS;
		one->whole_ns = one->end - one->start;
		enlist(explaining, one);
	}
	for (size_t i = 0; i < findings->detour_count; i++)
		enlist(explaining, &findings->detours[i]);
	qsort(explaining->by_start, explaining->count, sizeof(void *), by_start);
	*arena_push(run->arena, &run->model->any_event) = (struct listener){on_event, explaining};
	findings->contrast.root = (struct branch){0};
	findings->contrast.typical_seen = 0;
	memset(findings->contrast.members, 0, sizeof(findings->contrast.members));
	if (findings->contrast.slow_from)
		ktr_on_span(run, findings->span, on_span);
	/* It may name tasks, and every pass must number those alike. */
	if (producer)
		producers_start(run->producers, producer);
}

static void finish(struct ktr_run *run, void *context)
{
	struct explaining *explaining = context;
	struct findings *findings = explaining->why->findings;

	array_each (one, &findings->cases) {
		advance(explaining, one, true);
		if (!one->task)
			ktr_fail(run, "the trace changed while it was read");
		causes_settle(&one->root);
	}
	causes_settle(&findings->contrast.root);
	why_make_tables(run, explaining->why);
	if (explaining->why->question.depth > MOST_WAKERS)
		ktr_note(run, "Wakers are followed %d deep at most.", MOST_WAKERS);
}

static const struct ktr_plugin why_explaining = {.name = "why",
						 .argument = "SPAN",
						 .state_size = sizeof(struct explaining),
						 .start = start,
						 .finish = finish};

static int read_through(struct why *why, struct analysis *analysis, struct view view,
			struct source *source, struct error *err)
{
	static const struct selection all;
	const struct why_question *question = &why->question;

	analysis_free(analysis);
	stream_close(&why->stream);
	why->stream = (struct stream){0};
	*analysis = (struct analysis){.stream = &why->stream,
				      .options.model.min_ns = question->min_ns,
				      .registry = question->registry};
	if (!array_add(&analysis->views, view))
		return fail_memory(err);
	if (source_rewind(source, err) ||
	    stream_open(&why->stream, source, question->selection ? question->selection : &all,
			err))
		return -1;
	why->stream.merge.before_read = why->before_read;
	why->stream.merge.context = why->context;
	return analysis_start(analysis, err) || analysis_run(analysis, err) ? -1 : 0;
}

int why_answer(struct why *why, struct source *source, struct error *err)
{
	const char *span = why->question.span;
	const struct selection *selection = why->question.selection;

	if (!span && !meta_get(&source->meta, META_INCIDENT_SPAN))
		return fail_usage(err,
				  "name a span: the trace holds no incident of 'record --when'\n"
				  "For example: ktr why wakeup, ktr why call:FUNC, or ktr why "
				  "thread --pid PID");
	if (span && !strcmp(span, WHY_THREAD) &&
	    (!selection || selection->pids.count != 1 || !selection->pids.items[0]))
		return fail_usage(err, "'thread' needs one --pid, and takes --from and --to");
	span = span ? span : WHY_THREAD;
	if (read_through(why, &why->survey, (struct view){&why_survey, span}, source, err))
		return -1;
	for (size_t pass = 0, detours = SIZE_MAX;
	     pass <= MOST_DETOUR_PASSES && detours != why->findings->detour_count; pass++) {
		detours = why->findings->detour_count;
		if (read_through(why, &why->analysis, (struct view){&why_explaining, span}, source,
				 err))
			return -1;
	}
	return 0;
}

void why_free(struct why *why)
{
	analysis_free(&why->analysis);
	analysis_free(&why->survey);
	stream_close(&why->stream);
}
