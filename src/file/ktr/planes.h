/*
 * Runs of numbers as planes: the lowest byte of each, then the next. The inner loops have a fixed
 * length, so that any compiler makes vector code of them for any machine.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define PLANE_STRIDE 16

/* Runs the statement for each `i` below `count`. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `i` is a name being declared */
#define EACH_IN_STRIDES(i, count, statement)                                 \
	do {                                                                 \
		size_t done = 0;                                             \
                                                                             \
		for (; done + PLANE_STRIDE <= (count); done += PLANE_STRIDE) \
			for (size_t step = 0; step < PLANE_STRIDE; step++) { \
				const size_t i = done + step;                \
				statement;                                   \
			}                                                    \
		for (size_t i = done; i < (count); i++)                      \
			statement;                                           \
	} while (0)
/* NOLINTEND(bugprone-macro-parentheses) */

#define DEFINE_PLANE_OF(name, type)                                                            \
	static inline void name(char *restrict out, const type *restrict values, size_t count, \
				unsigned plane)                                                \
	{                                                                                      \
		EACH_IN_STRIDES(i, count, out[i] = (char)(values[i] >> 8 * plane));            \
	}

DEFINE_PLANE_OF(plane_of_u16, uint16_t)
DEFINE_PLANE_OF(plane_of_u32, uint32_t)

/* From one plane or two. */
void join_planes_u16(uint16_t *restrict values, const char *restrict in, size_t count,
		     size_t planes);
/* From up to four. */
void join_planes_u32(uint32_t *restrict values, const char *restrict in, size_t count,
		     size_t planes);
