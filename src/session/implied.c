#include "session/implied.h"

#include <sys/stat.h>

#include "capture/command/workload.h"
#include "capture/members/choice.h"
#include "capture/probes/probes.h"
#include "model/pair_spec.h"
#include "model/spans.h"
#include "model/values.h"
#include "session/terminal.h"

#define CALL "call:"

/* With probes, it may be the name of one of theirs, which the kernel does not list yet. */
int imply_event(struct recording_settings *recording, struct bytes pattern, struct error *err)
{
	struct event_need need = {.name = intern(&recording->implied_events, pattern),
				  .optional = plan_has_probes(&recording->plan),
				  .analysis = "the event that was named"};

	if (!need.name)
		return fail_memory(err);
	/* These tracers write an event of their own name. */
	const char *tracer =
		need.name + (starts_with(need.name, "ftrace:") ? strlen("ftrace:") : 0);
	const char *chosen = recording->plan.tracer.name;

	if (tracer_measures_noise(tracer) && (!chosen || !strcmp(chosen, tracer)))
		return recording_add_analysis(recording, tracer, err);
	return plan_need(&recording->plan, &need) ? 0 : fail_memory(err);
}

static int add_uprobe_if_there(struct plan *plan, const char *binary, const char *function,
			       struct error *err)
{
	CLEANUP(buffer_free) struct buffer matches = {0}, probe = {0};
	struct error ignored;

	if (list_user_functions(binary, function, &matches, &ignored))
		return 0;
	buffer_printf(&probe, "%s:%s", binary, function);
	return !probe.failed && strings_add(&plan->probes.uprobes, buffer_text(&probe))
		       ? 0
		       : fail_memory(err);
}

static int probe_running_programs(struct plan *plan, const char *function, struct error *err)
{
	CLEANUP(choice_free) struct choice choice = {0};
	CLEANUP(ids_free) struct ids processes = {0};
	CLEANUP(strings_free) struct strings files = {0};
	struct stat about;

	if (choice_open(&choice, plan, err))
		return -1;
	if (!choice_list(&choice, &processes))
		return fail_memory(err);
	array_each (pid, &processes) {
		const char *binary = TEXT("/proc/%u/exe", *pid);

		if (stat(binary, &about))
			continue;
		const char *file = TEXT("%llu %llu", (unsigned long long)about.st_dev,
					(unsigned long long)about.st_ino);

		if (strings_contain(&files, file))
			continue;
		if (!strings_add(&files, file))
			return fail_memory(err);
		if (add_uprobe_if_there(plan, binary, function, err))
			return -1;
	}
	return 0;
}

/* In the program that is recorded if it has the function, else in the kernel. */
static int probe_function(struct plan *plan, const char *function, struct error *err)
{
	CLEANUP(workload_free) struct workload workload = {0};

	if (plan->command && (workload_find(&workload, plan->command, NULL, err) ||
			      add_uprobe_if_there(plan, workload.path, function, err)))
		return -1;
	if (plan_names_tasks(plan) && probe_running_programs(plan, function, err))
		return -1;
	if (plan->probes.uprobes.count)
		return 0;
	if (plan->command || plan_names_tasks(plan))
		say("the program has no function %s, so the kernel's is meant\n"
		    "For one in a library, write call:LIBRARY:FUNC.",
		    function);
	return strings_add(&plan->probes.kprobes, function) ? 0 : fail_memory(err);
}

/* As in a PROBE, a binary ends at the first single colon. NULL if there is none. */
static const char *function_after_binary(const char *probe)
{
	for (const char *at = probe; (at = strchr(at, ':')); at += 2)
		if (at[1] != ':')
			return at + 1;
	return NULL;
}

/* `name` is what follows "call:", or NULL. */
static int imply_calls(struct plan *plan, char *name, struct error *err)
{
	const char *function = name ? function_after_binary(name) : NULL;

	if (function) {
		if (!strings_contain(&plan->probes.uprobes, name) &&
		    !strings_add(&plan->probes.uprobes, name))
			return fail_memory(err);
		memmove(name, function, strlen(function) + 1);
		return 0;
	}
	if (plan_has_probes(plan) || plan_has_graph(plan))
		return 0;
	if (name)
		return probe_function(plan, name, err);
	return fail_usage(err, "'call' does not say whose calls\n"
			       "Write call:FUNC, or add --uprobe, --kprobe or -g.");
}

static int imply_pair(struct recording_settings *recording, const char *span, struct error *err)
{
	struct pair_spec pair;

	if (pair_spec_parse(&pair, span, err) || imply_event(recording, pair.start.event, err))
		return -1;
	return imply_event(recording, pair.end.event, err);
}

int imply_span(struct recording_settings *recording, char *span, struct error *err)
{
	const char *events, *flag;

	if (registry_fill(&recording->registry, &terminal_warnings, err) ||
	    registry_check_span(&recording->registry, span, err))
		return -1;
	const struct ktr_plugin *producer = registry_producer_of(&recording->registry, span);

	if (producer)
		return recording_add_analysis(recording, producer->name, err);
	spans_describe(span, &events, &flag);
	if (!events)
		return imply_pair(recording, span, err);
	if (spans_needs(span))
		return plan_add_needs(
			&recording->plan,
			&(struct ktr_plugin){.name = "the span", .needs = spans_needs(span)}, err);
	if (starts_with(span, "call"))
		return imply_calls(&recording->plan,
				   starts_with(span, CALL) ? span + strlen(CALL) : NULL, err);
	if (starts_with(flag, "--"))
		return recording_add_analysis(recording, flag + strlen("--"), err);
	return imply_event(recording, bytes_of(events), err);
}

int imply_histogram(struct recording_settings *recording, char *subject, struct error *err)
{
	struct error ignored;

	if (registry_fill(&recording->registry, &terminal_warnings, err))
		return -1;
	if (values_event(subject).size &&
	    registry_check_span(&recording->registry, subject, &ignored))
		return imply_event(recording, values_event(subject), err);
	return imply_span(recording, subject, err);
}
