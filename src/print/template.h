/* A print format, compiled: a run of steps that each print some literal text and one value. */
#pragma once

#include "file/constants.h"
#include "print/conversion.h"
#include "print/expr.h"

/* The commonest steps have a short cut. */
enum step_path {
	PATH_GENERAL,
	PATH_LITERAL,       /* there is no value */
	PATH_STRING,        /* a bare %s */
	PATH_FIELD_STRING,  /* a bare %s of a field */
	PATH_FIELD_DECIMAL, /* a bare %d or %u of a field */
	PATH_FIELD_HEX,     /* a bare %x of a field */
};

struct step {
	enum step_path path;
	struct bytes literal;
	struct conversion conversion;
	const struct node *width, *precision; /* NULL unless given as `*` */
	const struct node *value;             /* NULL for PATH_LITERAL */
	/* If a plugin might know the function that it calls: its conversion and argument, in C. */
	struct bytes specifier, argument;
};

struct print_template {
	struct node_pool pool;
	ARRAY(struct step) steps;
	bool uses_time;
	bool has_gaps; /* some value is out of reach */
};

/* Fills a zeroed template, to be freed in any case. False if the print format is of no use. */
bool template_compile(struct print_template *compiled, const struct format *format,
		      struct constants *constants);
void template_free(struct print_template *compiled);

/* A value that cannot be known prints as "?". */
void template_print(const struct print_template *compiled, struct scope *scope, struct buffer *out);
/* The value of one step, without its literal. */
void step_print_value(const struct step *step, struct scope *scope, struct buffer *out);
