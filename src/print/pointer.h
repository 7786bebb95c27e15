/* %p and the kernel's extensions of it. */
#pragma once

#include "print/conversion.h"
#include "print/expr.h"

enum symbol_style {
	SYMBOL_OFFSET = 1,    /* "+0x10/0x40" */
	SYMBOL_MODULE = 2,    /* " [ext4]" */
	SYMBOL_BACKTRACE = 4, /* a return address, which may lie just past its function */
	SYMBOL_DATA = 8,      /* a variable will do too */
};

/* False, with nothing appended, if no function holds the address. */
bool print_function(const struct scope *scope, uint64_t address, unsigned style,
		    struct buffer *out);

/* Whether the extension shows what the pointer points to, rather than the pointer. */
bool pointer_is_followed(const struct conversion *conversion);
/* For those that do not. */
void print_pointer(const struct conversion *conversion, const struct scope *scope, uint64_t address,
		   struct buffer *out);
/* For those that do. False if the extension is unknown or the bytes are too few. */
bool print_pointee(const struct conversion *conversion, struct bytes bytes, struct abi abi,
		   struct buffer *out);

void print_hex_bytes(struct bytes bytes, const char *separator, struct buffer *out);
/* An array of longs, as groups of 32 bits from the highest down: "00000000,0000000f". */
void print_bitmap(struct bytes bytes, size_t bits, struct abi abi, struct buffer *out);
