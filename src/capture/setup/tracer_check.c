/* All that can be known to be wrong with a tracer's settings before anything is changed. */
#include "capture/setup/tracer.h"

#include <tracefs.h>

#include "base/suggest.h"
#include "capture/setup/osnoise.h"
#include "tracefs/functions.h"
#include "tracefs/modules.h"
#include "tracefs/switches.h"

static bool is_named(const struct tracer *tracer, const char *name)
{
	return tracer->name && !strcmp(tracer->name, name);
}

bool tracer_follows_tasks(const struct tracer *tracer)
{
	return is_named(tracer, "function") || is_named(tracer, "function_graph");
}

bool tracer_keeps_worst_case(const struct tracer *tracer)
{
	return tracer->name &&
	       (starts_with(tracer->name, "wakeup") || ends_with(tracer->name, "off"));
}

bool tracer_stops_at_threshold(const struct tracer *tracer)
{
	return is_named(tracer, "timerlat") && tracer->settings->threshold_ns;
}

bool tracer_runs_in(const char *name, const struct tracedir *dir)
{
	return !strcmp(name, "nop") || tracefs_tracer_available(dir->path, name);
}

static const char *config_option_of(const char *name)
{
	static const char *const known[][2] = {
		{"function", "FUNCTION_TRACER"},  {"function_graph", "FUNCTION_GRAPH_TRACER"},
		{"wakeup", "SCHED_TRACER"},       {"wakeup_rt", "SCHED_TRACER"},
		{"wakeup_dl", "SCHED_TRACER"},    {"irqsoff", "IRQSOFF_TRACER"},
		{"preemptoff", "PREEMPT_TRACER"}, {"preemptirqsoff", "PREEMPT_TRACER"},
		{"hwlat", "HWLAT_TRACER"},        {"osnoise", "OSNOISE_TRACER"},
		{"timerlat", "TIMERLAT_TRACER"},  {"blk", "BLK_DEV_IO_TRACE"},
		{"mmiotrace", "MMIOTRACE"},       {"branch", "BRANCH_TRACER"},
	};

	for (size_t i = 0; i < COUNT_OF(known); i++)
		if (!strcmp(known[i][0], name))
			return known[i][1];
	return NULL;
}

static int check_name(const char *name, const struct tracedir *top, struct error *err)
{
	CLEANUP(strings_free) struct strings names = {0};
	struct suggest suggest = {.wanted = name};

	if (tracedir_read_words(top, "available_tracers", &names, err))
		return -1;
	if (strings_contain(&names, name))
		return 0;
	fail(err, "this kernel has no tracer '%s'", name);
	if (config_option_of(name))
		return error_hint(err, "It must be built with CONFIG_%s.", config_option_of(name));
	if (!name[strspn(name, "0123456789,")])
		return error_hint(err, "-p names a tracer. For a process, use -P %s.", name);
	array_each (other, &names)
		suggest_offer(&suggest, *other);
	suggest_hint(&suggest, err);
	return error_hint(err, "'ktr list tracers' shows those that it has.");
}

static int check_combination(const struct tracer *tracer, struct error *err)
{
	const struct tracer_settings *settings = tracer->settings;
	bool is_graph = is_named(tracer, "function_graph");

	if (!is_graph && (settings->roots.count || settings->max_depth))
		return fail_usage(err, "-g and --max-graph-depth are for -p function_graph");
	if (settings->stack_per_function && !is_named(tracer, "function"))
		return fail_usage(err, "--func-stack is for -p function, with -l");
	if (settings->threshold_ns && (!tracer->name || is_named(tracer, "function")))
		return fail_usage(err,
				  "--threshold is for -p function_graph and the latency tracers");
	if (settings->threshold_ns % NS_PER_US)
		return fail_usage(err, "--threshold takes whole microseconds, as the kernel does");
	if (!tracer->name && (settings->only.count || settings->never.count))
		return fail_usage(err,
				  "-l and -n need a tracer: add -p function or -p function_graph");
	return 0;
}

/* set_graph_function knows nothing of modules, so it gets their functions by name. */
static bool add_names(const struct traceables *functions, const struct function_pattern *pattern,
		      struct strings *words)
{
	array_each (function, &functions->all)
		if (function_pattern_matches(pattern, function) &&
		    !strings_add(words, function->name))
			return false;
	return true;
}

/* MODULE:GLOB may be a slip, where the kernel's own spelling is meant as it stands. */
static bool is_awaited(const char *text, const struct function_pattern *pattern)
{
	return module_is_absent(pattern->module) &&
	       (strstr(text, ":mod:") || module_is_installed(pattern->module));
}

/*
 * If the module turns out to have no such function, the kernel is left with an empty filter, and
 * traces everything. So the filter also gets one that does not run while there is a recording.
 */
static int choose_anchor(struct tracer *tracer, const struct traceables *functions,
			 struct error *err)
{
	static const char *const idle[] = {"kernel_halt", "kernel_power_off", "kernel_restart"};

