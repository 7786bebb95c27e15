#pragma once

#include "model/spans.h"

/* On the trace's architecture; "syscall_N" where that or the number is unknown. Interned. */
const char *syscall_name(struct model *model, int64_t number);
