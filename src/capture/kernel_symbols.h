/* Collects the kernel addresses that a recording holds, so that it stores only their symbols. */
#pragma once

#include "file/meta.h"

struct kernel_symbols;

/* NULL when out of memory. */
struct kernel_symbols *kernel_symbols_new(const struct warnings *warnings);
void kernel_symbols_free(struct kernel_symbols *symbols);

/* Reads the kernel's table, which a flush otherwise does when it first needs it. */
int kernel_symbols_load(struct kernel_symbols *symbols, struct error *err);
/* From any thread. It takes a lock, so pass many at once. False when out of memory. */
bool kernel_symbols_note(struct kernel_symbols *symbols, const uint64_t *addresses, size_t count);
/* Adds the symbols that were not added before. The recorder does so before each watermark. */
int kernel_symbols_flush(struct kernel_symbols *symbols, struct meta *news, struct error *err);
