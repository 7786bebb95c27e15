/* Evaluates expression trees against a record. */
#include "config.h"
#include "file/constants.h"
#include "print/commands.h"
#include "print/expr.h"
#include "print/pointer.h"

#define LONGEST_CALL_ARGUMENT 64
#define JIFFIES_DRIFT 4096

static uint64_t unknown(struct scope *scope)
{
	scope->unknown = true;
	return 0;
}

static uint64_t divide(const struct node *node, uint64_t a, uint64_t b, struct scope *scope)
{
	bool remainder = node->kind == NODE_REMAINDER;

	if (!b)
		return unknown(scope);
	if (!node->type.is_signed)
		return remainder ? a % b : a / b;
	if ((int64_t)b == -1) /* the lowest value would trap */
		return remainder ? 0 : -a;
	return remainder ? (int64_t)a % (int64_t)b : (int64_t)a / (int64_t)b;
}

static uint64_t shift(const struct node *node, uint64_t a, uint64_t b, struct scope *scope)
{
	if (b >= 8U * node->type.size)
		return unknown(scope);
	if (node->kind == NODE_SHIFT_LEFT)
		return a << b;
	return node->type.is_signed ? (uint64_t)((int64_t)a >> b) : a >> b;
}

static bool less(const struct node *node, uint64_t a, uint64_t b)
{
	return node->operands[0]->type.is_signed ? (int64_t)a < (int64_t)b : a < b;
}

/* Jiffies are worked out from the time, so they may lag a little. An age must not wrap for that. */
static uint64_t subtract(const struct node *node, uint64_t a, uint64_t b)
{
	if (unlikely(node->operands[0]->kind == NODE_JIFFIES) &&
	    narrow(b - a, node->type.size, false) < JIFFIES_DRIFT)
		return 0;
	return a - b;
}

static uint64_t apply(const struct node *node, uint64_t a, uint64_t b, struct scope *scope)
{
	switch (node->kind) {
	case NODE_MULTIPLY:
		return a * b;
	case NODE_DIVIDE:
	case NODE_REMAINDER:
		return divide(node, a, b, scope);
	case NODE_ADD:
		return a + b;
	case NODE_SUBTRACT:
		return subtract(node, a, b);
	case NODE_SHIFT_LEFT:
	case NODE_SHIFT_RIGHT:
		return shift(node, a, b, scope);
	case NODE_BIT_AND:
		return a & b;
	case NODE_BIT_XOR:
		return a ^ b;
	case NODE_BIT_OR:
		return a | b;
	case NODE_LESS:
		return less(node, a, b);
	case NODE_LESS_EQUAL:
		return !less(node, b, a);
	case NODE_GREATER:
		return less(node, b, a);
	case NODE_GREATER_EQUAL:
		return !less(node, a, b);
	case NODE_EQUAL:
		return a == b;
	default:
		return a != b;
	}
}

static uint64_t field_value(const struct field *field, struct scope *scope)
{
	return likely(field_fits(field, scope->record)) ? field_number(field, scope->record)
							: unknown(scope);
}

/* Most operands are leaves, which are not worth a call. */
static inline uint64_t operand(const struct node *node, size_t index, struct scope *scope)
{
	node = node->operands[index];
	if (node->kind == NODE_CONSTANT)
		return node->value;
	return node->kind == NODE_FIELD ? field_value(node->field, scope)
					: node_number(node, scope);
}

static const struct node *chosen(const struct node *choice, struct scope *scope)
{
	return choice->operands[operand(choice, 0, scope) ? 1 : 2];
}

static uint64_t element(const struct node *node, struct scope *scope)
{
	struct bytes bytes = node_bytes(node->operands[0], scope);
	uint64_t index = operand(node, 1, scope);
	size_t size = node->type.size;

	if (index >= bytes.size / size)
		return unknown(scope);
	return narrow(load_uint(bytes.data + index * size, size, scope->abi.big_endian), size,
		      node->type.is_signed);
}

