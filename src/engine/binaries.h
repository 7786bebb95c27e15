/* The binaries on this machine that a trace's functions came from. None is used unchecked. */
#pragma once

#include "engine/analysis.h"
#include "symbols/parser/binary_file.h"

struct binary {
	struct binary_file file; /* closed if there is a problem */
	const char *path;
	const char *problem;
	uint64_t slide;     /* what the trace's addresses lie above the file's */
	bool is_unverified; /* it has no build id, so only its symbols can be compared */
};

/* As ktr_binary_problem(). */
const char *binary_problem(struct analysis *analysis, const struct ktr_function *function);
/* NULL if there is a problem. */
const struct binary *binary_of(struct analysis *analysis, const struct ktr_function *function);
/* 0 if the binary does not say. */
uint64_t function_size(struct analysis *analysis, const struct ktr_function *function);
/* As ktr_place_at(). */
const struct ktr_place *place_at(struct analysis *analysis, const struct ktr_function *function,
				 uint64_t address);
/* The line of the function itself: where a function that is inlined there is called. */
const struct ktr_place *own_place_at(struct analysis *analysis, const struct ktr_function *function,
				     uint64_t address);
/* Takes NULL too. */
void binaries_free(struct binaries *binaries);
