/* Writes tables. columns_in.c reads them. */
#include "file/ktr/columns.h"

#include "file/ktr/planes.h"

#define SAMPLE_ROWS 48
#define BITS_TO_LIST 16 /* about what a further distinct row costs, once compressed */
#define MOST_SLOT_BITS 14
#define SHARED_SLOTS 64

static inline uint32_t zigzag(uint32_t value)
{
	return value << 1 ^ -(value >> 31);
}

void find_spans(const struct rows *rows)
{
	struct block_order *order = rows->order;
	const uint64_t *opening = rows->ts + rows->count, *closing = rows->ts;
	uint32_t *bottom = order->errors, *top = bottom, *span = order->spans;
	size_t group = rows->group;

	for (const uint16_t *at = order->groups, *end = at + order->count; at < end; at++) {
		if (*at == group + 1) {
			*top++ = *opening++;
		} else if (*at == group) {
			*span++ = top > bottom ? *closing - *--top : 0;
			closing++;
		}
	}
}

/* Starts a stretch of `size` bytes for the caller to fill. NULL when out of memory. */
static char *stretches_extend(struct stretches *out, size_t size)
{
	out->bytes.failed |= !array_add(&out->cuts, out->bytes.size);
	return buffer_extend(&out->bytes, size);
}

/* Of the rows from `first` to before `end`. */
static ALWAYS_INLINE void find_errors(enum column_mode mode, const struct rows *rows,
				      const char *const *payloads, size_t column, size_t first,
				      size_t end)
{
	struct block_order *order = rows->order;
	const uint64_t *ts = rows->ts;
	uint32_t above = first ? word_at(payloads[first - 1], column) : 0;
	uint32_t before = ts[first - !!first];

	for (size_t i = first; i < end; i++) {
		uint32_t word = word_at(payloads[i], column);

		order->errors[i] = zigzag(word - predict(mode, payloads[i], column, above,
							 ts[i] - before, &order->spans[i]));
		above = word;
		before = ts[i];
	}
}

static size_t count_distinct(const char *const *payloads, size_t first, size_t end, size_t column)
{
	uint32_t distinct[SAMPLE_ROWS];
	size_t count = 0;

	for (size_t i = first; i < end; i++) {
		size_t same = 0;

		distinct[count] = word_at(payloads[i], column);
		while (distinct[same] != distinct[count])
			same++;
		count += same == count;
	}
	return count;
}

/* Judges a column by a run of rows from the middle. Those to its right have their modes. */
static enum column_mode choose_mode(const struct rows *rows, const char *const *payloads,
				    const uint8_t *modes, size_t column)
{
	size_t length = MIN(rows->count - 1, SAMPLE_ROWS);
	size_t first = (rows->count - length + 1) / 2;
	size_t distinct = count_distinct(payloads, first, first + length, column);
	size_t fewest_bits = BITS_TO_LIST * distinct;
	enum column_mode best = MODE_LISTED;

	if (distinct == 1 || distinct <= length / 4)
		return MODE_LISTED;
	for (enum column_mode mode = MODE_ZERO; is_predicted(mode); mode++) {
		size_t bits = 0;

		/* Spans take a pass over the block, and pay only beside a second clock. */
		if (!can_predict(mode, rows, column) ||
		    (mode == MODE_SPAN && modes[column + 2] != MODE_CLOCK))
			continue;
		if (mode == MODE_SPAN)
			find_spans(rows);
		find_errors(mode, rows, payloads, column, first, first + length);
		for (size_t i = first; i < first + length; i++)
			bits += 32 - __builtin_clz(rows->order->errors[i] | 1);
		if (bits < fewest_bits) {
			fewest_bits = bits;
			best = mode;
		}
	}
	return best;
}

/* A row is looked at in chunks, of which the last may overlap the one before. */
struct row_shape {
	size_t last;
	char mask[MOST_COLUMNS * WORD]; /* ones in the columns that are listed */
};

static inline chunk chunk_at(const char *row, size_t offset)
{
	return *(const chunk *)(row + offset);
}

static inline uint64_t hash_row(const struct row_shape *shape, const char *row)
{
	chunk sum = chunk_at(row, shape->last) & chunk_at(shape->mask, shape->last);

	for (size_t at = 0; at < shape->last; at += sizeof(chunk))
		sum += (sum << 11) + (chunk_at(row, at) & chunk_at(shape->mask, at));
	return (sum[0] ^ sum[0] >> 32) * 0x9e3779b97f4a7c15 +
	       (sum[1] ^ sum[1] >> 32) * 0xc2b2ae3d27d4eb4f;
}

