/* The parser of the C in a print format. It is shared by the files that each read a part of C. */
#pragma once

#include "event/token.h"
#include "file/constants.h"
#include "print/expr.h"

#define MAX_NESTING 200
#define MAX_VARIABLES 32
#define MAX_HZ 100000

/* Statements are run while they are parsed, so a variable is just the expression of its value. */
struct variable {
	struct bytes name;
	struct ctype type;
	const struct node *value;
};

struct parser {
	struct node_pool *pool;
	const struct format *format;
	const struct token *at; /* never moves past TOKEN_END */
	struct constants *constants;
	bool uses_time;
	/* Of the current argument: it calls a function that ktr lacks; it has a name's value. */
	bool has_call, has_name;
	unsigned nesting;
	bool failed; /* the syntax was not understood; stays set until the next argument */
	size_t variable_count;
	struct variable variables[MAX_VARIABLES];
};

static inline bool parser_accept(struct parser *parser, const char *text)
{
	bool found = !parser->failed && token_is(parser->at, text);

	parser->at += found;
	return found;
}

static inline void parser_expect(struct parser *parser, const char *text)
{
	if (!parser_accept(parser, text))
		parser->failed = true;
}

static inline const struct node *parser_fail(struct parser *parser)
{
	parser->failed = true;
	return node_unknown();
}

/* 0 if the trace does not tell. */
static inline int64_t parser_hz(struct parser *parser)
{
	int64_t hz;

	return constants_find(parser->constants, bytes_of(CONSTANT_HZ), &hz) && hz > 0 &&
			       hz <= MAX_HZ
		       ? hz
		       : 0;
}

/* parse.c */
const struct node *parse_expression(struct parser *parser);
/* One argument, up to its comma. One that is not understood is passed over, and is unknown. */
const struct node *parse_argument(struct parser *parser);
/* The name of one of the event's fields. NULL, and a failure, if there is no such field. */
const struct field *parse_field_name(struct parser *parser);

/* ctype.c: false, with nothing consumed, if no type name stands here. */
bool parse_type(struct parser *parser, struct ctype *type);

/* helpers.c: what follows "name(". */
const struct node *parse_call(struct parser *parser, struct bytes name);

/* statement.c: what follows "({", up to and with the "}". */
const struct node *parse_statement_expression(struct parser *parser);
/* NULL if the name is not that of a variable. */
struct variable *parser_variable(struct parser *parser, struct bytes name);
