#include "cli/tui/outline.h"

#include "base/escape.h"
#include "base/units.h"
#include "render/fitting.h"

#define SHIFT_STEP 16
#define MOST_SHIFT 100000
#define LINES_ABOVE 3

struct outline_node *outline_add(struct outline *outline, uint32_t parent)
{
	struct outline_node *node =
		outline->nodes.count < NO_NODE ? array_push(&outline->nodes) : NULL;

	outline->failed |= !node;
	if (!node)
		return NULL;
	*node = (struct outline_node){parent, .is_folded = outline->folds_new_nodes};
	if (parent != NO_NODE) {
		outline->nodes.items[parent].last_child = outline->nodes.count - 1;
		outline->is_tree = true;
	}
	return node;
}

void outline_set_filter(struct outline *outline, const char *filter)
{
	filter += strspn(filter, " ");
	outline->filter.size = 0;
	buffer_add_text(&outline->filter, filter);
	array_each (node, &outline->nodes)
		node->matches = node->leads_to_match = false;
	/* Without a filter again, the cursor stays, and shows the match in its context. */
	if (*filter) {
		outline->shown.count = outline->cursor = outline->scroll = 0;
		outline->follows_end = false;
	}
}

static bool admits(struct bytes filter, const char *text)
{
	for (size_t at = 0, end; at < filter.size; at = end + 1) {
		const char *space = memchr(filter.data + at, ' ', filter.size - at);
		bool is_unwanted = filter.data[at] == '!';
		char word[256];

		end = space ? (size_t)(space - filter.data) : filter.size;
		at += is_unwanted;
		bytes_copy(word, sizeof(word), (struct bytes){filter.data + at, end - at});
		if (*word && (strcasestr(text, word) != NULL) == is_unwanted)
			return false;
	}
	return true;
}

void outline_check(struct outline *outline, uint32_t index, const char *text)
{
	struct outline_node *nodes = outline->nodes.items;

	nodes[index].matches = admits(buffer_bytes(&outline->filter), text);
	for (uint32_t up = nodes[index].parent;
	     nodes[index].matches && up != NO_NODE && !nodes[up].leads_to_match;
	     up = nodes[up].parent) {
		nodes[up].leads_to_match = true;
		nodes[up].is_folded = false;
	}
}

uint32_t outline_at(const struct outline *outline)
{
	return outline->cursor < outline->shown.count ? outline->shown.items[outline->cursor]
						      : NO_NODE;
}

/* Of the node, or else of the last one before it. */
static size_t place_of(const struct outline *outline, uint32_t node)
{
	size_t low = 0, high = outline->shown.count;

	while (high - low > 1) {
		size_t middle = low + (high - low) / 2;

		*(outline->shown.items[middle] <= node ? &low : &high) = middle;
	}
	return low;
}

static void list_shown(struct outline *outline)
{
	struct outline_node *nodes = outline->nodes.items;

	outline->shown.count = 0;
	array_each (node, &outline->nodes) {
		const struct outline_node *parent =
			node->parent == NO_NODE ? NULL : &nodes[node->parent];

		node->is_within_match = !outline->filter.size || node->matches ||
					(parent && parent->is_within_match);
		node->is_shown =
			(!parent || (parent->is_shown && !parent->is_folded)) &&
			(node->is_within_match || node->leads_to_match || node->is_closing);
		if (node->is_shown && !array_add(&outline->shown, (uint32_t)(node - nodes)))
			outline->failed = true;
	}
	outline->has_changed = true;
}

void outline_refresh(struct outline *outline)
{
	const struct outline_node *nodes = outline->nodes.items;
	size_t above = outline->cursor - MIN(outline->scroll, outline->cursor);
	uint32_t at = outline_at(outline);

	list_shown(outline);
	while (at < outline->nodes.count && !nodes[at].is_shown && nodes[at].parent != NO_NODE)
		at = nodes[at].parent;
	if (outline->follows_end)
		outline->cursor = MAX(outline->shown.count, 1) - 1;
	else
		outline->cursor = at == NO_NODE ? 0 : place_of(outline, at);
	outline->scroll = outline->cursor - MIN(above, outline->cursor);
}

void outline_go_to(struct outline *outline, uint32_t node)
{
	outline->cursor = place_of(outline, node);
	outline->scroll = outline->cursor - MIN(outline->cursor, LINES_ABOVE);
}

bool outline_can_fold(const struct outline *outline)
{
	uint32_t at = outline_at(outline);

	return at != NO_NODE && outline->nodes.items[at].last_child;
}

