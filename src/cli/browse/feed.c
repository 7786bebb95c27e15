/* The lines of the listing or the call graph, each put below the call or event that it is within.
 */
#include "cli/browse/page.h"

#include "base/cursor.h"

struct open_call {
	uint32_t node, depth;
};

struct open_calls {
	ARRAY(struct open_call) calls;
};

static struct relayed_line take_line(struct cursor *frame, const char **function)
{
	struct bytes bytes = cursor_bytes(frame, sizeof(struct relayed_line));
	struct relayed_line line = {.kind = RELAYED_LOSS};

	if (!frame->failed)
		memcpy(&line, bytes.data, sizeof(line));
	*function = cursor_string(frame);
	return line;
}

static struct relayed_line noted_in(struct textbox_line line, const char **function)
{
	struct cursor note = cursor_over(line.note, false);

	return take_line(&note, function);
}

/* NO_NODE for a call that has not ended, and for what is no call. */
static uint32_t closing_of(const struct textbox *box, uint32_t node)
{
	const struct outline_node *nodes = box->outline.nodes.items;
	uint32_t last = nodes[node].last_child;

	return last && nodes[last].is_closing ? last : NO_NODE;
}

struct relayed_line feed_line(struct textbox *box, uint32_t node, const char **function)
{
	uint32_t closing = closing_of(box, node);

	return noted_in(textbox_get(box, closing == NO_NODE ? node : closing), function);
}

static void add_part(struct buffer *out, struct bytes text, size_t from, size_t to)
{
	to = MIN(to, text.size);
	if (from < to)
		buffer_add(out, text.data + from, to - from);
}

/* "f(x) { … } = 0", with the duration that its last line has. */
static void show_folded(struct textbox *box, uint32_t node, struct buffer *out)
{
	CLEANUP(buffer_free) struct buffer last = {0};
	uint32_t closing = closing_of(box, node);
	const char *function;

	if (closing == NO_NODE)
		return;
	struct textbox_line line = textbox_get(box, closing);
	struct relayed_line end = noted_in(line, &function);

	buffer_add(&last, line.text.data, line.text.size);
	line = textbox_get(box, node);
	struct relayed_line start = noted_in(line, &function);
	const char *brace = strchr(buffer_text(&last) + MIN(end.code_at, last.size), '}');

	add_part(out, line.text, 0, start.duration_at);
	add_part(out, buffer_bytes(&last), end.duration_at, end.code_at);
	add_part(out, line.text, start.code_at, SIZE_MAX);
	buffer_printf(out, " … %s", brace ?: "}");
}

void feed_start_graph(struct page *page, struct bytes head)
{
	struct pane *feed = page_add_pane(page, PANE_FEED, "calls", "Calls");

	if (!feed)
		return;
	buffer_add(&feed->box.head, head.data, head.size);
	feed->box.show_folded = show_folded;
	feed->box.outline.is_tree = true;
}

/* The idle task of each CPU has the same pid. */
static struct open_calls *calls_of(struct page *page, const struct relayed_line *line)
{
	return map_obtain(&page->threads, map_pair(line->pid, line->pid ? 0 : line->cpu),
			  sizeof(struct open_calls));
}

/* Finds the call that a line lies within, or that it closes, and keeps track of the open ones. */
static uint32_t nest(struct open_calls *open, const struct relayed_line *line, uint32_t node,
		     bool *closes)
{
	struct open_call *calls = open->calls.items;
	size_t count = open->calls.count;

	while (count && calls[count - 1].depth > line->depth)
		count--;
	bool has_peer = count && calls[count - 1].depth == line->depth;
	size_t around = count - has_peer;

	*closes = has_peer && line->kind == RELAYED_CLOSING;
	uint32_t parent = *closes ? calls[around].node : around ? calls[around - 1].node : NO_NODE;

	if (line->kind != RELAYED_EVENT)
		open->calls.count = around;
	if (line->kind == RELAYED_OPENING)
		(void)array_add(&open->calls, (struct open_call){node, line->depth});
	return parent;
}

static bool is_in_span(const struct landing *landing, const struct relayed_line *line)
{
	return !landing->has_span ||
	       (line->start_ns >= landing->start && line->start_ns <= landing->end);
}

void feed_add(struct page *page, struct bytes frame)
{
	struct pane *feed = page_front(page) ?: page_add_pane(page, PANE_FEED, "events", "Events");
	struct cursor rest = cursor_over(frame, false);
	const char *function;
	struct relayed_line line = take_line(&rest, &function);

	if (!feed)
		return;
	uint32_t node = feed->box.outline.nodes.count, parent = NO_NODE;
	bool is_loss = line.kind == RELAYED_LOSS, closes = false;
	struct open_calls *open = feed->box.show_folded && !is_loss ? calls_of(page, &line) : NULL;

	if (open)
		parent = nest(open, &line, node, &closes);
	else if (line.kind == RELAYED_MORE && node)
		parent = page->last_event;
	else
		page->last_event = node;
	enum line_style style = is_in_span(&page->landing, &line) ? LINE_PLAIN : LINE_DIM;
	struct outline_node *added =
		textbox_add(&feed->box, parent,
			    (struct textbox_line){is_loss ? LINE_ALERT : style,
						  {rest.at, rest.left},
						  {frame.data, frame.size - rest.left}});

	if (added)
		added->is_closing = closes;
	if (added && !page->landed && !is_loss && line.start_ns >= page->landing.start)
		page->landed = node + 1;
}

void feed_refresh(struct page *page, struct pane *feed)
{
	textbox_refresh(&feed->box);
	if (page->landed && page->landing.has_span && !page->has_moved_to_landing) {
		outline_go_to(&feed->box.outline, page->landed - 1);
		page->has_moved_to_landing = true;
	}
}

void feed_free(struct page *page)
{
	map_each (slot, &page->threads)
		array_free(&((struct open_calls *)slot->value)->calls);
	map_free_values(&page->threads);
}
