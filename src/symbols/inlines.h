/* The functions that were inlined at an object's addresses. A zeroed one is empty. */
#pragma once

#include "base/intern.h"
#include "base/map.h"

#define MOST_INLINED 255 /* at one address */

/* All inlined copies of one function are one. */
struct inlined_function {
	const char *name;
	const char *file; /* where it is defined; "" if unknown */
	uint32_t line;
};

struct inline_chain {
	uint64_t count;
	uint64_t keys[]; /* innermost first */
};

struct inlines {
	struct map functions; /* a key to its struct inlined_function */
	struct map chains;    /* an address to its struct inline_chain */
	struct intern pool;
};

/* Equal functions have equal keys. */
uint64_t inlined_function_key(const struct inlined_function *function);

/* These copy what they are given, keep what was there, and are false when out of memory. */
bool inlines_add_function(struct inlines *inlines, uint64_t key,
			  const struct inlined_function *function);
bool inlines_add_chain(struct inlines *inlines, uint64_t address, const uint64_t *keys,
		       size_t count);
void inlines_free(struct inlines *inlines);
