/* Where in a log a dump of the buffers begins and ends, and where the log lacks messages. */
#include "file/text/parser.h"
#include "file/text/scan.h"

#define DUMP_RULE "---------------------------------"

static int make_gap(struct parser *parser)
{
	struct dump_state *dump = &parser->dump;

	if (!dump->loss.count)
		return 0;
	if (!parser->queue.is_surveyed && !parser->log_losses.count++) {
		parser->log_losses = dump->loss;
		parser->log_losses.count = 1;
	}
	dump->loss.count = 0;
	return parser_gap(parser);
}

/* Outside a dump it matters only if events follow, and not the heading that would precede them. */
static int dump_note_loss(struct parser *parser, struct bytes line)
{
	struct dump_state *dump = &parser->dump;

	dump->loss.count = 0;
	parser_count_line(parser, &dump->loss, line);
	dump->loss.count = 1;
	return dump_is_open(dump) ? make_gap(parser) : 0;
}

int dump_note_event(struct parser *parser)
{
	parser->dump.stage = DUMP_INSIDE;
	return make_gap(parser);
}

int dump_note_prefix(struct parser *parser, const struct log_prefix *prefix, struct bytes line)
{
	struct dump_state *dump = &parser->dump;
	bool skips = dump->sequence && prefix->sequence > dump->sequence + 1;
	bool is_same_message =
		!prefix->is_field && same_bytes(prefix->text, buffer_bytes(&dump->prefix));

	dump->has_fields = prefix->is_field;
	dump->sequence = prefix->sequence;
	dump->prefix.size = 0;
	buffer_add(&dump->prefix, prefix->text.data, prefix->text.size);
	if (!is_same_message && parser->pending.event == OWN_MESSAGE && parser->pending.indent &&
	    pending_flush(parser))
		return -1;
	return skips || prefix->follows_loss ? dump_note_loss(parser, line) : 0;
}

/* "Dumping ftrace buffer:", or "Dumping ftrace instance NAME buffer:". */
static enum verdict read_heading(struct parser *parser, struct bytes line)
{
	struct head head = {0};

	if (!scan_literal(&line, "Dumping ftrace ") || !scan_suffix(&line, "buffer:"))
		return LINE_FOREIGN;
	if (scan_literal(&line, "instance "))
		head.instance = trimmed(line);
	parser->dump.buffer = 0;
	if (pending_flush(parser) || parser_place(parser, &head))
		return LINE_FAILED;
	parser->dump.buffer = head.buffer;
	parser->dump.stage = DUMP_ANNOUNCED;
	parser->dump.loss.count = 0;
	parser->has_header = true;
	/* All before it is the rest of the log. */
	if (!parser->queue.events)
		parser->foreign.count = 0;
	seams_note_header(&parser->seams, parser->place);
	return LINE_READ;
}

static enum verdict read_rule(struct parser *parser, bool is_last)
{
	struct dump_state *dump = &parser->dump;

	if (dump->stage == DUMP_ANNOUNCED && !is_last) {
		dump->stage = DUMP_INSIDE;
		return LINE_READ;
	}
	if (pending_flush(parser))
		return LINE_FAILED;
	dump->stage = DUMP_OVER;
	dump->buffer = 0;
	parser->graph.is_expected = false;
	return LINE_READ;
}

/* pstore's parts are read from the highest number down to 1. */
static enum verdict read_part(struct parser *parser, struct bytes line, uint64_t part)
{
	bool skips = parser->dump.part > part + 1;

	parser->dump.part = part;
	return skips ? dump_note_loss(parser, line) : LINE_READ;
}

enum verdict dump_read(struct parser *parser, struct bytes line)
{
	struct bytes name;
	uint64_t part;

	if (bytes_equal(line, DUMP_RULE) || bytes_equal(line, "(ftrace buffer empty)"))
		return read_rule(parser, *line.data == '(');
	if (log_parse_part(line, &name, &part))
		return read_part(parser, line, part);
	if (log_tells_of_loss(line))
		return dump_note_loss(parser, line);
	return read_heading(parser, line);
}
