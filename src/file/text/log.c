#include "file/text/log.h"

#include "base/util.h"
#include "file/text/scan.h"

#define LONGEST_BRACKET 48
#define MOST_WORDS 8 /* of a date, a host and a facility */

static bool has_digit(struct bytes text)
{
	for (size_t i = 0; i < text.size; i++)
		if (is_digit(text.data[i]))
			return true;
	return false;
}

/* Any of dmesg's times, a caller such as "[  T12]", or what a terminal program adds. */
static bool scan_bracket(struct bytes *text, struct log_prefix *prefix)
{
	struct bytes inside;

	return scan_literal(text, "[") && scan_past(text, "]", &inside) &&
	       inside.size <= LONGEST_BRACKET && has_digit(inside);
}

/* "<0>", or "kern  :emerg :". */
static bool scan_level(struct bytes *text, struct log_prefix *prefix)
{
	uint64_t level;

	if (scan_literal(text, "<"))
		return scan_decimal(text, &level) && scan_literal(text, ">");
	if (!scan_loosely(text, "kern:") || !scan_word(text).size)
		return false;
	return scan_loosely(text, ":");
}

/* "0,812,17485751,-;" of /dev/kmsg and netconsole, or the line number of grep -n. */
static bool scan_numbers(struct bytes *text, struct log_prefix *prefix)
{
	uint64_t first, sequence, time;

	if (!scan_decimal(text, &first))
		return false;
	if (scan_literal(text, ":"))
		return !is_digit(scan_peek(*text));
	if (!scan_literal(text, ",") || !scan_decimal(text, &sequence) ||
	    !scan_literal(text, ",") || !scan_decimal(text, &time) || !scan_past(text, ";", NULL))
		return false;
	prefix->sequence = sequence;
	prefix->escapes = ESCAPES_KMSG;
	return true;
}

/* The console's notice, which old kernels put before the next message. */
static bool scan_notice(struct bytes *text, struct log_prefix *prefix)
{
	uint64_t count;

	if (!scan_literal(text, "** ") || !scan_decimal(text, &count) ||
	    !scan_literal(text, " printk messages dropped **"))
		return false;
	prefix->follows_loss = true;
	return true;
}

static bool scan_quotation(struct bytes *text, struct log_prefix *prefix)
{
	return scan_literal(text, ">");
}

/* dmesg --json, and journalctl's verbose and json. */
static bool scan_field(struct bytes *text, struct log_prefix *prefix)
{
	if (scan_literal(text, "MESSAGE="))
		return prefix->is_field = true;
	if (has_prefix(*text, "{\"")
		    ? !scan_past(text, "\"MESSAGE\":\"", NULL)
		    : !scan_loosely(text, "\"MESSAGE\":\"") && !scan_loosely(text, "\"msg\":\""))
		return false;
	prefix->escapes = ESCAPES_JSON;
	return prefix->is_field = true;
}

static bool has_time_of_day(struct bytes word)
{
	const char *colon = memchr(word.data, ':', word.size);

	return is_digit(*word.data) && colon && word.data + word.size - colon >= 6 &&
	       is_digit(colon[1]) && is_digit(colon[2]) && colon[3] == ':' && is_digit(colon[4]);
}

static bool names_sender(struct bytes word)
{
	return bytes_equal(word, "kernel:") || bytes_equal(word, "unknown:") ||
	       (has_suffix(word, "]:") && is_word_char(*word.data));
}

/* A date in any language, up to syslog's sender if there is one, and else up to its time of day. */
static bool scan_date(struct bytes *text, struct log_prefix *prefix)
{
	struct bytes rest = *text;
	bool is_dated = false;

	for (size_t count = 0; count < MOST_WORDS && rest.size; count++, scan_blanks(&rest)) {
		struct bytes word = {rest.data, 0};

		while (word.size < rest.size && !is_blank(word.data[word.size]))
			word.size++;
		scan_take(&rest, word.size);
		char last = word.data[word.size - 1];

		if (last == ':' && (count || prefix->text.size || has_prefix(rest, " [")) &&
		    names_sender(word)) {
			prefix->escapes = ESCAPES_SYSLOG;
			*text = rest;
			return true;
		}
		/* Every event's columns end in one of these, so its text is never looked at. */
		if (last == ':' || last == '|' || last == ')')
			break;
		if (!is_dated && has_time_of_day(word)) {
			*text = rest;
			is_dated = true;
		}
	}
	return is_dated;
}

