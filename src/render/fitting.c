#include "render/fitting.h"

#include "base/escape.h"

#define WIDEST_TEMPLATE 32
#define ELLIPSIS "…"

size_t bytes_of_characters(struct bytes text, size_t characters)
{
	size_t size = 0;

	for (; characters && size < text.size; characters--)
		size += MAX(utf8_length((struct bytes){text.data + size, text.size - size}), 1);
	return size;
}

void add_shortened(struct buffer *out, struct bytes text, size_t width)
{
	size_t length = utf8_width(text), tail = width / 2;

	if (length <= width) {
		buffer_add(out, text.data, text.size);
		return;
	}
	size_t tail_at = bytes_of_characters(text, length - tail);

	buffer_add(out, text.data, bytes_of_characters(text, width - tail - 1));
	buffer_add_text(out, ELLIPSIS);
	buffer_add(out, text.data + tail_at, text.size - tail_at);
}

/* The length of the bracketed text that starts with the '<' at `text`, or 0 if it never ends. */
static size_t bracketed_length(const char *text)
{
	int depth = 0;

	for (const char *at = text; *at; at++)
		if (!(depth += (*at == '<') - (*at == '>')))
			return at + 1 - text;
	return 0;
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
			length = bytes_of_characters(rest, room);
		escape_for_terminal(&outlet->text, (struct bytes){rest.data, length});
		rest = (struct bytes){rest.data + length + !!space, rest.size - length - !!space};
		buffer_add_text(&outlet->text, rest.size ? "\n" : "");
	}
}
