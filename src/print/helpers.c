/* The macros and functions that print formats call: __get_str() and its kin. */
#include "config.h"
#include "print/commands.h"
#include "print/parser.h"

#define LONGEST_DELIMITER 16

struct helper {
	const char *name;
	const struct node *(*parse)(struct parser *parser, const struct helper *helper);
	enum node_kind kind;
	/* What tells it from its kin: a size in bytes, units a second, or a command set. */
	uint32_t variant;
};

static const struct node *make_text(struct parser *parser, struct node node)
{
	node.type = ctype_pointer(parser->pool->abi, (struct ctype){.size = 1});
	return node_make(parser->pool, node);
}

static const struct node *next_operand(struct parser *parser)
{
	parser_expect(parser, ",");
	return parse_expression(parser);
}

static const struct node *parse_getter(struct parser *parser, const struct helper *helper)
{
	struct node node = {helper->kind, {.size = 4}, .field = parse_field_name(parser)};

	if (!node.field)
		return node_unknown();
	return node.kind == NODE_LENGTH ? node_make(parser->pool, node) : make_text(parser, node);
}

/* Rows whose value is a name that the kernel did not resolve are left out. */
static void parse_rows(struct parser *parser, struct ctype type, struct node *table)
{
	ARRAY(struct value_name) rows = {0};
	bool ended = false;

	while (parser_accept(parser, ",") && parser_accept(parser, "{")) {
		const struct node *value = node_unknown(), *name = node_unknown();

		if (!token_is(parser->at, "}")) {
			value = node_cast(parser->pool, parse_expression(parser), type);
			name = next_operand(parser);
		}
		parser_expect(parser, "}");
		ended |= name->kind == NODE_CONSTANT; /* NULL */
		if (!ended && value->kind == NODE_CONSTANT && name->kind == NODE_STRING &&
		    !array_add(&rows, (struct value_name){value->value, name->text}))
			parser_fail(parser);
	}
	table->names = node_pool_copy(parser->pool, rows.items, rows.count * sizeof(*rows.items));
	table->name_count = rows.count;
	if (!table->names)
		parser_fail(parser);
	array_free(&rows);
}

static const struct node *parse_table(struct parser *parser, const struct helper *helper)
{
	struct ctype type = helper->variant ? (struct ctype){.size = helper->variant}
					    : ctype_long(parser->pool->abi, false);
	struct node table = {helper->kind};

	table.operands[0] = node_cast(parser->pool, parse_expression(parser), type);
	if (helper->kind == NODE_FLAGS) {
		const struct node *delimiter = next_operand(parser);

		table.text = delimiter->kind == NODE_STRING ? delimiter->text : bytes_of("");
		table.text.size = MIN(table.text.size, LONGEST_DELIMITER);
	}
	parse_rows(parser, type, &table);
	return make_text(parser, table);
}

static const struct node *parse_dump(struct parser *parser, const struct helper *helper)
{
	struct node dump = {helper->kind};

	dump.operands[0] = parse_expression(parser);
	dump.operands[1] = node_cast(parser->pool, next_operand(parser), CTYPE_INT);
	if (helper->kind == NODE_ARRAY)
		dump.operands[2] = next_operand(parser);
	return make_text(parser, dump);
}

static const struct node *parse_dynamic_array(struct parser *parser, const struct helper *helper)
{
	const struct field *field = parse_field_name(parser);
	const struct node *size = next_operand(parser);
	struct node_pool *pool = parser->pool;

	if (!field)
		return node_unknown();
	const struct node *all = node_constant(pool, INT32_MAX, CTYPE_INT);

	return make_text(parser, (struct node){NODE_ARRAY,
					       .operands = {node_memory(pool, field), all, size}});
}

static const struct node *parse_expect(struct parser *parser, const struct helper *helper)
{
	const struct node *value = parse_expression(parser);

	next_operand(parser);
	return node_cast(parser->pool, value, ctype_long(parser->pool->abi, true));
}

static const struct node *parse_seconds(struct parser *parser, const struct helper *helper)
{
	const struct node *second =
		node_constant(parser->pool, NS_PER_S, (struct ctype){.size = 8});

	return node_binary(parser->pool, helper->kind, parse_expression(parser), second);
}

static const struct node *parse_kernel_function(struct parser *parser, struct bytes name)
{
	struct node call = {NODE_CALL, .text = name};

	parser->has_call = true;
	for (size_t count = 0; !parser->failed && !token_is(parser->at, ")");) {
		/* `p` is the kernel's output buffer, and tells nothing. */
		if (!parser_accept(parser, "p")) {
			const struct node *argument = parse_expression(parser);

			if (count < MAX_OPERANDS)
				call.operands[count++] = argument;
		}
		if (!parser_accept(parser, ","))
			break;
	}
	return node_make(parser->pool, call);
}

static const struct node *wide_constant(struct parser *parser, uint64_t value)
{
	return node_constant(parser->pool, value, (struct ctype){.size = 8});
}

static const struct node *parse_jiffies(struct parser *parser, const struct helper *helper)
{
	struct node_pool *pool = parser->pool;
	int64_t hz = parser_hz(parser);

	/* It counts as a name's value, which no plugin is asked for: libtraceevent assumes a HZ. */
	parser->has_name = true;
	if (!hz)
		return parse_kernel_function(parser, bytes_of(helper->name));
	const struct node *time = node_binary(pool, NODE_MULTIPLY, parse_expression(parser),
					      wide_constant(parser, helper->variant));

	time = node_binary(pool, NODE_ADD, time, wide_constant(parser, hz - 1));
	time = node_binary(pool, NODE_DIVIDE, time, wide_constant(parser, hz));
	return node_cast(pool, time, (struct ctype){.size = 4});
}

