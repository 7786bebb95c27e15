/* C expressions, by precedence climbing. */
#include <stdio.h>

#include "event/enumerators.h"
#include "print/parser.h"

static const struct node *parse_unary(struct parser *parser);

static const struct node *int_constant(struct parser *parser, int value)
{
	return node_constant(parser->pool, value, CTYPE_INT);
}

/* The first type that holds the value, among those that the base and the suffix allow. */
static struct ctype literal_type(uint64_t value, bool is_decimal, const char *suffix,
				 struct abi abi)
{
	bool is_unsigned = strpbrk(suffix, "uU");
	const char *ell = strpbrk(suffix, "lL");
	uint8_t least = !ell ? 4 : ell[1] == ell[0] ? 8 : ctype_long(abi, false).size;

	if (least == 4 && !is_unsigned && value <= INT32_MAX)
		return CTYPE_INT;
	if (least == 4 && (is_unsigned || !is_decimal) && value <= UINT32_MAX)
		return (struct ctype){.size = 4};
	return (struct ctype){.size = 8, .is_signed = !is_unsigned && value <= INT64_MAX};
}

static const struct node *parse_number(struct parser *parser)
{
	struct bytes text = parser->at++->text;
	char digits[80], *suffix;

	if (text.size >= sizeof(digits))
		return parser_fail(parser);
	snprintf(digits, sizeof(digits), "%.*s", (int)text.size, text.data);
	bool is_binary = !strncasecmp(digits, "0b", 2);
	uint64_t value = strtoull(is_binary ? digits + 2 : digits, &suffix, is_binary ? 2 : 0);

	if (suffix[strspn(suffix, "uUlL")])
		return parser_fail(parser);
	return node_constant(parser->pool, value,
			     literal_type(value, *digits != '0', suffix, parser->pool->abi));
}

static const struct node *parse_quoted(struct parser *parser)
{
	CLEANUP(buffer_free) struct buffer text = {0};

	if (parser->at->kind == TOKEN_CHAR) {
		token_unescape(parser->at++, &text);
		return text.size == 1 ? int_constant(parser, (uint8_t)text.data[0])
				      : parser_fail(parser);
	}
	while (parser->at->kind == TOKEN_STRING)
		token_unescape(parser->at++, &text);
	return text.failed ? node_unknown() : node_string(parser->pool, buffer_bytes(&text));
}

const struct field *parse_field_name(struct parser *parser)
{
	const struct field *field = NULL;
	char name[256];

	if (parser->at->kind == TOKEN_NAME && parser->at->text.size < sizeof(name)) {
		snprintf(name, sizeof(name), "%.*s", (int)parser->at->text.size,
			 parser->at->text.data);
		field = format_field(parser->format, name);
	}
	if (field)
		parser->at++;
	else
		parser->failed = true;
	return field;
}

/* "REC->", which macros may have put in parentheses. */
static bool accept_record(struct parser *parser)
{
	const struct token *at = parser->at;
	size_t open = 0;

	for (; open < MAX_NESTING && token_is(at, "("); at++)
		open++;
	if (!token_is(at++, "REC"))
		return false;
	for (; open && token_is(at, ")"); at++)
		open--;
	if (open || !token_is(at, "->"))
		return false;
	parser->at = at + 1;
	return true;
}

/* The kernel shows its value at the time of printing. That of the event means more. */
static const struct node *jiffies_from(struct parser *parser, int64_t at_zero)
{
	struct node_pool *pool = parser->pool;
	const struct node *hz = int_constant(parser, (int)parser_hz(parser));

	if (!hz->value || !clock_is_nanoseconds(meta_clock(parser->constants->meta)))
		return node_unknown();
	parser->uses_time = true;
	return node_make(pool, (struct node){NODE_JIFFIES, ctype_long(pool->abi, false),
					     .value = at_zero, .operands = {hz}});
}

