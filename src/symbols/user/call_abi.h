/* Where each machine's calling convention puts integers and pointers. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MOST_ARGUMENT_REGISTERS 16

struct machine_register {
	const char *name; /* as the kernel's probes spell it, without the % */
	uint8_t dwarf_number;
};

struct call_abi {
	unsigned machine; /* ELF's EM_ number */
	uint8_t word_size;
	uint8_t float_registers; /* 0 if floats may share the integers' places */
	uint8_t stack_start;     /* of the arguments, above the stack pointer at entry */
	bool has_stack_arguments;
	const char *stack_pointer;
	const char *result, *second_result; /* the latter for the rest of a pair of words */
	const char *goroutine;              /* Go alone */
	struct machine_register arguments[MOST_ARGUMENT_REGISTERS + 1]; /* ends with a zeroed one */
};

enum place_kind {
	PLACE_REGISTER, /* `base` */
	PLACE_MEMORY,   /* at `offset` from `base` */
	PLACE_CONSTANT, /* `offset` itself */
	PLACE_VARIABLE, /* at `offset` from where the probed file would start in memory */
};

/* A zeroed one cannot be read. */
struct place {
	const char *base;
	enum place_kind kind;
	int64_t offset;
};

static inline bool place_is_known(struct place place)
{
	return place.base || place.kind != PLACE_REGISTER;
}

enum value_kind {
	VALUE_NONE, /* void, or of a kind that a probe cannot show */
	VALUE_SIGNED,
	VALUE_UNSIGNED,
	VALUE_POINTER,
	VALUE_STRING,
	VALUE_COUNTED_STRING, /* a pointer and a length, as in Go and Rust, with no NUL at its end
			       */
};

struct value {
	const char *name;
	enum value_kind kind;
	uint8_t size;
	struct place place;
	struct place length; /* of a counted string */
};

#define MOST_ARGUMENTS 16

/* What can be shown of a call. */
struct signature {
	struct value arguments[MOST_ARGUMENTS];
	size_t count;
	struct value result;
};

/* NULL for a machine that is not known. */
const struct call_abi *call_abi_of(unsigned machine);
/* The one that passes arguments in registers, since Go 1.17. */
const struct call_abi *call_abi_of_go(unsigned machine);
/* By what uname calls the machine. */
const struct call_abi *call_abi_of_kernel(const char *machine);

size_t call_abi_register_count(const struct call_abi *abi);
/* Of the argument at `index`, if it and all before it are integers or pointers of one word. */
struct place call_abi_place(const struct call_abi *abi, size_t index);
