/* Stands in for needed_uprobes.c in a build without elfutils. */
#include "capture/probes/needed_uprobes.h"

int place_needed_uprobes(struct part_context *context, const struct part_targets *targets,
			 struct event_set *chosen, struct error *err)
{
	array_each (need, &context->plan->needs) {
		if (starts_with(need->name, "uprobe:")) {
			warn(context->warnings,
			     "%s goes without its uprobes, since ktr was built without elfutils",
			     need->analysis);
			break;
		}
	}
	return 0;
}
