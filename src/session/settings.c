/* From the flags as they were given to a plan: checks, defaults, and the analyses' events. */
#include "session/recording.h"

#include "capture/setup/targets.h"
#include "session/output_file.h"
#include "session/terminal.h"
#include "views/why/why.h"

static const char *tracer_that_writes(const char *event)
{
	return starts_with(event, "ftrace:") && tracer_measures_noise(event + strlen("ftrace:"))
		       ? event + strlen("ftrace:")
		       : NULL;
}

static int need_tracer(struct plan *plan, const char *name, struct error *err)
{
	if (plan->tracer.name && strcmp(plan->tracer.name, name) != 0)
		return fail_usage(err, "a recording has one tracer, and this needs both %s and %s",
				  plan->tracer.name, name);
	plan->tracer.name = name;
	plan->tracer.is_for_analysis = true;
	return 0;
}

int plan_add_needs(struct plan *plan, const struct ktr_plugin *plugin, struct error *err)
{
	bool has_any = false;

	for (const struct ktr_need *need = plugin->needs; need && need->event; need++) {
		struct event_need wanted = {
			.name = need->event,
			.filter = need->filter,
			.optional = need->flags & KTR_OPTIONAL,
			.machine_wide = need->flags & KTR_MACHINE_WIDE,
			.wants_stack = need->flags & KTR_WITH_STACK ||
				       (need->flags & KTR_WITH_STACK_IF_32_BIT &&
					targets_have_32_bit(plan)),
			.analysis = plugin->name,
			.is_alternative = need->flags & KTR_ALTERNATIVE,
		};

		const char *tracer = tracer_that_writes(need->event);

		if (need->flags & KTR_READ_ONLY)
			continue;
		if (tracer && need_tracer(plan, tracer, err))
			return -1;
		if (!tracer && !plan_need(plan, &wanted))
			return fail_memory(err);
		has_any = true;
	}
	if (has_any)
		return 0;
	return fail_usage(err, "the analysis %s names no events to record\nRecord with %s.",
			  plugin->name, plugin->record_with ? plugin->record_with : "-e");
}

static int add_analyses(struct recording_settings *settings, struct error *err)
{
	struct registry *registry = &settings->registry;
	const struct ktr_plugin *plugin;

	if (!settings->analyses.count && !settings->plugin_files.count)
		return 0;
	if (registry_fill(registry, &terminal_warnings, err))
		return -1;
	array_each (path, &settings->plugin_files)
		if (!(plugin = registry_load(registry, *path, err)) ||
		    plan_add_needs(&settings->plan, plugin, err))
			return -1;
	array_each (name, &settings->analyses)
		if (!(plugin = registry_find(registry, *name, err)) ||
		    plan_add_needs(&settings->plan, plugin, err))
			return -1;
	return 0;
}

int recording_add_analysis(struct recording_settings *settings, const char *name, struct error *err)
{
	if (strings_contain(&settings->analyses, name))
		return 0;
	const struct ktr_plugin *plugin;

	if (registry_fill(&settings->registry, &terminal_warnings, err) ||
	    !(plugin = registry_find(&settings->registry, name, err)))
		return -1;
	if (!strings_add(&settings->analyses, name))
		return fail_memory(err);
	return plan_add_needs(&settings->plan, plugin, err);
}

bool recording_lacks_what(const struct recording_settings *settings)
{
	return plan_is_empty(&settings->plan) && !settings->why && !settings->analyses.count &&
	       !settings->plugin_files.count;
}

static void warn_of_unseen_syscalls(const struct plan *plan)
{
	array_each (choice, &plan->choices) {
		const char *asked = choice->patterns;

		if (choice->excludes ||
		    !(starts_with(asked, "syscalls") || strstr(asked, ",syscalls") ||
		      strstr(asked, "sys_enter_") || strstr(asked, "sys_exit_")))
			continue;
		if (!plan_covers_machine(plan) && targets_have_32_bit(plan))
			warn(&terminal_warnings,
			     "the kernel has no syscalls:* events for a 32-bit program\n"
			     "Record its calls with --syscalls, or -e raw_syscalls.");
		return;
	}
}

/* A copy of `whole`, for the caller to free, that ends with COMMAND's first word. */
static char **command_line_without_arguments(char **whole, char *const *command)
{
	size_t count = 0;

	while (whole[count] && whole[count++] != *command)
		;
	char **line = calloc(count + 2, sizeof(*line));

	if (!line)
		return NULL;
	memcpy(line, whole, count * sizeof(*line));
	line[count] = whole[count] ? ARGUMENTS_LEFT_OUT : NULL;
	return line;
}

static int check_probe_selection(const struct plan *plan, struct error *err)
{
	array_each (filter, &plan->probes.filters)
		if (!filter->probe)
			return fail_usage(
				err, "-f must follow the -e, --uprobe or --kprobe that it is for");
	if (plan->probes.min_ns && !plan_has_probes(plan))
		return fail_usage(
			err,
			"--min is for the calls of --uprobe and --kprobe\n"
			"For function_graph, use --threshold; for other spans, 'ktr report --min'.");
	return 0;
}

int recording_settle(struct recording_settings *settings, char **command, char **command_line,
		     struct error *err)
{
	struct plan *plan = &settings->plan;
	bool is_default = !settings->has_no_default && recording_lacks_what(settings);

	plan->command = command && *command ? command : NULL;
	if (plan->command && !settings->stores_arguments &&
	    !(settings->shortened_line = command_line_without_arguments(command_line, command)))
		return fail_memory(err);
	plan->command_line = settings->shortened_line ? settings->shortened_line : command_line;
	if (!settings->output)
		settings->output = DEFAULT_RECORDING;
	plan->output_to_stderr = is_standard_output(settings->output);
	if (plan->all_tasks && plan_names_tasks(plan))
		return fail_usage(err, "-a is the whole machine and %s is some processes: give one",
				  plan_naming_flag(plan));
	if (check_probe_selection(plan, err))
		return -1;
	if (plan->user && !plan->command)
		return fail_usage(err, "--user says who runs COMMAND, and there is none");
	if (is_default && (!strings_add(&settings->analyses, "sched") ||
			   !strings_add(&settings->analyses, "offcpu")))
		return fail_memory(err);
	if (!plan->perf.profile_hz && (is_default || settings->why || plan->perf.profile_event))
		plan->perf.profile_hz = DEFAULT_PROFILE_HZ;
	plan->perf.has_budget = is_default;
	plan->watches_cgroups = settings->why;
	warn_of_unseen_syscalls(plan);
	if (settings->why && plan_add_needs(plan, &why_recording, err))
		return -1;
	if (add_analyses(settings, err))
		return -1;
	if (tracer_measures_noise(plan->tracer.name) && plan->recorder_priority &&
	    !plan->tracer.priority.text)
		warn(&terminal_warnings,
		     "--priority is that of ktr itself\nFor %s's threads, use --tracer-priority.",
		     plan->tracer.name);
	return plan_place(plan, settings->dry_run, err);
}

void recording_settings_free(void *data)
{
	struct recording_settings *settings = data;

	plan_free(&settings->plan);
	free(settings->shortened_line);
	strings_free(&settings->analyses);
	strings_free(&settings->plugin_files);
	intern_free(&settings->implied_events);
	registry_free(&settings->registry);
}
