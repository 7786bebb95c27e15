/*
 * Whether a function's return address can be replaced while it runs, as a uretprobe does. Whatever
 * then reads it, or leaves by another stack, crashes: exceptions, panics, thread cancellation,
 * coroutines, setjmp and Go's runtime. So each answer is no, unless the code proves otherwise.
 */
#pragma once

#include "symbols/user/code.h"

/* A program, not a library, that uses the C library alone and none of those things. */
bool is_plain_c_program(struct code *code);
/* All the code that a call can run is in sight, and does none of those things. */
bool is_self_contained(struct code *code, uint64_t function);
/* By its name: a function that is not called, or that keeps its return address for later. */
bool needs_its_return_address(const char *symbol);
