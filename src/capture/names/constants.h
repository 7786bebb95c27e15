/* Finds the values of the names that print formats use, so that a reader can print as the kernel
 * does. */
#pragma once

#include "capture/names/kernel_symbols.h"

/*
 * Adds those of the formats in `meta` to it, as file/constants.h says. `now` has just been read
 * from the trace's clock. What the kernel does not tell is left out. False when out of memory.
 */
bool describe_constants(struct meta *meta, struct kernel_symbols *symbols, uint64_t now);
