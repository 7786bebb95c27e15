/* The candidates for each kind of value. */
#include <ctype.h>
#include <glob.h>
#include <pwd.h>

#include "base/io.h"
#include "capture/perf/counters.h"
#include "cli/complete/complete.h"
#include "cli/export/export.h"
#include "config.h"
#include "engine/registry.h"
#include "model/spans.h"
#include "tracefs/tracedir.h"

/* What comes before the last separator stays as it is. */
static bool go_past(struct completion *completion, const char *separator)
{
	const char *before = completion->part;

	for (const char *at; (at = strstr(completion->part, separator));)
		completion->part = at + strlen(separator);
	return completion->part != before;
}

static void offer_files(struct completion *completion)
{
	completion->action = "files";
}

static void offer_folders(struct completion *completion)
{
	completion->action = "folders";
}

/* Paths would drown the words that may stand in their place. */
static void offer_binaries(struct completion *completion)
{
	if (*completion->part && !completion->lines.count)
		offer_files(completion);
}

static void offer_event_list(struct completion *completion)
{
	go_past(completion, ",");
	offer(completion, "all", NULL);
	offer_events(completion);
}

static void offer_function_list(struct completion *completion)
{
	if (!completion->trace)
		go_past(completion, ",");
	offer_functions(completion);
}

static void offer_span_kinds(struct completion *completion)
{
	CLEANUP(registry_free) struct registry registry = {0};
	struct error ignored;

	for (size_t kind = 0; kind < SPAN_KINDS; kind++)
		offer(completion, spans_kind_name(kind), NULL);
	registry_fill(&registry, NULL, &ignored);
	array_each (entry, &registry.entries)
		for (size_t i = 0; plugin_span_kind(entry->plugin, i).name; i++)
			offer(completion, plugin_span_kind(entry->plugin, i).name, NULL);
}

static void offer_spans(struct completion *completion)
{
	if (starts_with(completion->part, "call:")) {
		completion->part += strlen("call:");
		offer_functions(completion);
		return;
	}
	if (!go_past(completion, ".."))
		offer_span_kinds(completion);
	if (!completion->lines.count)
		offer_events(completion);
	/* `why` may have a FILE in its place. */
	if (!completion->lines.count && completion->trace)
		offer_files(completion);
}

static void offer_weights(struct completion *completion)
{
	if (HAVE_READER && starts_with(completion->part, "critical:")) {
		completion->part += strlen("critical:");
		offer_span_kinds(completion);
		return;
	}
	offer_choices(completion, "cpu|offcpu|offwake|wall|critical|calls|locks|allocations|leaks");
	if (!completion->lines.count)
		offer_events(completion);
}

static void offer_keys(struct completion *completion)
{
	go_past(completion, ",");
	offer_choices(completion, "pid|tgid|comm|cgroup|cpu|object");
}

static void offer_plugins(struct completion *completion)
{
	CLEANUP(registry_free) struct registry registry = {0};
	struct error ignored;

	registry_fill(&registry, NULL, &ignored);
	array_each (entry, &registry.entries)
		offer(completion, entry->plugin->name, entry->plugin->summary);
}

static void offer_export_formats(struct completion *completion)
{
	for (size_t i = 0; HAVE_READER && export_format_name(i); i++)
		offer(completion, export_format_name(i), NULL);
}

static void offer_counters(struct completion *completion)
{
	go_past(completion, ",");
	for (size_t i = 0; counter_at(i); i++)
		offer(completion, counter_at(i)->name, NULL);
}

static void offer_users(struct completion *completion)
{
	for (const struct passwd *user; (user = getpwent());)
		offer(completion, user->pw_name, NULL);
	endpwent();
}

static void offer_processes(struct completion *completion)
{
	glob_t found;

	go_past(completion, ",");
	if (completion->trace || glob("/proc/[0-9]*/comm", GLOB_NOSORT, NULL, &found))
		return;
	for (size_t i = 0; i < found.gl_pathc; i++) {
		CLEANUP(buffer_free) struct buffer name = {0};
		const char *pid = found.gl_pathv[i] + strlen("/proc/");

		if (read_file(found.gl_pathv[i], &name) || !name.size)
			continue;
		name.size--;
		offer(completion, TEXT("%.*s", (int)strcspn(pid, "/"), pid), buffer_text(&name));
	}
	globfree(&found);
}

static const struct {
	const char *kinds; /* each between bars */
	void (*offer)(struct completion *completion);
} sources[] = {
	{"|FILE|FILE...|QUERY|FILE.so|FILE.svg|OUT|OLD|NEW|", offer_files},
	{"|DIR|", offer_folders},
	{"|BINARY|", offer_binaries},
	{"|EVENT|EVENTS|events|", offer_event_list},
	{"|FUNC|functions|kprobe|", offer_function_list},
	{"|uprobe|", offer_user_probes},
	{"|TRACER|tracers|", offer_tracers},
	{"|CLOCK|clocks|", offer_clocks},
	{"|INSTANCE|", offer_instances},
	{"|OPTION|", offer_ftrace_options},
	{"|SPAN|CONDITION|", offer_spans},
	{"|WEIGHT|", offer_weights},
	{"|KEY,...|", offer_keys},
	{"|NAME[=VALUE]|run|plugins|", offer_plugins},
	{"|FORMAT|", offer_export_formats},
	{"|COUNTER|COUNTERS|", offer_counters},
	{"|USER|", offer_users},
	{"|PID,...|", offer_processes},
};

static void offer_kind(struct completion *completion, const char *kind)
{
	for (size_t i = 0; i < COUNT_OF(sources); i++)
		if (strstr(sources[i].kinds, TEXT("|%s|", kind)))
			sources[i].offer(completion);
}

void offer_values(struct completion *completion, const char *kind)
{
	CLEANUP(strings_free) struct strings choices = {0};

	strings_split(&choices, kind, "|");
	array_each (choice, &choices) {
		if (choices.count == 1 || isupper((unsigned char)**choice))
			offer_kind(completion, *choice);
		else
			offer(completion, *choice, NULL);
	}
}
