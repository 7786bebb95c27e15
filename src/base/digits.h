/* Integers written straight into room that the caller has reserved. Each returns the end. */
#pragma once

#include <stdint.h>
#include <string.h>

#define MAX_DIGITS 22 /* of 64 bits in octal */
#define LONGEST_VARINT 10

static inline unsigned decimal_length(uint64_t value)
{
	static const uint64_t powers[] = {0,    1e1,  1e2,  1e3,  1e4,  1e5,  1e6,
					  1e7,  1e8,  1e9,  1e10, 1e11, 1e12, 1e13,
					  1e14, 1e15, 1e16, 1e17, 1e18, 1e19};
	/* 1233 / 4096 is just below the decimal logarithm of 2. */
	unsigned at_least = (64 - __builtin_clzll(value | 1)) * 1233 >> 12;

	return at_least + (value >= powers[at_least]);
}

/* The lowest `length` digits. */
static inline char *write_digits_of(char *start, uint64_t value, unsigned length)
{
	static const char pairs[] = "00010203040506070809101112131415161718192021222324"
				    "25262728293031323334353637383940414243444546474849"
				    "50515253545556575859606162636465666768697071727374"
				    "75767778798081828384858687888990919293949596979899";
	char *at = start + length;

	for (unsigned left = length / 2; left; left--, value /= 100) {
		at -= 2;
		memcpy(at, pairs + value % 100 * 2, 2);
	}
	if (length % 2)
		*start = (char)('0' + value % 10);
	return start + length;
}

static inline char *write_decimal(char *start, uint64_t value)
{
	return write_digits_of(start, value, decimal_length(value));
}

static inline unsigned hex_length(uint64_t value)
{
	return (67 - __builtin_clzll(value | 1)) / 4;
}

static inline char *write_hex(char *start, uint64_t value)
{
	char *end = start + hex_length(value);

	for (char *at = end; at > start; value >>= 4)
		*--at = "0123456789abcdef"[value & 15];
	return end;
}

/* Unsigned LEB128. */
static inline char *write_varint(char *at, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		*at++ = (char)(value | 0x80);
	*at++ = (char)value;
	return at;
}
