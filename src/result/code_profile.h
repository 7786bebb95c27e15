/* The samples of one weight, each with its thread and with its stack down to the instruction. */
#pragma once

#include "result/stack_tree.h"

/* Equal texts have equal addresses, and each `id` counts from 1. */
struct code_object {
	uint32_t id;
	const char *path, *build_id; /* the second may be "" */
	bool has_lines;
};

struct code_function {
	uint32_t id;
	const char *label, *file; /* the second may be "" */
	uint32_t line;            /* 0 if unknown */
};

struct code_line {
	const struct code_function *function;
	uint32_t line; /* 0 if unknown */
};

/* An instruction. It lies in several functions if some are inlined, the innermost first. */
struct code_location {
	uint32_t id;
	const struct code_object *object; /* NULL for a remark, such as "[cut]" */
	uint64_t address;                 /* in the object; 0 if unknown */
	size_t line_count;
	struct code_line lines[];
};

enum code_label {
	LABEL_COMM,
	LABEL_THREAD,
	LABEL_PROCESS,
	LABEL_CPU,
	LABEL_STATE,
	LABEL_GROUP,
	CODE_LABELS,
};

struct code_sample {
	uint64_t weight, count;
	const char *labels[CODE_LABELS];           /* each may be NULL */
	ARRAY(const struct code_location *) stack; /* innermost first */
};

struct code_profile {
	const struct stack_tree *tree; /* for its weight, total and notes */
	const char *lacks_lines; /* the first reason why a binary could not be read, or NULL */
	ARRAY(struct code_object *) objects; /* the program comes first */
	ARRAY(struct code_function *) functions;
	ARRAY(struct code_location *) locations;
	ARRAY(struct code_sample) samples;
};
