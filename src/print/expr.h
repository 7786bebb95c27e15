/*
 * The arguments of a print format, as typed expression trees with their fields bound. Building one
 * never fails: what cannot be known from a file, or is too large, becomes NODE_UNKNOWN.
 */
#pragma once

#include "file/meta.h"

/* Nodes visited to evaluate one tree. This bounds both the time and the depth of recursion. */
#define MAX_NODE_COST 1024
#define MAX_OPERANDS 12

/* A C type. For a pointer, `is_signed` tells of what it points to. */
struct ctype {
	uint8_t size; /* 0 if unknown */
	bool is_signed;
	bool is_bool;
	bool is_pointer;
	uint8_t pointee_size; /* 0 if unknown */
};

#define CTYPE_INT ((struct ctype){.size = 4, .is_signed = true})

enum node_kind {
	NODE_UNKNOWN,
	NODE_CONSTANT,
	NODE_FIELD,
	NODE_LENGTH,  /* of `field`, in bytes */
	NODE_JIFFIES, /* at the event's time, from `value` at time 0, and HZ */
	NODE_CAST,
	NODE_CHOICE, /* ?: */
	NODE_INDEX,
	NODE_OFFSET, /* a pointer plus an integer */

	/* These point to bytes that the file holds, so they have no numeric value. */
	NODE_STRING,
	NODE_MEMORY, /* the bytes of `field` */

	/* These make text. */
	NODE_FLAGS,
	NODE_SYMBOLIC,
	NODE_HEX,
	NODE_HEX_STRING,
	NODE_ARRAY,
	NODE_BITMASK,
	NODE_COMMAND,  /* to a disk, of the `enum command_set` in `value`: its opcode, its bytes */
	NODE_LABELLED, /* a string, after `text` and before ", ", unless it is empty */
	NODE_CALL,     /* of the kernel function named `text`, which cannot be run here */

	NODE_MULTIPLY,
	NODE_DIVIDE,
	NODE_REMAINDER,
	NODE_ADD,
	NODE_SUBTRACT,
	NODE_SHIFT_LEFT,
	NODE_SHIFT_RIGHT,
	NODE_BIT_AND,
	NODE_BIT_XOR,
	NODE_BIT_OR,
	NODE_LESS,
	NODE_LESS_EQUAL,
	NODE_GREATER,
	NODE_GREATER_EQUAL,
	NODE_EQUAL,
	NODE_NOT_EQUAL,
	NODE_AND,
	NODE_OR,
};

/* One row of the table of __print_flags() or __print_symbolic(). */
struct value_name {
	uint64_t value;
	struct bytes name;
};

struct node {
	enum node_kind kind;
	struct ctype type;
	uint32_t cost;
	uint32_t operand_count;
	uint64_t value; /* of a constant; every value is kept extended as its type demands */
	const struct field *field;
	struct bytes text; /* of a string or a call; the delimiter of flags */
	const struct value_name *names;
	size_t name_count;
	const struct node *operands[MAX_OPERANDS];
};

/* Owns nodes and what they point to. Start one as {.abi = ...}. */
struct node_pool {
	struct abi abi;
	ARRAY(void *) blocks;
};

/* A copy may be read this far past its end. */
#define ARENA_SLACK 16

/* NULL when out of memory. */
void *node_pool_copy(struct node_pool *pool, const void *data, size_t size);
void node_pool_free(struct node_pool *pool);

/* These fold constants, and apply C's conversions. */
const struct node *node_unknown(void);
const struct node *node_make(struct node_pool *pool, struct node node);
const struct node *node_constant(struct node_pool *pool, uint64_t value, struct ctype type);
const struct node *node_string(struct node_pool *pool, struct bytes text);
const struct node *node_field(struct node_pool *pool, const struct field *field);
const struct node *node_memory(struct node_pool *pool, const struct field *field);
const struct node *node_cast(struct node_pool *pool, const struct node *operand, struct ctype type);
const struct node *node_binary(struct node_pool *pool, enum node_kind kind, const struct node *left,
			       const struct node *right);
const struct node *node_choice(struct node_pool *pool, const struct node *condition,
			       const struct node *yes, const struct node *no);
const struct node *node_index(struct node_pool *pool, const struct node *array,
			      const struct node *index);

static inline struct ctype ctype_long(struct abi abi, bool is_signed)
{
	return (struct ctype){.size = abi.long_size == 4 ? 4 : 8, .is_signed = is_signed};
}

static inline struct ctype ctype_pointer(struct abi abi, struct ctype pointee)
{
	return (struct ctype){.size = ctype_long(abi, false).size,
			      .is_signed = pointee.is_signed && !pointee.is_pointer,
			      .is_pointer = true,
			      .pointee_size = pointee.size};
}

/* Cuts a value to `size` bytes, and extends it again. */
static inline uint64_t narrow(uint64_t value, unsigned size, bool is_signed)
{
	unsigned spare = -8 * size & 63;

	return is_signed ? (uint64_t)((int64_t)(value << spare) >> spare) : value << spare >> spare;
}

/* What an expression is evaluated against. */
struct scope {
	struct meta *meta;
	struct abi abi;
	const struct record *record;
	uint32_t cpu;
	bool unknown; /* set by a value that cannot be known; the caller clears it */
};

uint64_t node_number(const struct node *node, struct scope *scope);
/* What a pointer points to, as far as the file holds it. */
struct bytes node_bytes(const struct node *node, struct scope *scope);
/* Appends what %s makes of it. */
void node_print(const struct node *node, struct scope *scope, struct buffer *out);
/* Appends the names that a NODE_FLAGS has for the bits. */
void print_flag_names(const struct node *node, uint64_t flags, struct buffer *out);
/* Appends the kernel's string at an address, or else the address. */
void print_kernel_string(const struct meta *meta, uint64_t address, struct buffer *out);
