/* A function's code and source, read from this machine's files. Include <ktr/plugin.h>. */
#pragma once

#include "event.h"

/* All here is for `finish`, and lasts for the run. */

struct ktr_place {
	const char *file;
	uint32_t line;
	const char *inlined; /* the inlined function that the line is in, or NULL */
	/* Where that was inlined. The last of the chain is a line of the function itself. */
	const struct ktr_place *outer;
};

struct ktr_instruction {
	uint64_t address, size; /* in the terms of the trace's stacks */
	const char *text;
};

/*
 * NULL if the very binary that was recorded is at hand. Else what is wrong and what to do, and the
 * function has no places and no instructions.
 */
const char *ktr_binary_problem(struct ktr_run *run, const struct ktr_function *function);
/* NULL without debug information, or outside an inlined function. Equal places have equal
 * addresses. */
const struct ktr_place *ktr_place_at(struct ktr_run *run, const struct ktr_function *function,
				     uint64_t address);
/* "parse.c:40" */
const char *ktr_show_place(struct ktr_run *run, const struct ktr_place *place);
/* A line of a place's file, its tabs expanded. NULL if the file or the line is not there. */
const char *ktr_source_line(struct ktr_run *run, const struct ktr_function *function,
			    const char *file, uint32_t line);
/* In order of address; none of an inlined function. Ends the run with an error if objdump fails. */
size_t ktr_disassemble(struct ktr_run *run, const struct ktr_function *function,
		       const struct ktr_instruction **instructions);
