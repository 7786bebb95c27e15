#include "base/escape.h"

#include <wchar.h>

#define CHUNK 16

static uint32_t code_of(const uint8_t *at, size_t length)
{
	uint32_t code = at[0] & (0x7f >> length);

	for (size_t i = 1; i < length; i++)
		code = code << 6 | (at[i] & 0x3f);
	return code;
}

size_t utf8_length(struct bytes text)
{
	static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
	const uint8_t *at = (const uint8_t *)text.data;

	if (!text.size || at[0] < 0x80)
		return !!text.size;
	size_t length = at[0] >= 0xf8   ? 0
			: at[0] >= 0xf0 ? 4
			: at[0] >= 0xe0 ? 3
			: at[0] >= 0xc0 ? 2
					: 0;

	if (!length || length > text.size)
		return 0;
	for (size_t i = 1; i < length; i++)
		if ((at[i] & 0xc0) != 0x80)
			return 0;
	uint32_t code = code_of(at, length);
	bool is_surrogate = code >= 0xd800 && code <= 0xdfff;

	return code < smallest[length] || code > 0x10ffff || is_surrogate ? 0 : length;
}

size_t utf8_width(struct bytes text)
{
	size_t width = 0;

	for (size_t i = 0; i < text.size;) {
		const uint8_t *at = (const uint8_t *)text.data + i;
		size_t length = utf8_length((struct bytes){text.data + i, text.size - i});
		int columns = length > 1 ? wcwidth((wchar_t)code_of(at, length)) : 1;

		width += columns < 0 ? 1 : columns;
		i += length ?: 1;
	}
	return width;
}

locale_t utf8_locale_enter(void)
{
	return uselocale(newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL));
}

void utf8_locale_leave(const locale_t *before)
{
	locale_t utf8 = uselocale(*before);

	if (utf8 != *before)
		freelocale(utf8);
}

static inline bool is_printable_chunk(const char *at)
{
	typedef int8_t chunk __attribute__((vector_size(CHUNK)));
	uint64_t halves[2];
	chunk bytes;

	memcpy(&bytes, at, CHUNK);
	bytes = (bytes < ' ') | (bytes > '~');
	memcpy(halves, &bytes, CHUNK);
	return !(halves[0] | halves[1]);
}

/* Of 4 to 15 bytes, as four pieces that may overlap. */
static inline bool is_printable_short(struct bytes text)
{
	size_t step = text.size / 8 * 4, last = text.size - 4;
	uint32_t pieces[CHUNK / 4];

	memcpy(&pieces[0], text.data, 4);
	memcpy(&pieces[1], text.data + step, 4);
	memcpy(&pieces[2], text.data + last - step, 4);
	memcpy(&pieces[3], text.data + last, 4);
	return is_printable_chunk((const char *)pieces);
}

/* How many leading bytes are printable ASCII. */
static inline size_t printable_prefix(struct bytes text)
{
	size_t i = 0;

	if (text.size >= 4 && text.size < CHUNK && is_printable_short(text))
		return text.size;
	while (i + CHUNK <= text.size && is_printable_chunk(text.data + i))
		i += CHUNK;
	if (i && i + CHUNK > text.size && is_printable_chunk(text.data + text.size - CHUNK))
		return text.size;
	while (i < text.size && text.data[i] >= ' ' && text.data[i] <= '~')
		i++;
	return i;
}

static void skip(struct bytes *text, size_t count)
{
	text->data += count;
	text->size -= count;
}

static void pass(struct buffer *out, struct bytes *text, size_t count)
{
	buffer_add(out, text->data, count);
	skip(text, count);
}

/* Of a valid character of `length` bytes. Terminals obey U+0080 to U+009F too. */
static bool is_control(const char *at, size_t length)
{
	return length == 1 ? *at < ' ' || *at == 0x7f
			   : (uint8_t)at[0] == 0xc2 && (uint8_t)at[1] < 0xa0;
}

void escape_for_terminal(struct buffer *out, struct bytes text)
{
	for (;;) {
		pass(out, &text, printable_prefix(text));
		if (!text.size)
			return;
		size_t length = utf8_length(text);

		if (length && (*text.data == '\t' || !is_control(text.data, length))) {
			pass(out, &text, length);
			continue;
		}
		if (*text.data == '\n')
			buffer_add_text(out, "\\n");
		else
			buffer_printf(out, "\\x%02x", (uint8_t)*text.data);
		skip(&text, 1);
	}
}

void escape_lines_for_terminal(struct buffer *out, struct bytes text)
{
	for (struct bytes line; bytes_next_line(&text, &line);) {
		escape_for_terminal(out, line);
		buffer_add_char(out, '\n');
	}
}

static bool is_plain_json(char c)
{
	return c >= ' ' && c <= '~' && c != '"' && c != '\\';
}

void escape_for_json(struct buffer *out, struct bytes text)
{
	buffer_add_char(out, '"');
	for (;;) {
		size_t length = 0;

		while (length < text.size && is_plain_json(text.data[length]))
			length++;
		pass(out, &text, length);
		if (!text.size)
			break;
		length = utf8_length(text);
		if (!length)
			buffer_add_text(out, "\\ufffd");
		else if (*text.data == '"' || *text.data == '\\' || *text.data == '\n')
			buffer_printf(out, "\\%c", *text.data == '\n' ? 'n' : *text.data);
		else if (is_control(text.data, length))
			buffer_printf(out, "\\u%04x", (uint8_t)text.data[length - 1]);
		else
			buffer_add(out, text.data, length);
		skip(&text, MAX(length, 1));
	}
	buffer_add_char(out, '"');
}

static bool is_negative_number(struct bytes text)
{
	size_t end = 1;

	while (end < text.size && text.data[end] >= '0' && text.data[end] <= '9')
		end++;
	return *text.data == '-' && end > 1 && end == text.size;
}

void escape_for_csv(struct buffer *out, struct bytes text)
{
	if (!text.size)
		return;
	bool quoted = memchr(text.data, ',', text.size) || memchr(text.data, '"', text.size);
	const char *quote;

	if (quoted)
		buffer_add_char(out, '"');
	if (*text.data && strchr("=+-@\t", *text.data) && !is_negative_number(text))
		buffer_add_char(out, '\'');
	while ((quote = memchr(text.data, '"', text.size))) {
		size_t length = quote - text.data + 1;

		escape_for_terminal(out, (struct bytes){text.data, length});
		buffer_add_char(out, '"');
		skip(&text, length);
	}
	escape_for_terminal(out, text);
	if (quoted)
		buffer_add_char(out, '"');
}

void quote_for_shell(struct buffer *out, const char *word)
{
	static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
				    "0123456789_-+=:,./@%";

	if (*word && !word[strspn(word, plain)]) {
		buffer_add_text(out, word);
		return;
	}
	buffer_add_char(out, '\'');
	for (; *word; word++)
		*word == '\'' ? buffer_add_text(out, "'\\''") : buffer_add_char(out, *word);
	buffer_add_char(out, '\'');
}
