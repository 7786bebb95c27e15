/* Taking words and numbers off the front of a text. What does not match leaves it as it was. */
#pragma once

#include "base/bytes.h"

static inline bool is_digit(char c)
{
	return c >= '0' && c <= '9';
}

static inline bool is_blank(char c)
{
	return c == ' ' || c == '\t';
}

static inline bool is_word_char(char c)
{
	return is_digit(c) || c == '_' || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
}

static inline bool is_one_of(char c, const char *set)
{
	return c && strchr(set, c);
}

static inline bool same_bytes(struct bytes a, struct bytes b)
{
	return a.size == b.size && (!a.size || !memcmp(a.data, b.data, a.size));
}

/* NUL at the end. */
static inline char scan_peek(struct bytes text)
{
	return text.size ? text.data[0] : '\0';
}

/* `size` is at most the text's. */
static inline struct bytes scan_take(struct bytes *text, size_t size)
{
	struct bytes taken = {text->data, size};

	text->data += size;
	text->size -= size;
	return taken;
}

static inline bool scan_literal(struct bytes *text, const char *literal)
{
	size_t size = strlen(literal);

	if (text->size < size || memcmp(text->data, literal, size) != 0)
		return false;
	scan_take(text, size);
	return true;
}

/* The same, off the end. */
static inline bool scan_suffix(struct bytes *text, const char *literal)
{
	size_t size = strlen(literal);

	if (text->size < size || memcmp(text->data + text->size - size, literal, size) != 0)
		return false;
	text->size -= size;
	return true;
}

static inline bool has_prefix(struct bytes text, const char *literal)
{
	return scan_literal(&text, literal);
}

static inline bool has_suffix(struct bytes text, const char *literal)
{
	return scan_suffix(&text, literal);
}

/* Returns how many there were. */
static inline size_t scan_blanks(struct bytes *text)
{
	size_t count = 0;

	while (count < text->size && is_blank(text->data[count]))
		count++;
	return scan_take(text, count).size;
}

struct bytes trimmed(struct bytes text);
/* Letters, digits and underscores. It may be empty, as may the next. */
struct bytes scan_word(struct bytes *text);
/* Up to the first of `stops`, or the end. */
struct bytes scan_until(struct bytes *text, const char *stops);
/* Takes all up to and with the first `literal`. `before` may be NULL. */
bool scan_past(struct bytes *text, const char *literal, struct bytes *before);

/* As scan_literal(), with any blanks in either of them passed over. */
bool scan_bytes_loosely(struct bytes *text, struct bytes literal);

static inline bool scan_loosely(struct bytes *text, const char *literal)
{
	return scan_bytes_loosely(text, bytes_of(literal));
}

/* A number that does not fit 64 bits is none. */
bool scan_decimal(struct bytes *text, uint64_t *value);
/* With or without "0x". */
bool scan_hex(struct bytes *text, uint64_t *value);
/* Decimal, negative, or hexadecimal after "0x". */
bool scan_integer(struct bytes *text, uint64_t *value);
/* "12.5" or "12", of a `unit` that is a power of ten. */
bool scan_scaled(struct bytes *text, uint64_t unit, uint64_t *value);
