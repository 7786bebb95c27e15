/* Where the arguments of a USDT probe are, from the assembly in its note. */
#pragma once

#include "symbols/user/call_abi.h"
#include "symbols/user/usdt.h"

struct usdt_operands {
	/* Of the kind VALUE_NONE, or without a place, if the kernel cannot fetch it. */
	struct value items[MOST_ARGUMENTS];
	size_t count;
};

void usdt_read_operands(struct elf_file *file, const struct usdt_note *note,
			struct usdt_operands *operands);
