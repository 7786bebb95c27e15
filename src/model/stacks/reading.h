/* What a stack says in a word or two. */
#pragma once

#include "model/stacks/stacks.h"

static inline bool is_scheduler(const struct ktr_function *function)
{
	return function->in_kernel && strstr(function->name, "schedule");
}

/* Code from the system's headers, or from Rust's library, that lies in a program's own. */
bool is_inlined_from_library(const struct ktr_function *function);
/* Whether it is user code outside the system's libraries. */
bool is_programs_own(const struct ktr_function *function);
/* The first function outside the system's libraries, or else the kernel's, or NULL. */
const struct ktr_function *stack_place(const struct ktr_stack *stack);
/* What a task that sleeps there waits for: "a pipe". NULL if the stack does not say. */
const char *stack_awaits(const struct ktr_stack *stack);
/* The innermost kernel function outside the scheduler, or NULL. */
const struct ktr_function *stack_kernel_place(const struct ktr_stack *stack);
