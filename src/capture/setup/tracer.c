#include "capture/setup/tracer.h"

#include <inttypes.h>

#include "base/suggest.h"
#include "capture/setup/osnoise.h"

/* An option's name and value, from NAME, noNAME or NAME=VALUE. */
struct option {
	char file[SHORT_TEXT_SIZE];
	const char *value;
};

static struct option parse_option(const char *text, const struct tracedir *top)
{
	const char *equals = strchr(text, '=');
	struct option option = {.value = equals ? equals + 1 : "1"};

	format_short_text(option.file, "options/%.*s", (int)strcspn(text, "="), text);
	if (!equals && starts_with(text, "no") && !tracedir_has(top, option.file)) {
		format_short_text(option.file, "options/%s", text + 2);
		option.value = "0";
	}
	return option;
}

static int fail_for_option(const char *text, const struct tracedir *dir, struct error *err)
{
	CLEANUP(strings_free) struct strings names = {0};
	struct suggest suggest = {.wanted = text};

	if (tracedir_list(dir, "options", &names, err))
		return -1;
	array_each (name, &names)
		suggest_offer(&suggest, *name);
	fail(err, "-O %s: this recording has no such option", text);
	return suggest_hint(&suggest, err);
}

/* A tracer's options are shared by all instances on most kernels, although each has the file. */
static int set_any_option(const struct instance *instance, const char *file, const char *value,
			  struct error *err)
{
	if (instance->is_borrowed)
		return journal_set(instance->journal, file, value, err);
	return journal_set_option(instance->journal, instance->dir, file, value, err);
}

int apply_trace_option(const char *text, struct instance *const *instances, size_t count,
		       const struct tracedir *top, struct error *err)
{
	struct option option = parse_option(text, top);
	bool found = false;

	for (size_t i = 0; i < count; i++) {
		if (!option.file[strlen("options/")] ||
		    !tracedir_has(instances[i]->dir, option.file))
			continue;
		found = true;
		if (set_any_option(instances[i], option.file, option.value, err))
			return -1;
	}
	return found ? 0 : fail_for_option(text, instances[0]->dir, err);
}

static bool is_given(const struct tracer *tracer, const char *file, const struct tracedir *top)
{
	array_each (text, &tracer->settings->options)
		if (!strcmp(parse_option(*text, top).file, file))
			return true;
	return false;
}

/* Those that change what is recorded must not depend on what someone left behind. */
static int set_tracer_options(const struct tracer *tracer, const struct instance *instance,
			      const struct tracedir *top, struct error *err)
{
	const char *const wanted[][3] = {
		{"function", "options/func-no-repeats", "0"},
		{"function", "options/func_stack_trace",
		 tracer->settings->stack_per_function ? "1" : "0"},
		{"function_graph", "options/sleep-time", "1"},
		{"function_graph", "options/funcgraph-irqs", "1"},
	};

	for (size_t i = 0; i < COUNT_OF(wanted); i++) {
		const char *file = wanted[i][1];

		if (!strcmp(tracer->name, wanted[i][0]) && tracedir_has(instance->dir, file) &&
		    !is_given(tracer, file, top) &&
		    set_any_option(instance, file, wanted[i][2], err))
			return -1;
	}
	return 0;
}

static bool reads_shared_settings(const struct tracedir *dir, const char *file)
{
	struct setting tracer;
	struct error ignored;

	return !tracedir_read_setting(dir, file, &tracer, &ignored) &&
	       strcmp(tracer.text, "nop") != 0 && strcmp(tracer.text, "function") != 0 &&
	       strcmp(tracer.text, "blk") != 0;
}

static int refuse_if_shared(const struct tracedir *top, struct error *err)
{
	CLEANUP(strings_free) struct strings instances = {0};
	const char *other = reads_shared_settings(top, "current_tracer") ? "the top level" : NULL;

	if (tracedir_list(top, "instances", &instances, err))
		return -1;
	array_each (name, &instances)
		if (reads_shared_settings(top, TEXT("instances/%s/current_tracer", *name)))
			other = *name;
	if (!other)
		return 0;
	return fail(err,
		    "another graph or latency tracer is running, in %s\nThe kernel shares -g, "
		    "--max-graph-depth, --threshold and -O between all of them,\nso one "
		    "would change what the other records. Wait for it to end.",
		    other);
}

/* Reads the functions of a graph list, without the names of their modules. */
static int read_graph_list(const struct tracedir *top, const char *file, struct strings *names,
			   struct error *err)
{
	CLEANUP(strings_free) struct strings words = {0};

	if (tracedir_has(top, file) && tracedir_read_words(top, file, &words, err))
		return -1;
	array_each (word, &words)
		if (**word != '[' && !strings_add(names, *word))
			return fail_memory(err);
	return 0;
}

