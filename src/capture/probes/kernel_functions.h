/* The running kernel's functions, with every alias and every one of several that share a name. */
#pragma once

#include "base/intern.h"
#include "base/map.h"
#include "tracefs/tracedir.h"

struct kernel_function {
	uint64_t address; /* 0 if the kernel hides it */
	const char *name;
	const char *module; /* "" for the kernel proper */
};

/* A zeroed one is empty. Names point into `text`. */
struct kernel_functions {
	struct buffer text;
	ARRAY(struct kernel_function) all;
	struct strings traceable; /* sorted; read on demand */
	bool read_traceable;
};

int kernel_functions_read(struct kernel_functions *functions, struct error *err);
/* The last that starts at or before the address, or NULL. */
const struct kernel_function *kernel_function_before(const struct kernel_functions *functions,
						     uint64_t address);
/* Whether ftrace knows it, as kprobes ask of most. True for all if ftrace has no list. */
bool kernel_function_is_traceable(struct kernel_functions *functions, const struct tracedir *top,
				  const char *name);
void kernel_functions_free(struct kernel_functions *functions);
