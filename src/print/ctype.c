/* The names of C types, and of the kernel's common typedefs. */
#include "print/parser.h"

#define LONG_SIZED 0

static bool typedef_of_kernel(struct bytes name, struct abi abi, struct ctype *type)
{
	static const struct {
		const char *name;
		uint8_t size;
		bool is_signed;
	} typedefs[] = {
		{"u8", 1},
		{"u16", 2},
		{"u32", 4},
		{"u64", 8},
		{"s8", 1, true},
		{"s16", 2, true},
		{"s32", 4, true},
		{"s64", 8, true},
		{"uint8_t", 1},
		{"uint16_t", 2},
		{"uint32_t", 4},
		{"uint64_t", 8},
		{"int8_t", 1, true},
		{"int16_t", 2, true},
		{"int32_t", 4, true},
		{"int64_t", 8, true},
		{"size_t", LONG_SIZED},
		{"ssize_t", LONG_SIZED, true},
		{"uintptr_t", LONG_SIZED},
		{"pid_t", 4, true},
		{"dev_t", 4},
		{"gfp_t", 4},
		{"fmode_t", 4},
		{"blk_opf_t", 4},
		{"kernel_rwf_t", 4, true},
		{"loff_t", 8, true},
		{"ktime_t", 8, true},
	};

	if (name.size > 2 && !memcmp(name.data, "__", 2))
		name = (struct bytes){name.data + 2, name.size - 2};
	for (size_t i = 0; i < COUNT_OF(typedefs); i++) {
		if (!bytes_equal(name, typedefs[i].name))
			continue;
		*type = ctype_long(abi, typedefs[i].is_signed);
		if (typedefs[i].size != LONG_SIZED)
			type->size = typedefs[i].size;
		return true;
	}
	return false;
}

/* A field of that type gives its size away. */
static bool typedef_of_field(struct bytes name, const struct format *format, struct ctype *type)
{
	array_each (field, &format->fields) {
		if (field->shape == FIELD_NUMBER && bytes_equal(name, field->type)) {
			*type = (struct ctype){.size = field->size, .is_signed = field->is_signed};
			return true;
		}
	}
	return false;
}

/* A name can only be that of a type in "(name) operand" and in "(name *)". */
static bool must_be_typedef(const struct token *name)
{
	if (!token_is(&name[-1], "("))
		return false;
	if (token_is(&name[1], "*"))
		return token_is(&name[2], ")");
	return token_is(&name[1], ")") &&
	       (name[2].kind == TOKEN_NAME || name[2].kind == TOKEN_NUMBER ||
		token_is(&name[2], "(") || token_is(&name[2], "~"));
}

static bool parse_typedef(struct parser *parser, struct ctype *type)
{
	const struct token *name = parser->at;

	*type = (struct ctype){0};
	if (name->kind != TOKEN_NAME ||
	    !(typedef_of_kernel(name->text, parser->pool->abi, type) ||
	      typedef_of_field(name->text, parser->format, type) || must_be_typedef(name)))
		return false;
	parser->at++;
	return true;
}

static void skip_qualifiers(struct parser *parser)
{
	while (parser_accept(parser, "const") || parser_accept(parser, "volatile"))
		;
}

static bool parse_integer_type(struct parser *parser, struct ctype *type)
{
	const struct token *start = parser->at;
	int longs = 0, sign = 0;

	for (*type = CTYPE_INT;; skip_qualifiers(parser)) {
		if (parser_accept(parser, "unsigned"))
			sign = -1;
		else if (parser_accept(parser, "signed"))
			sign = 1;
		else if (parser_accept(parser, "char"))
			type->size = 1;
		else if (parser_accept(parser, "short"))
			type->size = 2;
		else if (parser_accept(parser, "long"))
			type->size = longs++ ? 8 : ctype_long(parser->pool->abi, true).size;
		else if (!parser_accept(parser, "int"))
			break;
	}
	/* The kernel is built with an unsigned plain char. */
	type->is_signed = sign ? sign > 0 : type->size > 1;
	return parser->at != start;
}

static bool parse_typeof(struct parser *parser, struct ctype *type)
{
	if (!parser_accept(parser, "typeof") && !parser_accept(parser, "__typeof__"))
		return false;
	parser_expect(parser, "(");
	*type = parse_expression(parser)->type;
	parser_expect(parser, ")");
	return true;
}

/* The size is only for pointers to step by, and only those to pages do. */
static uint8_t size_of_struct(struct parser *parser)
{
	int64_t size;

	if (!token_is(parser->at, "page") || !token_is(parser->at + 1, "*") ||
	    !constants_find(parser->constants, bytes_of(CONSTANT_PAGE_STRUCT), &size))
		return 0;
	return size > 0 && size <= UINT8_MAX ? size : 0;
}

static bool parse_tagged_type(struct parser *parser, struct ctype *type)
{
	if (parser_accept(parser, "enum"))
		*type = (struct ctype){.size = 4};
	else if (parser_accept(parser, "struct") || parser_accept(parser, "union"))
		*type = (struct ctype){.size = size_of_struct(parser)};
	else
		return false;
	parser->at += parser->at->kind == TOKEN_NAME;
	return true;
}

bool parse_type(struct parser *parser, struct ctype *type)
{
	const struct token *start = parser->at;

	if (start->kind != TOKEN_NAME)
		return false;
	skip_qualifiers(parser);
	if (parser_accept(parser, "void")) {
		*type = (struct ctype){.size = 1};
	} else if (parser_accept(parser, "bool") || parser_accept(parser, "_Bool")) {
		*type = (struct ctype){.size = 1, .is_bool = true};
	} else if (!parse_integer_type(parser, type) && !parse_tagged_type(parser, type) &&
		   !parse_typeof(parser, type) && !parse_typedef(parser, type)) {
		parser->at = start;
		return false;
	}
	for (skip_qualifiers(parser); parser_accept(parser, "*"); skip_qualifiers(parser))
		*type = ctype_pointer(parser->pool->abi, *type);
	return true;
}
