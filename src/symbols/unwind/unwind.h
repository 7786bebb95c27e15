/* From a thread's registers and the top of its stack to the calls that it is in. */
#pragma once

#include "symbols/unwind/rule.h"

#define MAX_USER_FRAMES 200

/* One instruction of one object. */
struct place {
	uint64_t address; /* the object's own */
	uint32_t object;
	const struct rule *rule; /* or NULL */
};

struct address_space {
	/* NULL if no code is mapped at the address. */
	const struct place *(*locate)(void *context, uint64_t address);
	void *context;
};

/* The kernel's walk along the frame pointers: the program counter, then return addresses. */
struct chain {
	const uint64_t *addresses;
	size_t count;
};

/* Innermost first. A caller's address is one within its call. Object 0 is unmapped memory. */
struct user_stack {
	uint64_t addresses[MAX_USER_FRAMES];
	uint32_t objects[MAX_USER_FRAMES];
	uint32_t depth;
	bool is_cut;
};

/*
 * Follows the rules, or the frame pointer in code that has none. Where the copy of the stack ends,
 * `chain` takes over for as long as each function is known to keep a frame pointer.
 */
void unwind_by_rules(const struct machine *machine, const struct address_space *space,
		     struct thread_state *state, struct chain chain, struct user_stack *stack);
/* Takes the chain on trust, up to its first address that is not code. */
void unwind_by_chain(const struct address_space *space, struct chain chain,
		     struct user_stack *stack);
