/* One field of an event, and bounds-checked access to it. A field outside its record is empty. */
#pragma once

#include "event/record.h"

enum field_shape {
	FIELD_NUMBER,
	FIELD_STRING,
	FIELD_ARRAY, /* of numbers; an opaque struct is an array of bytes */
};

enum field_place {
	FIELD_FIXED,
	FIELD_DATA_LOC, /* a u32 gives the length, and the offset from the record's start */
	FIELD_REL_LOC,  /* the same, with the offset from the end of that u32 */
	FIELD_TRAILING, /* runs to the end of the record */
};

struct field {
	char *name;
	char *type; /* as declared, without the name and brackets: "unsigned long" */
	uint32_t offset;
	uint32_t size;
	enum field_shape shape;
	enum field_place place;
	uint8_t element_size; /* 1, 2, 4 or 8 */
	bool is_signed;
	bool is_pointer;
	bool big_endian;
};

static inline bool field_fits(const struct field *field, const struct record *record)
{
	return (uint64_t)field->offset + field->size <= record->size;
}

/* Sign-extended if the field is signed. 0 if the field is NULL, or not in the record. */
static inline uint64_t field_number(const struct field *field, const struct record *record)
{
	if (unlikely(!field || !field_fits(field, record)))
		return 0;
	uint64_t value = load_uint(record->data + field->offset, field->size, field->big_endian);

	return field->is_signed ? (uint64_t)sign_extend(value, field->size) : value;
}

/* All of the field's bytes, wherever they are. `field` may be NULL. */
struct bytes field_bytes(const struct field *field, const struct record *record);
/* The same, up to the first NUL. */
struct bytes field_string(const struct field *field, const struct record *record);
/* Element `index` of what field_bytes() gave; 0 past the end. */
uint64_t field_element(const struct field *field, struct bytes bytes, size_t index);
