#include "file/text/lines.h"

#include <inttypes.h>

#include "base/io.h"
#include "base/units.h"
#include "file/text/scan.h"

#define NO_BREAK_SPACE "\xc2\xa0"
#define READ_SIZE (64U << 10)

static int read_more(struct lines *lines, struct error *err)
{
	struct buffer *window = &lines->window;
	size_t wanted = MIN(READ_SIZE, lines->size - lines->offset);

	if (lines->at) {
		window->size -= lines->at;
		memmove(window->data, window->data + lines->at, window->size);
		lines->at = 0;
	}
	char *room = buffer_reserve(window, wanted);

	if (!room)
		return fail_memory(err);
	ssize_t got = pread_all(lines->fd, room, wanted, lines->offset);

	if (got < 0)
		return fail_errno(err, "cannot read");
	if ((size_t)got < wanted)
		return fail(err, "the file became shorter while it was read");
	window->size += got;
	lines->offset += got;
	return 0;
}

static const char *find_end(struct bytes text)
{
	for (size_t at = 0, step = 256; at < text.size; at += step) {
		size_t size = MIN(step, text.size - at);
		const char *feed = memchr(text.data + at, '\n', size);
		const char *back =
			memchr(text.data + at, '\r', feed ? (size_t)(feed - text.data) - at : size);

		if (back || feed)
			return back ? back : feed;
	}
	return NULL;
}

static int next_piece(struct lines *lines, struct bytes *line, struct error *err)
{
	for (;;) {
		struct bytes rest = buffer_bytes(&lines->window);

		scan_take(&rest, lines->at);
		const char *end = find_end(rest);

		*line = (struct bytes){rest.data, end ? (size_t)(end - rest.data) : rest.size};
		if (line->size > MAX_LINE_SIZE)
			return fail(err, "line %" PRIu64 " is longer than the limit of %s",
				    lines->number + 1, show_size(MAX_LINE_SIZE).text);
		if (end || lines->offset == lines->size) {
			/* adb ends its lines with \r\r\n, which is one ending too. */
			lines->number += line->size || !lines->after_return;
			lines->after_return = end && *end == '\r';
			lines->is_unended = !end;
			lines->at += line->size + !!end;
			return end || line->size;
		}
		if (read_more(lines, err))
			return -1;
	}
}

static bool holds(struct bytes text, const char *part)
{
	return memchr(text.data, *part, text.size) && scan_past(&text, part, NULL);
}

/*
 * Undoes, in place, what a line gains on its way through a web page (no-break spaces for runs of
 * spaces) or a tool that colours it. A name may hold either, so only their whole pattern counts.
 */
static void undo_decoration(struct bytes *line)
{
	bool is_from_web =
		(holds(*line, NO_BREAK_SPACE " ") || holds(*line, NO_BREAK_SPACE NO_BREAK_SPACE));
	bool is_coloured = holds(*line, "\033[m\033[K") || has_suffix(*line, "\033[0m") ||
			   (holds(*line, "\033[0m") &&
			    (has_prefix(*line, "\033[") || holds(*line, ": \033[0m")));
	char *out = (char *)line->data;

	if (!is_from_web && !is_coloured)
		return;
	for (struct bytes rest = *line; rest.size;) {
		if (is_from_web && scan_literal(&rest, NO_BREAK_SPACE)) {
			*out++ = ' ';
		} else if (is_coloured && scan_literal(&rest, "\033[")) {
			scan_until(&rest, "mK");
			scan_take(&rest, !!rest.size);
		} else {
			*out++ = *scan_take(&rest, 1).data;
		}
	}
	line->size = out - line->data;
}

int lines_next(struct lines *lines, struct bytes *line, struct error *err)
{
	int got;

	while ((got = next_piece(lines, line, err)) > 0) {
		scan_literal(line, "\xef\xbb\xbf");
		undo_decoration(line);
		while (line->size && (uint8_t)line->data[line->size - 1] <= ' ')
			line->size--;
		if (line->size)
			break;
	}
	return got;
}

void lines_seek(struct lines *lines, uint64_t from, uint64_t to, uint64_t lines_before)
{
	lines->window.size = 0;
	*lines = (struct lines){lines->fd, to, from, lines_before, .window = lines->window};
}

uint64_t lines_position(const struct lines *lines)
{
	return lines->offset - lines->window.size + lines->at;
}

void lines_free(struct lines *lines)
{
	buffer_free(&lines->window);
}
