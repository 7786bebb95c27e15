/* Where control enters and leaves one function. */
#pragma once

#include "base/array.h"
#include "symbols/addresses.h"
#include "symbols/user/code.h"

struct function_body {
	/*
	 * The instruction that runs once in each call, with the arguments in place: the first, or
	 * one just after it. 0 if none can be probed.
	 */
	uint64_t entry;
	bool is_understood; /* if not, what follows is empty */
	struct addresses returns;
	struct addresses tail_calls; /* jumps that hand the call on to another function */
	bool has_hidden_exit;        /* a way out that no probe can tell from staying */
	bool loops_to_entry;
};

/* False when out of memory. */
bool function_body_read(struct code *code, struct extent function, struct function_body *body);
void function_body_free(struct function_body *body);
