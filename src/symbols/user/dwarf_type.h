/* What a calling convention needs to know of a DWARF type. */
#pragma once

#include <elfutils/libdw.h>

#include "symbols/user/call_abi.h"

enum type_class {
	TYPE_UNKNOWN,
	TYPE_VOID,
	TYPE_INTEGER, /* or pointer */
	TYPE_FLOAT,   /* of up to 8 bytes */
	TYPE_STRUCT,  /* or union, or class */
	TYPE_COUNTED_STRING,
};

struct type_shape {
	enum type_class class;
	enum value_kind kind;
	uint64_t size;
	/* A struct that is copied as bytes, and holds only aligned integers and floats. */
	bool is_plain;
	unsigned integer_words; /* of a plain one: a bit for each 8 bytes that hold an integer */
};

/* Of a parameter, or of a function's result. */
struct type_shape type_shape_of(Dwarf_Die *owner);
bool die_has_flag(Dwarf_Die *die, unsigned attribute);
/* `otherwise` if the attribute is absent. */
uint64_t die_number(Dwarf_Die *die, unsigned attribute, uint64_t otherwise);

/* Declares `child`, a Dwarf_Die. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `child` is a name being declared */
#define die_each_child(child, parent)                                                      \
	for (Dwarf_Die child, *more_##child = dwarf_child(parent, &child) ? NULL : &child; \
	     more_##child; more_##child = dwarf_siblingof(&child, &child) ? NULL : &child)
/* NOLINTEND(bugprone-macro-parentheses) */
