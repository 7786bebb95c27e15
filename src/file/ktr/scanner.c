#include "file/ktr/scanner.h"

#include "base/io.h"

#define READ_AHEAD (64 << 10)

static size_t available(const struct scanner *scanner)
{
	return scanner->window.size - scanner->start;
}

/* Reads until `size` bytes lie ahead. Returns 1, or 0 if the input ends first, or -1. */
static int need(struct scanner *scanner, size_t size)
{
	struct buffer *window = &scanner->window;

	if (available(scanner) >= size)
		return 1;
	if (scanner->has_ended)
		return 0;
	if (scanner->start) {
		memmove(window->data, window->data + scanner->start, available(scanner));
		window->size -= scanner->start;
		scanner->start = 0;
	}
	while (window->size < size) {
		char *room = buffer_reserve(window, READ_AHEAD);

		if (!room)
			return -1;
		ssize_t got = scanner->is_pipe ? read(scanner->fd, room, READ_AHEAD)
					       : pread_all(scanner->fd, room, READ_AHEAD,
							   scanner->offset + window->size);

		scanner->has_ended = !got;
		if (!got || (got < 0 && errno != EINTR))
			return (int)got;
		window->size += MAX(got, 0);
	}
	return 1;
}

static void pass(struct scanner *scanner, size_t size)
{
	scanner->start += size;
	scanner->offset += size;
}

static void pass_to_next_sync(struct scanner *scanner)
{
	const char *here = scanner->window.data + scanner->start;
	const char *sync = memmem(here + 1, available(scanner) - 1, BLOCK_SYNC, BLOCK_SYNC_SIZE);

	pass(scanner, sync ? (size_t)(sync - here) : available(scanner) - BLOCK_SYNC_SIZE + 1);
}

int scanner_next(struct scanner *scanner, struct found_block *found)
{
	int ready;

	for (; (ready = need(scanner, BLOCK_HEADER_SIZE)) > 0; pass_to_next_sync(scanner)) {
		if (!block_decode(&found->header, scanner->window.data + scanner->start))
			continue;
		if (found->header.size > MAX_BLOCK_SIZE) {
			scanner->met_oversized = true;
			continue;
		}
		size_t size = BLOCK_HEADER_SIZE + found->header.size;

		ready = need(scanner, size);
		if (ready < 0)
			break;
		found->offset = scanner->offset;
		found->body.data = scanner->window.data + scanner->start + BLOCK_HEADER_SIZE;
		found->body.size = found->header.size;
		if (ready && block_checksum(found->body) == found->header.checksum) {
			pass(scanner, size);
			return 1;
		}
		/* The next block may start within this one, but headers packed tight must not
		 * stall. */
		scanner->wasted += ready ? size : 0;
		if (ready && scanner->wasted / 4 > scanner->offset + MAX_BLOCK_SIZE)
			pass(scanner, size - BLOCK_HEADER_SIZE);
	}
	pass(scanner, available(scanner));
	return ready;
}

bool block_read_at(int fd, uint64_t offset, struct buffer *storage, struct found_block *found)
{
	char header[BLOCK_HEADER_SIZE];

	if (pread_all(fd, header, sizeof(header), offset) != sizeof(header) ||
	    !block_decode(&found->header, header) || found->header.size > MAX_BLOCK_SIZE)
		return false;
	storage->size = 0;
	char *body = buffer_extend(storage, found->header.size);

	found->offset = offset;
	found->body = (struct bytes){body, found->header.size};
	return body &&
	       pread_all(fd, body, found->body.size, offset + sizeof(header)) ==
		       (ssize_t)found->body.size &&
	       block_checksum(found->body) == found->header.checksum;
}
