/* The lines of the function tracer. */
#include "file/text/parser.h"
#include "file/text/scan.h"

struct hit {
	struct bytes function, parent, arguments;
	bool is_repeat; /* it stands for `count` further hits, the last of them `ago` earlier */
	uint64_t count, ago;
};

static enum verdict emit_hit(struct parser *parser, const struct head *head, const struct hit *hit)
{
	struct values *values = &parser->values;
	uint64_t ip, parent_ip = 0;

	if (hit->count > UINT16_MAX || !address_of(&parser->addresses, hit->function, &ip) ||
	    (hit->parent.size && !address_of(&parser->addresses, hit->parent, &parent_ip)))
		return LINE_FOREIGN;
	parser->has_functions = true;
	values->count = 0;
	values_add_number(values, "ip", TYPE_HEX, ip);
	values_add_number(values, "parent_ip", TYPE_HEX, parent_ip);
	if (hit->arguments.size)
		values_add_text(values, FIELD_ARGUMENT_TEXT, TYPE_STRING, hit->arguments);
	if (!hit->is_repeat)
		return parser_emit_own(parser, head, OWN_FUNCTION);
	values_add_number(values, "count", TYPE_USHORT, hit->count);
	values_add_number(values, "top_delta_ts", TYPE_USHORT, hit->ago >> 32);
	values_add_number(values, "bottom_delta_ts", TYPE_UINT, (uint32_t)hit->ago);
	return parser_emit_own(parser, head, OWN_REPEATS);
}

/* trace-cmd -R, or the option fields. */
static void parse_fields(struct values *values, struct bytes text, struct hit *hit)
{
	uint64_t top = 0;

	values_add_pairs(values, text);
	hit->function = values_text(values, "ip");
	hit->parent = values_text(values, "parent_ip");
	hit->is_repeat = values_number(values, "count", &hit->count);
	values_number(values, "top_delta_ts", &top);
	values_number(values, "bottom_delta_ts", &hit->ago);
	hit->ago |= top << 32;
}

/* "4, last_ts: 91.000800)", or trace-cmd's "4  delta: -100)". */
static bool parse_repeats(struct bytes text, uint64_t now, struct hit *hit)
{
	uint64_t last;

	hit->is_repeat = true;
	scan_blanks(&text);
	if (!scan_decimal(&text, &hit->count) || !scan_suffix(&text, ")"))
		return false;
	if (scan_loosely(&text, "delta:-"))
		return scan_decimal(&text, &hit->ago);
	scan_literal(&text, ",");
	if (!scan_loosely(&text, "last_ts:"))
		return false;
	scan_blanks(&text);
	if (!scan_scaled(&text, memchr(text.data, '.', text.size) ? NS_PER_S : 1, &last))
		return false;
	/* The latency format counts from the trace's start, but not here. */
	hit->ago = last <= now ? now - last : 0;
	return true;
}

/* "f <-g", "f(a=1) <-g", trace-cmd's "f <-- g", or "f" alone. */
static bool parse_hit(struct bytes text, struct hit *hit)
{
	hit->function = text;
	if (scan_past(&text, " <-", &hit->function)) {
		scan_literal(&text, "-");
		scan_blanks(&text);
		if (!bytes_equal(text, "[unknown/kretprobe'd]"))
			hit->parent = text;
	}
	struct bytes rest = hit->function;

	if (!scan_suffix(&rest, ")") || !scan_past(&rest, "(", &hit->function))
		return true;
	/* After a space it is an address, and with colons a system call that is garbled. */
	if (!scan_suffix(&hit->function, " "))
		hit->arguments = rest;
	return !scan_past(&rest, ": ", NULL);
}

enum verdict function_read(struct parser *parser, const struct head *head, struct bytes text)
{
	struct hit hit = {0};
	struct bytes rest = text;

	parser->values.count = 0;
	if (has_prefix(text, "ip=")) {
		parse_fields(&parser->values, text, &hit);
		return emit_hit(parser, head, &hit);
	}
	if (has_suffix(text, ")") &&
	    (scan_past(&rest, "(repeats:", &text) || scan_past(&rest, " (count:", &text)) &&
	    !parse_repeats(rest, head->ts - parser->seams.shift, &hit))
		return LINE_FOREIGN;
	return parse_hit(trimmed(text), &hit) ? emit_hit(parser, head, &hit) : LINE_FOREIGN;
}
