/* The fields of one event as its text gives them, and the types that they can have. */
#pragma once

#include "base/buffer.h"

#define MAX_TEXT_FIELDS 64
#define SYSCALL_ARGUMENTS 6
#define STATE_PREEMPTED 0x100
/* What the kernel prints for a pointer until it has the randomness to hash it. */
#define UNHASHED_POINTER "(____ptrval____)"

enum value_type {
	TYPE_UNKNOWN, /* the first pass settles it from all the values */
	TYPE_SHORT,
	TYPE_USHORT,
	TYPE_INT,
	TYPE_PID,
	TYPE_CPU,
	TYPE_UINT,
	TYPE_LONG,
	TYPE_U64,
	TYPE_HEX,
	TYPE_POINTER,
	TYPE_DEVICE,
	TYPE_STATE,
	TYPE_HANDLED,
	TYPE_SOFTIRQ,
	TYPE_LOCK_FLAGS,
	TYPE_CONTEXT, /* of timerlat */
	TYPE_SECONDS,
	TYPE_RESULT,
	TYPE_COMM,
	TYPE_WORD,
	TYPE_STRING,
	TYPE_BYTES,
	TYPE_MESSAGE,
	TYPE_ARGUMENTS,
	TYPE_FRAMES,
	TYPE_COUNT,
};

enum storage {
	STORED_NUMBER,
	STORED_CHARS,    /* in an array that fits the longest */
	STORED_LOCATED,  /* __data_loc */
	STORED_WORDS,    /* a fixed count of longs */
	STORED_TRAILING, /* after all else */
	STORED_OPTIONAL, /* a number after all else, so that a record can end before it */
};

struct type {
	const char *tag; /* its name in a pattern */
	const char *declaration;
	enum storage storage;
	uint8_t size; /* the least, for STORED_CHARS */
	bool is_signed;
	const char *conversion;
	const char *argument; /* for the print format; @ stands for the field's name */
};

const struct type *type_info(enum value_type type);

struct value {
	struct bytes name;
	enum value_type type;
	struct bytes text; /* for an array, its little-endian words */
	uint64_t number;
};

struct values {
	struct value items[MAX_TEXT_FIELDS];
	size_t count;
	char bytes[256]; /* for a value of TYPE_BYTES */
	char arguments[8 * SYSCALL_ARGUMENTS];
};

/* Past MAX_TEXT_FIELDS, these add nothing. */
void values_add(struct values *values, struct value value);
void values_add_number(struct values *values, const char *name, enum value_type type,
		       uint64_t number);
void values_add_text(struct values *values, const char *name, enum value_type type,
		     struct bytes text);
/* NULL if absent. */
struct value *values_find(struct values *values, struct bytes name);
/* Empty if absent. */
struct bytes values_text(struct values *values, const char *name);
/* Of a pair. False if it is absent, or no number. */
bool values_number(struct values *values, const char *name, uint64_t *number);
/* Adds each "key=value" of the text, of TYPE_UNKNOWN. A value may hold spaces. */
void values_add_pairs(struct values *values, struct bytes text);

/* Takes a value of `value->type`, which is not one of the strings, off the text. */
bool value_scan(struct bytes *text, struct value *value, struct values *values);
/* trace-cmd's "ARRAY[01, 02]". Returns how many bytes it stored, at most `room`. */
size_t scan_byte_array(struct bytes *text, char *bytes, size_t room);
