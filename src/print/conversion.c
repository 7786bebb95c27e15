#include "print/conversion.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/digits.h"
#include "print/expr.h"

static char peek(const struct bytes *text)
{
	return text->size ? *text->data : '\0';
}

static char next(struct bytes *text)
{
	if (!text->size)
		return '\0';
	text->size--;
	return *text->data++;
}

static bool skip(struct bytes *text, char c)
{
	return peek(text) == c && next(text);
}

static void parse_flags(struct bytes *text, struct conversion *conversion)
{
	for (;;) {
		if (skip(text, '-'))
			conversion->left = true;
		else if (skip(text, '0'))
			conversion->zero = true;
		else if (skip(text, '+'))
			conversion->plus = true;
		else if (skip(text, ' '))
			conversion->space = true;
		else if (skip(text, '#'))
			conversion->alternate = true;
		else
			return;
	}
}

static int parse_amount(struct bytes *text, bool *is_argument)
{
	int amount = 0;

	*is_argument = skip(text, '*');
	if (*is_argument || !isdigit((uint8_t)peek(text)))
		return -1;
	while (isdigit((uint8_t)peek(text))) {
		amount = amount * 10 + next(text) - '0';
		amount = MIN(amount, MAX_WIDTH);
	}
	return amount;
}

static uint8_t parse_length(struct bytes *text, uint8_t long_size)
{
	if (skip(text, 'h'))
		return skip(text, 'h') ? 1 : 2;
	if (skip(text, 'l'))
		return skip(text, 'l') ? 8 : long_size;
	if (skip(text, 'L'))
		return 8;
	return skip(text, 'z') || skip(text, 'Z') || skip(text, 't') ? long_size : 4;
}

bool conversion_next(struct bytes *format, struct abi abi, struct bytes *literal,
		     struct conversion *conversion)
{
	uint8_t long_size = ctype_long(abi, false).size;

	*conversion = (struct conversion){.width = -1, .precision = -1};
	*literal = (struct bytes){format->data, 0};
	for (; format->size && peek(format) != '%'; next(format))
		literal->size++;
	if (!skip(format, '%'))
		return true;
	if (skip(format, '%')) {
		literal->size++;
		return true;
	}
	parse_flags(format, conversion);
	conversion->width = parse_amount(format, &conversion->width_is_argument);
	if (skip(format, '.'))
		conversion->precision = parse_amount(format, &conversion->precision_is_argument);
	conversion->size = parse_length(format, long_size);
	conversion->letter = next(format);
	conversion->is_signed = conversion->letter == 'd' || conversion->letter == 'i';
	if (conversion->letter == 'p') {
		conversion->size = long_size;
		for (size_t i = 0; isalnum((uint8_t)peek(format)); i++, next(format))
			if (i < sizeof(conversion->extension) - 1)
				conversion->extension[i] = peek(format);
	}
	return conversion->letter && strchr("diuxXocsp", conversion->letter);
}

void conversion_set_width(struct conversion *conversion, int width)
{
	conversion->left |= width < 0;
	conversion->width = MIN(llabs(width), MAX_WIDTH);
}

void conversion_set_precision(struct conversion *conversion, int precision)
{
	conversion->precision = MAX(MIN(precision, MAX_WIDTH), 0);
}

/* Returns the end. */
static char *write_digits(char *at, uint64_t value, char letter)
{
	if (letter == 'x')
		return write_hex(at, value);
	if (letter == 'X' || letter == 'o')
		return at +
		       snprintf(at, MAX_DIGITS + 1, letter == 'o' ? "%" PRIo64 : "%" PRIX64, value);
	return write_decimal(at, value);
}

static const char *prefix_of(const struct conversion *conversion, uint64_t value)
{
	if (conversion->is_signed)
		return (int64_t)value < 0  ? "-"
		       : conversion->plus  ? "+"
		       : conversion->space ? " "
					   : "";
	if (!conversion->alternate || conversion->letter == 'u')
		return "";
	if (conversion->letter == 'o')
		return value ? "0" : "";
	return conversion->letter == 'x' ? "0x" : "0X";
}

static void print_char(const struct conversion *conversion, char c, struct buffer *out)
{
	size_t start = out->size;

	buffer_add_char(out, c);
	conversion_fit_text(&(struct conversion){.width = conversion->width,
						 .precision = -1,
						 .left = conversion->left},
			    start, out);
}

void conversion_print_integer(const struct conversion *conversion, uint64_t value,
			      struct buffer *out)
{
	if (conversion->letter == 'c') {
		print_char(conversion, (char)value, out);
		return;
	}
	value = narrow(value, conversion->size, conversion->is_signed);

	const char *prefix = prefix_of(conversion, value);
	char digits[MAX_DIGITS + 1];
	char *end = write_digits(digits, *prefix == '-' ? -value : value, conversion->letter);
	int count = (int)(end - digits), zeros = MAX(conversion->precision - count, 0);
	int padding = MAX(conversion->width - (int)strlen(prefix) - zeros - count, 0);

	if (conversion->zero && !conversion->left) {
		zeros += padding;
		padding = 0;
	}
	if (padding && !conversion->left)
		buffer_repeat(out, ' ', padding);
	if (*prefix)
		buffer_add_text(out, prefix);
	if (zeros)
		buffer_repeat(out, '0', zeros);
	buffer_add(out, digits, count);
	if (padding && conversion->left)
		buffer_repeat(out, ' ', padding);
}

void conversion_fit_text(const struct conversion *conversion, size_t start, struct buffer *out)
{
	size_t length = out->size - start;

	if (conversion->precision >= 0 && length > (size_t)conversion->precision) {
		length = conversion->precision;
		out->size = start + length;
	}
	if (conversion->width < 0 || length >= (size_t)conversion->width)
		return;
	size_t padding = conversion->width - length;

	buffer_repeat(out, ' ', padding);
	if (!conversion->left && !out->failed) {
		memmove(out->data + start + padding, out->data + start, length);
		memset(out->data + start, ' ', padding);
	}
}
