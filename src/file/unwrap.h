/* What a trace may come wrapped in: gzip, zstd, the deflate of atrace -z, or UTF-16. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

/* The contents may be this large, and so many times the wrapped size on top. */
#define UNWRAP_ALLOWANCE (128U << 20)
#define UNWRAP_RATIO 500

struct unwrapped {
	const char *wrapper; /* its name; NULL if there was none */
	int fd;              /* a nameless file with the contents, for the caller to close */
	uint64_t size;
	bool is_damaged; /* the contents are what came before the damage */
};

/* Whether a file that begins so is wrapped. */
bool is_wrapped(struct bytes start);
/* `fd` is a regular file of `size` bytes, and `start` its beginning. */
int unwrap(int fd, uint64_t size, struct bytes start, struct unwrapped *out, struct error *err);
