#include "capture/plan.h"

#include "base/bytes.h"
#include "capture/placement.h"

bool plan_need(struct plan *plan, const struct event_need *need)
{
	return array_add(&plan->needs, *need);
}

bool tracer_measures_noise(const char *name)
{
	return name && (!strcmp(name, "timerlat") || !strcmp(name, "osnoise"));
}

bool plan_needs_ftrace(const struct plan *plan)
{
	const struct tracer_settings *tracer = &plan->tracer;

	return plan->choices.count || plan->needs.count || tracer->name || tracer->only.count ||
	       tracer->roots.count || plan_has_probes(plan);
}

bool plan_is_empty(const struct plan *plan)
{
	return !plan_needs_ftrace(plan) && !plan_samples(plan);
}

int plan_place(struct plan *plan, bool is_dry, struct error *err)
{
	if (!(plan->placement = calloc(1, sizeof(*plan->placement))))
		return fail_memory(err);
	if (placement_open(plan->placement, plan, err))
		return -1;
	return is_dry ? 0 : place_process(plan->placement, plan, err);
}

void plan_free(struct plan *plan)
{
	array_each (choice, &plan->choices) {
		strings_free(&choice->triggers);
		free(choice->functions);
		free(choice->probe);
	}
	array_free(&plan->choices);
	array_free(&plan->needs);
	strings_free(&plan->tracer.only);
	strings_free(&plan->tracer.never);
	strings_free(&plan->tracer.roots);
	strings_free(&plan->tracer.options);
	strings_free(&plan->probes.kprobes);
	strings_free(&plan->probes.uprobes);
	array_free(&plan->probes.filters);
	ids_free(&plan->pids);
	strings_free(&plan->cgroups);
	strings_free(&plan->comms);
	ids_free(&plan->cpus);
	ids_free(&plan->recorder_cpus);
	if (plan->placement)
		placement_free(plan->placement);
	free(plan->placement);
}
