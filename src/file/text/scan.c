#include "file/text/scan.h"

struct bytes trimmed(struct bytes text)
{
	scan_blanks(&text);
	while (text.size && is_blank(text.data[text.size - 1]))
		text.size--;
	return text;
}

struct bytes scan_word(struct bytes *text)
{
	size_t size = 0;

	while (size < text->size && is_word_char(text->data[size]))
		size++;
	return scan_take(text, size);
}

struct bytes scan_until(struct bytes *text, const char *stops)
{
	size_t size = 0;

	while (size < text->size && !is_one_of(text->data[size], stops))
		size++;
	return scan_take(text, size);
}

/* Lines are short and full of spaces, so this beats memmem(), which first builds a table. */
static const char *find(struct bytes text, const char *literal)
{
	size_t size = strlen(literal), anchor = *literal == ' ' && size > 1;

	while (text.size >= size) {
		const char *at = memchr(text.data + anchor, literal[anchor], text.size - size + 1);

		if (!at || !memcmp(at - anchor, literal, size))
			return at ? at - anchor : NULL;
		scan_take(&text, at - anchor - text.data + 1);
	}
	return NULL;
}

bool scan_past(struct bytes *text, const char *literal, struct bytes *before)
{
	const char *at = find(*text, literal);

	if (!at)
		return false;
	struct bytes taken = scan_take(text, at - text->data);

	if (before)
		*before = taken;
	scan_take(text, strlen(literal));
	return true;
}

bool scan_bytes_loosely(struct bytes *text, struct bytes literal)
{
	struct bytes rest = *text;

	for (scan_blanks(&literal); literal.size; scan_blanks(&literal)) {
		scan_blanks(&rest);
		if (!rest.size || *scan_take(&rest, 1).data != *scan_take(&literal, 1).data)
			return false;
	}
	*text = rest;
	return true;
}

static unsigned digit_value(char c)
{
	if (is_digit(c))
		return c - '0';
	return (c | 0x20) >= 'a' && (c | 0x20) <= 'f' ? (c | 0x20) - 'a' + 10 : 16;
}

static inline bool scan_digits(struct bytes *text, unsigned base, uint64_t *value)
{
	uint64_t sum = 0;
	size_t size = 0;

	for (unsigned digit; size < text->size && (digit = digit_value(text->data[size])) < base;
	     size++)
		if (__builtin_mul_overflow(sum, base, &sum) ||
		    __builtin_add_overflow(sum, digit, &sum))
			return false;
	if (!size)
		return false;
	scan_take(text, size);
	*value = sum;
	return true;
}

bool scan_decimal(struct bytes *text, uint64_t *value)
{
	return scan_digits(text, 10, value);
}

bool scan_hex(struct bytes *text, uint64_t *value)
{
	struct bytes rest = *text;

	scan_literal(&rest, "0x");
	if (!scan_digits(&rest, 16, value))
		return false;
	*text = rest;
	return true;
}

bool scan_integer(struct bytes *text, uint64_t *value)
{
	struct bytes rest = *text;
	bool is_negative = scan_literal(&rest, "-");

	if (!(has_prefix(rest, "0x") ? scan_hex(&rest, value) : scan_decimal(&rest, value)))
		return false;
	if (is_negative)
		*value = -*value;
	*text = rest;
	return true;
}

bool scan_scaled(struct bytes *text, uint64_t unit, uint64_t *value)
{
	struct bytes rest = *text;
	uint64_t sum;

	if (!scan_decimal(&rest, &sum) || sum >= INT64_MAX / unit)
		return false;
	sum *= unit;
	if (scan_literal(&rest, ".")) {
		if (!is_digit(scan_peek(rest)))
			return false;
		while (is_digit(scan_peek(rest))) {
			unit /= 10;
			sum += unit * (*scan_take(&rest, 1).data - '0');
		}
	}
	*text = rest;
	*value = sum;
	return true;
}
