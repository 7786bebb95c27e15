/* Events that take several lines: stacks, and messages with newlines in them. */
#include "file/text/parser.h"
#include "file/text/scan.h"

#define USER_FRAMES 8 /* the kernel's record has exactly so many */
#define PRINTK_ADDRESS 0xffef000000000000ULL

void pending_begin(struct parser *parser, const struct head *head, enum own_event event)
{
	parser->pending.event = event;
	parser->pending.head = *head;
	parser->pending.is_printk = false;
	parser->pending.indent = parser->indent;
	parser->pending.body.size = parser->pending.sure_size = 0;
}

enum verdict pending_begin_message(struct parser *parser, const struct head *head,
				   struct bytes writer, struct bytes text)
{
	struct pending *pending = &parser->pending;

	if (!address_of(&parser->addresses, writer, &pending->writer))
		return LINE_FOREIGN;
	pending_begin(parser, head, OWN_MESSAGE);
	buffer_add(&pending->body, text.data, text.size);
	pending->sure_size = text.size;
	return LINE_READ;
}

/* "<00007f1234>", trace-cmd's "(00007f1234)", or "/bin/ls[+0x1234]" with or without the first. */
static bool parse_user_frame(struct bytes text, uint64_t *address)
{
	*address = 0;
	if (bytes_equal(text, "??") || has_suffix(text, "(nil))") || has_suffix(text, "(nil)"))
		return true;
	if (scan_past(&text, "<", NULL) || scan_past(&text, "[+", NULL) || scan_literal(&text, "("))
		return scan_hex(&text, address);
	return scan_hex(&text, address) && !text.size;
}

static bool parse_kernel_frame(struct parser *parser, struct bytes text, uint64_t *address)
{
	*address = TRAMPOLINE_MARK;
	if (bytes_equal(text, "[FTRACE TRAMPOLINE]"))
		return true;
	if (bytes_equal(text, "[unknown/kretprobe'd]"))
		text = bytes_of("kretprobe_trampoline");
	if (!address_of(&parser->addresses, text, address))
		return false;
	/* A return address is looked up one byte back, which must still be in its function. */
	*address += address_is_bare_name(*address);
	return true;
}

bool pending_add_frame(struct parser *parser, struct bytes line)
{
	struct pending *pending = &parser->pending;
	uint64_t address;

	if (pending->event != OWN_KERNEL_STACK && pending->event != OWN_USER_STACK)
		return false;
	scan_blanks(&line);
	if (!scan_literal(&line, "=>"))
		return false;
	scan_blanks(&line);
	if (pending->event == OWN_USER_STACK ? !parse_user_frame(line, &address)
					     : !parse_kernel_frame(parser, line, &address))
		return false;
	if (address)
		buffer_put_uint(&pending->body, address, 8, false);
	return true;
}

bool pending_add_text(struct parser *parser, struct bytes line)
{
	struct pending *pending = &parser->pending;

	if (pending->event != OWN_MESSAGE || pending->body.size + line.size >= MAX_EVENT_TEXT)
		return false;
	/* dmesg aligns a message's further lines with its first. */
	for (size_t i = 0; !parser->indent && i < pending->indent; i++)
		scan_literal(&line, " ");
	bool closes = pending->is_open_comment && scan_suffix(&line, "*/");

	if (closes)
		scan_suffix(&line, " ");
	buffer_add_char(&pending->body, '\n');
	buffer_add(&pending->body, line.data, line.size);
	if (closes) {
		pending->is_open_comment = false;
		pending->sure_size = pending->body.size;
	}
	return true;
}

static int gather_stack(struct parser *parser, enum own_event event)
{
	struct buffer *frames = &parser->pending.body;
	size_t depth = frames->size / 8;

	if (depth > MAX_STACK_FRAMES)
		return fail(parser->err, "a stack is deeper than the limit of %d frames",
			    MAX_STACK_FRAMES);
	if (event == OWN_KERNEL_STACK)
		values_add_number(&parser->values, "size", TYPE_INT, depth);
	else
		values_add_number(&parser->values, "tgid", TYPE_UINT, parser->pending.head.tgid);
	/* Other tools read as many frames as the print format names. */
	if (depth < USER_FRAMES)
		buffer_repeat(frames, '\0', 8 * (USER_FRAMES - depth));
	values_add_text(&parser->values, "caller", TYPE_FRAMES, buffer_bytes(frames));
	return 0;
}

/* trace_printk()'s text becomes the one argument of the format "%s". */
static int gather_message(struct parser *parser)
{
	struct pending *pending = &parser->pending;

	values_add_number(&parser->values, "ip", TYPE_HEX, pending->writer);
	if (pending->is_printk) {
		if (!meta_set_printk(parser->meta, PRINTK_ADDRESS, bytes_of("%s")))
			return fail_memory(parser->err);
		values_add_number(&parser->values, "fmt", TYPE_POINTER, PRINTK_ADDRESS);
	}
	buffer_add_char(&pending->body, '\n');
	values_add_text(&parser->values, "buf", TYPE_MESSAGE, buffer_bytes(&pending->body));
	return 0;
}

int pending_flush(struct parser *parser)
{
	struct pending *pending = &parser->pending;
	enum own_event event = pending->event;

	if (event == OWN_NONE)
		return perf_script_flush(parser);
	pending->event = OWN_NONE;
	pending->is_open_comment = false;
	parser->unsure.count = 0;
	parser->values.count = 0;
	if (event == OWN_MESSAGE) {
		if (gather_message(parser))
			return -1;
		event = pending->is_printk ? OWN_PRINTK : OWN_MESSAGE;
	} else if (gather_stack(parser, event)) {
		return -1;
	}
	if (pending->body.failed)
		return fail_memory(parser->err);
	return parser_emit_own(parser, &pending->head, event);
}
