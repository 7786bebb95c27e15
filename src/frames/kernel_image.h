/* A vmlinux, held against the kernel that a trace was recorded on. */
#pragma once

#include "file/meta.h"
#include "symbols/parser/binary_file.h"

/* How far above this vmlinux the trace's kernel lay. Fails if it is another kernel. */
int find_kernel_slide(struct meta *meta, const struct binary_file *vmlinux, uint64_t *slide,
		      const struct warnings *warnings, struct error *err);
/* Adds its symbols to the trace's. Modules are not covered. */
int supply_from_vmlinux(struct meta *meta, const char *path, const struct warnings *warnings,
			struct error *err);
