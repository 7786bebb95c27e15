/* One stable copy of each distinct run of bytes, so that equal ones have equal addresses. */
#pragma once

#include "base/bytes.h"

/* A zeroed one is empty. */
struct intern {
	struct intern_entry *entries;
};

/* The copy is NUL-terminated and aligned for any integer. NULL when out of memory. */
const char *intern(struct intern *pool, struct bytes bytes);
/* NULL if the bytes were never interned. */
const char *intern_find(const struct intern *pool, struct bytes bytes);
size_t intern_count(const struct intern *pool);
void intern_free(struct intern *pool);
