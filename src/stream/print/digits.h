/* Integers written straight into room that the caller has reserved. Each returns the end. */
#pragma once

#include <stdint.h>
#include <string.h>

#define MAX_DIGITS 22 /* of 64 bits in octal */

static inline char *write_decimal(char *start, uint64_t value)
{
	static const char pairs[] = "00010203040506070809101112131415161718192021222324"
				    "25262728293031323334353637383940414243444546474849"
				    "50515253545556575859606162636465666768697071727374"
				    "75767778798081828384858687888990919293949596979899";
	char *end = start + 1;

	for (uint64_t power = 10; end < start + 20 && value >= power; power *= 10)
		end++;
	for (char *at = end; value >= 100; value /= 100) {
		at -= 2;
		memcpy(at, pairs + value % 100 * 2, 2);
	}
	if (value >= 10)
		memcpy(start, pairs + value * 2, 2);
	else
		*start = (char)('0' + value);
	return end;
}

static inline char *write_hex(char *start, uint64_t value)
{
	char *end = start + (67 - __builtin_clzll(value | 1)) / 4;

	for (char *at = end; at > start; value >>= 4)
		*--at = "0123456789abcdef"[value & 15];
	return end;
}
