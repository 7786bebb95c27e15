/*
 * Symbols that the recording machine lacked, from files on this one. They are added to a trace's
 * own, so every view and export has them. A file known to be from another build is not used.
 */
#pragma once

#include "file/meta.h"
#include "symbols/user/elf_file.h"

/* Each program or library is sought at its own path under `folder`, then directly in it. */
int supply_from_sysroot(struct meta *meta, const char *folder, const struct warnings *warnings,
			struct error *err);
/* Works out where the kernel was loaded. Modules are not covered. */
int supply_from_vmlinux(struct meta *meta, const char *path, const struct warnings *warnings,
			struct error *err);
/* How far above this vmlinux the trace's kernel lay. Fails if it is another kernel. */
int find_kernel_slide(struct meta *meta, struct elf_file *file, uint64_t *slide,
		      const struct warnings *warnings, struct error *err);
