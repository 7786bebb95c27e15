#include "cli/tui/canvas.h"

#include "base/util.h"

#define MOST_NOTES 3
#define LINES_FOR_NOTES 11 /* a lower area has none */

size_t count_lines(struct bytes text)
{
	size_t count = 0;

	for (struct bytes line; bytes_next_line(&text, &line);)
		count++;
	return count;
}

void area_add(struct area *area, enum line_style style, struct bytes text)
{
	if (area_height(area))
		area->canvas->draw(area->top++, style, text);
}

static bool is_warning(struct bytes line)
{
	return bytes_equal((struct bytes){line.data, MIN(line.size, strlen("warning:"))},
			   "warning:");
}

bool area_add_notes(struct area *area, struct bytes text)
{
	size_t count = count_lines(text);
	unsigned room = area_height(area) < LINES_FOR_NOTES ? 0 : MIN(count, MOST_NOTES);
	struct area notes = {area->canvas, area->bottom - room, area->bottom};

	area->bottom -= room;
	for (struct bytes line; bytes_next_line(&text, &line);)
		area_add(&notes, is_warning(line) ? LINE_ALERT : LINE_DIM, line);
	return room == count;
}
