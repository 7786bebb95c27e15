/* Stacks by the bytes that they allocated, or by those that are still live. */
#include "model/memory/memory.h"
#include "profile/weights.h"

static void add_if(struct scale *scale, const struct ktr_allocation *allocation, enum ktr_fate fate)
{
	if (allocation->fate == fate && !allocation->is_reserved)
		scale_add(scale,
			  &(struct ktr_sample){allocation->stack, allocation->task, allocation->cpu,
					       .label = allocation->label,
					       .addresses = allocation->addresses,
					       .weight = allocation->bytes, .count = 1},
			  allocation->time_ns, allocation->time_ns);
}

static void add_if_new(void *scale, const struct ktr_allocation *allocation)
{
	add_if(scale, allocation, KTR_ALLOCATED);
}

static void add_if_live(void *scale, const struct ktr_allocation *allocation)
{
	add_if(scale, allocation, KTR_LIVE);
}

void weigh_allocations(struct scale *scale)
{
	memory_on_allocation(scale->model, add_if_new, scale);
}

void weigh_leaks(struct scale *scale)
{
	memory_on_allocation(scale->model, add_if_live, scale);
}
