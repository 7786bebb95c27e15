#include "capture/setup/function_commands.h"

#include <ctype.h>

#include "capture/probes/kernel_sites.h"
#include "capture/setup/setup.h"
#include "capture/setup/snapshots.h"
#include "tracefs/events.h"
#include "tracefs/functions.h"
#include "tracefs/switches.h"

#define LONGEST_STEM 40

/* Where the command of "FUNC:COMMAND[:...]" starts, or NULL. */
static const char *find_command(const char *text)
{
	static const char *const names[] = {"stacktrace",   "traceon",       "traceoff", "snapshot",
					    "enable_event", "disable_event", "dump",     "cpudump"};
	const char *module = strstr(text, ":mod:");

	for (const char *at = module ? module + strlen(":mod:") : text; (at = strchr(at, ':'));
	     at++)
		for (size_t i = 0; i < COUNT_OF(names); i++)
			if (bytes_equal((struct bytes){at + 1, strcspn(at + 1, ":")}, names[i]))
				return at + 1;
	return NULL;
}

static bool is_taken(const struct plan *plan, const char *probe)
{
	array_each (choice, &plan->choices)
		if (choice->probe && !strcmp(choice->probe, probe))
			return true;
	return false;
}

/* Like "vfs_read_stacktrace". */
static char *name_probe(const struct plan *plan, const char *function, const char *command)
{
	CLEANUP(buffer_free) struct buffer name = {0};

	for (const char *at = function; *at && name.size < LONGEST_STEM; at++)
		if (isalpha((uint8_t)*at) || *at == '_' || (name.size && isdigit((uint8_t)*at)))
			buffer_add_char(&name, *at);
	buffer_printf(&name, "_%.*s", (int)strcspn(command, ":"), command);
	if (is_taken(plan, buffer_text(&name)))
		buffer_printf(&name, "_%zu", plan->choices.count);
	return buffer_take(&name);
}

static int add_command(struct plan *plan, const char *text, const char *command, struct error *err)
{
	struct function_pattern pattern;

	if (starts_with(command, "dump") || starts_with(command, "cpudump"))
		return fail_usage(err, "ktr does not dump a buffer to the console\n"
				       "Use FUNC:traceoff to keep what led up to the call.");
	if (function_pattern_parse(&pattern, TEXT("%.*s", (int)(command - 1 - text), text), err))
		return -1;
	char *probe = name_probe(plan, pattern.name, command);
	struct event_choice *choice = array_push(&plan->choices);

	if (!choice) {
		free(probe);
		return fail_memory(err);
	}
	*choice = (struct event_choice){
		"", .probe = probe,
		.functions = strdup(
			TEXT("%s%s%s", pattern.module, *pattern.module ? ":" : "", pattern.name))};
	return probe && choice->functions && strings_add(&choice->triggers, command)
		       ? 0
		       : fail_memory(err);
}

int plan_add_functions(struct plan *plan, const char *list, struct error *err)
{
	CLEANUP(strings_free) struct strings texts = {0};

	if (!strings_split(&texts, list, ", "))
		return fail_memory(err);
	if (!texts.count)
		return fail_usage(err, "-l, -n and -g need the name of a function");
	array_each (text, &texts) {
		const char *command = find_command(*text);

		if (command && add_command(plan, *text, command, err))
			return -1;
		if (!command && !strings_add(&plan->tracer.only, *text))
			return fail_memory(err);
	}
	return 0;
}

bool plan_has_function_commands(const struct plan *plan)
{
	array_each (choice, &plan->choices)
		if (choice->probe)
			return true;
	return false;
}

/* All the functions share one event. */
static int add_probes(struct setup *setup, const struct event_choice *choice,
		      const struct sites *sites, struct error *err)
{
	const char *group = journal_name(setup->journal);
	const char *event = TEXT("%s/%s", group, choice->probe);
	size_t placed = 0;

	array_each (site, &sites->all) {
		placed += !journal_add_dynamic_event(setup->journal, "kprobe_events", event,
						     TEXT("p:%s %s", event, site->entry), err);
		if (site->is_awaited)
			warn(setup->warnings, "%s: %s", site->note.function, site->remark);
	}
	if (!placed)
		return -1;
	if (placed < sites->all.count)
		warn(setup->warnings, "-l %s: the kernel refused %zu of the %zu functions",
		     choice->functions, sites->all.count - placed, sites->all.count);
	return event_set_add(&setup->chosen, TEXT("%s:%s", group, choice->probe))
		       ? 0
		       : fail_memory(err);
}

