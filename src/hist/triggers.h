/*
 * Writes triggers and synthetic events. libtracefs's builders know no table size, clock, expression
 * or instance, so ktr words its own.
 */
#pragma once

#include "hist/design.h"

#define TIMESTAMP "common_timestamp"
/* A tag leaves room below for the power of two, and above that for a signed or unsigned int. */
#define TAG_STEP 128
#define TAG_NUMBER_BITS 33
#define TAG_ZERO (1ULL << 31)
/* Where a table goes by both, its key is the task times this plus the CPU. */
#define TASK_STEP 65536

struct formats {
	const struct format **items;
	size_t count, capacity;
};

/* A field of a synthetic event, and what it is set to. */
struct argument {
	const char *name;
	const char *value;        /* an expression, or "$VARIABLE" */
	const struct field *text; /* NULL for a u64 */
};

struct argument_list {
	struct argument *items;
	size_t count, capacity;
};

/* What the result event holds. Each is an expression whose first operand is a u64. */
struct result {
	const char *value, *tag, *task, *cpu;
	const char *start, *miss; /* of a span; `miss` is 0 if its ends belong together */
	const char *labels[MOST_LABELS];
};

const struct strings *design_events(struct design *design);
const struct format *design_format(struct design *design, const char *event);
/* The events that a pattern matches, or those of the probes on a function of that name. */
struct formats design_match(struct design *design, const char *pattern);
const struct probe_note *design_probe(const struct design *design, const struct format *format);

/* Returns the expression for a tag of a new family. `number` is a field, or NULL. */
const char *add_family(struct design *design, struct family family, const char *number);
/* A field as a u64. */
const char *as_number(struct design *design, const char *field);
/* Fails unless the label's field is fit to be a key. NULL if the event lacks it. */
const char *label_value(struct design *design, struct label *label, const struct format *format);
void add_labels(struct design *design, struct argument_list *list, const char *const *values);

/* Returns "synthetic:NAME". */
const char *define_event(struct design *design, const char *suffix, const char *fields);
const char *define_for(struct design *design, const char *suffix, const struct argument_list *list);

/* `text` is what follows "hist:" and the size. `filter` may be NULL. */
struct trigger *add_trigger(struct design *design, const char *event, const char *text,
			    uint64_t size, const char *filter);
/* The same for a table that counts from now on, and not only between the start and the end. */
struct trigger *add_ungated(struct design *design, const char *event, const char *text,
			    uint64_t size, const char *filter);
/* Appends ":NAME_N=VALUE" for the next trigger, and returns "$NAME_N". */
const char *add_variable(struct design *design, const char **text, const char *name,
			 const char *value);
/* Appends the action that makes `target`, once the variables of `matched` have been found. */
void add_action(struct design *design, const char **text, const char *matched, const char *target,
		const struct argument_list *list);
/* Has each event that passes the filter make a `target`. */
void relay(struct design *design, const char *event, const char *filter, const char *target,
	   const struct argument_list *list);

/* Defines the result event at the first call. */
struct argument_list result_arguments(struct design *design, const struct result *result);
/* Once all that makes results is in place. */
void add_result_table(struct design *design);
