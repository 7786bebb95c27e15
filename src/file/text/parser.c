#include "file/text/parser.h"

#include <stdio.h>

#include "base/escape.h"
#include "file/text/scan.h"

static void count_line(struct parser *parser, struct foreign_lines *lines, struct bytes line,
		       uint64_t number)
{
	if (parser->queue.is_surveyed || lines->count++)
		return;
	CLEANUP(buffer_free) struct buffer shown = {0};

	line = trimmed(line);
	line.size = MIN(line.size, sizeof(lines->first));
	escape_for_terminal(&shown, line);
	lines->first_number = number;
	snprintf(lines->first, sizeof(lines->first), "%s", buffer_text(&shown));
}

/* An event's line that cannot be read is a hole in its lane, which nothing is paired across. */
static int note_garbled(struct parser *parser, const struct head *head, struct bytes line,
			uint64_t number)
{
	if (parser->is_last_line) {
		parser->is_cut = true;
		return 0;
	}
	count_line(parser, &parser->malformed, line, number);
	return parser_hole(parser, head, RECORD_DAMAGE, 0);
}

static int read_event(struct parser *parser, struct head *head, struct bytes body,
		      struct bytes line, uint64_t number)
{
	if (pending_flush(parser) || parser_place(parser, head))
		return -1;
	enum verdict verdict = body_read(parser, head, body);

	return verdict == LINE_FOREIGN ? note_garbled(parser, head, line, number) : verdict;
}

static bool begins_as_call(const struct parser *parser, struct bytes line, struct head *head)
{
	struct bytes rest = line;

	*head = (struct head){0};
	head_scan_graph(&rest, head, &(struct graph_columns){0});
	return parser->graph.is_expected && head->has_cpu && head->cpu < MAX_CPUS &&
	       memchr(line.data, '|', rest.data - line.data);
}

static bool is_prompt_or_fence(struct bytes line)
{
	return is_one_of(line.data[line.size - 1], "$#%>`\"");
}

int parser_line(struct parser *parser, struct bytes line, uint64_t number)
{
	struct bytes body = line;
	struct head head;

	if (pending_add_frame(parser, line))
		return 0;
	if (head_scan(&body, &head))
		return read_event(parser, &head, body, line, number);
	enum verdict verdict = graph_read_line(parser, line);

	if (verdict == LINE_FOREIGN && !parser->pending.is_open_comment)
		verdict = notes_read(parser, line);
	if (verdict != LINE_FOREIGN)
		return verdict;
	if (begins_as_call(parser, line, &head))
		return pending_flush(parser) ? -1 : note_garbled(parser, &head, line, number);
	if (parser->is_last_line && parser->queue.events && !is_prompt_or_fence(line))
		parser->is_cut = true;
	else if (!pending_add_text(parser, line))
		count_line(parser, &parser->foreign, line, number);
	else if (parser->pending.body.size > parser->pending.sure_size)
		count_line(parser, &parser->unsure, line, number);
	return 0;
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
	map_free_values(&parser->contexts);
	graph_restart(&parser->graph);
}

void parser_free(struct parser *parser)
{
	kinds_free(&parser->kinds);
	queue_free(&parser->queue);
	addresses_free(&parser->addresses);
	map_free_values(&parser->contexts);
	graph_free(&parser->graph);
	buffer_free(&parser->pending.body);
}
