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
	/* The end of a little-endian u64 in the record that holds it; 0 if there is none. */
	uint32_t word_end;
	uint8_t word_shift;
	uint64_t word_mask; /* clears the sign of one that has none */
};

static inline bool field_fits(const struct field *field, const struct record *record)
{
	return (uint64_t)field->offset + field->size <= record->size;
}

/* As field_number(), without its short cut. */
uint64_t field_number_plainly(const struct field *field, const struct record *record);
/* Sets the short cut, from the offset, size, sign and byte order. */
void field_prepare(struct field *field);

/* Sign-extended if the field is signed. 0 if the field is NULL, or not in the record. */
static inline uint64_t field_number(const struct field *field, const struct record *record)
{
	if (unlikely(!field || field->word_end - 1 >= record->size))
		return field_number_plainly(field, record);
	uint64_t word = load_uint(record->data + field->word_end - 8, 8, false);

	return (uint64_t)((int64_t)word >> field->word_shift) & field->word_mask;
}

/*
 * For the few kinds of event that make up most of a trace, whose bounds are checked once: returns
 * `size`, raised to what a record must have for record_int() to read the field, or to UINT32_MAX.
 */
uint32_t field_require_int(const struct field *field, uint32_t size);

/* The low 32 bits of such a field. */
static inline int32_t record_int(const struct record *record, uint32_t offset)
{
	return (int32_t)load_uint(record->data + offset, 4, false);
}

/* All of the field's bytes, wherever they are. `field` may be NULL. */
struct bytes field_bytes(const struct field *field, const struct record *record);
/* The same, up to the first NUL. */
struct bytes field_string(const struct field *field, const struct record *record);
/* Element `index` of what field_bytes() gave; 0 past the end. */
uint64_t field_element(const struct field *field, struct bytes bytes, size_t index);
