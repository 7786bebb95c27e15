/* Where an analysis's uprobes go in one binary. */
#pragma once

#include "symbols/user/guarded_elf.h"

enum needed_place {
	NEEDED_ENTRY,
	NEEDED_RETURN, /* every way out, through the functions that it jumps to as well */
	NEEDED_STORED, /* the last place where a register still holds the first argument */
};

/* The detail of a NEEDED_RETURN that is a jump to memset() or its like. */
#define RESULT_IS_FIRST_ARGUMENT 1

/*
 * The question is the kind as a digit, and then "NAME[|NAME]...[&NAME]". The answer has two varints
 * for each place: its offset in the file, and a detail.
 */
elf_query find_needed_places;
/* By the detail of a NEEDED_STORED; "" for a wrong one. */
const char *kept_register_name(uint64_t detail);