	for (size_t i = 0; !tracer->anchor && i < COUNT_OF(idle); i++)
		if (traceables_have(functions, idle[i]))
			tracer->anchor = idle[i];
	return tracer->anchor ? 0 : fail(err, "on this kernel, -l needs its modules to be loaded");
}

static int await_module(struct tracer *tracer, const struct traceables *functions,
			const char *module, const struct strings *words, struct error *err)
{
	if (words == &tracer->roots)
		return fail(
			err,
			"the module %s is not loaded, and the kernel cannot keep a -g for later\n"
			"Load it first, or use: -p function_graph -l :mod:%s",
			module, module);
	if (!strings_contain(&tracer->awaited, module) && !strings_add(&tracer->awaited, module))
		return fail_memory(err);
	return words == &tracer->only ? choose_anchor(tracer, functions, err) : 0;
}

static int translate(struct tracer *tracer, const struct traceables *functions,
		     const struct strings *asked, struct strings *words, size_t *total,
		     struct error *err)
{
	bool for_graph = words == &tracer->roots;
	CLEANUP(strings_free) struct strings texts = {0};
	struct function_pattern pattern;
	size_t count;

	array_each (list, asked) {
		size_t before = texts.count;

		if (!strings_split(&texts, *list, ", "))
			return fail_memory(err);
		if (texts.count == before)
			return fail_usage(err, "-l, -n and -g need the name of a function");
	}
	array_each (text, &texts) {
		if (traceables_match(functions, *text, &pattern, &count, err) &&
		    (err->is_usage || !is_awaited(*text, &pattern) ||
		     await_module(tracer, functions, pattern.module, words, err)))
			return -1;
		const char *word = *pattern.module ? TEXT("%s:mod:%s", pattern.name, pattern.module)
						   : pattern.name;

		*total += count;
		if (*pattern.module && for_graph ? !add_names(functions, &pattern, words)
						 : !strings_add(words, word))
			return fail_memory(err);
	}
	return 0;
}

static int refuse_stacks(const char *why, struct error *err)
{
	return fail_usage(err,
			  "--func-stack %s\nA stack at every kernel function can slow the "
			  "machine until it no longer responds.\nName a few with -l.",
			  why);
}

static int check_functions(struct tracer *tracer, const struct tracedir *top, struct error *err)
{
	const struct tracer_settings *settings = tracer->settings;
	CLEANUP(traceables_free) struct traceables functions = {0};
	size_t chosen = 0, others = 0;

	if (settings->stack_per_function && !settings->only.count)
		return refuse_stacks("needs a filter", err);
	if (!settings->only.count && !settings->never.count && !settings->roots.count)
		return tracer_follows_tasks(tracer) ? traceables_check_access(top, err) : 0;
	if (traceables_load(top, &functions, err) ||
	    translate(tracer, &functions, &settings->only, &tracer->only, &chosen, err) ||
	    translate(tracer, &functions, &settings->never, &tracer->never, &others, err) ||
	    translate(tracer, &functions, &settings->roots, &tracer->roots, &others, err))
		return -1;
	if (settings->stack_per_function && chosen > functions.all.count / 2)
		return refuse_stacks("needs a filter that leaves most functions out", err);
	return 0;
}

static int check_options(const struct strings *options, struct error *err)
{
	array_each (option, options) {
		if (starts_with(*option, "func_stack_trace"))
			return fail_usage(err, "-O %s: use --func-stack, which checks the filter",
					  *option);
		if (starts_with(*option, "copy_trace_marker"))
			return fail_usage(err,
					  "-O %s: use -e print, which lets no program's mark fail",
					  *option);
		if (strchr(*option, '/'))
			return fail_usage(err, "-O %s: that is not the name of an option", *option);
	}
	return 0;
}

int tracer_check(struct tracer *tracer, const struct plan *plan, const struct tracedir *top,
		 struct error *err)
{
	const struct tracer_settings *settings = tracer->settings = &plan->tracer;

	tracer->cpus = &plan->cpus;
	tracer->name = settings->name;
	if (!tracer->name && (settings->roots.count || settings->only.count))
		tracer->name =
			settings->roots.count || settings->max_depth || settings->threshold_ns
				? "function_graph"
				: "function";
	if (is_named(tracer, "nop"))
		tracer->name = NULL;
	if (check_options(&settings->options, err) ||
	    (tracer->name && check_name(tracer->name, top, err)) ||
	    check_combination(tracer, err) || osnoise_check(tracer, err) ||
	    (tracer_follows_tasks(tracer) && switches_allow_functions(err)))
		return -1;
	return check_functions(tracer, top, err);
}

void tracer_free(struct tracer *tracer)
{
	strings_free(&tracer->only);
	strings_free(&tracer->never);
	strings_free(&tracer->roots);
	strings_free(&tracer->awaited);
}
