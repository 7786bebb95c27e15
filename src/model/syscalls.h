#pragma once

#include "model/spans.h"

/* The name of the one that a task is in, or NULL. */
const char *syscall_under_way(const struct model *model, const struct ktr_task *task);
