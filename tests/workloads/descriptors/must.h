#pragma once

#include <stdio.h>
#include <stdlib.h>

static inline long must_at(long result, int line)
{
	if (result < 0) {
		fprintf(stderr, "line %d: %m\n", line);
		exit(1);
	}
	return result;
}

#define must(call) must_at(call, __LINE__)
