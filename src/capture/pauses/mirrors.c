#include "capture/pauses/mirrors.h"

#include "capture/setup/function_commands.h"
#include "capture/setup/setup.h"
#include "tracefs/events.h"

struct switch_trigger {
	uint64_t count;        /* 0 for no limit */
	const char *condition; /* or NULL */
	bool is_function_command;
};

/* From "traceoff:3 if ret < 0". The kernel is the judge of its form. */
static bool parse_trigger(const char *text, bool turns_on, struct switch_trigger *trigger)
{
	const char *name = turns_on ? "traceon" : "traceoff";

	text += strspn(text, " \t");
	if (!starts_with(text, name))
		return false;
	text += strlen(name);
	const char *condition = strstr(text, "if");

	*trigger = (struct switch_trigger){strtoull(text + (*text == ':'), NULL, 0),
					   condition ? condition + strlen("if") : NULL};
	return true;
}

static bool find_trigger(const struct setup *setup, const struct mirror *mirror, bool turns_on,
			 const struct chosen_event *event, struct switch_trigger *trigger)
{
	bool is_unfiltered = event->machine_wide && setup->unfiltered.dir;

	if (mirror->original != (is_unfiltered ? &setup->unfiltered : &setup->own))
		return false;
	array_each (choice, &setup->plan->choices)
		array_each (text, &choice->triggers)
			if (parse_trigger(*text, turns_on, trigger) &&
			    choice_matches(choice, event->name)) {
				trigger->is_function_command = choice->probe;
				return true;
			}
	return false;
}

static bool has_trigger(const struct setup *setup, const struct mirror *mirror, bool turns_on)
{
	struct switch_trigger trigger;

	array_each (event, &setup->chosen.events)
		if (find_trigger(setup, mirror, turns_on, event, &trigger))
			return true;
	return false;
}

int mirrors_create(struct setup *setup, struct error *err)
{
	for (int i = 0; i < MAX_MIRRORS; i++) {
		struct mirror *mirror = &setup->mirrors[setup->mirror_count];

		*mirror = (struct mirror){.original = i ? &setup->unfiltered : &setup->own};
		if (!has_trigger(setup, mirror, false) && !has_trigger(setup, mirror, true))
			continue;
		const char *base =
			mirror->original->dir->name + strlen(journal_name(setup->journal));

		setup->mirror_count++;
		if (instance_create(&mirror->instance, setup->journal,
				    TEXT("%s" MIRROR_SUFFIX, base), err))
			return -1;
	}
	return 0;
}

static int configure(struct setup *setup, struct mirror *mirror, struct error *err)
{
	struct instance *instance = &mirror->instance;
	/* With nothing to turn tracing on again, it is the first hit that counts. */
	bool can_resume = has_trigger(setup, mirror, true);

	if (instance_set(instance, "trace_clock", plan_clock(setup->plan), err) ||
	    instance_configure(instance, &(struct ids){0},
			       can_resume ? setup->buffer_size : IDLE_BUFFER_SIZE, err) ||
	    instance_set_option(instance, "overwrite", can_resume, err))
		return -1;
	return mirror->original->follows_tasks
		       ? targets_follow(&setup->targets, instance, false, err)
		       : 0;
}

int mirrors_configure(struct setup *setup, struct error *err)
{
	for (size_t i = 0; i < setup->mirror_count; i++)
		if (configure(setup, &setup->mirrors[i], err))
			return -1;
	return 0;
}

static bool note_trigger(struct setup *setup, const struct mirror *mirror, bool turns_on,
			 uint32_t id, uint64_t count)
{
	struct meta *news = &setup->collector.news;
	const char *earlier = meta_get(news, META_PAUSE_TRIGGERS);
	CLEANUP(buffer_free) struct buffer lines = {0};
	size_t buffer = 0;

	while (setup->instances[buffer] != mirror->original)
		buffer++;
	buffer_printf(&lines, "%s%zu %d %u %llu\n", earlier ? earlier : "", buffer, turns_on, id,
		      (unsigned long long)count);
	return !lines.failed && meta_set(news, META_PAUSE_TRIGGERS, buffer_bytes(&lines));
}

static int enable(struct setup *setup, const struct mirror *mirror, bool turns_on,
		  struct error *err)
{
	const struct tracedir *dir = mirror->instance.dir;
	struct switch_trigger trigger;

	array_each (event, &setup->chosen.events) {
		CLEANUP(buffer_free) struct buffer condition = {0};

		if (!find_trigger(setup, mirror, turns_on, event, &trigger))
			continue;
		if (trigger.is_function_command) {
			function_commands_condition(setup, &condition);
			trigger.condition = buffer_text(&condition);
		}
		if (trigger.condition && tracedir_write(dir, event_file(event->name, "filter").path,
							trigger.condition, err))
			return error_hint(err, "A trigger is like 'traceoff:1 if FILTER'.");
		if (tracedir_write(dir, event_file(event->name, "enable").path, "1", err))
			return -1;
		if (!note_trigger(setup, mirror, turns_on, event->id, trigger.count))
			return fail_memory(err);
	}
	return 0;
}

int mirrors_enable(struct setup *setup, bool turns_on, struct error *err)
{
	for (size_t i = 0; i < setup->mirror_count; i++)
		if (enable(setup, &setup->mirrors[i], turns_on, err))
			return -1;
	return 0;
}
