/* Frames from the lines of /proc/PID/stack, which have names and no addresses. */
#pragma once

#include "frames/names.h"

/* A zeroed one is empty. */
struct kernel_text {
	struct map by_line; /* a line's hash to its frame */
	struct map starts;  /* the hash of a symbol's name and module, to its address */
	size_t indexed;     /* how many symbols that is of */
	ARRAY(struct frame *) own;
};

/*
 * For "ep_poll+0x2f1/0x350 [module]". Where the trace has that function, it is the frame that the
 * address would have given. NULL when out of memory.
 */
const struct frame *frame_of_kernel_text(struct kernel_text *text, struct frame_names *names,
					 struct bytes line);
void kernel_text_free(struct kernel_text *text);
