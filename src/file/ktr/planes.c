#include "file/ktr/planes.h"

#include <string.h>

#define BYTE(plane) ((uint32_t)(uint8_t)in[(plane)*count + i] << 8 * (plane))

void join_planes_u16(uint16_t *restrict values, const char *restrict in, size_t count,
		     size_t planes)
{
	if (planes == 1)
		EACH_IN_STRIDES(i, count, values[i] = BYTE(0));
	else
		EACH_IN_STRIDES(i, count, values[i] = BYTE(0) | BYTE(1));
}

void join_planes_u32(uint32_t *restrict values, const char *restrict in, size_t count,
		     size_t planes)
{
	if (planes == 0)
		memset(values, 0, count * sizeof(*values));
	else if (planes == 1)
		EACH_IN_STRIDES(i, count, values[i] = BYTE(0));
	else if (planes == 2)
		EACH_IN_STRIDES(i, count, values[i] = BYTE(0) | BYTE(1));
	else if (planes == 3)
		EACH_IN_STRIDES(i, count, values[i] = BYTE(0) | BYTE(1) | BYTE(2));
	else
		EACH_IN_STRIDES(i, count, values[i] = BYTE(0) | BYTE(1) | BYTE(2) | BYTE(3));
}
