/* The first pass: which spans to explain, and what counts as slow and as typical. */
#include "base/patterns.h"
#include "model/sched/timeline.h"
#include "model/timers.h"
#include "views/why/findings.h"

#define FEWEST_TO_CONTRAST 10
#define ENOUGH_TYPICAL 10000
/* An event takes no time, so it is explained by what led up to it. */
#define BEFORE_EVENT_NS (100 * NS_PER_MS)

struct survey {
	struct why *why;
	struct findings *findings;
	struct ktr_run *run;
	struct ktr_tally *names;
	bool has_minor_spans, saw_major;
	/* A thread's interval, or an incident. */
	bool has_thread, is_incident;
	int32_t pid;
	const struct ktr_task *thread;
	uint64_t exit_time;
	struct explained interval;
};

/* Such a wait is for something to happen. */
static bool is_signal(const struct ktr_lock *lock)
{
	static const char *const kinds[] = {"condvar", "join", "barrier", "park", NULL};

	return matches_any(lock->verdict ? lock->verdict->kind : lock->kind, kinds);
}

bool why_considers(const struct why *why, const struct model *model, const struct ktr_span *span)
{
	if (span_is_hidden(model, span) && why->question.span)
		return false;
	if (why->question.is_digest && span->lock && is_signal(span->lock))
		return false;
	return !why->findings->keeps_to_command || model_covers(model, span->task);
}

static struct explained case_of(struct ktr_run *run, const struct ktr_span *span)
{
	const struct ktr_io *io = span->io;

	return (struct explained){
		span->kind,
		span->name,
		io ? ktr_format(run, "a %s of %s, one of %u in flight", io->direction,
				show_size(io->bytes).text, io->depth)
		   : NULL,
		span_finisher(span)->number,
		span->cpu,
		span->start_ns,
		span->start_ns + span->duration_ns,
		.is_of_goroutine = span_is_of_goroutine(span),
	};
}

static bool ranks_above(const struct explained *one, bool starts_at_the_time, uint64_t duration_ns)
{
	return starts_at_the_time != one->starts_at_the_time ? starts_at_the_time
							     : duration_ns > one->end - one->start;
}

/* Spans come as they end, so one that is most of this one is here already. */
static void drop_repeats(struct findings *findings, const struct ktr_span *span)
{
	size_t kept = 0;

	array_each (one, &findings->cases)
		if (one->task_number != span_finisher(span)->number ||
		    one->start < span->start_ns || one->end - one->start <= span->duration_ns / 2)
			findings->cases.items[kept++] = *one;
	findings->cases.count = kept;
}

static void offer(struct survey *survey, const struct ktr_span *span, bool starts_at_the_time)
{
	struct findings *findings = survey->findings;
	size_t most = MAX(survey->why->question.count, 1), place = findings->cases.count;

	while (place && ranks_above(&findings->cases.items[place - 1], starts_at_the_time,
				    span->duration_ns))
		place--;
	if (place == most)
		return;
	if (findings->cases.count < most)
		arena_push(survey->run->arena, &findings->cases);
	struct explained *cases = findings->cases.items;

	memmove(cases + place + 1, cases + place,
		(findings->cases.count - place - 1) * sizeof(*cases));
	cases[place] = case_of(survey->run, span);
	cases[place].starts_at_the_time = starts_at_the_time;
}

static void offer_if_at(struct survey *survey, const struct ktr_span *span, const struct moment *at)
{
	const struct model *model = survey->run->model;
	uint64_t time = moment_time(at, model->stream->start,
				    clock_is_nanoseconds(meta_clock(model->meta)));

	if (span->start_ns <= time + at->slack &&
	    span->start_ns + span->duration_ns + at->slack >= time)
		offer(survey, span, span->start_ns + at->slack >= time);
}

/*
 * An ordinary task is promised no punctual wakeup, and a join is no contention. Both are long, and
 * would hide the spans that are asked about.
 */
static bool yields_to_others(struct survey *survey, const struct ktr_span *span)
{
	struct findings *findings = survey->findings;
	bool is_minor =
		span->lock ? is_signal(span->lock) : strcmp(span->name, REAL_TIME_TIMER) != 0;

	if (!is_minor && !survey->saw_major) {
		findings->has_left_minor_out = findings->cases.count;
		findings->cases.count = 0;
	}
	survey->saw_major |= !is_minor;
	findings->has_left_minor_out |= survey->saw_major && is_minor;
	return survey->saw_major && is_minor;
}

