/* What the headers of an ELF file say. */
#pragma once

#include <stdint.h>

#include "base/array.h"

#define LONGEST_BUILD_ID 64

struct file_range {
	uint64_t offset, size, address;
};

struct image_layout {
	ARRAY(struct file_range) code;
	struct file_range constants;             /* .rodata */
	char build_id[2 * LONGEST_BUILD_ID + 1]; /* in hex; "" if there is none */
};

/* The address of the code at an offset in the file. If there is none, the offset, and false. */
static inline bool layout_address(const struct image_layout *layout, uint64_t offset,
				  uint64_t *address)
{
	*address = offset;
	array_each (code, &layout->code) {
		if (offset - code->offset < code->size) {
			*address = offset - code->offset + code->address;
			return true;
		}
	}
	return false;
}

static inline bool layout_offset(const struct image_layout *layout, uint64_t address,
				 uint64_t *offset)
{
	array_each (code, &layout->code) {
		if (address - code->address < code->size) {
			*offset = address - code->address + code->offset;
			return true;
		}
	}
	return false;
}

static inline void layout_free(struct image_layout *layout)
{
	array_free(&layout->code);
}
