/* What the other parts of the model ask about waits for locks. */
#pragma once

#include "model/model.h"

/*
 * The lock that a task now sleeps on, or else spins on. False if there is none. `kind` is NULL
 * where only a stack can tell.
 */
bool locks_awaited(struct model *model, const struct ktr_task *task, bool is_asleep,
		   const char **name, const char **kind, bool *in_kernel);
/* Each comes once, at the end of the trace. */
void locks_on_deadlock(struct model *model, void (*handle)(void *, const struct ktr_deadlock *),
		       void *context);
