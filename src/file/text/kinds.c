#include "file/text/kinds.h"

#include "file/text/scan.h"

#define FIRST_FREE_ID 100 /* above the tracer's own events */
#define COMMON_SIZE 8
#define LONGEST_CHARS 255
#define POINTER_DIGITS 16

enum shape {
	SHAPE_DECIMAL = 1,
	SHAPE_LARGE = 2,    /* decimal, and beyond a signed number */
	SHAPE_PREFIXED = 4, /* "0x1f" */
	SHAPE_POINTER = 8,  /* 16 hexadecimal digits that are no decimal number */
	SHAPE_EITHER = 16,  /* 16 digits that could be both */
	SHAPE_OTHER = 32,
};

struct kind *kinds_get(struct kinds *kinds, struct bytes name, struct error *err)
{
	const char *kept = intern(&kinds->names, name);
	struct kind *kind =
		kept ? map_obtain(&kinds->by_name, (uintptr_t)kept, sizeof(*kind)) : NULL;

	if (kind && kind->name)
		return kind;
	if (kinds->all.count == MAX_TEXT_KINDS) {
		fail(err, "it has more kinds of event than the limit of %d", MAX_TEXT_KINDS);
		return NULL;
	}
	if (!kind || !array_add(&kinds->all, kind)) {
		fail_memory(err);
		return NULL;
	}
	kind->name = kept;
	kind->known = known_find(name);
	kind->system = kind->known ? kind->known->system : known_system(name);
	return kind;
}

struct column *kind_column(const struct kind *kind, struct bytes name, size_t guess)
{
	if (guess < kind->columns.count && same_bytes(kind->columns.items[guess].name, name))
		return &kind->columns.items[guess];
	array_each (column, &kind->columns)
		if (same_bytes(column->name, name))
			return column;
	return NULL;
}

static enum shape shape_of(struct bytes text)
{
	struct bytes rest = text;
	uint64_t number;
	bool is_integer = scan_integer(&rest, &number) && !rest.size;

	if (is_integer && has_prefix(text, "0x"))
		return SHAPE_PREFIXED;
	rest = text;
	if (text.size == POINTER_DIGITS && scan_hex(&rest, &number) && !rest.size)
		return is_integer && *text.data != '0' ? SHAPE_EITHER : SHAPE_POINTER;
	if (!is_integer)
		return SHAPE_OTHER;
	return *text.data != '-' && number > INT64_MAX ? SHAPE_LARGE : SHAPE_DECIMAL;
}

bool kind_learn(struct kinds *kinds, struct kind *kind, const struct values *values)
{
	kind->is_seen = true;
	for (size_t i = 0; i < values->count; i++) {
		const struct value *value = &values->items[i];
		struct column *column = kind_column(kind, value->name, i);

		if (!column && kind->columns.count == MAX_TEXT_FIELDS)
			continue;
		if (!column) {
			const char *name = intern(&kinds->names, value->name);

			if (!name || !(column = array_push(&kind->columns)))
				return false;
			column->name = bytes_of(name);
		}
		if (!column->type)
			column->type = value->type;
		if (!value->type)
			column->shapes |= shape_of(value->text);
		column->longest = MAX(column->longest, value->text.size);
	}
	return true;
}

static enum value_type settled_type(const struct column *column)
{
	uint8_t shapes = column->shapes;

	if (shapes & SHAPE_OTHER || has_suffix(column->name, "comm") ||
	    bytes_equal(column->name, "name"))
		return TYPE_STRING;
	if (shapes & SHAPE_POINTER)
		return shapes & (SHAPE_DECIMAL | SHAPE_LARGE) ? TYPE_STRING : TYPE_POINTER;
	return shapes & (SHAPE_PREFIXED | SHAPE_LARGE) ? TYPE_U64 : TYPE_LONG;
}

static bool comes_last(const struct column *column)
{
	enum storage storage = type_info(column->type)->storage;

	return storage == STORED_TRAILING || storage == STORED_OPTIONAL;
}

