#include "capture/ring/syscall_buffers.h"

#include <sys/socket.h>

/* With the family and the port. */
#define IPV4_ADDRESS_SIZE 8
#define IPV6_ADDRESS_SIZE 28
#define MOST_COPIES 6 /* one for each argument */

struct copy {
	uint16_t offset; /* of its __data_loc; 0 ends a list */
	bool is_erased;
};

struct copies {
	struct copy items[MOST_COPIES + 1];
};

struct eraser {
	ARRAY(struct copies) by_id;
	uint32_t address_id;          /* of the kprobe that copies a socket's address, or 0 */
	struct field address, length; /* without their strings */
};

static bool is_copy(const struct format *format, const struct field *field)
{
	return field->place == FIELD_DATA_LOC && !strcmp(format->system, "syscalls");
}

/* Some buffers are copied as if they were strings, so this goes by what the argument is called. */
static bool is_path_or_name(const struct field *field)
{
	static const char *const words[] = {"name", "path", "special", "root", "put_old", "type"};

	for (size_t i = 0; i < COUNT_OF(words); i++)
		if (strstr(field->name, words[i]))
			return true;
	return false;
}

bool syscall_copy_is_wanted(const struct format *format, bool keeps_buffers)
{
	array_each (field, &format->fields)
		if (is_copy(format, field) && (keeps_buffers || is_path_or_name(field)))
			return true;
	return false;
}

static bool add_format(struct eraser *eraser, const struct format *format)
{
	struct copies copies = {0};
	size_t count = 0;
	bool any = false;

	array_each (field, &format->fields) {
		if (!is_copy(format, field) || count == MOST_COPIES)
			continue;
		copies.items[count++] = (struct copy){field->offset, !is_path_or_name(field)};
		any |= !is_path_or_name(field);
	}
	if (any && !array_at(&eraser->by_id, format->id))
		return false;
	if (any)
		eraser->by_id.items[format->id] = copies;
	return true;
}

static void note_address_probe(struct eraser *eraser, const struct format *format)
{
	if (!starts_with(format->system, "ktr_") || strcmp(format->name, "socket_address") != 0 ||
	    !format_field(format, "address") || !format_field(format, "length"))
		return;
	eraser->address_id = format->id;
	eraser->address = *format_field(format, "address");
	eraser->length = *format_field(format, "length");
}

struct eraser *eraser_new(const struct meta *meta)
{
	struct eraser *eraser = calloc(1, sizeof(*eraser));
	bool keeps_buffers = meta_get(meta, META_SYSCALL_BUFFERS);

	if (!eraser)
		return NULL;
	array_each (format, &meta->catalog.formats) {
		note_address_probe(eraser, *format);
		if (!keeps_buffers && !add_format(eraser, *format)) {
			eraser_free(eraser);
			return NULL;
		}
	}
	return eraser;
}

void eraser_free(struct eraser *eraser)
{
	if (eraser)
		array_free(&eraser->by_id);
	free(eraser);
}

/* The record ends after what stays. */
static void erase(const struct copies *copies, struct record *record)
{
	char *data = (char *)record->data;
	uint32_t used = 0;

	for (const struct copy *copy = copies->items; copy->offset; copy++) {
		if (copy->offset + 4U > record->size)
			return;
		uint32_t location = load_uint(data + copy->offset, 4, HOST_IS_BIG_ENDIAN);
		uint32_t start = MIN(location & 0xffff, record->size);
		uint32_t size = MIN(location >> 16, record->size - start);

		used = MAX(used, copy->is_erased ? copy->offset + 4U : start + size);
		if (!copy->is_erased)
			continue;
		memset(data + start, 0, size);
		store_uint(data + copy->offset, start, 4, HOST_IS_BIG_ENDIAN);
	}
	memset(data + used, 0, record->size - used);
	record->size = roundup(used, 4);
}

/* A program may pass more than that, and need not have cleared it. */
static size_t size_of_address(struct bytes address)
{
	size_t start = sizeof(sa_family_t);

	if (address.size <= start)
		return address.size;
	switch (load_uint(address.data, start, HOST_IS_BIG_ENDIAN)) {
	case AF_INET:
		return MIN(address.size, IPV4_ADDRESS_SIZE);
	case AF_INET6:
		return MIN(address.size, IPV6_ADDRESS_SIZE);
	case AF_UNIX:
		return address.data[start]
			       ? start + strnlen(address.data + start, address.size - start)
			       : address.size;
	default:
		return start;
	}
}

static void erase_past_address(const struct eraser *eraser, const struct record *record)
{
	struct bytes room = field_bytes(&eraser->address, record);
	uint64_t length = field_number(&eraser->length, record);
	size_t used = size_of_address((struct bytes){room.data, MIN(length, room.size)});

	if (used < room.size)
		memset((char *)room.data + used, 0, room.size - used);
}

void eraser_apply(const struct eraser *eraser, struct batch *batch)
{
	if (!eraser->by_id.count && !eraser->address_id)
		return;
	array_each (record, &batch->records) {
		if (record->kind < eraser->by_id.count &&
		    eraser->by_id.items[record->kind].items[0].offset)
			erase(&eraser->by_id.items[record->kind], record);
		else if (eraser->address_id && record->kind == eraser->address_id)
			erase_past_address(eraser, record);
	}
}