/* An enumerator, or a variable of the kernel's. */
static const struct node *value_of_name(struct parser *parser, struct bytes name)
{
	int64_t value;

	parser->has_name = true;
	if (!constants_find(parser->constants, name, &value) && !known_enumerator(name, &value))
		return node_unknown();
	if (bytes_equal(name, CONSTANT_JIFFIES))
		return jiffies_from(parser, value);
	bool is_wide = value < INT32_MIN || value > UINT32_MAX;

	return node_constant(parser->pool, value,
			     (struct ctype){is_wide ? 8 : 4, is_wide || value <= INT32_MAX});
}

static const struct node *parse_name(struct parser *parser)
{
	struct bytes name = parser->at++->text;
	const struct variable *variable = parser_variable(parser, name);

	if (parser_accept(parser, "("))
		return parse_call(parser, name);
	return variable ? variable->value : value_of_name(parser, name);
}

static const struct node *parse_primary(struct parser *parser)
{
	if (accept_record(parser)) {
		const struct field *field = parse_field_name(parser);

		return field ? node_field(parser->pool, field) : node_unknown();
	}
	if (parser_accept(parser, "(")) {
		const struct node *inner = parser_accept(parser, "{")
						   ? parse_statement_expression(parser)
						   : parse_expression(parser);

		parser_expect(parser, ")");
		return inner;
	}
	switch (parser->at->kind) {
	case TOKEN_NUMBER:
		return parse_number(parser);
	case TOKEN_CHAR:
	case TOKEN_STRING:
		return parse_quoted(parser);
	case TOKEN_NAME:
		return parse_name(parser);
	default:
		return parser_fail(parser);
	}
}

static const struct node *parse_postfix(struct parser *parser)
{
	const struct node *node = parse_primary(parser);

	for (;;) {
		if (parser_accept(parser, "[")) {
			node = node_index(parser->pool, node, parse_expression(parser));
			parser_expect(parser, "]");
		} else if (parser_accept(parser, ".")) {
			/* ktime_t was once a union with this one member. Others have no layout. */
			parser_expect(parser, "tv64");
		} else {
			return node;
		}
	}
}

/* "(TYPE)". False, with nothing consumed, if something else stands here. */
static bool parse_parenthesised_type(struct parser *parser, struct ctype *type)
{
	const struct token *start = parser->at;

	if (parser_accept(parser, "(") && parse_type(parser, type) && parser_accept(parser, ")"))
		return true;
	/* After a failure there is no second try, which nested typeof would make exponential. */
	if (parser->at > start + 1)
		parser->failed = true;
	parser->at = start;
	return false;
}

static const struct node *parse_sizeof(struct parser *parser)
{
	struct ctype type;
	uint32_t size;

	if (parse_parenthesised_type(parser, &type)) {
		size = type.size;
	} else {
		const struct node *operand = parse_unary(parser);

		size = operand->kind == NODE_MEMORY   ? operand->field->size
		       : operand->kind == NODE_STRING ? operand->text.size + 1
						      : operand->type.size;
	}
	return size ? node_constant(parser->pool, size, ctype_long(parser->pool->abi, false))
		    : node_unknown();
}

static const struct node *parse_cast_operand(struct parser *parser)
{
	if (!parser_accept(parser, "{"))
		return parse_unary(parser);
	parser_expect(parser, ".");
	parser_expect(parser, "tv64");
	parser_expect(parser, "=");

	const struct node *member = parse_expression(parser);

	parser_expect(parser, "}");
	return member;
}

static const struct node *address_of(struct node_pool *pool, const struct node *node)
{
	/* An element of an array has the array and the index as its operands. */
	if ((node->kind == NODE_INDEX || node->kind == NODE_FIELD) && node->operand_count)
		return node_binary(pool, NODE_ADD, node->operands[0], node->operands[1]);
	if (node->kind == NODE_FIELD || node->kind == NODE_MEMORY)
		return node_memory(pool, node->field);
	return node_unknown();
}

