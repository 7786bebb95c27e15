/* No event says that a task is one of the kernel's own threads, so these go by names. */
#pragma once

#include "model/stacks/stacks.h"

bool is_kernel_thread(const struct ktr_task *task);
bool is_stack_of_kernel_thread(const struct ktr_stack *stack);
