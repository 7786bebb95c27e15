/* The tracer's own events and system calls, whose print formats are not what the kernel prints. */
#include "file/source.h"
#include "print/pointer.h"
#include "print/style.h"

#define DEEPEST_INDENT 64
#define MAX_ERRNO 4095

static uint64_t number(const struct style *style, size_t index, const struct scope *scope)
{
	return field_number(style->fields[index], scope->record);
}

/* A code address as the tracer shows it: its function, or else the number. */
static void print_code_address(const struct scope *scope, uint64_t address, unsigned symbol_style,
			       struct buffer *out)
{
	if (!address) {
		buffer_add_char(out, '0');
	} else if (!print_function(scope, address, symbol_style, out)) {
		buffer_add_text(out, "0x");
		buffer_add_hex(out, address, 8, '0');
	}
}

static void print_arguments(const struct style *style, const struct scope *scope,
			    struct buffer *out)
{
	struct bytes text = field_string(style->arguments, scope->record);

	buffer_add_char(out, '(');
	buffer_add(out, text.data, text.size);
	buffer_add_char(out, ')');
}

static const char *print_call(const struct style *style, struct scope *scope, struct buffer *out)
{
	uint64_t parent = number(style, 1, scope);

	print_code_address(scope, number(style, 0, scope), 0, out);
	if (style->arguments)
		print_arguments(style, scope, out);
	if (parent) {
		buffer_add_text(out, " <-");
		print_code_address(scope, parent, 0, out);
	}
	return "";
}

/* A message stands after the name of the function that wrote it. */
static const char *writer(const struct style *style, struct scope *scope)
{
	const struct symbol *symbol =
		symtab_find_code(&scope->meta->kernel, number(style, 0, scope), scope->record->ts);

	return symbol ? symbol->name : style->format->name;
}

static const char *print_marker(const struct style *style, struct scope *scope, struct buffer *out)
{
	struct bytes text = field_string(style->fields[1], scope->record);

	buffer_add(out, text.data, text.size);
	return writer(style, scope);
}

static const char *print_bputs(const struct style *style, struct scope *scope, struct buffer *out)
{
	print_kernel_string(scope->meta, number(style, 1, scope), out);
	return writer(style, scope);
}

static const char *print_bprint(const struct style *style, struct scope *scope, struct buffer *out)
{
	uint64_t address = number(style, 1, scope);
	const char *format = map_get(&scope->meta->printk, address);
	struct bytes arguments = field_bytes(style->fields[2], scope->record);

	if (format) {
		print_packed(format, arguments, scope, out);
	} else {
		buffer_add_text(out, "(no format at 0x");
		buffer_add_hex(out, address, 0, '0');
		buffer_add_text(out, arguments.size ? ") " : ")");
		print_hex_bytes(arguments, " ", out);
	}
	return writer(style, scope);
}

static const char *print_raw_data(const struct style *style, struct scope *scope,
				  struct buffer *out)
{
	struct bytes data = field_bytes(style->fields[1], scope->record);

	buffer_add_text(out, "# ");
	buffer_add_hex(out, number(style, 0, scope), 0, '0');
	buffer_add_text(out, data.size ? " buf: " : " buf:");
	print_hex_bytes(data, " ", out);
	return "";
}

static const char *print_stack(const struct style *style, struct scope *scope, struct buffer *out)
{
	const struct field *caller = style->fields[0];
	struct bytes frames = field_bytes(caller, scope->record);
	size_t depth = format_stack_depth(style->format, scope->record);
	size_t limit = out->size + MAX_TEXT;
	bool is_user = *style->format->name == 'u';

	buffer_add_text(out, is_user ? "<user stack trace>" : "<stack trace>");
	for (size_t i = 0; i < depth && out->size < limit; i++) {
		uint64_t address = field_element(caller, frames, i);

		buffer_add_text(out, "\n => ");
		if (is_user) {
			buffer_add_text(out, " <");
			buffer_add_hex(out, address, 2 * caller->element_size, '0');
			buffer_add_char(out, '>');
		} else if (address == TRAMPOLINE_MARK) {
			buffer_add_text(out, "[FTRACE TRAMPOLINE]");
		} else {
			print_code_address(scope, address, 0, out);
		}
	}
	return "";
}