uint64_t node_number(const struct node *node, struct scope *scope)
{
	uint64_t value;

	switch (node->kind) {
	case NODE_CONSTANT:
		return node->value;
	case NODE_FIELD:
		return field_value(node->field, scope);
	case NODE_LENGTH:
		return field_bytes(node->field, scope->record).size;
	case NODE_JIFFIES:
		value = node->value + jiffies_in(scope->record->ts, operand(node, 0, scope));
		return narrow(value, node->type.size, false);
	case NODE_CAST:
		value = operand(node, 0, scope);
		if (node->type.is_bool)
			return value != 0;
		return narrow(value, node->type.size,
			      node->type.is_signed && !node->type.is_pointer);
	case NODE_CHOICE:
		return node_number(chosen(node, scope), scope);
	case NODE_INDEX:
		return element(node, scope);
	case NODE_OFFSET:
		value = operand(node, 0, scope) + operand(node, 1, scope) * node->type.pointee_size;
		return narrow(value, node->type.size, false);
	case NODE_AND:
		return operand(node, 0, scope) && operand(node, 1, scope);
	case NODE_OR:
		return operand(node, 0, scope) || operand(node, 1, scope);
	case NODE_MULTIPLY ... NODE_NOT_EQUAL:
		value = operand(node, 0, scope);
		value = apply(node, value, operand(node, 1, scope), scope);
		return narrow(value, node->type.size, node->type.is_signed);
	default:
		return unknown(scope);
	}
}

struct bytes node_bytes(const struct node *node, struct scope *scope)
{
	struct bytes bytes;
	uint64_t count;

	switch (node->kind) {
	case NODE_STRING:
		return node->text;
	case NODE_MEMORY:
		return field_bytes(node->field, scope->record);
	case NODE_CAST:
		return node_bytes(node->operands[0], scope);
	case NODE_CHOICE:
		return node_bytes(chosen(node, scope), scope);
	case NODE_OFFSET:
		bytes = node_bytes(node->operands[0], scope);
		count = operand(node, 1, scope);
		if (count > bytes.size / node->type.pointee_size)
			break;
		count *= node->type.pointee_size;
		return (struct bytes){bytes.data + count, bytes.size - count};
	default:
		break;
	}
	return (struct bytes){"", unknown(scope)};
}

static void add_hex(struct buffer *out, uint64_t value)
{
	buffer_add_text(out, "0x");
	buffer_add_hex(out, value, 0, '0');
}

void print_flag_names(const struct node *node, uint64_t flags, struct buffer *out)
{
	struct bytes delimiter = {"", 0};

	for (size_t i = 0; i < node->name_count && flags; i++) {
		const struct value_name *row = &node->names[i];

		if ((flags & row->value) != row->value)
			continue;
		flags &= ~row->value;
		buffer_add(out, delimiter.data, delimiter.size);
		buffer_add(out, row->name.data, row->name.size);
		delimiter = node->text;
	}
	if (flags) {
		buffer_add(out, delimiter.data, delimiter.size);
		add_hex(out, flags);
	}
}

static void print_symbolic(const struct node *node, struct scope *scope, struct buffer *out)
{
	uint64_t value = operand(node, 0, scope);
	const struct value_name *row = node->names, *end = row + node->name_count;

	while (row < end && row->value != value)
		row++;
	/* To the kernel, an empty name is no name. */
	if (row < end && row->name.size)
		buffer_add(out, row->name.data, row->name.size);
	else
		add_hex(out, value);
}

static void print_hex(const struct node *node, struct scope *scope, struct buffer *out)
{
	struct bytes bytes = node_bytes(node->operands[0], scope);
	int64_t length = (int64_t)operand(node, 1, scope);

	bytes.size = MIN(bytes.size, (uint64_t)MAX(length, 0));
	print_hex_bytes(bytes, node->kind == NODE_HEX ? " " : "", out);
}