static inline bool is_listed_as(const struct row_shape *shape, const char *row, const char *listed)
{
	chunk other = (chunk_at(row, shape->last) ^ chunk_at(listed, shape->last)) &
		      chunk_at(shape->mask, shape->last);

	for (size_t at = 0; at < shape->last; at += sizeof(chunk))
		other |= (chunk_at(row, at) ^ chunk_at(listed, at)) & chunk_at(shape->mask, at);
	return !(other[0] | other[1]);
}

static inline void list_row(const struct row_shape *shape, const char *row, char *listed)
{
	for (size_t at = 0; at < shape->last; at += sizeof(chunk))
		*(chunk *)(listed + at) = chunk_at(row, at) & chunk_at(shape->mask, at);
	*(chunk *)(listed + shape->last) =
		chunk_at(row, shape->last) & chunk_at(shape->mask, shape->last);
}

/*
 * Fills `list` and the references, and returns the count of the list. A row that has lost its slot
 * to another is listed again, which costs a few bytes and keeps the time for a row constant.
 */
static size_t list_rows(const struct rows *rows, const char *const *payloads,
			const struct row_shape *shape, char *list)
{
	unsigned bits = MIN(MOST_SLOT_BITS, 34 - __builtin_clz(rows->count));
	uint16_t slots[1 << MOST_SLOT_BITS], *references = rows->order->references;
	size_t distinct = 0, size = rows->size;
	chunk padded = {0};
	/* Records that share a payload are known by its address. */
	const char *shared[SHARED_SLOTS] = {0};
	uint16_t shared_references[SHARED_SLOTS];

	memset(slots, 0, sizeof(*slots) << bits);
	for (size_t i = 0, count = rows->count; i < count; i++) {
		size_t place = (uintptr_t)payloads[i] / WORD % SHARED_SLOTS;

		if (shared[place] == payloads[i]) {
			references[i] = shared_references[place];
			continue;
		}
		const char *row = likely(size >= sizeof(chunk))
					  ? payloads[i]
					  : memcpy(&padded, payloads[i], size);
		uint16_t *slot = &slots[hash_row(shape, row) >> (64 - bits)];

		if (*slot && is_listed_as(shape, row, list + (*slot - 1) * size)) {
			references[i] = *slot;
		} else {
			list_row(shape, row, list + distinct * size);
			references[i] = 0;
			*slot = ++distinct;
		}
		shared[place] = payloads[i];
		shared_references[place] = *slot;
	}
	return distinct;
}

static void encode_listed(const struct rows *rows, const char *const *payloads,
			  const uint8_t *modes, struct stretches *out)
{
	struct row_shape shape = {MAX(rows->size, sizeof(chunk)) - sizeof(chunk)};
	char *room = buffer_reserve(&out->bytes, 2 + rows->count * rows->size + sizeof(chunk));

	if (!room)
		return;
	for (size_t column = 0; column < rows->size / WORD; column++)
		memset(shape.mask + column * WORD, modes[column] == MODE_LISTED ? 0xff : 0, WORD);

	size_t distinct = list_rows(rows, payloads, &shape, room + 2);

	store_uint(room, distinct, 2, false);
	out->bytes.size += 2 + distinct * rows->size;
	for (size_t plane = 0; plane < reference_planes(distinct); plane++)
		if ((room = stretches_extend(out, rows->count)))
			plane_of_u16(room, rows->order->references, rows->count, plane);
}

static void encode_predicted(const struct rows *rows, const char *const *payloads,
			     enum column_mode mode, size_t column, struct stretches *out)
{
	FOR_MODE(mode, find_errors, rows, payloads, column, 0, rows->count);
	for (size_t plane = 0; plane < WORD; plane++) {
		char *room = stretches_extend(out, rows->count);

		if (room)
			plane_of_u32(room, rows->order->errors, rows->count, plane);
	}
}

void columns_encode(const struct rows *rows, const char *const *payloads, struct stretches *out)
{
	size_t columns = rows->size / WORD;
	uint8_t modes[MOST_COLUMNS] = {MODE_LISTED};

	if (!is_tabled(rows)) {
		for (size_t i = 0; i < rows->count; i++)
			buffer_add(&out->bytes, payloads[i], rows->size);
		return;
	}
	for (size_t column = columns; --column;)
		modes[column] = choose_mode(rows, payloads, modes, column);
	buffer_add(&out->bytes, modes, columns);
	encode_listed(rows, payloads, modes, out);
	/* From the right, so that a neighbour is known before it is needed. */
	for (size_t column = columns; --column;)
		if (is_predicted(modes[column]))
			encode_predicted(rows, payloads, modes[column], column, out);
}
