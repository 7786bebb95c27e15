/* What the kernel that runs now says of its own code. */
#pragma once

#include "base/buffer.h"

/* Appends it in hex, if the kernel has one. */
void add_kernel_build_id(struct buffer *hex);
/* A file in memory that holds the vDSO, which is the same in every process of our kind; or -1. */
int open_own_vdso(void);
