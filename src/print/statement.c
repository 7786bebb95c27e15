/*
 * Statement expressions, which min() and some drivers' macros expand to. There are no loops, so
 * they turn into plain expressions: an assignment becomes `reached ? new value : old value`.
 */
#include "print/parser.h"

struct flow {
	const struct node *reached; /* whether control gets to the current statement */
	/* Within a switch: */
	const struct node *subject;
	const struct node
		*unmatched; /* it was entered, and no case so far fits; NULL after default */
};

static const struct node *parse_statement(struct parser *parser, struct flow *flow);

static const struct node *truth(struct parser *parser, bool value)
{
	return node_constant(parser->pool, value, CTYPE_INT);
}

struct variable *parser_variable(struct parser *parser, struct bytes name)
{
	for (size_t i = parser->variable_count; i--;) {
		struct variable *variable = &parser->variables[i];

		if (variable->name.size == name.size &&
		    !memcmp(variable->name.data, name.data, name.size))
			return variable;
	}
	return NULL;
}

static void parse_declaration(struct parser *parser, struct ctype type)
{
	if (parser->at->kind != TOKEN_NAME) {
		parser_fail(parser);
		return;
	}
	struct variable variable = {parser->at++->text, type, node_unknown()};

	if (parser_accept(parser, "="))
		variable.value = node_cast(parser->pool, parse_expression(parser), type);
	if (parser->variable_count < MAX_VARIABLES)
		parser->variables[parser->variable_count++] = variable;
	else
		parser_fail(parser);
}

static bool parse_assignment(struct parser *parser, const struct flow *flow)
{
	if (parser->at->kind != TOKEN_NAME || !token_is(parser->at + 1, "="))
		return false;
	struct variable *variable = parser_variable(parser, parser->at->text);

	if (!variable)
		return false;
	parser->at += 2;

	const struct node *value =
		node_cast(parser->pool, parse_expression(parser), variable->type);

	variable->value = node_choice(parser->pool, flow->reached, value, variable->value);
	return true;
}

/* What follows "{". Gives the value of the last statement. */
static const struct node *parse_block(struct parser *parser, struct flow *flow)
{
	const struct node *last = node_unknown();
	size_t outer_variables = parser->variable_count;

	if (parser->nesting >= MAX_NESTING)
		return parser_fail(parser);
	parser->nesting++;
	while (!parser->failed && !parser_accept(parser, "}"))
		last = parse_statement(parser, flow);
	parser->nesting--;
	parser->variable_count = outer_variables;
	return last;
}

static void parse_switch(struct parser *parser, const struct flow *outer)
{
	struct flow flow = {.reached = truth(parser, false), .unmatched = outer->reached};

	parser_expect(parser, "(");
	flow.subject = parse_expression(parser);
	parser_expect(parser, ")");
	parser_expect(parser, "{");
	parse_block(parser, &flow);
}

static void parse_label(struct parser *parser, struct flow *flow, bool is_default)
{
	struct node_pool *pool = parser->pool;
	const struct node *entered = flow->unmatched;

	if (!entered) {
		parser_fail(parser);
		return;
	}
	flow->unmatched = NULL;
	if (!is_default) {
		const struct node *fits =
			node_binary(pool, NODE_EQUAL, flow->subject, parse_expression(parser));

		flow->unmatched = node_choice(pool, fits, truth(parser, false), entered);
		entered = node_binary(pool, NODE_AND, fits, entered);
	}
	flow->reached = node_binary(pool, NODE_OR, flow->reached, entered);
	parser_expect(parser, ":");
}

static const struct node *parse_statement(struct parser *parser, struct flow *flow)
{
	const struct node *value = node_unknown();
	struct ctype type;

	if (parser_accept(parser, "{")) {
		parse_block(parser, flow);
	} else if (parser_accept(parser, "switch")) {
		parse_switch(parser, flow);
	} else if (parser_accept(parser, "case")) {
		parse_label(parser, flow, false);
	} else if (parser_accept(parser, "default")) {
		parse_label(parser, flow, true);
	} else if (!parser_accept(parser, ";")) {
		if (parser_accept(parser, "break"))
			flow->reached = truth(parser, false);
		else if (parse_type(parser, &type))
			parse_declaration(parser, type);
		else if (!parse_assignment(parser, flow))
			value = parse_expression(parser);
		parser_expect(parser, ";");
	}
	return value;
}

const struct node *parse_statement_expression(struct parser *parser)
{
	return parse_block(parser, &(struct flow){.reached = truth(parser, true)});
}
