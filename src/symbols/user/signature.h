/* A function's arguments and result, from DWARF. A value whose place is in doubt is left out. */
#pragma once

#include "symbols/user/call_abi.h"
#include "symbols/user/code.h"

/* The convention of the function that starts at the address; NULL if it is not known. */
const struct call_abi *function_abi(struct code *code, uint64_t function);
/* Whether it is written in Go, or in Rust and not for C to call. */
bool passes_counted_strings(struct code *code, uint64_t function, const struct call_abi *abi);
/* False if there is no DWARF for a function that starts at the address. */
bool signature_read(struct code *code, uint64_t function, const struct call_abi *abi,
		    struct signature *signature);