static int replace_graph_list(struct journal *journal, const struct tracedir *top, const char *file,
			      const struct strings *before, const struct strings *wanted,
			      struct error *err)
{
	if (!before->count && !wanted->count)
		return 0;
	array_each (name, before)
		if (journal_will_append(journal, file, *name, err))
			return -1;
	if (journal_will_write(journal, file, "", err) || tracedir_write(top, file, "", err))
		return -1;
	array_each (name, wanted)
		if (tracedir_append(top, file, *name, err))
			return -1;
	return 0;
}

static bool is_zero(const struct tracedir *top, const char *file)
{
	struct error ignored;
	uint64_t value;

	return tracedir_read_number(top, file, &value, &ignored) || !value;
}

static int set_shared_number(struct journal *journal, const struct tracedir *top, const char *file,
			     uint64_t value, struct error *err)
{
	if (!value && is_zero(top, file))
		return 0;
	return journal_set(journal, file, TEXT("%" PRIu64, value), err);
}

static bool has_graph_option(const struct tracer *tracer)
{
	array_each (option, &tracer->settings->options)
		if (strstr(*option, "graph") || strstr(*option, "sleep-time"))
			return true;
	return false;
}

static int set_graph_settings(const struct tracer *tracer, struct journal *journal,
			      const struct tracedir *top, struct error *err)
{
	const struct tracer_settings *settings = tracer->settings;
	CLEANUP(strings_free) struct strings roots = {0}, barred = {0};

	if (read_graph_list(top, "set_graph_function", &roots, err) ||
	    read_graph_list(top, "set_graph_notrace", &barred, err))
		return -1;
	bool ours_are_plain = !tracer->roots.count && !settings->max_depth &&
			      !settings->threshold_ns && !has_graph_option(tracer);
	bool theirs_are_plain = !roots.count && !barred.count && is_zero(top, "max_graph_depth") &&
				is_zero(top, "tracing_thresh") &&
				!is_zero(top, "options/sleep-time");

	if (ours_are_plain && theirs_are_plain)
		return 0;
	if (refuse_if_shared(top, err) ||
	    replace_graph_list(journal, top, "set_graph_function", &roots, &tracer->roots, err) ||
	    replace_graph_list(journal, top, "set_graph_notrace", &barred, &(struct strings){0},
			       err) ||
	    set_shared_number(journal, top, "max_graph_depth", settings->max_depth, err))
		return -1;
	return set_shared_number(journal, top, "tracing_thresh", settings->threshold_ns / NS_PER_US,
				 err);
}

static int set_shared_settings(const struct tracer *tracer, struct journal *journal,
			       const struct tracedir *top, struct error *err)
{
	uint64_t threshold = tracer->settings->threshold_ns / NS_PER_US;

	if (!strcmp(tracer->name, "function_graph"))
		return set_graph_settings(tracer, journal, top, err);
	if (!strcmp(tracer->name, "function") || !strcmp(tracer->name, "timerlat") ||
	    (!threshold && is_zero(top, "tracing_thresh")))
		return 0;
	if (refuse_if_shared(top, err))
		return -1;
	return set_shared_number(journal, top, "tracing_thresh", threshold, err);
}

static int set_filter(const struct instance *instance, const char *file,
		      const struct strings *words, struct error *err)
{
	array_each (word, words)
		if (instance_add(instance, file, *word, err))
			return -1;
	return 0;
}

int tracer_prepare(const struct tracer *tracer, const struct instance *instance,
		   const struct tracedir *top, struct error *err)
{
	struct setting worst;
	if (set_shared_settings(tracer, instance->journal, top, err) ||
	    (tracer->anchor && instance_add(instance, "set_ftrace_filter", tracer->anchor, err)) ||
	    set_filter(instance, "set_ftrace_filter", &tracer->only, err) ||
	    set_filter(instance, "set_ftrace_notrace", &tracer->never, err) ||
	    set_tracer_options(tracer, instance, top, err) ||
	    (tracer_measures_noise(tracer->name) && osnoise_prepare(tracer, instance, top, err)))
		return -1;
	if (!tracer_keeps_worst_case(tracer) || !instance->is_borrowed)
		return 0;
	if (tracedir_read_setting(top, "tracing_max_latency", &worst, err))
		return -1;
	return journal_will_write(instance->journal, "tracing_max_latency", worst.text, err);
}

int tracer_start(const struct tracer *tracer, const struct instance *instance, struct error *err)
{
	if (!instance_set(instance, "current_tracer", tracer->name, err))
		return osnoise_set_priority(tracer->name, &tracer->settings->priority, err);
	if (err->code == EBUSY)
		error_hint(err, "Another program is using this tracer, or is reading the trace "
				"buffer. Wait for it to end.");
	return error_context(err, "cannot start the %s tracer", tracer->name);
}