/* ntohs() and its kin ask this, and then swap the bytes in one of two ways. */
static const struct node *parse_is_constant(struct parser *parser, const struct helper *helper)
{
	return node_constant(parser->pool, parse_expression(parser)->kind == NODE_CONSTANT,
			     CTYPE_INT);
}

static const struct node *parse_swap(struct parser *parser, const struct helper *helper)
{
	struct node_pool *pool = parser->pool;
	const struct node *value = parse_expression(parser), *swapped = wide_constant(parser, 0);

	for (uint32_t i = 0; i < helper->variant; i++) {
		const struct node *byte =
			node_binary(pool, NODE_SHIFT_RIGHT, value, wide_constant(parser, 8ULL * i));

		swapped = node_binary(pool, NODE_SHIFT_LEFT, swapped, wide_constant(parser, 8));
		swapped = node_binary(pool, NODE_BIT_OR, swapped,
				      node_cast(pool, byte, (struct ctype){.size = 1}));
	}
	return node_cast(pool, swapped, (struct ctype){.size = helper->variant});
}

/* "p, CDB, LENGTH" for SCSI, and "p, OPCODE, BYTES" for NVMe. */
static const struct node *parse_command(struct parser *parser, const struct helper *helper)
{
	if (!HAVE_READER)
		return parse_kernel_function(parser, bytes_of(helper->name));
	parser_expect(parser, "p");

	const struct node *first = next_operand(parser), *second = next_operand(parser);

	if (helper->variant == COMMANDS_SCSI) {
		second = first;
		first = node_index(parser->pool, first, wide_constant(parser, 0));
	}
	return make_text(parser, (struct node){NODE_COMMAND, .value = helper->variant,
					       .operands = {first, second}});
}

static const struct node *parse_disk_name(struct parser *parser, const struct helper *helper)
{
	parser_expect(parser, "p");
	return make_text(parser, (struct node){NODE_LABELLED, .text = bytes_of("disk="),
					       .operands = {next_operand(parser)}});
}

const struct node *parse_call(struct parser *parser, struct bytes name)
{
	static const struct helper helpers[] = {
		{"__get_str", parse_getter, NODE_MEMORY},
		{"__get_rel_str", parse_getter, NODE_MEMORY},
		{"__get_dynamic_array", parse_getter, NODE_MEMORY},
		{"__get_rel_dynamic_array", parse_getter, NODE_MEMORY},
		{"__get_sockaddr", parse_getter, NODE_MEMORY},
		{"__get_rel_sockaddr", parse_getter, NODE_MEMORY},
		{"__get_dynamic_array_len", parse_getter, NODE_LENGTH},
		{"__get_rel_dynamic_array_len", parse_getter, NODE_LENGTH},
		{"__get_bitmask", parse_getter, NODE_BITMASK},
		{"__get_rel_bitmask", parse_getter, NODE_BITMASK},
		{"__get_cpumask", parse_getter, NODE_BITMASK},
		{"__get_rel_cpumask", parse_getter, NODE_BITMASK},
		{"__print_flags", parse_table, NODE_FLAGS},
		{"__print_flags_u64", parse_table, NODE_FLAGS, 8},
		{"__print_symbolic", parse_table, NODE_SYMBOLIC},
		{"__print_symbolic_u64", parse_table, NODE_SYMBOLIC, 8},
		{"__print_hex", parse_dump, NODE_HEX},
		{"__print_hex_str", parse_dump, NODE_HEX_STRING},
		{"__print_array", parse_dump, NODE_ARRAY},
		{"__print_dynamic_array", parse_dynamic_array},
		{"__print_ns_to_secs", parse_seconds, NODE_DIVIDE},
		{"__print_ns_without_secs", parse_seconds, NODE_REMAINDER},
		{"__builtin_expect", parse_expect},
		{"__builtin_constant_p", parse_is_constant},
		{"__builtin_bswap16", parse_swap, .variant = 2},
		{"__builtin_bswap32", parse_swap, .variant = 4},
		{"__builtin_bswap64", parse_swap, .variant = 8},
		{"__fswab16", parse_swap, .variant = 2},
		{"__fswab32", parse_swap, .variant = 4},
		{"__fswab64", parse_swap, .variant = 8},
		{"jiffies_to_msecs", parse_jiffies, .variant = 1000},
		{"jiffies_to_usecs", parse_jiffies, .variant = 1000000},
		{"scsi_trace_parse_cdb", parse_command, .variant = COMMANDS_SCSI},
		{"nvme_trace_parse_nvm_cmd", parse_command, .variant = COMMANDS_NVME_IO},
		{"nvme_trace_parse_admin_cmd", parse_command, .variant = COMMANDS_NVME_ADMIN},
		{"nvme_trace_parse_fabrics_cmd", parse_command, .variant = COMMANDS_NVME_FABRICS},
		{"nvme_trace_disk_name", parse_disk_name},
	};
	const struct helper *helper = helpers, *end = helpers + COUNT_OF(helpers);

	while (helper < end && !bytes_equal(name, helper->name))
		helper++;
	const struct node *node =
		helper < end ? helper->parse(parser, helper) : parse_kernel_function(parser, name);

	parser_expect(parser, ")");
	return node;
}
