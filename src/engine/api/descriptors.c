/* <ktr/descriptor.h> */
#include "engine/run.h"

#include "model/descriptors/descriptors.h"

void ktr_on_traffic(struct ktr_run *run,
		    void (*callback)(void *state, const struct ktr_traffic *traffic))
{
	if (!run->is_restart)
		descriptors_listen_for_traffic(run->model, callback, run->state);
}

const struct ktr_descriptor_gaps *ktr_descriptor_gaps(const struct ktr_run *run)
{
	return descriptors_gaps(run->model);
}
