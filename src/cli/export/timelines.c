/* The exports that are made of tracks, and written as the trace is read. */
#include "cli/export/export.h"
#include "model/sched/timeline.h"
#include "render/chrome.h"
#include "render/perfetto/perfetto.h"
#include "session/terminal.h"
#include "views/describe.h"
#include "views/tracks/tracks.h"

static int draw(struct export_job *job, struct analysis *analysis, struct track_sink *sink,
		struct error *err)
{
	if (job->options.weight || job->options.by || job->options.invert)
		return fail_usage(err,
				  "a timeline has no use for --weight, --by or --invert\n"
				  "They shape a .svg, .folded, .callgrind, .pprof or .html file.");
	analysis->drawing = tracks_drawing(sink);
	analysis->registry = job->registry;
	if (analysis_start(analysis, err) || analysis_run(analysis, err))
		return -1;
	views_warn(&analysis->results, job->input);
	if (analysis->results.is_ticks)
		say("the trace's clock counts ticks, and a viewer will show each as a nanosecond");
	return 0;
}

int export_chrome(struct export_job *job, struct error *err)
{
	CLEANUP(analysis_free) struct analysis analysis = {job->stream, job->options};
	CLEANUP(trace_info_free) struct trace_info info = {0};
	struct chrome chrome;

	chrome_init(&chrome, &job->outlet, &analysis.arena);
	if (draw(job, &analysis, &chrome.sink, err) ||
	    describe_trace(job->stream->source, &info, err))
		return -1;
	chrome_close(&chrome, &info);
	job->count = chrome.rows;
	return 0;
}

/* Where Perfetto's picture of the scheduler is not what one would expect. */
static void explain_scheduler(const struct export_job *job, const struct analysis *analysis)
{
	const struct selector *selector = &job->stream->selector;

	if (!model_event_count(&analysis->model, "sched:sched_switch"))
		return;
	if (selector->asked->cpus.count || job->options.model.min_ns)
		say("--cpu and --min leave every switch in, since Perfetto makes threads' states of them");
	if (selector->by_task || !timeline_sees_all(&analysis->model))
		say("the file has only some tasks, and Perfetto will show the others' CPU time as idle");
}

int export_perfetto(struct export_job *job, struct error *err)
{
	CLEANUP(analysis_free) struct analysis analysis = {job->stream, job->options};
	CLEANUP(perfetto_free) struct perfetto perfetto = {0};
	const struct meta *meta = &job->stream->source->meta;

	perfetto_init(&perfetto, &job->outlet, &analysis.arena,
		      &(struct perfetto_heading){meta_get(meta, META_KERNEL),
						 meta_get(meta, META_ARCH),
						 meta_get(meta, META_PROFILE_EVENT)});
	if (draw(job, &analysis, &perfetto.sink, err))
		return -1;
	explain_scheduler(job, &analysis);
	job->count = perfetto.rows;
	return 0;
}
