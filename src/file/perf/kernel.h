/* The kernel's symbols, which a perf.data lacks: from perf's cache, or from the running kernel. */
#pragma once

#include "file/perf/header.h"

struct kernel_module {
	uint64_t start;
	char name[64];
};

/* Where its code was while it recorded. A zeroed one is empty. */
struct perf_kernel {
	char anchor[32]; /* the name of a symbol, such as "_text" */
	uint64_t anchor_address;
	struct build_id build_id;
	ARRAY(struct kernel_module) modules;
	struct map used; /* the set of addresses in stacks */
};

/* These are false when out of memory. */
bool perf_kernel_map(struct perf_kernel *kernel, const struct mapped_file *file);
bool perf_kernel_describe(struct perf_kernel *kernel, const struct perf_header *header);
bool perf_kernel_use(struct perf_kernel *kernel, const struct taken_stack *stack);
/* Adds the symbols of the frames in use, or all, to the metadata, if they are to be had. */
bool perf_kernel_name(struct perf_kernel *kernel, const struct perf_header *header, bool wants_all,
		      bool *is_named);
void perf_kernel_free(struct perf_kernel *kernel);
