/* What follows a line's head: which event it is, and its fields. */
#include "file/text/amend.h"
#include "file/text/parser.h"
#include "file/text/scan.h"

#define MARKER "tracing_mark_write"
#define LONGEST_EVENT_NAME 128

/* "name:", as an event or the writer of a message is labelled. */
static bool scan_label(struct bytes *text, struct bytes *label)
{
	struct bytes rest = *text;

	*label = scan_until(&rest, ": (");
	if (!label->size || label->size > LONGEST_EVENT_NAME || !scan_literal(&rest, ":") ||
	    (rest.size && !is_blank(*rest.data)))
		return false;
	scan_literal(&rest, " ");
	*text = rest;
	return true;
}

/* With sym-offset or sym-addr, the writer of a message may be "f+0x30/0x90 [module] <c0401230>". */
static bool scan_writer(struct bytes *text, struct bytes *writer)
{
	struct bytes rest = *text;

	*writer = scan_until(&rest, ":(");
	if ((!has_suffix(*writer, ">") && !has_suffix(*writer, "]")) || !scan_literal(&rest, ":") ||
	    (rest.size && !scan_literal(&rest, " ")))
		return false;
	*text = rest;
	return true;
}

static bool is_word(struct bytes text)
{
	return scan_word(&text).size && !text.size;
}

/* trace-cmd's print, bprint and bputs: "writer: text". */
static enum verdict read_message(struct parser *parser, const struct head *head, struct bytes text,
				 bool is_printk)
{
	struct bytes writer = bytes_of(MARKER), label;

	if (scan_literal(&text, "ip=")) {
		writer = scan_until(&text, " ");
		if (!scan_past(&text, " buf=", NULL))
			scan_blanks(&text);
	} else if (scan_label(&text, &label) || scan_writer(&text, &label)) {
		writer = label;
	}
	/* Old libraries print an address that has no symbol as "0xffffffc0001234s". */
	if (has_prefix(writer, "0x"))
		scan_suffix(&writer, "s");
	enum verdict verdict = pending_begin_message(parser, head, writer, text);

	parser->pending.is_printk = is_printk;
	return verdict;
}

static enum verdict read_stack(struct parser *parser, const struct head *head, enum own_event event,
			       struct bytes text)
{
	struct buffer *frames = &parser->pending.body;

	pending_begin(parser, head, event);
	if (!scan_past(&text, "caller=", NULL) || !has_prefix(text, "ARRAY[")) {
		pending_add_frame(parser, text);
		return LINE_READ;
	}
	char *room = buffer_reserve(frames, text.size);

	if (room)
		frames->size = scan_byte_array(&text, room, text.size) / 8 * 8;
	return LINE_READ;
}

static bool read_known(struct parser *parser, const struct head *head, const struct kind *kind,
		       struct bytes text)
{
	struct values *values = &parser->values;

	if (!known_parse(kind->known, text, values))
		return false;
	if (!strcmp(kind->name, "sys_enter"))
		syscall_note_number(parser, head, values->items->number, true);
	for (struct value *value = values->items; value < values->items + values->count; value++) {
		if (value->type == TYPE_STATE &&
		    !state_parse(&parser->states, value->text, &value->number))
			return false;
		if (value->type == TYPE_POINTER)
			parser->lacks_pointers |= has_prefix(text, UNHASHED_POINTER);
		if (value->type == TYPE_ARGUMENTS)
			parser->has_wide_arguments |=
				load_uint(value->text.data, 8, false) > UINT32_MAX;
	}
	return true;
}

enum verdict body_read_tracepoint(struct parser *parser, const struct head *head, struct bytes name,
				  struct bytes text)
{
	struct kind *kind = kinds_get(&parser->kinds, name, parser->err);

	if (!kind)
		return LINE_FAILED;
	if (kind->known)
		return read_known(parser, head, kind, text) ? parser_emit(parser, head, kind)
							    : LINE_FOREIGN;
	if (!strcmp(kind->system, "syscalls"))
		return syscall_read_named(parser, head, kind, text);
	values_add_text(&parser->values, TEXT_FIELD, TYPE_STRING, text);
	values_add_pairs(&parser->values, text);
	amend_values(kind, text, &parser->values);
	return parser_emit(parser, head, kind);
}

static enum verdict read_labelled(struct parser *parser, const struct head *head,
				  struct bytes label, struct bytes text)
{
	struct bytes rest = text, function = label;

