/* Reads the tables that columns.c writes, and those of version 1. */
#include "file/ktr/columns.h"

#include "file/ktr/planes.h"

static inline uint32_t unzigzag(uint32_t value)
{
	return value >> 1 ^ -(value & 1);
}

/* May read and write up to a chunk too much. */
static inline void copy_row(char *to, const char *from, size_t size)
{
	size_t at = 0;

	do
		*(chunk *)(to + at) = *(const chunk *)(from + at);
	while ((at += sizeof(chunk)) < size);
}

static void point_at_table(const struct rows *rows, const char *table,
			   struct record *const *records)
{
	for (size_t i = 0, count = rows->count, size = rows->size; i < count; i++, table += size)
		records[i]->data = table;
}

/* The distinct rows of a table, and how far its references have been followed. */
struct list {
	const char *first, *unseen;
	size_t count, size;
};

/* Also fills `references`, which are then safe to follow. */
static ALWAYS_INLINE bool read_list(const struct rows *rows, struct cursor *in, struct list *list)
{
	size_t count = rows->count, distinct = cursor_uint(in, 2);
	const char *first = cursor_bytes(in, distinct * rows->size).data;
	const char *planes = cursor_bytes(in, count * reference_planes(distinct)).data;
	uint16_t *references = rows->order->references, highest = 0, zeros = 0;

	if (in->failed)
		return false;
	*list = (struct list){first, first, distinct, rows->size};
	join_planes_u16(references, planes, count, reference_planes(distinct));
	EACH_IN_STRIDES(i, count, highest = MAX(highest, references[i]));
	EACH_IN_STRIDES(i, count, zeros += !references[i]);
	return zeros == distinct && highest <= distinct;
}

static inline const char *follow(struct list *list, size_t reference)
{
	if (reference)
		return list->first + (reference - 1) * list->size;
	list->unseen += list->size;
	return list->unseen - list->size;
}

/* With nothing to add to them, equal rows are one payload. */
static bool share_listed(const struct rows *rows, struct cursor *in, struct record *const *records,
			 struct buffer *storage)
{
	const uint16_t *references = rows->order->references;
	struct list list;

	if (!read_list(rows, in, &list))
		return false;
	list.first = list.unseen = memcpy(buffer_extend(storage, list.count * list.size),
					  list.first, list.count * list.size);
	for (size_t i = 0, count = rows->count; i < count; i++)
		records[i]->data = follow(&list, references[i]);
	return true;
}

static void copy_listed(const struct rows *rows, struct cursor *in, char *table)
{
	const uint16_t *references = rows->order->references;
	struct list list;

	/* A predicted column's planes follow, so a copy that passes the list's end does no harm. */
	if (!read_list(rows, in, &list) || in->left < sizeof(chunk)) {
		cursor_fail(in);
		return;
	}
	for (size_t i = 0, count = rows->count; i < count; i++, table += list.size)
		copy_row(table, follow(&list, references[i]), list.size);
}

/* Version 1 has the constant columns once, and the others that are not predicted for every row. */
static void copy_rows(const struct rows *rows, const uint8_t *modes, struct cursor *in, char *table)
{
	char constants[MOST_COLUMNS * WORD] = {0};
	uint16_t offsets[MOST_COLUMNS];
	size_t width = 0;

	for (size_t at = 0; at < rows->size; at += WORD) {
		if (modes[at / WORD] == MODE_CONSTANT)
			store_uint(constants + at, cursor_uint(in, WORD), WORD, false);
		else if (modes[at / WORD] == MODE_ROW)
			offsets[width++] = at;
		else if (!is_predicted(modes[at / WORD]))
			cursor_fail(in);
	}
	const char *words = cursor_bytes(in, rows->count * width * WORD).data;

	for (size_t left = in->failed ? 0 : rows->count, size = rows->size; left--; table += size) {
		copy_row(table, constants, size);
		for (size_t j = 0; j < width; j++)
			memcpy(table + offsets[j], words + j * WORD, WORD);
		words += width * WORD;
	}
}

static ALWAYS_INLINE void add_predictions(enum column_mode mode, const struct rows *rows,
					  size_t column, char *row)
{
	const struct block_order *order = rows->order;
	const uint64_t *ts = rows->ts;
	uint32_t above = 0, before = ts[0];

	for (size_t i = 0, count = rows->count, size = rows->size; i < count; i++, row += size) {
		uint32_t now = ts[i];

		above = predict(mode, row, column, above, now - before, &order->spans[i]) +
			order->errors[i];
		store_uint(row + column * WORD, above, WORD, false);
		before = now;
	}
}

static void decode_predicted(const struct rows *rows, enum column_mode mode, size_t column,
			     struct cursor *in, char *table)
{
	size_t count = rows->count;
	const char *planes = cursor_bytes(in, count * WORD).data;
	uint32_t *errors = rows->order->errors;

	if (in->failed || !can_predict(mode, rows, column)) {
		cursor_fail(in);
		return;
	}
	join_planes_u32(errors, planes, count, WORD);
	EACH_IN_STRIDES(i, count, errors[i] = unzigzag(errors[i]));
	FOR_MODE(mode, add_predictions, rows, column, table);
}

static size_t count_modes(const uint8_t *modes, size_t columns, enum column_mode lowest,
			  enum column_mode highest)
{
	size_t count = 0;

	for (size_t column = 0; column < columns; column++)
		count += modes[column] >= lowest && modes[column] <= highest;
	return count;
}

static bool decode_table(const struct rows *rows, struct cursor *in, struct record *const *records,
			 struct buffer *storage)
{
	size_t columns = rows->size / WORD;
	const uint8_t *modes = (const uint8_t *)cursor_bytes(in, columns).data;

	if (in->failed)
		return false;
	if (count_modes(modes, columns, MODE_LISTED, MODE_LISTED) == columns)
		return share_listed(rows, in, records, storage);
	char *table = buffer_extend(storage, rows->count * rows->size);

	if (modes[0] == MODE_LISTED &&
	    count_modes(modes, columns, MODE_ZERO, MODE_LISTED) == columns)
		copy_listed(rows, in, table);
	else
		copy_rows(rows, modes, in, table);
	if (memchr(modes, MODE_SPAN, columns))
		find_spans(rows);
	for (size_t column = columns; column--;)
		if (is_predicted(modes[column]))
			decode_predicted(rows, modes[column], column, in, table);
	point_at_table(rows, table, records);
	return !in->failed;
}

bool columns_decode(const struct rows *rows, struct cursor *in, struct record *const *records,
		    struct buffer *storage)
{
	if (is_tabled(rows))
		return decode_table(rows, in, records, storage);
	struct bytes plain = cursor_bytes(in, rows->count * rows->size);

	point_at_table(rows, storage->data + storage->size, records);
	buffer_add(storage, plain.data, plain.size);
	return !in->failed;
}
