/* The kernel's symbols, which a perf.data lacks: from perf's cache, or from the running kernel. */
#pragma once

#include "file/perf/header.h"

struct kernel_module {
	uint64_t start, end;
	char name[64];
};

/* Where its code was while it recorded. A zeroed one is empty. */
struct perf_kernel {
	char anchor[32]; /* the name of a symbol, such as "_text" */
	uint64_t anchor_address;
	struct build_id build_id;
	ARRAY(struct kernel_module) modules;
};

/* These are false when out of memory. */
bool perf_kernel_map(struct perf_kernel *kernel, const struct mapped_file *file);
bool perf_kernel_describe(struct perf_kernel *kernel, const struct perf_header *header);
/* Adds the symbols to the metadata, if they are to be had. */
bool perf_kernel_name(struct perf_kernel *kernel, const struct perf_header *header, bool *is_named);