static void on_span(void *context, const struct ktr_span *span)
{
	struct survey *survey = context;

	if (!why_considers(survey->why, survey->run->model, span)) {
		survey->findings->has_left_others_out |= survey->findings->keeps_to_command;
		return;
	}
	ktr_tally_span(survey->names, span->name, NULL, span);
	survey->findings->unpaired += !span->is_paired;
	if (!span->is_paired || (survey->has_minor_spans && yields_to_others(survey, span)))
		return;
	if (survey->is_incident) {
		if (ktr_task_pid(span->task) == survey->pid &&
		    span->start_ns == survey->interval.start)
			offer(survey, span, true);
	} else if (survey->why->question.at.is_set) {
		offer_if_at(survey, span, &survey->why->question.at);
	} else {
		if (survey->why->question.is_digest && (span->call || !strcmp(span->kind, "mark")))
			drop_repeats(survey->findings, span);
		offer(survey, span, false);
	}
}

/* Of several tasks that had the pid, the first that lives in the interval. */
static void look_for_thread(void *context, const struct ktr_event *event)
{
	struct survey *survey = context;
	struct model *model = event->model;
	struct explained *interval = &survey->interval;

	if (!survey->is_incident && !survey->thread) {
		interval->start = MAX(model->stream->selector.from, model->stream->start);
		interval->end = model->stream->selector.to;
	}
	if (survey->thread && model->now > interval->start)
		return;
	if (!map_get(&model->stream->tasks.by_pid, (uint32_t)survey->pid))
		return;
	survey->thread = model_task(model, survey->pid, 0);
	interval->task_number = survey->thread->number;
	if (survey->thread->parent)
		interval->start = MAX(interval->start, model->now);
}

static void note_exit(void *context, struct ktr_task *task)
{
	struct survey *survey = context;

	if (task == survey->thread)
		survey->exit_time = timeline_exit_time(task);
}

static void read_incident(struct survey *survey, const struct meta *meta)
{
	const char *span = meta_get(meta, META_INCIDENT_SPAN);
	uint64_t start = meta_get_number(meta, META_INCIDENT_START);
	uint64_t end = meta_get_number(meta, META_INCIDENT_END);
	struct error ignored;

	survey->has_thread = survey->is_incident = true;
	survey->pid = meta_get_number(meta, META_INCIDENT_PID);
	survey->interval.start = start < end ? start : end - MIN(end, BEFORE_EVENT_NS);
	survey->interval.end = end;
	survey->interval.remark = ktr_format(survey->run, start < end ? "%s" : "up to %s", span);
	/* Without the plugin that made the span, its time can still be explained. */
	if (start < end && !registry_check_span(survey->why->question.registry, span, &ignored))
		survey->findings->span = span;
}

/* The scheduler's events may cover the machine, while the recording is about a command. */
static bool keeps_to_command(const struct model *model, const char *span)
{
	return model_has_pid_filter(model) && timeline_sees_all(model) &&
	       !model->stream->selector.by_task &&
	       (!strcmp(span, "wakeup") || !strcmp(span, "runqueue") || !strcmp(span, "offcpu") ||
		starts_with(span, "timer:") || !strcmp(span, "timer"));
}

static void start(struct ktr_run *run, void *context)
{
	struct why *why = container_of(run->analysis, struct why, survey);
	struct findings *findings = why->findings = arena_new(run->arena, struct findings);
	struct survey *survey = context;
	const char *span = why->question.span;

	*survey = (struct survey){why, findings, run, ktr_tally_new(run, NULL, false),
				  .interval.kind = WHY_THREAD};
	/* Tasks are numbered as they appear, so every pass must meet the same events. */
	if (stream_want(run->model->stream, NULL, WANTED_FROM_START, run->arena->err))
		arena_escape(run->arena);
	timeline_start(run->model);
	if (!span) {
		read_incident(survey, run->model->meta);
	} else if (!strcmp(span, WHY_THREAD)) {
		survey->has_thread = true;
		survey->pid = why->question.selection->pids.items[0];
	} else {
		findings->span = span;
		findings->keeps_to_command = keeps_to_command(run->model, span);
		survey->has_minor_spans = (!strcmp(span, "timer") || !strcmp(span, "lock")) &&
					  !why->question.at.is_set;
	}
	if (findings->span)
		ktr_on_span(run, findings->span, on_span);
	model_at_retirement(run->model, note_exit, survey);
	if (survey->has_thread)
		*arena_push(run->arena, &run->model->any_event) =
			(struct listener){look_for_thread, survey};
}