static int define(struct setup *setup, const struct event_choice *choice,
		  struct buffer *description, struct error *err)
{
	CLEANUP(sites_free) struct sites sites = {0};
	char *functions = choice->functions;

	if (!tracedir_has(setup->top, "kprobe_events"))
		return fail(err, "this needs a kernel built with CONFIG_KPROBE_EVENTS");
	if (switches_allow_kprobes(err) ||
	    add_kernel_sites(&sites, &(struct strings){&functions, 1}, setup->top,
			     setup->plan->probes.force, err))
		return -1;
	if (sites.out_of_memory)
		return fail_memory(err);
	if (!description)
		return add_probes(setup, choice, &sites, err);
	array_each (site, &sites.all)
		buffer_printf(description, "kprobe   %s, trigger %s\n", site->note.function,
			      choice->triggers.items[0]);
	return 0;
}

int function_commands_define(struct setup *setup, struct error *err)
{
	struct buffer *description = setup->is_dry ? &setup->context.description : NULL;

	array_each (choice, &setup->plan->choices)
		if (choice->probe && define(setup, choice, description, err))
			return error_context(err, "-l %s:%s", choice->functions,
					     choice->triggers.items[0]);
	return 0;
}

void function_commands_condition(const struct setup *setup, struct buffer *filter)
{
	if (setup->purpose == SETUP_TO_RECORD && setup->targets.shared.whole_machine)
		targets_filter_out_self(&setup->targets, filter);
	/* A trigger without a condition fires before the pid filter is looked at. */
	if (!filter->size)
		buffer_add_text(filter, "common_pid >= 0");
}

static bool is_switch(const char *command)
{
	return starts_with(command, "traceo");
}

/* With nobody reading, a tracer in the top level would overwrite what the command is to keep. */
static int arm_top_level(struct setup *setup, const char *file, const char *trigger,
			 struct error *err)
{
	struct instance *top = &setup->borrowed;

	if (setup->purpose != SETUP_TO_LEAVE || setup->tracer_instance != top ||
	    !tracer_follows_tasks(&setup->tracer))
		return 0;
	if (targets_follow(&setup->targets, top, false, err) ||
	    journal_will_append(setup->journal, file,
				TEXT("!%.*s", (int)strcspn(trigger, ": "), trigger), err))
		return -1;
	return tracedir_append(top->dir, file, trigger, err);
}

static int arm(struct setup *setup, const struct event_choice *choice, struct error *err)
{
	CLEANUP(buffer_free) struct buffer condition = {0}, trigger = {0};
	const char *command = choice->triggers.items[0];
	const struct instance *instance =
		trigger_serves_snapshot(setup->plan, command) ? &setup->snapshot : &setup->own;
	struct event_file file =
		event_file(TEXT("%s:%s", journal_name(setup->journal), choice->probe), "trigger");

	function_commands_condition(setup, &condition);
	buffer_printf(&trigger, "%s if %s", command, buffer_text(&condition));
	if (condition.failed || trigger.failed)
		return fail_memory(err);
	if (tracedir_append(instance->dir, file.path, buffer_text(&trigger), err))
		return fail(
			err,
			"-l %s:%s: the kernel refuses this command\n"
			"A command is like 'stacktrace', 'traceoff:1' or 'enable_event:SYSTEM:EVENT'.",
			choice->functions, command);
	return is_switch(command) ? arm_top_level(setup, file.path, buffer_text(&trigger), err) : 0;
}

/* Only a switch keeps its count while tracing is off. */
static bool would_spend_count(const char *command)
{
	const char *colon = strrchr(command, ':');

	return !is_switch(command) && colon && isdigit((uint8_t)colon[1]);
}

int function_commands_arm(struct setup *setup, bool is_on, struct error *err)
{
	array_each (choice, &setup->plan->choices)
		if (choice->probe && would_spend_count(choice->triggers.items[0]) == is_on &&
		    arm(setup, choice, err))
			return -1;
	return 0;
}
