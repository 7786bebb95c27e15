/* What kind of lock a wait was for, and who wanted it, told from flags and stacks. */
#pragma once

#include "model/stacks/stacks.h"

/* From the flags of lock:contention_begin. */
const char *kernel_lock_kind(uint32_t flags);
bool kernel_lock_sleeps(uint32_t flags);
bool kernel_lock_is_mutex(uint32_t flags);
/* From the library functions on the stack; NULL if they do not say. */
const char *user_lock_kind(const struct ktr_stack *stack);
/* The first frame outside the locking code, in the kernel or in user space; NULL if none. */
const struct ktr_function *lock_caller(const struct ktr_stack *stack, bool in_kernel);
