/* Weighted call stacks, and the tree that they make. Include <ktr/plugin.h>. */
#pragma once

#include "table.h"

/* What a stack is charged with. */
struct ktr_weight {
	const char *name;  /* "cpu", "offcpu", "wall", "calls", "locks", "kmem:kmalloc.bytes_req" */
	const char *title; /* "CPU time" */
	const char *counts; /* what a sample's `count` counts, in the singular: "sample", "call" */
	enum ktr_type type; /* KTR_DURATION, KTR_COUNT or KTR_BYTES */
};

/* All that one task did on one CPU at one stack and address, summed up. Lasts for the run. */
struct ktr_sample {
	/* Never empty. It may hold frames such as "[cut]" and "[no stack]", whose object is "". */
	const struct ktr_stack *stack;
	const struct ktr_task *task;
	uint32_t cpu;
	bool is_off_cpu;
	const char *label; /* the value of the field that --by names, or NULL */
	/*
	 * After ktr_profile_keep_addresses(), for each frame the instruction in its object, or 0. A
	 * caller's lies within the call. NULL if the trace does not say.
	 */
	const uint64_t *addresses;
	uint64_t weight, count;
	double squares; /* the sum of each weight's square, for ktr_table_variance() */
};

/* One path of calls. Lasts for the run. */
struct ktr_node {
	const struct ktr_function *function; /* NULL at the root, and for a task */
	const char *label;                   /* as ktr_function_label(), or the task's name */
	struct ktr_node *parent;
	struct ktr_node *child, *sibling; /* heaviest first */
	uint32_t depth;                   /* 0 at the root */
	uint64_t self, total;
	uint64_t off_cpu; /* of `total` */
	uint64_t count;   /* of the samples that end here */
	double squares;   /* as a sample's, of `total` */
};

enum ktr_tree_flags {
	KTR_INVERTED = 1, /* innermost functions first, and their callers below them */
	/* The first level is the task's name, or what --by says. */
	KTR_GROUPED = 2,
};

struct ktr_profile;

/*
 * For `start`. `weight` is as for --weight, or NULL for what the command line says. The run ends
 * with an error if the trace cannot give it.
 */
struct ktr_profile *ktr_profile_new(struct ktr_run *run, const char *weight);
void ktr_profile_keep_addresses(struct ktr_profile *profile);

/* The rest is for `finish`. */
const struct ktr_weight *ktr_profile_weight(const struct ktr_profile *profile);
uint64_t ktr_profile_total(const struct ktr_profile *profile);
/* Each in turn, starting from NULL. */
const struct ktr_sample *ktr_profile_next(const struct ktr_profile *profile,
					  const struct ktr_sample *previous);
const struct ktr_node *ktr_profile_tree(struct ktr_profile *profile, unsigned flags);
/* The next in depth-first order, or NULL. With `descends` false, it skips the node's children. */
const struct ktr_node *ktr_node_next(const struct ktr_node *node, bool descends);

/* Its name, and as much as tells it from others of that name: "parse (json.c:40)". */
const char *ktr_function_label(const struct ktr_profile *profile,
			       const struct ktr_function *function);
/* "nginx", or what --by makes of the sample: "nginx-812", "CPU 3". Equal texts, equal addresses. */
const char *ktr_sample_group(const struct ktr_profile *profile, const struct ktr_sample *sample);
/* The functions with this name or label, or else that match it as a glob. Fails on none. */
size_t ktr_profile_find(struct ktr_profile *profile, const char *name,
			const struct ktr_function *const **functions);
/* For a view of the code: the same, less those with a ktr_binary_problem(), which are noted. */
size_t ktr_profile_find_code(struct ktr_run *run, struct ktr_profile *profile, const char *name,
			     const struct ktr_function *const **functions);
/*
 * Whether the stack holds the function. If so, gives the address in its innermost frame, or 0, and
 * whether that frame is the stack's innermost.
 */
bool ktr_sample_address(const struct ktr_sample *sample, const struct ktr_function *function,
			uint64_t *address, bool *is_self);

/* If the weight is no time, turns each KTR_DURATION column "x_ns" into an "x" of its type. */
void ktr_profile_columns(const struct ktr_profile *profile, struct ktr_column *columns);
/* Which function a row is about. Text shows only the object, with these flags. */
#define KTR_FUNCTION_COLUMNS(object_flags)                                      \
	{"name", NULL, KTR_TEXT, KTR_HIDDEN},                                   \
		{"object", "OBJECT", KTR_TEXT, KTR_QUALIFIES | (object_flags)}, \
		{"path", NULL, KTR_TEXT, KTR_HIDDEN | KTR_DETAIL},              \
		{"file", NULL, KTR_TEXT, KTR_HIDDEN | KTR_QUALIFIES},           \
		{"line", NULL, KTR_INTEGER, KTR_HIDDEN | KTR_QUALIFIES},        \
	{                                                                       \
		"address", NULL, KTR_TEXT, KTR_HIDDEN | KTR_QUALIFIES           \
	}
/* Their cells. If `function` is NULL, the name is `otherwise`. */
void ktr_put_function(struct ktr_table *table, const struct ktr_function *function,
		      const char *otherwise);
/* Two cells: a weight, and a KTR_PERCENT of the whole. */
void ktr_put_share(struct ktr_table *table, uint64_t part, uint64_t whole);
