/* What a stack says in a word or two. */
#pragma once

#include "model/stacks/stacks.h"

static inline bool is_scheduler(const struct ktr_function *function)
{
	return function->in_kernel && strstr(function->name, "schedule");
}

/* The first function outside the system's libraries, or else the kernel's, or NULL. */
const struct ktr_function *stack_place(const struct ktr_stack *stack);
/* What a task that sleeps there waits for: "a pipe". NULL if the stack does not say. */
const char *stack_awaits(const struct ktr_stack *stack);
/* The innermost kernel function outside the scheduler, or NULL. */
const struct ktr_function *stack_kernel_place(const struct ktr_stack *stack);
