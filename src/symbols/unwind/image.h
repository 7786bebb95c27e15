/*
 * What unwinding needs of an ELF file: its layout and its rules. The file is read and not mapped,
 * since its owner may truncate it at any time.
 */
#pragma once

#include "base/array.h"
#include "symbols/unwind/rule.h"

struct code_segment {
	uint64_t offset, size, address;
};

struct image_layout {
	ARRAY(struct code_segment) code;
	uint64_t variables; /* where the memory that stays writable begins */
	char build_id[129]; /* in hex; "" if there is none */
};

struct image;

/*
 * Borrows `fd`. Only a file for `machine`, which may be NULL, has rules.
 * NULL if it is no ELF file, or ktr was built without elfutils.
 */
struct image *image_open(int fd, const struct machine *machine);
void image_close(struct image *image);

const struct image_layout *image_layout(const struct image *image);
/* For one of the file's own addresses; NULL if there is none. Slow: keep the answer. */
const struct rule *image_rule(struct image *image, uint64_t address);
