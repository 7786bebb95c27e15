#include "symbols/jit/jitdump.h"

#include <fnmatch.h>

#include "base/cursor.h"
#include "base/io.h"

#define MAGIC 0x4a695444
#define HEADER_SIZE 40
#define FLAG_PROCESSOR_TIME 1
#define PREFIX_SIZE 16
/* A record's fields and name are within this. Its machine code is skipped. */
#define LONGEST_HEAD (64U << 10)
#define WINDOW_SIZE (4 * LONGEST_HEAD)

enum record_kind {
	CODE_LOAD,
	CODE_MOVE,
};

bool is_jitdump_path(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash && !fnmatch("jit-[0-9]*.dump*", slash + 1, 0);
}

void jitdump_free(struct jitdump *dump)
{
	buffer_free(&dump->window);
}

/* The next `size` bytes, or as many as the file has. */
static struct cursor look_ahead(struct jitdump *dump, int fd, size_t size)
{
	struct buffer *window = &dump->window;

	if (dump->read_to + size > dump->window_at + window->size) {
		window->size = 0;
		dump->window_at = dump->read_to;

		char *room = buffer_reserve(window, WINDOW_SIZE);
		ssize_t got = room ? pread_all(fd, room, WINDOW_SIZE, dump->read_to) : 0;

		window->size = MAX(got, 0);
	}
	size_t skipped = dump->read_to - dump->window_at;
	struct bytes rest = {buffer_bytes(window).data + skipped,
			     MIN(window->size - skipped, size)};

	return cursor_over(rest, HOST_IS_BIG_ENDIAN);
}

static void read_header(struct jitdump *dump, int fd)
{
	struct cursor in = look_ahead(dump, fd, HEADER_SIZE);
	uint32_t magic = cursor_uint(&in, 4);

	cursor_uint(&in, 4); /* the version */

	uint32_t size = cursor_uint(&in, 4);

	cursor_bytes(&in, 20); /* the machine, padding, the pid and a time */
	dump->has_times = !(cursor_uint(&in, 8) & FLAG_PROCESSOR_TIME);
	dump->is_broken = !in.failed && (magic != MAGIC || size < HEADER_SIZE);
	dump->read_to = in.failed ? 0 : size;
}

static bool read_code(struct cursor *in, enum record_kind kind, struct jitdump_code *code)
{
	cursor_bytes(in, 16); /* the pid, the thread, and an address that repeats the start */
	code->moved_from = kind == CODE_MOVE ? cursor_uint(in, 8) : 0;
	code->symbol = (struct symbol){.start = cursor_uint(in, 8), .is_code = true};
	code->symbol.size = cursor_uint(in, 8);
	cursor_uint(in, 8); /* a serial number */
	code->symbol.name = kind == CODE_LOAD ? cursor_string(in) : NULL;
	return !in->failed && (kind == CODE_MOVE || *code->symbol.name);
}

bool jitdump_next(struct jitdump *dump, int fd, uint64_t size, struct jitdump_code *code)
{
	if (!dump->read_to && !dump->is_broken)
		read_header(dump, fd);
	while (dump->read_to && !dump->is_broken && dump->read_to + PREFIX_SIZE <= size) {
		struct cursor in = look_ahead(dump, fd, PREFIX_SIZE);
		uint32_t kind = cursor_uint(&in, 4), length = cursor_uint(&in, 4);
		uint64_t ts = cursor_uint(&in, 8);

		/* A runtime that sizes the file ahead has zeros where it has yet to write. */
		if (in.failed || length < PREFIX_SIZE || dump->read_to + length > size)
			break;
		in = look_ahead(dump, fd, MIN(length, LONGEST_HEAD));
		cursor_bytes(&in, PREFIX_SIZE);
		dump->read_to += length;
		code->ts = dump->has_times ? ts : 0;
		if (kind <= CODE_MOVE && read_code(&in, kind, code))
			return true;
	}
	dump->window.size = 0;
	return false;
}