static void add_interval(struct survey *survey)
{
	const struct stream *stream = survey->run->model->stream;
	struct explained *interval = &survey->interval;

	if (!survey->thread)
		ktr_fail(survey->run,
			 "the trace has no events of thread %d\n'ktr report --sched' lists those "
			 "that it has.",
			 survey->pid);
	/* An incident's span keeps its length, even if the file has only the end of it. */
	if (!survey->findings->span)
		interval->start = MAX(interval->start, stream->start);
	interval->end = MIN(MIN(interval->end, stream_end(stream)), survey->exit_time);
	if (interval->start >= interval->end)
		ktr_fail(survey->run,
			 "the trace has none of thread %d's life in that interval\n"
			 "A time from the trace's start takes a plus: --from +2s.",
			 survey->pid);
	*arena_push(survey->run->arena, &survey->findings->cases) = *interval;
}

static __attribute__((noreturn)) void refuse(const struct survey *survey)
{
	const struct findings *findings = survey->findings;

	if (survey->why->question.at.is_set)
		ktr_fail(survey->run,
			 "no whole span of %s is under way at that time\n"
			 "'ktr report --hist %s' gives the times of the longest.",
			 findings->span, findings->span);
	if (findings->unpaired)
		ktr_fail(survey->run,
			 "every span of %s is cut by an end of the trace, by lost events or by a "
			 "missing end\nExplain an interval: ktr why thread --pid PID",
			 findings->span);
	ktr_fail(survey->run,
		 "the trace has no span of %s, or none is selected\n"
		 "'ktr report --summary' shows what it has.",
		 findings->span);
}

/* A percentile is within 1%, so each bound leaves that much room. */
static void bound_groups(struct contrast *contrast, const struct ktr_stats *stats)
{
	uint64_t low = ktr_stats_percentile(stats, 250), high = ktr_stats_percentile(stats, 750);
	uint64_t rare = ktr_stats_percentile(stats, 990), most = ktr_stats_percentile(stats, 1000);

	contrast->count = ktr_stats_count(stats);
	contrast->median_ns = ktr_stats_percentile(stats, 500);
	contrast->typical_from = low - low / 100;
	contrast->typical_to = high + high / 100;
	contrast->slow_from = MIN(rare + rare / 100 + 1, most - most / 50);
	contrast->stride = contrast->count / 2 / ENOUGH_TYPICAL + 1;
	/* A quarter or more may be as slow as the slowest. */
	if (contrast->slow_from <= contrast->typical_to)
		contrast->typical_to = contrast->median_ns + contrast->median_ns / 100;
	if (contrast->count < FEWEST_TO_CONTRAST || contrast->slow_from <= contrast->typical_to)
		contrast->slow_from = 0;
}

/* Without its exit, a handler would seem to run for ever. */
static bool has_irq_exits(const struct ktr_run *run)
{
	uint64_t exits = ktr_event_count(run, "i[rp]*:*_exit");

	return exits && ktr_event_count(run, "i[rp]*:*_entry") <= exits + exits / 16 + 64;
}

static void finish(struct ktr_run *run, void *context)
{
	struct survey *survey = context;
	struct findings *findings = survey->findings;

	if (!findings->cases.count && survey->has_thread)
		add_interval(survey);
	if (!findings->cases.count)
		refuse(survey);
	findings->trace =
		(struct history_options){trace_has(run->model, "sched:sched_switch", true),
					 timeline_sees_all(run->model), has_irq_exits(run)};
	findings->has_lost_spans = findings->unpaired && run->model->last_hole_end;
	findings->contrast.name = findings->cases.items[0].name;
	if (!findings->contrast.name)
		return;
	const struct ktr_stats *stats =
		ktr_tally_row(survey->names, findings->contrast.name, NULL, NULL, 0, NULL)->stats;

	bound_groups(&findings->contrast, stats);
	if (findings->contrast.slow_from)
		findings->trace.reach_ns = ktr_stats_percentile(stats, 1000);
}

const struct ktr_plugin why_survey = {
	.name = "why",
	.argument = "SPAN",
	.record_with = "--why -e START -e END",
	.state_size = sizeof(struct survey),
	.start = start,
	.finish = finish,
};