static bool scan_piece(struct bytes *line, struct log_prefix *prefix)
{
	static bool (*const scanners[])(struct bytes *, struct log_prefix *) = {
		scan_bracket,   scan_level, scan_numbers, scan_notice,
		scan_quotation, scan_field, scan_date};
	struct bytes start = *line;

	scan_blanks(&start);
	for (size_t i = 0; i < COUNT_OF(scanners); i++) {
		struct bytes rest = start;

		if (scanners[i](&rest, prefix)) {
			prefix->text.size = rest.data - prefix->text.data;
			*line = rest;
			return true;
		}
	}
	return false;
}

bool log_scan_prefix(struct bytes *line, struct log_prefix *prefix)
{
	*prefix = (struct log_prefix){.text = {line->data, 0}};
	for (size_t count = 0; count < MOST_WORDS && scan_piece(line, prefix); count++)
		if (prefix->is_field || prefix->escapes == ESCAPES_KMSG)
			return true;
	if (prefix->text.size)
		scan_literal(line, " ");
	return prefix->text.size;
}

static bool scan_coded_byte(struct bytes *text, const char *mark, uint64_t *byte)
{
	struct bytes rest = *text;

	if (!scan_literal(&rest, mark) || rest.size < 2)
		return false;
	struct bytes digits = scan_take(&rest, 2);

	if (!scan_hex(&digits, byte) || digits.size)
		return false;
	*text = rest;
	return true;
}

static bool scan_escape(struct bytes *text, enum log_escapes escapes, uint64_t *byte)
{
	if (escapes == ESCAPES_KMSG)
		return scan_coded_byte(text, "\\x", byte);
	if (escapes == ESCAPES_SYSLOG) {
		*byte = has_prefix(*text, "#012") ? '\n' : '\t';
		return scan_literal(text, "#012") || scan_literal(text, "#011");
	}
	if (scan_coded_byte(text, "\\u00", byte))
		return true;
	if (text->size < 2 || *text->data != '\\' || !is_one_of(text->data[1], "nt\"\\/"))
		return false;
	char letter = scan_take(text, 2).data[1];

	*byte = letter == 'n' ? '\n' : letter == 't' ? '\t' : letter;
	return true;
}

void log_unescape(struct bytes *message, enum log_escapes escapes)
{
	char *out = (char *)message->data;
	uint64_t byte;

	if (escapes == ESCAPES_NONE)
		return;
	for (struct bytes rest = *message;
	     rest.size && (escapes != ESCAPES_JSON || *rest.data != '"');)
		*out++ =
			scan_escape(&rest, escapes, &byte) ? (char)byte : *scan_take(&rest, 1).data;
	message->size = out - message->data;
}

bool log_tells_of_loss(struct bytes message)
{
	static const char *const notices[] = {" printk messages dropped **",
					      "/dev/kmsg buffer overrun", "messages lost due to",
					      "message repeated "};

	for (size_t i = 0; i < COUNT_OF(notices); i++)
		if (memmem(message.data, message.size, notices[i], strlen(notices[i])))
			return true;
	return has_suffix(message, " kernel messages") && scan_past(&message, "Missed ", NULL);
}

bool log_parse_part(struct bytes line, struct bytes *dump, uint64_t *part)
{
	uint64_t count;

	*dump = line;
	if (!scan_word(&line).size || !scan_literal(&line, "#") || !scan_decimal(&line, &count))
		return false;
	dump->size -= line.size;
	return scan_literal(&line, " Part") && scan_decimal(&line, part) && !line.size;
}
