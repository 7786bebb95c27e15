#include "cli/tui/textbox.h"

#include "base/cursor.h"
#include "base/io.h"
#include "base/units.h"

#define MOST_FRESH (1 << 20)
#define MOMENT_NS (100 * NS_PER_MS)
#define CHECKED_AT_ONCE 4096

static void spill(struct textbox *box)
{
	AUTO(close) int fd = box->written ? -1 : open_scratch_file();

	if ((!box->written && fd < 0) ||
	    write_all(box->written ? box->fd : fd, box->fresh.data, box->fresh.size)) {
		box->error = errno;
		return;
	}
	if (!box->written)
		box->fd = take_fd(&fd);
	box->written += box->fresh.size;
	box->fresh.size = 0;
}

struct outline_node *textbox_add(struct textbox *box, uint32_t parent, struct textbox_line line)
{
	struct outline_node *node = NULL;

	if (!box->error && box->fresh.size > MOST_FRESH)
		spill(box);
	if (box->error)
		return NULL;
	buffer_put_varint(&box->fresh, line.style);
	buffer_put_counted(&box->fresh, line.note);
	buffer_add(&box->fresh, line.text.data, line.text.size);
	buffer_add_char(&box->fresh, '\0');
	if (box->fresh.failed || !array_add(&box->ends, box->written + box->fresh.size) ||
	    !(node = outline_add(&box->outline, parent)))
		box->error = ENOMEM;
	return node;
}

void textbox_add_text(struct textbox *box, enum line_style style, struct bytes text,
		      struct bytes note)
{
	for (struct bytes line; bytes_next_line(&text, &line);)
		textbox_add(box, NO_NODE, (struct textbox_line){style, line, note});
}

static struct bytes record_of(struct textbox *box, uint32_t node)
{
	uint64_t start = node ? box->ends.items[node - 1] : 0;
	size_t size = box->ends.items[node] - start;

	if (start >= box->written)
		return (struct bytes){box->fresh.data + (start - box->written), size};
	char *room = buffer_reserve(&box->record, size);

	if (room && pread_all(box->fd, room, size, start) == (ssize_t)size)
		return (struct bytes){room, size};
	box->error = room ? EIO : ENOMEM;
	return bytes_of("");
}

/* Its text has a NUL after it. */
struct textbox_line textbox_get(struct textbox *box, uint32_t node)
{
	struct cursor record = cursor_over(record_of(box, node), false);
	struct textbox_line line = {cursor_varint_up_to(&record, LINE_ALERT)};

	line.note = cursor_counted(&record);
	line.text = bytes_of(cursor_string(&record));
	return line;
}

bool textbox_is_behind(const struct textbox *box)
{
	return box->outline.filter.size && box->checked < box->outline.nodes.count;
}

void textbox_refresh(struct textbox *box)
{
	uint64_t deadline = monotonic_ns() + MOMENT_NS;

	while (textbox_is_behind(box)) {
		outline_check(&box->outline, box->checked,
			      textbox_get(box, box->checked).text.data);
		if (++box->checked % CHECKED_AT_ONCE == 0 && monotonic_ns() > deadline)
			break;
	}
	outline_refresh(&box->outline);
}

void textbox_filter(struct textbox *box, const char *filter)
{
	outline_set_filter(&box->outline, filter);
	box->checked = 0;
	textbox_refresh(box);
}

bool textbox_press(struct textbox *box, int key)
{
	return outline_press(&box->outline, key == PRESS_LEFT    ? 'h'
					    : key == PRESS_RIGHT ? 'l'
								 : key);
}

void textbox_draw(struct textbox *box, struct area *area, const char *title, bool is_partial)
{
	struct outline *outline = &box->outline;
	CLEANUP(buffer_free) struct buffer text = {0};
	unsigned above = 1 + (box->head.size > 0);

	outline_fit(outline, area_height(area) - MIN(area_height(area), above));
	buffer_add_text(&text, title);
	outline_describe(outline, is_partial || textbox_is_behind(box), &text);
	if (box->error || outline->failed)
		buffer_printf(&text, "  LINES ARE MISSING: %s", strerror(box->error ?: ENOMEM));
	area_add(area, box->error ? LINE_ALERT : LINE_BOLD, buffer_bytes(&text));
	if (box->head.size)
		outline_draw_head(outline, area, buffer_bytes(&box->head));
	for (size_t place = outline->scroll; place < outline->shown.count && area_height(area);
	     place++) {
		uint32_t index = outline->shown.items[place];
		const struct outline_node *node = &outline->nodes.items[index];

		text.size = 0;
		if (node->is_folded && node->last_child && box->show_folded)
			box->show_folded(box, index, &text);
		struct textbox_line line = textbox_get(box, index);

		outline_draw(outline, area, place, line.style,
			     text.size ? buffer_bytes(&text) : line.text);
	}
}

void textbox_free(struct textbox *box)
{
	if (box->written)
		close(box->fd);
	outline_free(&box->outline);
	array_free(&box->ends);
	buffer_free(&box->head);
	buffer_free(&box->fresh);
	buffer_free(&box->record);
	*box = (struct textbox){0};
}
