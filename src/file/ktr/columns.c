#include "file/ktr/columns.h"

/* Smaller and wider tables are stored as they are. */
#define FEWEST_ROWS 8
#define MOST_COLUMNS 256
#define SAMPLE_ROWS 48
#define ROWS_AT_ONCE 64
#define WORD 4

enum mode {
	MODE_ROW,
	MODE_CONSTANT,
	/* The rest store value minus prediction. */
	MODE_ZERO,
	MODE_PREVIOUS,  /* the word above */
	MODE_CLOCK,     /* the word above, plus the time that has passed */
	MODE_NEIGHBOUR, /* the word 8 bytes to the right */
	MODE_SPAN,      /* the same, minus the time since the record that this one closes */
	MODES,
};

static inline uint32_t word_at(const char *row, size_t column)
{
	return load_uint(row + column * WORD, WORD, false);
}

static inline uint32_t zigzag(uint32_t value)
{
	return value << 1 ^ -(value >> 31);
}

static inline uint32_t unzigzag(uint32_t value)
{
	return value >> 1 ^ -(value & 1);
}

/* The next group's records open what this group's close, as function_graph's entries do. */
static void find_spans(const struct rows *rows)
{
	struct block_order *order = rows->order;
	const uint64_t *opening = rows->ts + rows->count;
	size_t depth = 0, row = 0;

	for (size_t i = 0; i < order->count; i++) {
		if (order->groups[i] == rows->group + 1) {
			order->open[depth++] = *opening++;
		} else if (order->groups[i] == rows->group) {
			order->spans[row] = depth ? rows->ts[row] - order->open[--depth] : 0;
			row++;
		}
	}
}

static bool can_predict(enum mode mode, const struct rows *rows, size_t column)
{
	return mode < MODE_NEIGHBOUR || (mode < MODES && (column + 2) * WORD < rows->size);
}

/* Of row `i`, which is at `row`; `above` is the one before, if any. */
static inline uint32_t predict(enum mode mode, const struct rows *rows, size_t i, const char *row,
			       const char *above, size_t column)
{
	if (mode >= MODE_NEIGHBOUR)
		return word_at(row, column + 2) - (mode == MODE_SPAN ? rows->order->spans[i] : 0);
	if (mode == MODE_ZERO || !i)
		return 0;
	return word_at(above, column) + (mode == MODE_CLOCK ? rows->ts[i] - rows->ts[i - 1] : 0);
}

static inline uint32_t error_at(enum mode mode, const struct rows *rows,
				const char *const *payloads, size_t i, size_t column)
{
	return zigzag(word_at(payloads[i], column) -
		      predict(mode, rows, i, payloads[i], payloads[i - !!i], column));
}

static bool is_tabled(const struct rows *rows)
{
	return rows->count >= FEWEST_ROWS && rows->size / WORD <= MOST_COLUMNS;
}

char *stretches_extend(struct stretches *out, size_t size)
{
	out->bytes.failed |= !array_add(&out->cuts, out->bytes.size);
	return buffer_extend(&out->bytes, size);
}

static bool mostly_repeats(const char *const *payloads, size_t first, size_t end, size_t column)
{
	size_t repeats = 0;

	for (size_t i = first; i < end; i++) {
		size_t earlier = first;

		while (word_at(payloads[earlier], column) != word_at(payloads[i], column))
			earlier++;
		repeats += earlier < i;
	}
	return repeats * 8 > end - first;
}

/* Judges a varying column by a run of rows from the middle. Those to its right have their modes. */
static enum mode choose_mode(const struct rows *rows, const char *const *payloads,
			     const uint8_t *modes, size_t column)
{
	size_t length = MIN(rows->count - 1, SAMPLE_ROWS);
	size_t first = (rows->count - length + 1) / 2, fewest_bits = 22 * length;
	enum mode best = MODE_ROW;

	if (mostly_repeats(payloads, first, first + length, column))
		return MODE_ROW;
	for (enum mode mode = MODE_ZERO; mode < MODES; mode++) {
		size_t bits = 0;

		/* Spans take a pass over the block, and pay only beside a second clock. */
		if (!can_predict(mode, rows, column) ||
		    (mode == MODE_SPAN && modes[column + 2] != MODE_CLOCK))
			continue;
		if (mode == MODE_SPAN)
			find_spans(rows);
		for (size_t i = first; i < first + length; i++)
			bits += 32 - __builtin_clz(error_at(mode, rows, payloads, i, column) | 1);
		if (bits < fewest_bits) {
			fewest_bits = bits;
			best = mode;
		}
	}
	return best;
}

/* Sets a bit in `changes` wherever any row differs from the first. */
static void find_changes(const struct rows *rows, const char *const *payloads, char *changes)
{
	typedef uint64_t chunk __attribute__((vector_size(16), aligned(1), may_alias));
	const char *first = payloads[0];
	size_t size = rows->size, count = rows->count;

	memset(changes, 0, size);
	for (size_t i = 1; size < sizeof(chunk) && i < count; i++)
		for (size_t at = 0; at < size; at += WORD)
			store_uint(changes + at,
				   word_at(changes + at, 0) |
					   (word_at(payloads[i] + at, 0) ^ word_at(first + at, 0)),
				   WORD, false);
	/* A few rows at a time stay in the cache. The last chunk may overlap the one before. */
	for (size_t start = 0; size >= sizeof(chunk) && start < count; start += ROWS_AT_ONCE) {
		size_t end = MIN(start + ROWS_AT_ONCE, count);

		for (size_t next = 0; next < size; next += sizeof(chunk)) {
			size_t at = MIN(next, size - sizeof(chunk));
			chunk found = {0}, usual = *(const chunk *)(first + at);

			for (size_t i = start; i < end; i++)
				found |= *(const chunk *)(payloads[i] + at) ^ usual;
			*(chunk *)(changes + at) |= found;
		}
	}
}

