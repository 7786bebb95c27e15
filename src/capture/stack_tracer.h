/* The kernel's stack tracer, which finds the call that uses the most of a kernel stack. */
#pragma once

#include "base/buffer.h"
#include "capture/plan.h"

/* Each `text` gets the kernel's file stack_trace, or nothing if no stack has been seen. */

/* For as long as the plan says, at the functions of its -l. Returns COMMAND's status, or -1. */
int stack_tracer_run(const struct plan *plan, struct buffer *text, const struct warnings *warnings,
		     struct error *err);
int stack_tracer_read(struct buffer *text, struct error *err);

/* These leave the kernel changed. */
int stack_tracer_switch(bool on, struct error *err);
int stack_tracer_reset(struct error *err);
