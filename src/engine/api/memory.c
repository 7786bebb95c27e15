/* <ktr/memory.h>. */
#include "model/memory/memory.h"

#include "engine/run.h"

void ktr_on_allocation(struct ktr_run *run,
		       void (*callback)(void *state, const struct ktr_allocation *allocation))
{
	if (!run->is_restart)
		memory_on_allocation(run->model, callback, run->state);
}

void ktr_on_fault(struct ktr_run *run, void (*callback)(void *state, const struct ktr_fault *fault))
{
	if (!run->is_restart)
		memory_on_fault(run->model, callback, run->state);
}

void ktr_on_resident(struct ktr_run *run,
		     void (*callback)(void *state, const struct ktr_resident *resident))
{
	if (!run->is_restart)
		memory_on_resident(run->model, callback, run->state);
}

static void note_in_run(void *run, const char *text)
{
	ktr_note(run, "%s", text);
}

bool ktr_explain_allocations(struct ktr_run *run)
{
	memory_explain(run->model, note_in_run, run);
	return run->model->has_ended;
}