static void print_array(const struct node *node, struct scope *scope, struct buffer *out)
{
	struct bytes bytes = node_bytes(node->operands[0], scope);
	int64_t count = (int64_t)operand(node, 1, scope);
	uint64_t size = operand(node, 2, scope);

	if (!is_integer_size(size)) {
		unknown(scope);
		return;
	}
	buffer_add_char(out, '{');
	for (int64_t i = 0; i < count && (uint64_t)i < bytes.size / size; i++) {
		if (i)
			buffer_add_char(out, ',');
		add_hex(out, load_uint(bytes.data + i * size, size, scope->abi.big_endian));
	}
	buffer_add_char(out, '}');
}

static void print_call_argument(const struct node *node, struct scope *scope, struct buffer *out)
{
	struct scope own = {scope->meta, scope->abi, scope->record};
	struct bytes bytes = node_bytes(node, &own);

	if (!own.unknown) {
		bytes.size = MIN(bytes.size, LONGEST_CALL_ARGUMENT);
		print_hex_bytes(bytes, " ", out);
		return;
	}
	own.unknown = false;
	uint64_t value = node_number(node, &own);

	if (own.unknown)
		buffer_add_char(out, '?');
	else if (node->type.is_pointer)
		add_hex(out, value);
	else if (node->type.is_signed)
		buffer_add_signed(out, (int64_t)value);
	else
		buffer_add_decimal(out, value, 0, ' ');
}

/* The result is out of reach, but the arguments still tell the reader something. */
static void print_call(const struct node *node, struct scope *scope, struct buffer *out)
{
	buffer_add(out, node->text.data, node->text.size);
	buffer_add_char(out, '(');
	for (size_t i = 0; i < node->operand_count; i++) {
		if (i)
			buffer_add_text(out, ", ");
		print_call_argument(node->operands[i], scope, out);
	}
	buffer_add_char(out, ')');
}

void print_kernel_string(const struct meta *meta, uint64_t address, struct buffer *out)
{
	const char *text = address ? map_get(&meta->printk, address) : "(null)";

	if (text)
		buffer_add_text(out, text);
	else
		add_hex(out, address);
}

void node_print(const struct node *node, struct scope *scope, struct buffer *out)
{
	struct bytes bytes;

	while (node->kind == NODE_CHOICE || node->kind == NODE_CAST)
		node = node->kind == NODE_CAST ? node->operands[0] : chosen(node, scope);
	switch (node->kind) {
	case NODE_STRING:
		buffer_add(out, node->text.data, node->text.size);
		break;
	case NODE_MEMORY:
	case NODE_OFFSET:
		bytes = node_bytes(node, scope);
		buffer_add(out, bytes.data, strnlen(bytes.data, bytes.size));
		break;
	case NODE_FLAGS:
		print_flag_names(node, operand(node, 0, scope), out);
		break;
	case NODE_SYMBOLIC:
		print_symbolic(node, scope, out);
		break;
	case NODE_HEX:
	case NODE_HEX_STRING:
		print_hex(node, scope, out);
		break;
	case NODE_ARRAY:
		print_array(node, scope, out);
		break;
	case NODE_BITMASK:
		bytes = field_bytes(node->field, scope->record);
		print_bitmap(bytes, bytes.size * 8, scope->abi, out);
		break;
	case NODE_COMMAND:
		bytes = node_bytes(node->operands[1], scope);
		if (!HAVE_READER ||
		    !print_command(node->value, operand(node, 0, scope), bytes, out))
			unknown(scope);
		break;
	case NODE_LABELLED:
		bytes = node_bytes(node->operands[0], scope);
		if (bytes.size && *bytes.data)
			buffer_printf(out, "%s%.*s, ", node->text.data, (int)bytes.size,
				      bytes.data);
		break;
	case NODE_CALL:
		print_call(node, scope, out);
		break;
	default:
		print_kernel_string(scope->meta, node_number(node, scope), out);
	}
}
