#include <fnmatch.h>

#include "base/suggest.h"
#include "capture/probes/probes.h"
#include "cli/record/commands.h"
#include "engine/registry.h"
#include "session/terminal.h"
#include "tracefs/events.h"
#include "tracefs/functions.h"
#include "tracefs/ring.h"

struct request {
	bool with_fields; /* the settings */
	const struct tracedir *top;
	const char *glob; /* or NULL */
	struct buffer out;
};

static int add_fields(struct request *request, const char *name, struct error *err)
{
	CLEANUP(catalog_free) struct catalog catalog = {0};
	struct abi abi = {HOST_IS_BIG_ENDIAN, sizeof(long)};
	const struct format *format = events_load_format(request->top, name, abi, &catalog, err);

	if (!format)
		return -1;
	array_each (field, &format->fields)
		buffer_printf(&request->out, "    %-24s %s%s\n", field->name, field->type,
			      field->shape == FIELD_NUMBER || strchr(field->type, '[') ? "" : "[]");
	return 0;
}

static int list_events(struct request *request, struct error *err)
{
	CLEANUP(strings_free) struct strings names = {0};

	if (events_list(request->top, &names, err))
		return -1;
	array_each (name, &names) {
		if (request->glob && !event_name_matches(request->glob, *name))
			continue;
		buffer_printf(&request->out, "%s\n", *name);
		if (request->with_fields && add_fields(request, *name, err))
			return -1;
	}
	return request->out.size || !request->glob
		       ? 0
		       : events_fail_unmatched(&names, request->glob, err);
}

static int list_functions(struct request *request, struct error *err)
{
	CLEANUP(traceables_free) struct traceables functions = {0};
	CLEANUP(strings_free) struct strings lines = {0};
	struct function_pattern pattern;
	size_t count;

	if (traceables_load(request->top, &functions, err) ||
	    traceables_match(&functions, request->glob ? request->glob : "*", &pattern, &count,
			     err))
		return -1;
	array_each (function, &functions.all)
		if (function_pattern_matches(&pattern, function) &&
		    !strings_add(&lines, TEXT("%s%s%s", function->module,
					      *function->module ? ":" : "", function->name)))
			return fail_memory(err);
	strings_sort(&lines);
	array_each (line, &lines)
		if (line == lines.items || strcmp(line[0], line[-1]) != 0)
			buffer_printf(&request->out, "%s\n", *line);
	return 0;
}

static int add_matching(struct request *request, const struct strings *names, struct error *err)
{
	array_each (name, names)
		if (!request->glob || !fnmatch(request->glob, *name, 0))
			buffer_printf(&request->out, "%s\n", *name);
	return request->out.size || !request->glob ? 0
						   : fail(err, "none matches '%s'", request->glob);
}

static int list_tracers(struct request *request, struct error *err)
{
	CLEANUP(strings_free) struct strings names = {0};

	if (tracedir_read_words(request->top, "available_tracers", &names, err))
		return -1;
	strings_sort(&names);
	return add_matching(request, &names, err);
}

static int list_clocks(struct request *request, struct error *err)
{
	CLEANUP(strings_free) struct strings names = {0};

	return ring_list_clocks(request->top, &names, err) ? -1
							   : add_matching(request, &names, err);
}

static int list_plugins(struct request *request, struct error *err)
{
	CLEANUP(registry_free) struct registry registry = {0};

	if (registry_fill(&registry, &terminal_warnings, err))
		return -1;
	array_each (entry, &registry.entries)
		if (!request->glob || !fnmatch(request->glob, entry->plugin->name, 0))
			buffer_printf(&request->out, "%-12s %s%s%s\n", entry->plugin->name,
				      entry->plugin->summary ? entry->plugin->summary : "",
				      entry->path ? ", from " : "", entry->path ? entry->path : "");
	return request->out.size ? 0 : fail(err, "none matches '%s'", request->glob);
}

static int fill(struct request *request, const char *what, struct error *err)
{
	static const struct {
		const char *name;
		int (*list)(struct request *request, struct error *err);
		bool asks_kernel;
	} kinds[] = {
		{"events", list_events, true},       {"tracers", list_tracers, true},
		{"functions", list_functions, true}, {"clocks", list_clocks, true},
		{"plugins", list_plugins},
	};
	AUTO(tracedir_close) struct tracedir *top = NULL;
	struct suggest suggest = {.wanted = what};

	for (size_t i = 0; i < COUNT_OF(kinds); i++) {
		suggest_offer(&suggest, kinds[i].name);
		if (strcmp(what, kinds[i].name) != 0)
			continue;
		if (kinds[i].asks_kernel && !(top = tracedir_open_top(err)))
			return -1;
		request->top = top;
		return kinds[i].list(request, err);
	}
	if (!list_user_functions(what, request->glob, &request->out, err))
		return 0;
	if (strchr(what, '/') || !access(what, F_OK))
		return -1;
	return suggest.count ? suggest_hint(&suggest, err)
			     : error_hint(err, "For events of that name: ktr list events %s", what);
}

static int run(void *settings, const struct arguments *arguments, struct error *err)
{
	struct request *request = settings;

	if (arguments->count < 1 || arguments->count > 2)
		return fail_usage(err,
				  "list takes events, tracers, functions, clocks, plugins or a "
				  "program,\nthen at most one GLOB\nQuote a GLOB, so that the "
				  "shell leaves it alone.");
	if (request->with_fields && strcmp(arguments->words[0], "events") != 0)
		return fail_usage(err, "--fields is for events");
	request->glob = arguments->words[1];
	if (fill(request, arguments->words[0], err))
		return -1;
	if (request->out.failed)
		return fail_memory(err);
	if (fputs(buffer_text(&request->out), stdout) < 0)
		return fail_errno(err, "cannot write the output");
	return EXIT_DONE;
}

static void free_request(void *settings)
{
	buffer_free(&((struct request *)settings)->out);
}

static const struct flag flags[] = {
	{0, "fields", NULL, "also each event's fields, which filters can use", set_true,
	 offsetof(struct request, with_fields)},
	{0},
};

const struct command list_command = {
	.name = "list",
	.summary = "list events, tracers, functions, clocks or plugins",
	.usage = "events|tracers|functions|clocks|plugins|BINARY [GLOB]",
	.description = "Lists what can be recorded, one a line, in the form that options take it.\n"
		       "For a program or library, lists its functions and USDT probes.",
	.examples = "ktr list events sched\tThe scheduler's events.\n"
		    "ktr list events sched_switch --fields\tWhat a filter can test.\n"
		    "ktr list functions 'ext4:*read*'\tKernel functions, for -l, -g and --kprobe.\n"
		    "ktr list ./server 'parse_*'\tA program's functions, for --uprobe.\n"
		    "ktr list ./server %\tIts USDT probes, with their arguments.",
	.groups = (const struct flag_group[]){{"Options", flags}, {0}},
	.settings_size = sizeof(struct request),
	.run = run,
	.free_settings = free_request,
};
