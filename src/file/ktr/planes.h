/*
 * One byte of each of a run of numbers. The inner loops have a fixed length, so that any compiler
 * makes vector code of them for any machine.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define PLANE_STRIDE 16

#define DEFINE_PLANE_OF(name, type)                                                            \
	static inline void name(char *restrict out, const type *restrict values, size_t count, \
				unsigned plane)                                                \
	{                                                                                      \
		size_t i = 0;                                                                  \
                                                                                               \
		for (; i + PLANE_STRIDE <= count; i += PLANE_STRIDE)                           \
			for (size_t j = 0; j < PLANE_STRIDE; j++)                              \
				out[i + j] = (char)(values[i + j] >> 8 * plane);               \
		for (; i < count; i++)                                                         \
			out[i] = (char)(values[i] >> 8 * plane);                               \
	}

DEFINE_PLANE_OF(plane_of_u16, uint16_t)
DEFINE_PLANE_OF(plane_of_u64, uint64_t)