	scan_blanks(&rest);
	if (scan_literal(&rest, "[FAILED TO PARSE]"))
		scan_blanks(&rest);
	if (bytes_equal(label, "funcgraph_entry") || bytes_equal(label, "funcgraph_exit") ||
	    bytes_equal(label, "fgraph_retaddr_entry"))
		return graph_read_event(parser, head, text);
	if (bytes_equal(label, "function") || bytes_equal(label, "func_repeats"))
		return function_read(parser, head, rest);
	if (bytes_equal(label, "print") || bytes_equal(label, "bprint") ||
	    bytes_equal(label, "bputs"))
		return read_message(parser, head, rest, bytes_equal(label, "bprint"));
	if (bytes_equal(label, "kernel_stack"))
		return read_stack(parser, head, OWN_KERNEL_STACK, rest);
	if (bytes_equal(label, "user_stack"))
		return read_stack(parser, head, OWN_USER_STACK, rest);
	/* Old Android kernels label a marker "0". Only a function's name has a dot or an offset. */
	if (bytes_equal(scan_word(&function), MARKER) || bytes_equal(label, "0"))
		return pending_begin_message(parser, head, bytes_of(MARKER), text);
	if (!is_word(label) || is_digit(*label.data))
		return pending_begin_message(parser, head, label, text);
	enum verdict verdict = tracer_read_labelled(parser, head, label, rest);

	return verdict == LINE_FOREIGN ? body_read_tracepoint(parser, head, label, rest) : verdict;
}

static struct bytes shorten(struct parser *parser, struct bytes body)
{
	parser->values.count = 0;
	parser->shortened += body.size >= MAX_EVENT_TEXT && !parser->queue.is_surveyed;
	return (struct bytes){body.data, MIN(body.size, MAX_EVENT_TEXT - 1)};
}

/* Whatever the kernel prints without a label. */
static enum verdict read_unlabelled(struct parser *parser, const struct head *head,
				    struct bytes body)
{
	if (bytes_equal(body, "<stack trace>"))
		return read_stack(parser, head, OWN_KERNEL_STACK, body);
	if (bytes_equal(body, "<user stack trace>"))
		return read_stack(parser, head, OWN_USER_STACK, body);
	return syscall_read_kernel(parser, head, body);
}

enum verdict body_read(struct parser *parser, const struct head *head, struct bytes body)
{
	struct bytes label, rest;

	scan_blanks(&body);
	/* trace-cmd's --ts-diff column. */
	if (has_prefix(body, "(+") && scan_past(&body, ")", NULL))
		scan_blanks(&body);
	rest = body = shorten(parser, body);
	enum verdict verdict = tracer_read(parser, head, body);

	if (verdict != LINE_FOREIGN)
		return verdict;
	if (scan_label(&rest, &label) || scan_writer(&rest, &label))
		return read_labelled(parser, head, label, rest);
	verdict = read_unlabelled(parser, head, body);
	if (verdict != LINE_FOREIGN)
		return verdict;
	/* A lone word is a function without its caller, unless it is what a cut left of a label. */
	if (parser->is_last_line && !parser->has_functions && !memchr(body.data, '<', body.size))
		return LINE_FOREIGN;
	return function_read(parser, head, body);
}

/* A message has no label here, so "word: text" counts as an event only if ktr knows of one. */
enum verdict body_read_comment(struct parser *parser, const struct head *head, struct bytes body)
{
	struct bytes label, rest;

	rest = body = shorten(parser, body);
	/* Of these, only the wakeup tracers' events can stand among calls. */
	enum verdict verdict =
		memchr(body.data, '[', body.size) ? tracer_read(parser, head, body) : LINE_FOREIGN;

	if (verdict != LINE_FOREIGN)
		return verdict;
	bool is_event =
		scan_label(&rest, &label) &&
		(bytes_equal(label, MARKER) || known_find(label) ||
		 (is_word(label) && memchr(label.data, '_', label.size) &&
		  (strcmp(known_system(label), "text") != 0 || memchr(rest.data, '=', rest.size))));

	verdict = is_event ? read_labelled(parser, head, label, rest)
			   : read_unlabelled(parser, head, body);

	if (verdict != LINE_FOREIGN)
		return verdict;
	return pending_begin_message(parser, head, bytes_of(MARKER), body);
}
