/*
 * What is set up in the kernel. Whatever the subject, its numbers come out as one synthetic event,
 * the result, and one table on that event sums them up by name, by --by and by power of two.
 * These functions fail through the arena.
 */
#pragma once

#include "capture/setup/setup.h"
#include "hist/summing.h"

/* A table has three keys, of which one is the name and the power of two. */
#define MOST_HIST_KEYS 3
#define MOST_LABELS (MOST_HIST_KEYS - 1)

enum key_kind {
	KEY_PID,
	KEY_TGID,
	KEY_COMM,
	KEY_CPU,
	KEY_FIELD,
};

struct key {
	const char *name;
	enum key_kind kind;
	int label; /* which one holds it; -1 if it comes from the task or the CPU */
};

/* A field that is carried along to be a key. */
struct label {
	const char *name;
	const struct field *field; /* of the first event that has it */
};

enum sign {
	SIGN_PLAIN,    /* the result has the value plus 1, so that its log2 is ktr's bucket */
	SIGN_NEGATIVE, /* the magnitude plus 1 */
	SIGN_HUGE,     /* from 2^63 on, the value itself */
};

/* A result's tag is a family, which names its row, and a number within that. */
struct family {
	const char *name;
	const char *(*name_of)(struct arena *arena, int64_t number); /* in its place; or NULL */
	enum sign sign;
};

struct trigger {
	const char *event;
	const char *marker; /* a part of its text that no other trigger on the event has */
	bool counts_spans;  /* each hit is a span, paired or not */
	bool may_fill;      /* and then lose events */
};

struct design {
	struct arena *arena;
	struct setup *setup;
	const struct hist_request *request;
	struct strings events; /* the kernel's, once they have been asked for */

	ARRAY(struct key) keys;
	ARRAY(struct label) labels;
	bool keyed_by_task, keyed_by_cpu;
	bool sees_strangers; /* the pid filter passes spans of other tasks too */

	ARRAY(struct family) families;
	ARRAY(struct trigger) triggers;
	ARRAY(const char *) gated; /* events whose triggers are paused until the start */
	ARRAY(const char *) notes;
	const char *title;
	const char *result;
	bool has_spans;

	/* Of a statement that only counts: the table's event, and its keys and sums as lists. */
	const struct format *counted;
	const char *counted_keys, *counted_sums;
};

#define design_fail(design, ...) \
	(fail_usage((design)->arena->err, __VA_ARGS__), arena_escape((design)->arena))

/* Each of these sets up one kind of subject. */
void design_span(struct design *design, const char *span);
void design_values(struct design *design, const char *spec);
void design_statement(struct design *design, const char *statement);

/* keys.c: `comm` is the field that holds the task's name, or NULL. */
void keys_parse(struct design *design, const char *list, const char *comm);
void keys_add_field(struct design *design, const char *name);
bool keys_have(const struct design *design, enum key_kind kind);

/* values.c: for one event whose keys are chosen already. */
void design_field(struct design *design, const struct format *format, const char *field);
