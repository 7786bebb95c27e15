/* The binary arguments of trace_printk(). */
#include "base/cursor.h"
#include "print/pointer.h"
#include "print/style.h"

struct packed {
	struct cursor cursor;
	size_t size;
};

/* Each is aligned to its size, but to no more than 4 bytes. */
static uint64_t next_integer(struct packed *packed, size_t size)
{
	size_t offset = packed->size - packed->cursor.left;

	cursor_bytes(&packed->cursor, -offset % MIN(size, 4));
	return cursor_uint(&packed->cursor, size);
}

static void print_argument(struct conversion *conversion, struct packed *packed,
			   struct scope *scope, struct buffer *out)
{
	char letter = conversion->letter;
	size_t start = out->size;

	if (conversion->width_is_argument)
		conversion_set_width(conversion, (int)next_integer(packed, 4));
	if (conversion->precision_is_argument)
		conversion_set_precision(conversion, (int)next_integer(packed, 4));

	if (letter == 's') {
		buffer_add_text(out, cursor_string(&packed->cursor));
		conversion_fit_text(conversion, start, out);
	} else if (letter != 'p') {
		conversion_print_integer(conversion,
					 next_integer(packed, letter == 'c' ? 1 : conversion->size),
					 out);
	} else if (pointer_is_followed(conversion) || *conversion->extension == 'B') {
		/* The kernel formats these at once, while what they point to is still there. */
		buffer_add_text(out, cursor_string(&packed->cursor));
	} else {
		print_pointer(conversion, scope, next_integer(packed, conversion->size), out);
	}
	if (packed->cursor.failed) {
		out->size = start;
		buffer_add_char(out, '?');
	}
}

void print_packed(const char *format, struct bytes arguments, struct scope *scope,
		  struct buffer *out)
{
	struct packed packed = {cursor_over(arguments, scope->abi.big_endian), arguments.size};
	size_t limit = out->size + MAX_TEXT;

	for (struct bytes rest = bytes_of(format); rest.size && out->size < limit;) {
		struct conversion conversion;
		struct bytes literal;
		bool known = conversion_next(&rest, scope->abi, &literal, &conversion);

		buffer_add(out, literal.data, literal.size);
		if (!known)
			return;
		if (conversion.letter)
			print_argument(&conversion, &packed, scope, out);
	}
}
