#include "views/tracks/unknowns.h"

#include "model/sched/timeline.h"

/* By pid, since passes that read other events number the tasks differently. */
struct unknown_start {
	uint64_t ts;
	int32_t pid;
	enum ktr_state state;
};

static int compare_starts(const void *left, const void *right)
{
	const struct unknown_start *a = left, *b = right;

	return COMPARE(a->ts, b->ts) ?: COMPARE(a->pid, b->pid) ?: COMPARE(a->state, b->state);
}

static void on_interval(void *context, const struct ktr_interval *interval)
{
	struct analysis *pass = context;
	struct unknowns *found = pass->drawing.sink;

	if (unlikely(!interval->is_known))
		arena_require(&pass->arena,
			      array_add(&found->starts, (struct unknown_start){interval->start_ns,
									       interval->task->pid,
									       interval->state}));
}

static void start_pass(struct analysis *pass)
{
	timeline_listen(&pass->model, KTR_STATE_BIT(KTR_RUNNABLE) | KTR_STATE_BIT(KTR_BLOCKED),
			on_interval, pass);
}

static int read_through(struct unknowns *unknowns, const struct stream *later, struct error *err)
{
	CLEANUP(stream_close) struct stream stream = {0};
	CLEANUP(analysis_free)
	struct analysis pass = {&stream, .drawing = {start_pass, .sink = unknowns}};

	if (stream_open(&stream, later->source, later->selector.asked, err))
		return -1;
	stream.merge.before_read = later->merge.before_read;
	stream.merge.context = later->merge.context;
	return analysis_start(&pass, err) ?: analysis_run(&pass, err);
}

int unknowns_find(struct unknowns *unknowns, const struct stream *stream, struct error *err)
{
	if (read_through(unknowns, stream, err))
		return -1;
	array_sort(&unknowns->starts, compare_starts);
	return source_rewind(stream->source, err);
}

bool unknowns_include(const struct unknowns *unknowns, const struct ktr_task *task,
		      enum ktr_state state, uint64_t start)
{
	return unlikely(unknowns->starts.count) &&
	       bsearch(&(struct unknown_start){start, task->pid, state}, unknowns->starts.items,
		       unknowns->starts.count, sizeof(struct unknown_start), compare_starts);
}

void unknowns_free(struct unknowns *unknowns)
{
	array_free(&unknowns->starts);
}
