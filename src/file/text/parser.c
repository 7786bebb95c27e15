#include "file/text/parser.h"

#include <stdio.h>

#include "base/escape.h"
#include "file/text/scan.h"

void parser_count_line(struct parser *parser, struct foreign_lines *lines, struct bytes line)
{
	if (parser->queue.is_surveyed || lines->count++)
		return;
	CLEANUP(buffer_free) struct buffer shown = {0};

	line = trimmed(line);
	line.size = MIN(line.size, sizeof(lines->first));
	escape_for_terminal(&shown, line);
	lines->first_number = parser->line_number;
	snprintf(lines->first, sizeof(lines->first), "%s", buffer_text(&shown));
}

int parser_note_garbled(struct parser *parser, const struct head *head, struct bytes line)
{
	if (parser->is_last_line) {
		parser->is_cut = true;
		return 0;
	}
	parser_count_line(parser, &parser->malformed, line);
	return parser_hole(parser, head, RECORD_DAMAGE, 0);
}

static int read_event(struct parser *parser, struct head *head, struct bytes body,
		      struct bytes line)
{
	if (pending_flush(parser) || dump_note_event(parser) || parser_place(parser, head))
		return -1;
	enum verdict verdict = body_read(parser, head, body);

	return verdict == LINE_FOREIGN ? parser_note_garbled(parser, head, line) : verdict;
}

static bool begins_as_call(const struct parser *parser, struct bytes line, struct head *head)
{
	struct bytes rest = line;

	*head = (struct head){.buffer = parser->dump.buffer};
	head_scan_graph(&rest, head, &(struct graph_columns){0});
	return parser->graph.is_expected && head->has_cpu && head->cpu < MAX_CPUS &&
	       memchr(line.data, '|', rest.data - line.data);
}

static bool is_prompt_or_fence(struct bytes line)
{
	return is_one_of(line.data[line.size - 1], "$#%>`\"");
}

static void note_foreign(struct parser *parser, struct bytes text, struct bytes line)
{
	const struct dump_state *dump = &parser->dump;

	/* The rest of a log is nothing to wonder at. */
	if (dump->stage == DUMP_OVER || (parser->indent ? !dump_is_open(dump) : dump->has_fields))
		return;
	if (parser->is_last_line && parser->queue.events && !is_prompt_or_fence(line))
		parser->is_cut = true;
	else if (!pending_add_text(parser, parser->pending.indent ? text : line))
		parser_count_line(parser, &parser->foreign, line);
	else if (parser->pending.body.size > parser->pending.sure_size)
		parser_count_line(parser, &parser->unsure, line);
}

/* `text` is what a log's prefix leaves of the line. */
static int read_text(struct parser *parser, struct bytes text, struct bytes line)
{
	struct bytes body = text;
	struct head head;

	if (pending_add_frame(parser, text))
		return 0;
	if (head_scan(&body, &head))
		return read_event(parser, &head, body, line);
	if (head_scan_pstore(&body, &head)) {
		head.pid = UNNAMED_PID + (int32_t)MIN(head.cpu, MAX_CPUS);
		return read_event(parser, &head, body, line);
	}
	enum verdict verdict = graph_read_line(parser, text);

	if (verdict == LINE_FOREIGN && !parser->pending.is_open_comment)
		verdict = notes_read(parser, text);
	if (verdict != LINE_FOREIGN)
		return verdict;
	if (begins_as_call(parser, text, &head))
		return pending_flush(parser) ? -1 : parser_note_garbled(parser, &head, line);
	note_foreign(parser, text, line);
	return 0;
}

static int read_logged(struct parser *parser, const struct log_prefix *prefix, struct bytes message)
{
	log_unescape(&message, prefix->escapes);
	struct bytes line = {prefix->text.data, message.data + message.size - prefix->text.data};

	if (dump_note_prefix(parser, prefix, line))
		return -1;
	parser->has_prefixes = true;
	parser->indent = message.data - line.data;
	for (struct bytes text; bytes_next_line(&message, &text); line.data = message.data) {
		line.size = text.data + text.size - line.data;
		if (trimmed(text).size && read_text(parser, text, line))
			return -1;
	}
	return 0;
}

/* A task's name may look like a prefix, but then it is aligned in its column. */
static bool is_plain_event(struct bytes line)
{
	struct head head;
	bool is_padded = is_blank(*line.data);

	return head_scan(&line, &head) && !head.is_overlong &&
	       (is_padded || head.comm.size == LATENCY_COMM_WIDTH);
}

int parser_line(struct parser *parser, struct bytes line, uint64_t number)
{
	struct log_prefix prefix;
	struct bytes message = line;

	parser->line_number = number;
	parser->indent = 0;
	if (seams_pass(&parser->seams, ++parser->place) && parser_gap(parser))
		return -1;
	enum verdict verdict = perf_script_read(parser, line);

	if (verdict != LINE_FOREIGN)
		return verdict;
	if (parser->script.is_seen) {
		if (*line.data != '#')
			note_foreign(parser, line, line);
		return 0;
	}
	if ((parser->has_prefixes || !parser->queue.is_surveyed) &&
	    log_scan_prefix(&message, &prefix) && (prefix.is_field || !is_plain_event(line)))
		return read_logged(parser, &prefix, message);
	return read_text(parser, line, line);
}

/* At the end of the text, what follows a message is more likely the shell's than the message's. */
int parser_finish(struct parser *parser)
{
	if (parser->pending.event == OWN_MESSAGE &&
	    parser->pending.body.size > parser->pending.sure_size) {
		parser->pending.body.size = parser->pending.sure_size;
		if (parser->foreign.count)
			parser->foreign.count += parser->unsure.count;
		else
			parser->foreign = parser->unsure;
	}
	return pending_flush(parser);
}

void parser_restart(struct parser *parser)
{
	parser->pending.event = OWN_NONE;
	parser->pending.is_open_comment = false;
	parser->has_functions = false;
	parser->place = 0;
	parser->script.is_open = false;
	parser->script.inlined.size = 0;
	map_free(&parser->script.names);
	buffer_free(&parser->dump.prefix);
	parser->dump = (struct dump_state){0};
	map_free_values(&parser->contexts);
	graph_restart(&parser->graph);
	seams_restart(&parser->seams);
}

bool parser_start_over(struct parser *parser)
{
	if (!graph_judge(&parser->graph) && !parser->seams.all.count &&
	    !parser->script.has_changed_profile)
		return false;
	parser_restart(parser);
	kinds_free(&parser->kinds);
	queue_free(&parser->queue);
	buffer_free(&parser->pending.body);
	*parser = (struct parser){.meta = parser->meta,
				  .addresses = parser->addresses,
				  .states = parser->states,
				  .graph = parser->graph,
				  .seams = parser->seams,
				  .script = parser->script};
	return true;
}

void parser_free(struct parser *parser)
{
	kinds_free(&parser->kinds);
	queue_free(&parser->queue);
	addresses_free(&parser->addresses);
	map_free_values(&parser->contexts);
	graph_free(&parser->graph);
	seams_free(&parser->seams);
	perf_script_free(&parser->script);
	buffer_free(&parser->dump.prefix);
	buffer_free(&parser->pending.body);
}