static void choose_modes(const struct rows *rows, const char *const *payloads, uint8_t *modes)
{
	char changes[MOST_COLUMNS * WORD];

	find_changes(rows, payloads, changes);
	for (size_t column = rows->size / WORD; column--;)
		modes[column] = word_at(changes, column)
					? choose_mode(rows, payloads, modes, column)
					: MODE_CONSTANT;
}

static size_t list_row_columns(const uint8_t *modes, size_t columns, uint8_t *list)
{
	size_t count = 0;

	for (size_t column = 0; column < columns; column++)
		if (modes[column] == MODE_ROW)
			list[count++] = column;
	return count;
}

static void encode_rows(const struct rows *rows, const char *const *payloads, const uint8_t *modes,
			struct stretches *out)
{
	uint8_t list[MOST_COLUMNS];
	size_t width = list_row_columns(modes, rows->size / WORD, list);
	char *at = stretches_extend(out, rows->count * width * WORD);

	for (size_t i = 0, count = at && width ? rows->count : 0; i < count; i++) {
		const char *row = payloads[i];

		for (size_t j = 0; j < width; j++, at += WORD)
			memcpy(at, row + list[j] * WORD, WORD);
	}
}

static void encode_planes(const struct rows *rows, const char *const *payloads, enum mode mode,
			  size_t column, struct stretches *out)
{
	size_t start = out->bytes.size;

	for (size_t plane = 0; plane < WORD; plane++)
		if (!stretches_extend(out, rows->count))
			return;
	char *planes = out->bytes.data + start;

	for (size_t i = 0; i < rows->count; i++) {
		uint32_t error = error_at(mode, rows, payloads, i, column);

		for (size_t plane = 0; plane < WORD; plane++)
			planes[plane * rows->count + i] = (char)(error >> 8 * plane);
	}
}

void columns_encode(const struct rows *rows, const char *const *payloads, struct stretches *out)
{
	size_t columns = rows->size / WORD;
	uint8_t modes[MOST_COLUMNS];

	if (!is_tabled(rows)) {
		for (size_t i = 0; i < rows->count; i++)
			buffer_add(&out->bytes, payloads[i], rows->size);
		return;
	}
	choose_modes(rows, payloads, modes);
	buffer_add(&out->bytes, modes, columns);
	for (size_t column = 0; column < columns; column++)
		if (modes[column] == MODE_CONSTANT)
			buffer_add(&out->bytes, payloads[0] + column * WORD, WORD);
	encode_rows(rows, payloads, modes, out);
	/* From the right, so that a neighbour is known before it is needed. */
	for (size_t column = columns; column--;)
		if (modes[column] >= MODE_ZERO)
			encode_planes(rows, payloads, modes[column], column, out);
}

static void decode_rows(const struct rows *rows, const uint8_t *modes, struct cursor *in,
			char *table)
{
	size_t columns = rows->size / WORD;
	char constants[MOST_COLUMNS * WORD] = {0};
	uint8_t list[MOST_COLUMNS];
	size_t width = list_row_columns(modes, columns, list);

	for (size_t column = 0; column < columns; column++)
		if (modes[column] == MODE_CONSTANT)
			store_uint(constants + column * WORD, cursor_uint(in, WORD), WORD, false);

	const char *at = cursor_bytes(in, rows->count * width * WORD).data;

	for (size_t i = 0; !in->failed && i < rows->count; i++, table += rows->size) {
		memcpy(table, constants, rows->size);
		for (size_t j = 0; j < width; j++, at += WORD)
			memcpy(table + list[j] * WORD, at, WORD);
	}
}

static void decode_planes(const struct rows *rows, enum mode mode, size_t column, struct cursor *in,
			  char *table)
{
	size_t count = rows->count;
	const uint8_t *planes = (const uint8_t *)cursor_bytes(in, count * WORD).data;
	const char *above = NULL;

	if (in->failed || !can_predict(mode, rows, column)) {
		cursor_fail(in);
		return;
	}
	for (size_t i = 0; i < count; i++, above = table, table += rows->size) {
		uint32_t error = planes[i] | planes[count + i] << 8 | planes[2 * count + i] << 16 |
				 (uint32_t)planes[3 * count + i] << 24;
		uint32_t expected = predict(mode, rows, i, table, above, column);

		store_uint(table + column * WORD, expected + unzigzag(error), WORD, false);
	}
}

bool columns_decode(const struct rows *rows, struct cursor *in, char *table)
{
	if (!is_tabled(rows)) {
		struct bytes plain = cursor_bytes(in, rows->count * rows->size);

		memcpy(table, plain.data, plain.size);
		return !in->failed;
	}
	size_t columns = rows->size / WORD;
	const uint8_t *modes = (const uint8_t *)cursor_bytes(in, columns).data;

	if (in->failed)
		return false;
	if (memchr(modes, MODE_SPAN, columns))
		find_spans(rows);
	decode_rows(rows, modes, in, table);
	for (size_t column = columns; column--;)
		if (modes[column] >= MODE_ZERO)
			decode_planes(rows, modes[column], column, in, table);
	return !in->failed;
}
