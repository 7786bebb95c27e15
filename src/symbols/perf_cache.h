/* The copies that perf keeps of what it has recorded, by build id. */
#pragma once

/*
 * Opens one such as "elf", "vdso" or "kallsyms", or gives -1. `sysroot` may be NULL, or a folder
 * into which the result of `perf archive` was unpacked. Nothing proves that the copy is right.
 */
int open_in_perf_cache(const char *sysroot, const char *build_id, const char *name);
