/* The lines of a trace that hold no event: headers, losses and decoration. */
#include "file/text/parser.h"
#include "file/text/scan.h"

/* "CPU:1 [LOST 12 EVENTS]", or trace-cmd's "name: CPU:1 [12 EVENTS DROPPED]". */
static enum verdict read_loss(struct parser *parser, struct bytes line)
{
	struct head head = {0};
	uint64_t cpu, lost = 0;

	if (!scan_past(&line, "CPU:", &head.instance) || !scan_decimal(&line, &cpu) ||
	    !scan_literal(&line, " ["))
		return LINE_FOREIGN;
	head.instance = trimmed(head.instance);
	/* Anything else is the prefix of some log. */
	if (memchr(head.instance.data, ' ', head.instance.size) ||
	    !scan_suffix(&head.instance, ":"))
		head.instance.size = 0;
	scan_literal(&line, "LOST ");
	scan_decimal(&line, &lost);
	scan_blanks(&line);
	if (!bytes_equal(line, "EVENTS]") && !bytes_equal(line, "EVENTS DROPPED]"))
		return LINE_FOREIGN;
	head.cpu = MIN(cpu, UINT32_MAX);
	if (pending_flush(parser) || dump_note_event(parser) || parser_place(parser, &head))
		return LINE_FAILED;
	return parser_hole(parser, &head, RECORD_LOSS, lost);
}

/* ktr's own listing says where a recording was paused, or its file damaged. */
static enum verdict read_absence(struct parser *parser, struct bytes line)
{
	if (!has_prefix(line, "[PAUSE: ") &&
	    !(has_prefix(line, "CPU:") && has_suffix(line, " [EVENTS MISSING FROM THE FILE]")))
		return LINE_FOREIGN;
	parser_count_line(parser, &parser->absences, line);
	return parser_gap(parser);
}

static void read_entries(struct parser *parser, struct bytes text)
{
	uint64_t kept, written;

	if (scan_decimal(&text, &kept) && scan_literal(&text, "/") &&
	    scan_decimal(&text, &written)) {
		parser->overwritten += written > kept ? written - kept : 0;
		parser->has_overwritten |= written > kept;
	}
}

/* From `perf script --header`. False when out of memory. */
static bool read_property(struct meta *meta, struct bytes line)
{
	static const char *const keys[][2] = {{"# hostname : ", META_HOST},
					      {"# os release : ", META_KERNEL},
					      {"# arch : ", META_ARCH}};

	for (size_t i = 0; i < COUNT_OF(keys); i++)
		if (scan_literal(&line, keys[i][0]))
			return meta_set(meta, keys[i][1], line);
	return true;
}

static enum verdict read_comment(struct parser *parser, struct bytes line)
{
	struct bytes rest = line;

	if (!read_property(parser->meta, line))
		return fail_memory(parser->err);
	if (scan_literal(&rest, "# tracer: ")) {
		struct trace_buffer *buffer = parser->meta->buffers.items;

		parser->has_header = true;
		seams_note_header(&parser->seams, parser->place);
		parser->graph.is_expected |= bytes_equal(rest, "function_graph");
		rest = scan_word(&rest);
		if (!bytes_equal(rest, "nop"))
			bytes_copy(buffer->tracer, sizeof(buffer->tracer), rest);
	} else if (scan_past(&rest, "entries-written: ", NULL) ||
		   scan_past(&rest, " us, #", NULL)) {
		read_entries(parser, rest);
	} else if (scan_past(&rest, " latency trace v", NULL) && scan_past(&rest, " on ", NULL)) {
		if (!meta_set(parser->meta, META_KERNEL, rest))
			return fail_memory(parser->err);
	}
	parser->has_overwritten |= has_suffix(line, "buffer started ####");
	if (scan_past(&line, "#P:", NULL))
		scan_decimal(&line, &parser->stated_cpus);
	return LINE_READ;
}

static bool is_rule(struct bytes line)
{
	while (scan_literal(&line, "-"))
		;
	return !line.size;
}

enum verdict notes_read(struct parser *parser, struct bytes line)
{
	enum verdict verdict = read_loss(parser, line);

	if (verdict != LINE_FOREIGN || (verdict = read_absence(parser, line)) != LINE_FOREIGN)
		return verdict;
	scan_blanks(&line);
	if (has_prefix(line, "#"))
		return read_comment(parser, line);
	if ((verdict = dump_read(parser, line)) != LINE_FOREIGN)
		return verdict;
	if (scan_literal(&line, "cpus=")) {
		seams_note_header(&parser->seams, parser->place);
		parser->has_header = true;
		return scan_decimal(&line, &parser->stated_cpus) ? LINE_READ : LINE_FOREIGN;
	}
	bool is_decoration = has_prefix(line, "version = ") ||
			     has_prefix(line, "capturing trace") || bytes_equal(line, "TRACE:") ||
			     is_rule(line) || has_prefix(line, "(Overruns: ") ||
			     (has_prefix(line, "CPU ") && has_suffix(line, " is empty"));

	return is_decoration ? LINE_READ : LINE_FOREIGN;
}
