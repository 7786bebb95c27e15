/* All the stacks of one weight, summed up. Views and exports that ask for it share one. */
#pragma once

#include "model/weights.h"

struct ledger_entry {
	struct ktr_sample sample;
	struct ledger_entry *same_hash, *next;
};

struct ledger {
	struct scale scale;
	struct profiles *profiles;
	struct ktr_weight weight;
	const char *needs[2];    /* for each, a comma list of events, one of which must be there */
	const char *record_with; /* flags of ktr record */
	bool has_samples, has_sleeps, is_of_calls;
	struct ledger_entry *first, *last;
	uint64_t total;
	uint64_t stackless, cut; /* of `total` */
	struct map *by_hash, *shaped;
};

/* What the profiles of one analysis share. */
struct profiles {
	struct arena *arena; /* of the sums, which in periods is not the model's */
	struct model *model;
	ARRAY(struct ledger *) ledgers;
	const struct ktr_stack *cut, *no_stack;
	struct map *labels; /* by function number; NULL while it is out of date */
};

struct profiles *profiles_new(struct arena *arena, struct model *model);
/* Starts one if need be. NULL, with the error filled in, if the trace cannot give the weight. */
struct ledger *ledger_of(struct profiles *profiles, const char *weight, struct error *err);
/* Fails unless the trace has the events. */
int ledger_check(const struct ledger *ledger, bool has_been_read, struct error *err);
/* Calls back for each thing that makes the figures partial. */
void ledger_explain(const struct ledger *ledger, void (*note)(void *context, const char *text),
		    void *context);

/* As ktr_function_label(). */
const char *profiles_label(struct profiles *profiles, const struct ktr_function *function);