static const struct node *parse_prefixed(struct parser *parser)
{
	/* Each is a binary operator with a constant on its left. */
	static const struct {
		const char *mark;
		enum node_kind kind;
		int left;
	} prefixes[] = {
		{"-", NODE_SUBTRACT, 0},
		{"+", NODE_ADD, 0},
		{"~", NODE_BIT_XOR, -1},
		{"!", NODE_EQUAL, 0},
	};
	struct node_pool *pool = parser->pool;
	struct ctype type;

	for (size_t i = 0; i < COUNT_OF(prefixes); i++)
		if (parser_accept(parser, prefixes[i].mark))
			return node_binary(pool, prefixes[i].kind,
					   int_constant(parser, prefixes[i].left),
					   parse_unary(parser));
	if (parser_accept(parser, "*"))
		return node_index(pool, parse_unary(parser), int_constant(parser, 0));
	if (parser_accept(parser, "&"))
		return address_of(pool, parse_unary(parser));
	if (parser_accept(parser, "sizeof"))
		return parse_sizeof(parser);
	if (parse_parenthesised_type(parser, &type))
		return node_cast(pool, parse_cast_operand(parser), type);
	return parse_postfix(parser);
}

/* Every recursion of the grammar goes through here. */
static const struct node *nested(struct parser *parser,
				 const struct node *(*parse)(struct parser *))
{
	if (parser->failed || parser->nesting >= MAX_NESTING)
		return parser_fail(parser);
	parser->nesting++;

	const struct node *node = parse(parser);

	parser->nesting--;
	return node;
}

static const struct node *parse_unary(struct parser *parser)
{
	return nested(parser, parse_prefixed);
}

struct binary_operator {
	const char *mark;
	enum node_kind kind;
	int precedence;
};

static const struct binary_operator *binary_operator_at(const struct token *token)
{
	static const struct binary_operator operators[] = {
		{"||", NODE_OR, 1},
		{"&&", NODE_AND, 2},
		{"|", NODE_BIT_OR, 3},
		{"^", NODE_BIT_XOR, 4},
		{"&", NODE_BIT_AND, 5},
		{"==", NODE_EQUAL, 6},
		{"!=", NODE_NOT_EQUAL, 6},
		{"<", NODE_LESS, 7},
		{"<=", NODE_LESS_EQUAL, 7},
		{">", NODE_GREATER, 7},
		{">=", NODE_GREATER_EQUAL, 7},
		{"<<", NODE_SHIFT_LEFT, 8},
		{">>", NODE_SHIFT_RIGHT, 8},
		{"+", NODE_ADD, 9},
		{"-", NODE_SUBTRACT, 9},
		{"*", NODE_MULTIPLY, 10},
		{"/", NODE_DIVIDE, 10},
		{"%", NODE_REMAINDER, 10},
	};

	for (size_t i = 0; i < COUNT_OF(operators); i++)
		if (token_is(token, operators[i].mark))
			return &operators[i];
	return NULL;
}

static const struct node *parse_binary(struct parser *parser, int above)
{
	const struct node *left = parse_unary(parser);

	for (;;) {
		const struct binary_operator *op = binary_operator_at(parser->at);

		if (parser->failed || !op || op->precedence <= above)
			return left;
		parser->at++;
		left = node_binary(parser->pool, op->kind, left,
				   parse_binary(parser, op->precedence));
	}
}

static const struct node *parse_conditional(struct parser *parser)
{
	const struct node *condition = parse_binary(parser, 0);

	if (!parser_accept(parser, "?"))
		return condition;
	const struct node *yes = token_is(parser->at, ":") ? condition : parse_expression(parser);

	parser_expect(parser, ":");
	return node_choice(parser->pool, condition, yes, parse_expression(parser));
}

const struct node *parse_expression(struct parser *parser)
{
	return nested(parser, parse_conditional);
}

static const struct token *end_of_argument(const struct token *at)
{
	for (int depth = 0; at->kind != TOKEN_END && (depth > 0 || !token_is(at, ",")); at++) {
		if (token_is(at, "(") || token_is(at, "{") || token_is(at, "["))
			depth++;
		else if (token_is(at, ")") || token_is(at, "}") || token_is(at, "]"))
			depth--;
	}
	return at;
}

const struct node *parse_argument(struct parser *parser)
{
	const struct token *end = end_of_argument(parser->at);

	parser->has_call = parser->has_name = false;

	const struct node *node = parse_expression(parser);
	bool understood = !parser->failed && parser->at == end;

	parser->at = end;
	parser->failed = false;
	return understood ? node : node_unknown();
}
