#include "render/outlet.h"

#include "base/digits.h"
#include "base/escape.h"
#include "base/io.h"
#include "base/units.h"

#define US_PER_S (NS_PER_S / NS_PER_US)

static bool write_out(struct outlet *outlet, struct bytes text)
{
	if (!outlet->write_error && write_all(outlet->fd, text.data, text.size))
		outlet->write_error = errno;
	return !outlet->write_error;
}

bool outlet_flush(struct outlet *outlet)
{
	struct bytes text = buffer_bytes(&outlet->text);

	if (outlet->fd == OUTLET_KEEPS)
		return !outlet->text.failed;
	if (outlet->text.failed && !outlet->write_error)
		outlet->write_error = ENOMEM;
	outlet->text.size = 0;
	return write_out(outlet, text);
}

bool outlet_add(struct outlet *outlet, struct bytes text)
{
	if (text.size >= OUTLET_CHUNK)
		return outlet_flush(outlet) && write_out(outlet, text);
	buffer_add(&outlet->text, text.data, text.size);
	return outlet_flush_if_full(outlet);
}

int outlet_finish(struct outlet *outlet, struct error *err)
{
	bool ok = outlet_flush(outlet);

	buffer_free(&outlet->text);
	errno = outlet->write_error;
	return ok ? 0 : fail_errno(err, "cannot write the output");
}

void add_style(struct buffer *out, enum style style)
{
	static const char *const codes[] = {
		[STYLE_PLAIN] = "\033[0m", [STYLE_BOLD] = "\033[1m",
		[STYLE_DIM] = "\033[2m",   [STYLE_ALERT] = "\033[31m",
		[STYLE_BAR] = "\033[36m",  [STYLE_INTERRUPT] = "\033[35m",
	};

	buffer_add_text(out, codes[style]);
}

void outlet_style(struct outlet *outlet, enum style style)
{
	if (outlet->colour)
		add_style(&outlet->text, style);
}

void outlet_name(struct outlet *outlet, const char *name)
{
	escape_for_terminal(&outlet->text, bytes_of(name));
}

void add_timestamp(struct buffer *out, uint64_t ts, struct time_style style, size_t width)
{
	if (unlikely(ts < style.origin)) {
		buffer_repeat(out, ' ', width - MIN(width, 2));
		buffer_add_char(out, '-');
		add_timestamp(out, style.origin - ts,
			      (struct time_style){style.is_ticks, style.all_digits}, 0);
		return;
	}
	ts -= style.origin;
	if (style.is_ticks) {
		buffer_add_decimal(out, ts, width ? width + 7 : 0, ' ');
		return;
	}
	uint64_t us = ts / NS_PER_US + (ts % NS_PER_US >= NS_PER_US / 2);
	uint64_t seconds = style.all_digits ? ts / NS_PER_S : us / US_PER_S;
	size_t length = decimal_length(seconds), padding = width - MIN(width, length);
	char *at = buffer_extend(out, padding + length + (style.all_digits ? 10 : 7));

	if (!at)
		return;
	while (padding--)
		*at++ = ' ';
	at = write_digits_of(at, seconds, length);
	*at++ = '.';
	if (style.all_digits)
		write_digits_of(at, ts % NS_PER_S, 9);
	else
		write_digits_of(at, us % US_PER_S, 6);
}