/* Where there is nothing to fold, it is the node above that folds. */
static void fold(struct outline *outline, int key)
{
	uint32_t at = outline_at(outline);

	if (at == NO_NODE)
		return;
	struct outline_node *node = &outline->nodes.items[at];

	if (node->last_child && (key != '-' || !node->is_folded))
		node->is_folded = key == ' ' ? !node->is_folded : key == '-';
	else if (key == '-' && node->parent != NO_NODE)
		outline->nodes.items[node->parent].is_folded = true;
	outline_refresh(outline);
}

static void fold_all(struct outline *outline, bool is_folded)
{
	outline->folds_new_nodes = is_folded;
	array_each (node, &outline->nodes)
		node->is_folded = is_folded;
	outline_refresh(outline);
}

static void move(struct outline *outline, size_t up, size_t down, bool scrolls)
{
	size_t last = MAX(outline->shown.count, 1) - 1;

	outline->cursor = MIN(outline->cursor - MIN(outline->cursor, up) + down, last);
	if (scrolls)
		outline->scroll = outline->scroll - MIN(outline->scroll, up) + down;
}

bool outline_press(struct outline *outline, int key)
{
	bool followed_end = outline->follows_end;

	outline->follows_end = key == PRESS_END || key == 'G';
	if (key == PRESS_UP || key == 'k')
		move(outline, 1, 0, false);
	else if (key == PRESS_DOWN || key == 'j')
		move(outline, 0, 1, false);
	else if (key == PRESS_PAGE_UP || key == CONTROL('b'))
		move(outline, outline->room, 0, true);
	else if (key == PRESS_PAGE_DOWN || key == CONTROL('f'))
		move(outline, 0, outline->room, true);
	else if (key == PRESS_HOME || key == 'g')
		move(outline, outline->cursor, 0, false);
	else if (outline->follows_end)
		move(outline, 0, outline->shown.count, false);
	else if (key == 'h')
		outline->shift -= MIN(outline->shift, SHIFT_STEP);
	else if (key == 'l')
		outline->shift = MIN(outline->shift + SHIFT_STEP, MOST_SHIFT);
	else if (outline->is_tree && (key == ' ' || key == '+' || key == '-'))
		fold(outline, key);
	else if (outline->is_tree && (key == 'C' || key == 'E'))
		fold_all(outline, key == 'C');
	else {
		outline->follows_end = followed_end;
		return false;
	}
	return true;
}

void outline_fit(struct outline *outline, size_t room)
{
	size_t count = outline->shown.count;

	outline->room = room = MAX(room, 1);
	outline->scroll = MIN(MIN(outline->scroll, count - MIN(count, room)), outline->cursor);
	if (outline->cursor >= outline->scroll + room)
		outline->scroll = outline->cursor + 1 - room;
}

void outline_describe(const struct outline *outline, bool is_partial, struct buffer *out)
{
	size_t count = outline->shown.count;

	if (count > outline->room || (count && is_partial))
		buffer_printf(out, "  (%s-%s of %s%s)", show_count(outline->scroll + 1).text,
			      show_count(MIN(outline->scroll + outline->room, count)).text,
			      show_count(count).text, is_partial ? " so far" : "");
	if (outline->filter.size) {
		buffer_add_text(out, count || is_partial ? "  /" : "  nothing matches /");
		escape_for_terminal(out, buffer_bytes(&outline->filter));
	}
}

/* The mark stays in view when the rest is scrolled sideways. */
static void draw_marked(const struct outline *outline, struct area *area, enum line_style style,
			const char *mark, struct bytes text)
{
	CLEANUP(buffer_free) struct buffer line = {0};

	buffer_add_text(&line, outline->is_tree ? mark : "");
	add_from_column(&line, text, outline->shift);
	area_add(area, style, buffer_bytes(&line));
}

void outline_draw(const struct outline *outline, struct area *area, size_t place,
		  enum line_style style, struct bytes text)
{
	const struct outline_node *node = &outline->nodes.items[outline->shown.items[place]];
	const char *mark = node->is_folded ? "+ " : "- ";

	draw_marked(outline, area, place == outline->cursor ? LINE_BAR : style,
		    node->last_child ? mark : "  ", text);
}

void outline_draw_head(const struct outline *outline, struct area *area, struct bytes text)
{
	draw_marked(outline, area, LINE_BOLD, "  ", text);
}

void outline_free(struct outline *outline)
{
	array_free(&outline->nodes);
	array_free(&outline->shown);
	buffer_free(&outline->filter);
	*outline = (struct outline){0};
}
