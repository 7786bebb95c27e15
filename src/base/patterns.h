/* Lists of shell patterns. */
#pragma once

#include <fnmatch.h>
#include <stdbool.h>
#include <stddef.h>

/* `patterns` ends with NULL. */
static inline bool matches_any(const char *name, const char *const *patterns)
{
	for (; *patterns; patterns++)
		if (!fnmatch(*patterns, name, 0))
			return true;
	return false;
}
