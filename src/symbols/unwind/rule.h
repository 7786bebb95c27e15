/* How to get from a function's registers to its caller's, at one instruction. */
#pragma once

#include "base/intern.h"
#include "symbols/unwind/machine.h"

/* A thread's registers, and a copy of the top of its stack. */
struct thread_state {
	uint64_t registers[MAX_REGISTERS];
	uint64_t stack_address;
	struct bytes stack;
};

/* False if the copy does not hold the word. */
static inline bool stack_word(const struct thread_state *state, uint64_t address, uint64_t *word)
{
	uint64_t offset = address - state->stack_address;

	if (state->stack.size < sizeof(*word) || offset > state->stack.size - sizeof(*word))
		return false;
	memcpy(word, state->stack.data + offset, sizeof(*word));
	return true;
}

enum recipe_kind {
	RECIPE_SAVED,      /* on the stack, at the frame address plus `offset` */
	RECIPE_REGISTER,   /* register `base` plus `offset` */
	RECIPE_EXPRESSION, /* what `operations` give */
	RECIPE_SAVED_AT_EXPRESSION,
};

/* Of a DWARF expression. */
struct operation {
	uint64_t atom, number;
};

struct recipe {
	const struct operation *operations;
	int32_t offset;
	uint8_t operation_count;
	uint8_t kind;
	uint8_t base;
	uint8_t target; /* the register that this restores */
};

struct rule {
	/* The canonical frame address: the stack pointer as it was before the call. */
	struct recipe frame_address;
	struct recipe return_address;
	int32_t record_offset; /* from the frame address to the frame record */
	bool has_record;       /* the frame pointer leads to the caller's, and the return address */
	bool is_outermost;
	bool is_signal;   /* the caller was interrupted, and made no call */
	bool is_inferred; /* from the instructions, and so less certain */
	uint8_t restore_count;
	struct recipe restores[]; /* registers that are not listed keep their values */
};

/* A zeroed rule with room for every register, to fill in and free. NULL when out of memory. */
struct rule *rule_new(void);
/* These put a copy into the pool, and are NULL or false when out of memory. */
const struct rule *rule_keep(const struct rule *rule, struct intern *pool);
bool recipe_keep_operations(struct recipe *recipe, const struct operation *operations, size_t count,
			    struct intern *pool);

/* False if it needs memory that the copy lacks, or an operation that is not known. */
bool recipe_follow(const struct recipe *recipe, const struct thread_state *state,
		   uint64_t frame_address, uint64_t *value);
