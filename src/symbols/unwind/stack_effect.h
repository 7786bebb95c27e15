/* What an x86-64 instruction does to the stack pointer and the frame pointer. */
#pragma once

#include "symbols/user/instruction.h"

enum pointer {
	POINTER_SP,
	POINTER_FP,
	POINTER_ZERO,
	POINTER_UNKNOWN,
};

/* A pointer's value before something, plus an offset. */
struct pointer_value {
	enum pointer base;
	int64_t offset;
};

struct stack_effect {
	struct pointer_value sp, fp; /* afterwards */
	bool pushes_fp;
	bool pops_fp; /* from just below the new stack pointer */
};

/* False unless `bytes` start with a valid instruction. A call counts with its return. */
bool decode_stack_effect(struct bytes bytes, struct stack_effect *effect);
