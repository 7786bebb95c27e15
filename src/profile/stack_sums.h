/* All the stacks of one weight, summed up. Views and exports that ask for it share one. */
#pragma once

#include "base/accruals.h"
#include "profile/weights.h"

struct stack_sums_entry {
	struct ktr_sample sample;
	struct stack_sums_entry *same_hash, *next;
	uint32_t number;
	bool is_listed; /* else it only has dates so far */
};

struct stack_sums {
	struct scale scale;
	struct profiles *profiles;
	struct ktr_weight weight;
	const char *needs[3];    /* for each, a comma list of events, one of which must be there */
	const char *record_with; /* flags of ktr record */
	bool has_samples, has_sleeps, is_of_calls, is_critical;
	struct stack_sums_entry *first, *last;
	uint64_t total;
	uint64_t stackless, cut; /* of `total` */
	struct map *by_hash, *shaped;
	uint32_t entry_count;
	struct accruals dates; /* by the entries' numbers, after stack_sums_keep_dates() */
};

/* What the profiles of one analysis share. */
struct profiles {
	struct arena *arena; /* of the sums, which in periods is not the model's */
	struct model *model;
	struct span_source spans;
	ARRAY(struct stack_sums *) all_sums;
	const struct ktr_stack *cut, *no_stack;
	struct map *labels; /* by function number; NULL while it is out of date */
};

struct profiles *profiles_new(struct arena *arena, struct model *model, struct span_source spans);
/* Starts one if need be. NULL, with the error filled in, if the trace cannot give the weight. */
struct stack_sums *stack_sums_of(struct profiles *profiles, const char *weight, struct error *err);
void stack_sums_keep_dates(struct stack_sums *sums);
/* Fails unless the trace has the events. */
int stack_sums_check(const struct stack_sums *sums, bool has_been_read, struct error *err);
/* Calls back for each thing that makes the figures partial. */
void stack_sums_explain(const struct stack_sums *sums,
			void (*note)(void *context, const char *text), void *context);

/* As ktr_function_label(). */
const char *profiles_label(struct profiles *profiles, const struct ktr_function *function);
/* A note, or NULL if none is called for. */
const char *advice_on_unnamed_jit_code(const struct stack_sums *sums);
