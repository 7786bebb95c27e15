/* Stacks whose frames come as names. Each function gets an address, and a symbol for that. */
#pragma once

#include "file/outbox.h"

struct named_frame {
	struct bytes name;   /* empty if unknown */
	struct bytes object; /* a path, or a kernel module's name; may be empty */
	uint64_t offset;     /* in the function; or else the address, for one without a name */
	bool is_kernel;
};

/* Start one with `meta`. */
struct frame_namer {
	struct meta *meta;
	struct intern strings;
	struct map objects; /* by the address of an interned path, its number in the pointer */
	struct map starts;  /* the same for a function */
	struct buffer key;
};

/* Adds the caller of the frames so far. False when out of memory. */
bool add_named_frame(struct frame_namer *namer, struct taken_stack *stack,
		     const struct named_frame *frame);
void frame_namer_free(struct frame_namer *namer);

static inline void empty_stack(struct taken_stack *stack)
{
	stack->kernel_depth = stack->user.depth = 0;
	stack->user.is_cut = false;
}
