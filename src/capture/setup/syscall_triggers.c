#include "capture/setup/syscall_triggers.h"

#include "tracefs/events.h"

/* Both faults went with one change, so trying the second shows the first. */
bool syscall_triggers_are_faulty(struct journal *journal)
{
	CLEANUP(instance_close) struct instance trial = {0};
	struct error ignored;
	uint64_t on;

	if (instance_create(&trial, journal, "_trial", &ignored) ||
	    tracedir_append(trial.dir, event_file("syscalls:sys_enter_getpgid", "trigger").path,
			    "traceon:1 if pid == 0", &ignored))
		return false;
	getpgid(0);
	bool stayed_off = !tracedir_read_number(trial.dir, "tracing_on", &on, &ignored) && !on;

	rmdir(trial.dir->path);
	return stayed_off;
}

/* The first trigger that the faults would touch, or NULL. */
static const char *find_exposed(const struct plan *plan, const struct event_set *chosen,
				bool follows_tasks)
{
	array_each (choice, &plan->choices)
		array_each (trigger, &choice->triggers)
			array_each (event, &chosen->events)
				if (starts_with(event->name, "syscalls:") &&
				    choice_matches(choice, event->name) &&
				    (follows_tasks ||
				     (strstr(*trigger, "traceon") && strstr(*trigger, " if "))))
					return *trigger;
	return NULL;
}

int check_syscall_triggers(const struct plan *plan, const struct event_set *chosen,
			   const struct instance *instance, struct error *err)
{
	const char *trigger = find_exposed(plan, chosen, instance->follows_tasks);

	if (!trigger || !syscall_triggers_are_faulty(instance->journal))
		return 0;
	return fail(err,
		    "-R '%s': on an event of the system syscalls, this kernel would %s\n"
		    "Put it on raw_syscalls:sys_enter or sys_exit, with 'if id == NUMBER'.",
		    trigger,
		    strstr(trigger, "traceon") ? "never fire it" : "fire it for every task");
}
