/*
 * On x86-64 a uretprobe may return through a system call of its own. Some kernels show that call
 * to the process's seccomp filter, which does not know it, and the process dies.
 */
#pragma once

#include <stdbool.h>

/* Tries it in a child process. */
bool uretprobes_survive_seccomp(void);
