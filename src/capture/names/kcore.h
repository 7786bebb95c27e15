/* The running kernel's memory, as /proc/kcore shows it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* False unless the kernel has 64 bits, and lets this process read the address. */
bool kcore_read_word(uint64_t address, int64_t *word);
