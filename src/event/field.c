#include "event/field.h"

#include "base/util.h"

void field_prepare(struct field *field)
{
	uint64_t end = (uint64_t)field->offset + field->size;
	/* One that ends within the first word is not its top, and so cannot have a sign. */
	bool has_word = is_integer_size(field->size) && !field->big_endian &&
			(end >= 8 || !field->is_signed) && end <= MAX_RECORD_SIZE;

	field->word_end = has_word ? MAX(end, 8) : 0;
	field->word_shift = has_word ? 8 * (field->offset + 8 - field->word_end) : 0;
	field->word_mask =
		field->is_signed || !has_word ? UINT64_MAX : UINT64_MAX >> (64 - 8 * field->size);
}

uint32_t field_require_int(const struct field *field, uint32_t size)
{
	return field && field->word_end && field->size >= 4 ? MAX(size, field->word_end)
							    : UINT32_MAX;
}

uint64_t field_number_plainly(const struct field *field, const struct record *record)
{
	if (!field || !field_fits(field, record))
		return 0;
	uint64_t value = load_uint(record->data + field->offset, field->size, field->big_endian);

	return field->is_signed ? (uint64_t)sign_extend(value, field->size) : value;
}

struct bytes field_bytes(const struct field *field, const struct record *record)
{
	const struct bytes nothing = {"", 0};

	if (!field || field->offset > record->size)
		return nothing;
	uint64_t start = field->offset, size = field->size;

	if (field->place == FIELD_TRAILING) {
		size = record->size - start;
	} else if (field->place != FIELD_FIXED) {
		if (start + 4 > record->size)
			return nothing;
		uint32_t location = load_uint(record->data + start, 4, field->big_endian);

		start = (location & 0xffff) + (field->place == FIELD_REL_LOC ? start + 4 : 0);
		size = location >> 16;
	}
	if (start > record->size)
		return nothing;
	return (struct bytes){record->data + start, MIN(size, record->size - start)};
}

struct bytes field_string(const struct field *field, const struct record *record)
{
	struct bytes bytes = field_bytes(field, record);

	bytes.size = strnlen(bytes.data, bytes.size);
	return bytes;
}

uint64_t field_element(const struct field *field, struct bytes bytes, size_t index)
{
	size_t size = field->element_size;

	if (index >= bytes.size / size)
		return 0;
	uint64_t value = load_uint(bytes.data + index * size, size, field->big_endian);

	return field->is_signed ? (uint64_t)sign_extend(value, size) : value;
}
