/* What a probe needs to know of one machine instruction. */
#pragma once

#include "base/bytes.h"

#define LONGEST_INSTRUCTION 15

enum flow {
	FLOW_NEXT,
	FLOW_CALL,
	FLOW_BRANCH, /* a jump that may not be taken */
	FLOW_JUMP,
	FLOW_RETURN,
	FLOW_STOP, /* a trap */
};

struct instruction {
	uint64_t address;
	uint64_t target;  /* of a direct call, branch or jump; else 0 */
	uint64_t slot;    /* the fixed place that an indirect one takes its target from; or 0 */
	uint64_t pointer; /* a constant that it loads, which may be an address; or 0 */
	enum flow flow;
	uint8_t size;
	/* Numbers that are only good to compare; 0 for none. */
	uint16_t jump_register; /* holds the target of an indirect jump */
	uint16_t result_register;
	bool is_unprobeable; /* the kernel would refuse it, or run it wrongly */
	bool is_inert;       /* changes neither memory nor a general register */
	bool is_padding;
	bool is_indexed;     /* loads its target, or a register, from a table */
	bool adds_registers; /* as a switch does, to get the target of its jump */
	bool enters_kernel;
	bool switches_stack;
};

/* `machine` is ELF's EM_ number. */
bool can_decode(unsigned machine);
/* False unless `bytes` start with a valid instruction. */
bool decode_instruction(unsigned machine, struct bytes bytes, uint64_t address,
			struct instruction *out);
