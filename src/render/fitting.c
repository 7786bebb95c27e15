#include "render/fitting.h"

#include <ctype.h>

#include "base/escape.h"

#define WIDEST_TEMPLATE 32
#define DEEPEST_TEMPLATE 3
#define ELLIPSIS "…"

size_t bytes_of_columns(struct bytes text, size_t columns)
{
	size_t size = 0;

	for (size_t used = 0; columns && size < text.size;) {
		size_t length =
			utf8_length((struct bytes){text.data + size, text.size - size}) ?: 1;

		used += utf8_width((struct bytes){text.data + size, length});
		if (used > columns && size)
			break;
		size += length;
	}
	return size;
}

void add_from_column(struct buffer *out, struct bytes text, size_t column)
{
	size_t size = bytes_of_columns(text, column);

	if (size < text.size && utf8_width((struct bytes){text.data, size}) < column)
		size += utf8_length((struct bytes){text.data + size, text.size - size});
	buffer_repeat(out, ' ', utf8_width((struct bytes){text.data, size}) > column);
	buffer_add(out, text.data + size, text.size - size);
}

void add_shortened(struct buffer *out, struct bytes text, size_t width)
{
	size_t length = utf8_width(text);

	if (length <= width) {
		buffer_add(out, text.data, text.size);
		return;
	}
	struct bytes head = {text.data, bytes_of_columns(text, width - width / 2 - 1)};

	buffer_add(out, head.data, head.size);
	buffer_add_text(out, ELLIPSIS);
	add_from_column(out, text, length + utf8_width(head) + 1 - width);
}

/* The length of the bracketed text that starts with the '<' at `text`, or 0 if it never ends. */
static size_t bracketed_length(const char *text)
{
	int depth = 0;

	for (const char *at = text; *at; at++)
		if (!(depth += (*at == '<') - (*at == '>' && at[-1] != '-')))
			return at + 1 - text;
	return 0;
}

static bool opens_template(const char *name, const char *at)
{
	size_t word = strlen("operator");

	return *at == '<' && at > name && (isalnum((uint8_t)at[-1]) || strchr("_:", at[-1])) &&
	       ((size_t)(at - name) < word || !starts_with(at - word, "operator"));
}

static void keep_levels(struct buffer *out, const char *name, size_t levels)
{
	const char *ends[DEEPEST_TEMPLATE];
	size_t depth = 0;

	for (const char *at = name; *at; at++) {
		bool opens = opens_template(name, at);
		size_t length = opens ? bracketed_length(at) : 0;

		if (opens && !length) {
			buffer_add_text(out, at);
			return;
		}
		if (depth && at == ends[depth - 1])
			depth--;
		if (length && depth < levels) {
			ends[depth++] = at + length - 1;
		} else if (length > strlen("<char>")) {
			buffer_add_text(out, "<" ELLIPSIS);
			at += length - 1;
		}
		buffer_add_char(out, *at);
	}
}

void fold_name(struct buffer *name, size_t width)
{
	for (size_t levels = DEEPEST_TEMPLATE + 1;
	     levels-- && name->size > width && utf8_width(buffer_bytes(name)) > width;) {
		struct buffer folded = {.failed = name->failed};

		/* That is a line of source. */
		if (strchr(buffer_text(name), ';'))
			return;
		keep_levels(&folded, buffer_text(name), levels);
		buffer_free(name);
		*name = folded;
	}
}

/* A C++ name's template arguments can run to many lines, and bury the sentence around them. */
static const char *fold_templates(struct buffer *out, const char *text)
{
	for (const char *at = text; *at; at++) {
		size_t length = *at == '<' && at > text && at[-1] != ' ' ? bracketed_length(at) : 0;

		if (length > WIDEST_TEMPLATE) {
			buffer_add_text(out, "<" ELLIPSIS);
			at += length - 1;
		}
		buffer_add_char(out, *at);
	}
	return out->failed ? text : buffer_text(out);
}

void add_wrapped(struct outlet *outlet, const char *text)
{
	size_t room = MAX(outlet_room(outlet), 20);
	CLEANUP(buffer_free) struct buffer folded = {0};

	if (outlet->width)
		text = fold_templates(&folded, text);
	for (struct bytes rest = bytes_of(text); rest.size;) {
		const char *space = rest.size > room ? memrchr(rest.data, ' ', room + 1) : NULL;
		size_t length = space ? (size_t)(space - rest.data) : rest.size;

		/* A name longer than a line is broken only where a terminal would do so. */
		if (!space && outlet->width)
			length = bytes_of_columns(rest, room);
		escape_for_terminal(&outlet->text, (struct bytes){rest.data, length});
		rest = (struct bytes){rest.data + length + !!space, rest.size - length - !!space};
		buffer_add_text(&outlet->text, rest.size ? "\n" : "");
	}
}
