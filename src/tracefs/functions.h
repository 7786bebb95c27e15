/* The kernel functions that the function tracers can see. */
#pragma once

#include "tracefs/tracedir.h"

struct traceable {
	const char *name;
	const char *module; /* "" in the kernel proper */
};

/* A zeroed one is empty. */
struct traceables {
	ARRAY(struct traceable) all;
	char *text; /* holds the names */
};

/* Fails if the kernel forbids function tracing. */
int traceables_check_access(const struct tracedir *top, struct error *err);
int traceables_load(const struct tracedir *top, struct traceables *functions, struct error *err);
bool traceables_have(const struct traceables *functions, const char *name);
void traceables_free(struct traceables *functions);

struct function_pattern {
	char name[256];
	char module[64]; /* "" for any, and for the kernel proper */
};

/* From GLOB, MODULE:GLOB, or the kernel's own GLOB:mod:MODULE. An empty GLOB is "*". */
int function_pattern_parse(struct function_pattern *pattern, const char *text, struct error *err);
bool function_pattern_matches(const struct function_pattern *pattern,
			      const struct traceable *function);
/* Parses `text`, and counts its matches. If there is none, fails with near misses. */
int traceables_match(const struct traceables *functions, const char *text,
		     struct function_pattern *pattern, size_t *count, struct error *err);
