/* Collects the kernel addresses that a recording holds, so that it stores only their symbols. */
#pragma once

#include "file/meta.h"
#include "tracefs/tracedir.h"

struct kernel_symbols;

/* NULL when out of memory. */
struct kernel_symbols *kernel_symbols_new(const struct warnings *warnings);
void kernel_symbols_free(struct kernel_symbols *symbols);

/* The buffer whose clock dates the symbols. Without one, that is the monotonic clock. */
int kernel_symbols_set_clock(struct kernel_symbols *symbols, const struct tracedir *dir,
			     struct error *err);
/*
 * Reads the kernel's table, which a flush otherwise does when it first needs it, and watches for
 * modules. `is_thorough` spends a longer set-up, and an event on every CPU, on short-lived code.
 */
int kernel_symbols_watch(struct kernel_symbols *symbols, bool is_thorough, struct error *err);
/* The address of a symbol of the kernel proper, or 0. */
uint64_t kernel_symbols_locate(struct kernel_symbols *symbols, const char *name);
/* Takes the notices of code that the traced tasks made and freed. False when out of memory. */
bool kernel_symbols_tell(struct kernel_symbols *symbols, const struct symtab *changes);
/* From any thread. It takes a lock, so pass many at once. False when out of memory. */
bool kernel_symbols_note(struct kernel_symbols *symbols, const uint64_t *addresses, size_t count);
/* Adds the symbols that were not added before. The recorder does so before each watermark. */
int kernel_symbols_flush(struct kernel_symbols *symbols, struct meta *news, struct error *err);
