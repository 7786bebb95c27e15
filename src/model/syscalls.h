#pragma once

#include "model/spans.h"

/* On the trace's architecture; "syscall_N" where that or the number is unknown. Interned. */
const char *syscall_name(struct model *model, int64_t number);
/* The name of the one that a task is in, or NULL. */
const char *syscall_under_way(const struct model *model, const struct ktr_task *task);