static void lay_out(struct kind *kind)
{
	uint32_t offset = COMMON_SIZE;

	array_each (column, &kind->columns) {
		if (!column->type)
			column->type = settled_type(column);
		const struct type *type = type_info(column->type);

		column->size = type->size;
		if (comes_last(column))
			continue;
		if (type->storage == STORED_CHARS)
			column->size = MAX(type->size, MIN(column->longest, LONGEST_CHARS) + 1);
		else
			offset = roundup(offset, MIN(type->size, 8U));
		column->offset = offset;
		offset += column->size;
	}
	array_each (column, &kind->columns)
		if (comes_last(column))
			column->offset = offset = roundup(offset, 8);
	kind->fixed_size = offset;
}

int kinds_publish(struct kinds *kinds, struct meta *meta, struct error *err)
{
	CLEANUP(buffer_free) struct buffer text = {0};
	uint32_t next_id = FIRST_FREE_ID;

	array_each (slot, &kinds->all) {
		struct kind *kind = *slot;

		if (!kind->is_seen)
			continue;
		if (!kind->id)
			kind->id = next_id++;
		lay_out(kind);
		text.size = 0;
		kind_write_format(kind, &text);
		if (text.failed)
			return fail_memory(err);
		if (catalog_add(&meta->catalog, kind->system, buffer_bytes(&text), meta->abi, err))
			return -1;
	}
	return 0;
}

static uint64_t number_of(const struct column *column, const struct value *value)
{
	struct bytes text = value->text;
	uint64_t number = value->number;

	if (value->type == TYPE_UNKNOWN && column->type == TYPE_POINTER)
		scan_hex(&text, &number);
	else if (value->type == TYPE_UNKNOWN)
		scan_integer(&text, &number);
	return number;
}

static void encode_value(const struct column *column, const struct value *value, size_t start,
			 struct buffer *out)
{
	char *at = out->data + start + column->offset;
	struct bytes text = {value->text.data, MIN(value->text.size, MAX_EVENT_TEXT)};
	bool has_nul = column->type != TYPE_FRAMES && column->type != TYPE_BYTES;

	switch (type_info(column->type)->storage) {
	case STORED_NUMBER:
		store_uint(at, number_of(column, value), column->size, false);
		break;
	case STORED_CHARS:
		memcpy(at, text.data, MIN(text.size, column->size - 1));
		break;
	case STORED_WORDS:
		memcpy(at, text.data, MIN(text.size, column->size));
		break;
	case STORED_OPTIONAL:
		buffer_put_uint(out, value->number, column->size, false);
		break;
	case STORED_LOCATED:
		store_uint(at, (text.size + has_nul) << 16 | (out->size - start), 4, false);
		/* fall through */
	case STORED_TRAILING:
		buffer_add(out, text.data, text.size);
		buffer_repeat(out, '\0', has_nul);
	}
}

void kind_encode(const struct kind *kind, const struct head *head, const struct values *values,
		 struct buffer *out)
{
	size_t start = out->size;

	buffer_put_uint(out, kind->id, 2, false);
	buffer_put_uint(out, head->flags, 1, false);
	buffer_put_uint(out, head->preempt_count, 1, false);
	buffer_put_uint(out, (uint32_t)head->pid, 4, false);
	buffer_repeat(out, '\0', kind->fixed_size - COMMON_SIZE);
	for (size_t i = 0; i < values->count && !out->failed; i++) {
		const struct column *column = kind_column(kind, values->items[i].name, i);

		if (column)
			encode_value(column, &values->items[i], start, out);
	}
	/* Other readers take a string that this line lacked for as long as it has no NUL. */
	for (size_t i = 0; i < kind->columns.count && !out->failed; i++) {
		const struct column *column = &kind->columns.items[i];

		if (column->type == TYPE_STRING &&
		    !load_uint(out->data + start + column->offset, 4, false))
			encode_value(column, &(struct value){.text = {"", 0}}, start, out);
	}
	buffer_repeat(out, '\0', (start - out->size) % 4);
}

void kinds_free(struct kinds *kinds)
{
	array_each (kind, &kinds->all)
		array_free(&(*kind)->columns);
	array_free(&kinds->all);
	map_free_values(&kinds->by_name);
	intern_free(&kinds->names);
}