static void indent(const struct style *style, const struct scope *scope, struct buffer *out)
{
	int32_t depth = (int32_t)number(style, 1, scope);

	buffer_repeat(out, ' ', 2 * MAX(MIN(depth, DEEPEST_INDENT), 0));
}

static const char *print_graph_entry(const struct style *style, struct scope *scope,
				     struct buffer *out)
{
	uint64_t caller = field_number(style->caller, scope->record);

	buffer_add_text(out, "              |  ");
	indent(style, scope, out);
	print_code_address(scope, number(style, 0, scope), SYMBOL_MODULE, out);
	print_arguments(style, scope, out);
	buffer_add_text(out, " {");
	if (caller) {
		buffer_add_text(out, " /* <-");
		print_code_address(scope, caller, 0, out);
		buffer_add_text(out, " */");
	}
	return "";
}

/* Its type is unknown, so only what can be an error is shown as a negative number. */
static void print_result(uint64_t value, struct buffer *out)
{
	int64_t error = sign_extend(value, value >> 32 ? 8 : 4);

	if (error < 0 && error >= -MAX_ERRNO) {
		buffer_add_text(out, " ret=");
		buffer_add_signed(out, error);
	} else {
		buffer_add_text(out, " ret=0x");
		buffer_add_hex(out, value, 0, '0');
	}
}

static const char *print_graph_exit(const struct style *style, struct scope *scope,
				    struct buffer *out)
{
	uint64_t called = number(style, 2, scope), returned = number(style, 3, scope);

	if (returned >= called && field_fits(style->fields[3], scope->record)) {
		buffer_add_decimal(out, (returned - called) / NS_PER_US, 6, ' ');
		buffer_add_char(out, '.');
		buffer_add_decimal(out, (returned - called) % NS_PER_US, 3, '0');
		buffer_add_text(out, " us |  ");
	} else {
		buffer_add_text(out, "         ? us |  ");
	}
	indent(style, scope, out);
	buffer_add_text(out, "} /* ");
	print_code_address(scope, number(style, 0, scope), SYMBOL_MODULE, out);
	if (style->result && field_fits(style->result, scope->record))
		print_result(field_number(style->result, scope->record), out);
	buffer_add_text(out, " */");
	return "";
}

static bool adopt(struct style *style, style_printer *print, const char *const *fields)
{
	for (size_t i = 0; i < STYLE_FIELDS && fields[i]; i++) {
		style->fields[i] = format_field(style->format, fields[i]);
		if (!style->fields[i])
			return false;
	}
	style->print = print;
	return true;
}

bool style_for_ftrace(struct style *style)
{
	static const struct {
		const char *name;
		style_printer *print;
		const char *fields[STYLE_FIELDS];
	} events[] = {
		{"function", print_call, {"ip", "parent_ip"}},
		{"print", print_marker, {"ip", "buf"}},
		{"bputs", print_bputs, {"ip", "str"}},
		{"bprint", print_bprint, {"ip", "fmt", "buf"}},
		{"raw_data", print_raw_data, {"id", "buf"}},
		{"kernel_stack", print_stack, {"caller"}},
		{"user_stack", print_stack, {"caller"}},
		{"funcgraph_entry", print_graph_entry, {"func", "depth"}},
		{"fgraph_retaddr_entry", print_graph_entry, {"func", "depth"}},
		{"funcgraph_exit", print_graph_exit, {"func", "depth", "calltime", "rettime"}},
	};

	if (strcmp(style->format->system, "ftrace") != 0)
		return false;
	style->arguments = format_field(style->format, FIELD_ARGUMENT_TEXT);
	style->caller = format_field(style->format, "retaddr");
	style->result = format_field(style->format, "retval");
	for (size_t i = 0; i < COUNT_OF(events); i++)
		if (!strcmp(style->format->name, events[i].name))
			return adopt(style, events[i].print, events[i].fields);
	return false;
}
