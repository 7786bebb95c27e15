/* Uses an amount of CPU time, in the function that it is inlined into. */
#pragma once

#include "../spin.h"

#define TRACED __attribute__((noipa))

static inline __attribute__((always_inline)) void burn(double ms)
{
	FOR_MS (ms)
		for (volatile int i = 0; i < 5000; i++)
			;
}
