#include "cli/relay.h"

#include "result/pack.h"

/* A listing comes as plain text, so these mark its lines. Escaped text holds none of them. */
#define TIME_MARK '\1' /* before a time, which follows in hex */
#define TIME_DIGITS 16
#define LOSS_MARK '\2'

static bool are_equal(const char *a, const char *b)
{
	return a && b ? !strcmp(a, b) : a == b;
}

int relay_lend_source(struct relay *relay, const struct input *input, struct source **source,
		      struct error *err)
{
	const struct input *open = relay->input;

	if (!are_equal(input->path, open->path))
		return fail_usage(
			err,
			"this browser reads %s, and not %s\nName that, or quit and browse the other.",
			open->path, input->path);
	if (are_equal(input->sysroot, open->sysroot) && are_equal(input->vmlinux, open->vmlinux) &&
	    input->shows_arguments == open->shows_arguments)
		*source = relay->source;
	else if (!strcmp(input->path, "-"))
		return fail_usage(
			err, "a pipe cannot be read anew for --sysroot, --vmlinux or --arguments\n"
			     "Give them to 'ktr browse'.");
	return 0;
}

static size_t begin_frame(struct relay *relay, enum frame_type type)
{
	struct buffer *out = &relay->outlet.text;

	buffer_add_char(out, (char)type);
	buffer_repeat(out, 0, FRAME_HEADER_SIZE - 1);
	return out->size;
}

static bool end_frame(struct relay *relay, size_t start)
{
	struct buffer *out = &relay->outlet.text;

	if (!out->failed)
		store_uint(out->data + start - sizeof(uint64_t), out->size - start,
			   sizeof(uint64_t), false);
	return outlet_flush_if_full(&relay->outlet);
}

static void send_frame(struct relay *relay, enum frame_type type, struct bytes content)
{
	size_t start = begin_frame(relay, type);

	buffer_add(&relay->outlet.text, content.data, content.size);
	end_frame(relay, start);
}

bool relay_progress(struct relay *relay, const struct source *source)
{
	unsigned percent = MIN(source->position * 100 / MAX(source->size, 1), 99);

	if (percent != relay->percent)
		send_frame(relay, FRAME_PROGRESS, (struct bytes){&(char){(char)percent}, 1});
	relay->percent = percent;
	return outlet_flush(&relay->outlet);
}

void relay_results(struct relay *relay, const struct showing *showing)
{
	size_t start;

	if (showing->with_head) {
		start = begin_frame(relay, FRAME_SUMMARY);
		render_summary_head(&relay->outlet, showing->info);
		end_frame(relay, start);
	}
	start = begin_frame(relay, FRAME_RESULTS);
	results_pack(&relay->outlet.text, showing->results);
	end_frame(relay, start);
}

/* Its text is still to be added. */
static size_t begin_line(struct relay *relay, const struct relayed_line *line, const char *function)
{
	size_t start = begin_frame(relay, FRAME_LINE);

	buffer_add(&relay->outlet.text, line, sizeof(*line));
	buffer_add(&relay->outlet.text, function, strlen(function) + 1);
	return start;
}

static bool send_graph_row(struct graph_sink *sink, const struct graph_row *row)
{
	static const uint8_t kinds[] = {
		[GRAPH_ENTER] = RELAYED_OPENING, [GRAPH_LEAVE] = RELAYED_CLOSING,
		[GRAPH_LEAF] = RELAYED_CALL,     [GRAPH_HIT] = RELAYED_CALL,
		[GRAPH_EVENT] = RELAYED_EVENT,   [GRAPH_LOSS] = RELAYED_LOSS};
	struct relay *relay = container_of(sink, struct relay, graph_sink);
	struct graph_renderer *graph = &relay->graph;
	bool is_first = !graph->rows, is_call = row->kind != GRAPH_EVENT && row->kind != GRAPH_LOSS;
	struct bytes rest, head, text = bytes_of("");

	relay->line.text.size = 0;
	graph->sink.row(&graph->sink, row);
	rest = buffer_bytes(&relay->line.text);
	if (is_first && bytes_next_line(&rest, &head))
		send_frame(relay, FRAME_GRAPH, head);
	size_t skipped = relay->line.text.size - rest.size;
	struct relayed_line line = {row->ts,
				    row->duration_ns,
				    row->pid,
				    row->cpu,
				    row->depth,
				    is_call ? graph->duration_at - skipped : 0,
				    is_call ? graph->code_at - skipped : 0,
				    kinds[row->kind],
				    (row->kind == GRAPH_LEAF || row->kind == GRAPH_LEAVE) &&
					    !row->is_cut};
	size_t start = begin_line(relay, &line, is_call ? row->name : "");

	bytes_next_line(&rest, &text);
	buffer_add(&relay->outlet.text, text.data, text.size);
	relay->outlet.text.failed |= relay->line.text.failed;
	return end_frame(relay, start);
}

struct graph_sink *relay_graph(struct relay *relay, struct time_style time)
{
	relay->line.fd = OUTLET_KEEPS;
	graph_renderer_init(&relay->graph, &relay->line, time, false);
	relay->graph_sink.row = send_graph_row;
	return &relay->graph_sink;
}

static const struct listing_sink *plain_listing(const struct listing_sink *sink)
{
	return &container_of(sink, const struct relay, listing.sink)->plain_listing;
}

static void mark_time(const struct listing_sink *sink, uint64_t ts, struct buffer *out)
{
	buffer_add_char(out, TIME_MARK);
	buffer_add_hex(out, ts, TIME_DIGITS, '0');
	plain_listing(sink)->render_time(sink, ts, out);
}

static struct text_range mark_loss(const struct listing_sink *sink, const struct listing_row *row,
				   struct buffer *out)
{
	if (row->kind != LISTING_EVENT)
		buffer_add_char(out, LOSS_MARK);
	return plain_listing(sink)->render(sink, row, out);
}

static bool send_event_line(struct relay *relay, struct bytes text)
{
	const char *mark = memchr(text.data, TIME_MARK, text.size);
	size_t before = mark ? (size_t)(mark - text.data) : 0, after = 0;
	struct relayed_line line = {.kind = RELAYED_MORE};
	char digits[TIME_DIGITS + 1];

	if (mark) {
		bytes_copy(digits, sizeof(digits), (struct bytes){mark + 1, TIME_DIGITS});
		relay->event_time = strtoull(digits, NULL, 16);
		after = before + 1 + TIME_DIGITS;
		line.kind = RELAYED_EVENT;
	} else if (text.size && *text.data == LOSS_MARK) {
		after = 1;
		line.kind = RELAYED_LOSS;
	}
	line.start_ns = relay->event_time;
	size_t start = begin_line(relay, &line, "");

	buffer_add(&relay->outlet.text, text.data, before);
	buffer_add(&relay->outlet.text, text.data + after, text.size - after);
	return end_frame(relay, start);
}

static bool send_events(struct listing_sink *sink, struct bytes text)
{
	for (struct bytes line; bytes_next_line(&text, &line);)
		if (!send_event_line(container_of(sink, struct relay, listing.sink), line))
			return false;
	return true;
}

struct listing_sink *relay_listing(struct relay *relay, struct listing_style style)
{
	struct listing_sink *sink = &relay->listing.sink;

	listing_renderer_init(&relay->listing, &relay->outlet, style);
	relay->plain_listing = *sink;
	sink->render = mark_loss;
	sink->render_time = mark_time;
	sink->write = send_events;
	return sink;
}
