#include "file/text/calls.h"

#include "file/text/scan.h"

/* Takes " ret=-22", or " = -22" as it was before Linux 6.13, off the end. */
static void take_result(struct bytes *text, struct call *call)
{
	const char *sign = text->size ? memrchr(text->data, '=', text->size) : NULL;

	if (!sign)
		return;
	struct bytes number = *text;

	*text = scan_take(&number, sign - text->data);
	scan_take(&number, 1);
	scan_blanks(&number);
	call->has_result = scan_integer(&number, &call->result);
	scan_suffix(text, "ret");
	*text = trimmed(*text);
}

/* trace-cmd may end the line with the depth, or the result. */
static bool parse_tail(struct bytes text, struct call *call)
{
	if (text.size && !has_prefix(text, " ("))
		return false;
	take_result(&text, call);
	return true;
}

bool call_parse(struct bytes text, struct call *call)
{
	struct bytes comment = {"", 0}, code = text;

	if (scan_past(&text, " /* ", &code) && !scan_past(&text, "*/", &comment))
		return false;
	comment = trimmed(comment);
	take_result(&comment, call);
	if (scan_literal(&code, "}")) {
		call->exits = true;
		call->name = comment;
		return parse_tail(code, call);
	}
	call->enters = true;
	if (scan_literal(&comment, "<-"))
		call->caller = comment;
	if (!scan_past(&code, "(", &call->name))
		return false;
	call->name = trimmed(call->name);
	call->exits = !scan_past(&code, ") {", &call->arguments);
	return call->name.size && (!call->exits || scan_past(&code, ");", &call->arguments)) &&
	       parse_tail(code, call);
}

static bool parse_numbers(struct call *call, typeof(scan_hex) *scan_time, struct bytes depth,
			  struct bytes called, struct bytes returned)
{
	uint64_t level, start, end;

	if (!call->name.size || !scan_integer(&depth, &level))
		return false;
	call->columns.depth = (int64_t)level < 0 ? 0 : MIN(level, UINT32_MAX);
	call->enters = !call->exits;
	if (call->exits && scan_time(&called, &start) && scan_time(&returned, &end) &&
	    end >= start && end - start <= INT64_MAX) {
		call->columns.has_duration = true;
		call->columns.duration = end - start;
	}
	return true;
}

/* trace-cmd -R: "func=f depth=1 overrun=0 calltime=1a rettime=2b". */
static bool parse_raw_call(struct values *values, struct bytes text, struct call *call)
{
	values_add_pairs(values, text);
	call->name = values_text(values, "func");
	call->caller = values_text(values, "retaddr");
	call->exits = values_text(values, "overrun").size;
	call->has_result = values_number(values, "retval", &call->result);
	/* The option fields gives the times in both bases. */
	return parse_numbers(call, scan_past(&text, "calltime=0x", NULL) ? scan_integer : scan_hex,
			     values_text(values, "depth"), values_text(values, "calltime"),
			     values_text(values, "rettime"));
}

/* trace-cmd -N: "--> f (1)" or "<-- f (1) (start: 1a  end: 2b) over: 0". */
static bool parse_plain_call(struct bytes text, struct call *call)
{
	call->exits = scan_literal(&text, "<-- ");
	if ((!call->exits && !scan_literal(&text, "--> ")) || !scan_past(&text, " (", &call->name))
		return false;
	struct bytes called = text, returned = text, result = text;

	if (call->exits &&
	    !(scan_past(&called, "start: ", NULL) && scan_past(&returned, "end: ", NULL)))
		return false;
	call->has_result = scan_past(&result, "retval: ", NULL) && scan_hex(&result, &call->result);
	return parse_numbers(call, scan_hex, text, called, returned);
}

bool call_parse_event(struct bytes text, struct values *values, struct call *call)
{
	struct bytes bare = trimmed(text);

	if (has_prefix(bare, "func="))
		return parse_raw_call(values, bare, call);
	if (has_prefix(bare, "--> ") || has_prefix(bare, "<-- "))
		return parse_plain_call(bare, call);
	head_scan_duration(&text, &call->columns);
	return call_parse(text, call);
}
