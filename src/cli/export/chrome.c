/* The timeline for Perfetto's UI. */
#include "render/chrome.h"

#include "cli/export/export.h"
#include "session/terminal.h"
#include "views/describe.h"
#include "views/tracks/tracks.h"

int export_chrome(struct export_job *job, struct error *err)
{
	CLEANUP(analysis_free) struct analysis analysis = {job->stream, job->options};
	CLEANUP(trace_info_free) struct trace_info info = {0};
	struct chrome chrome;

	if (job->options.weight || job->options.by || job->options.invert)
		return fail_usage(err, "a timeline has no use for --weight, --by or --invert\n"
				       "They shape a .svg, .folded, .callgrind or .html file.");
	chrome_init(&chrome, &job->outlet, &analysis.arena);
	analysis.drawing = tracks_drawing(&chrome.sink);
	analysis.registry = job->registry;
	if (analysis_start(&analysis, err) || analysis_run(&analysis, err) ||
	    describe_trace(job->stream->source, &info, err))
		return -1;
	chrome_close(&chrome, &info);
	views_warn(&analysis.results, job->input);
	job->count = chrome.rows;
	if (!info.is_nanoseconds)
		say("the trace's clock counts ticks, and a viewer will show each as a nanosecond");
	return 0;
}
