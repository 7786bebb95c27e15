/* The kernel functions that the function tracers can see. */
#pragma once

#include "tracefs/tracedir.h"

struct kernel_function {
	const char *name;
	const char *module; /* "" in the kernel proper */
};

/* A zeroed one is empty. */
struct kernel_functions {
	ARRAY(struct kernel_function) all;
	char *text; /* holds the names */
};

int kernel_functions_load(const struct tracedir *top, struct kernel_functions *functions,
			  struct error *err);
void kernel_functions_free(struct kernel_functions *functions);

struct function_pattern {
	char name[256];
	char module[64]; /* "" for any, and for the kernel proper */
};

/* From GLOB, MODULE:GLOB, or the kernel's own GLOB:mod:MODULE. An empty GLOB is "*". */
int function_pattern_parse(struct function_pattern *pattern, const char *text, struct error *err);
bool function_pattern_matches(const struct function_pattern *pattern,
			      const struct kernel_function *function);
/* Parses `text`, and counts its matches. If there is none, fails with near misses. */
int kernel_functions_match(const struct kernel_functions *functions, const char *text,
			   struct function_pattern *pattern, size_t *count, struct error *err);
