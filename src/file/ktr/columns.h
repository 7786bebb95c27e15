/*
 * Payloads of one kind and size, rearranged so that they compress well. Seen as a table of 32-bit
 * words, predictable columns are stored as errors in byte planes. Without those, most rows repeat
 * an earlier one, so each distinct row is stored once, and records that read back share it.
 */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "base/cursor.h"
#include "base/units.h"
#include "file/ktr/summary.h"

/* Smaller and wider tables are stored as they are. */
#define FEWEST_ROWS 8
#define MOST_COLUMNS 256
#define WORD 4

enum column_mode {
	/* Only files of version 1 have these two. */
	MODE_ROW,
	MODE_CONSTANT,
	/* These store value minus prediction. */
	MODE_ZERO,
	MODE_PREVIOUS,  /* the word above */
	MODE_CLOCK,     /* the word above, plus the time that has passed */
	MODE_NEIGHBOUR, /* the word 8 bytes to the right */
	MODE_SPAN,      /* the same, minus the time since the record that this one closes */
	MODE_ELAPSED,   /* the time that has passed */
	MODE_LISTED,    /* not predicted: it is in the list of distinct rows */
};

/* Rows are handled in pieces of this size, which any machine's vector registers hold. */
typedef uint64_t chunk __attribute__((vector_size(16), aligned(1), may_alias));

/* Plain bytes on their way to zstd, with the offsets at which their nature changes. */
struct stretches {
	struct buffer bytes;
	struct ids cuts;
};

/* The order of a block's records, and room for what is worked out from it. */
struct block_order {
	size_t count;
	uint16_t groups[MAX_BLOCK_RECORDS]; /* by record */
	/* By row, of one group at a time: */
	uint32_t spans[MAX_BLOCK_RECORDS], errors[MAX_BLOCK_RECORDS];
	uint16_t references[MAX_BLOCK_RECORDS];
};

struct rows {
	size_t count;
	size_t size;        /* of each, a multiple of 4 */
	const uint64_t *ts; /* of each, and then of the next group's */
	size_t group;
	struct block_order *order;
};

/* A lack of memory shows in `out->bytes.failed`. */
void columns_encode(const struct rows *rows, const char *const *payloads, struct stretches *out);
/*
 * Adds payloads to `storage`, and points each row's record at its own. The storage has room for
 * all rows and a chunk more. False if the input is malformed.
 */
bool columns_decode(const struct rows *rows, struct cursor *in, struct record *const *records,
		    struct buffer *storage);

/* For the two above. */

static inline bool is_tabled(const struct rows *rows)
{
	return rows->count >= FEWEST_ROWS && rows->size / WORD <= MOST_COLUMNS;
}

static inline uint32_t word_at(const char *row, size_t column)
{
	return load_uint(row + column * WORD, WORD, false);
}

static inline bool is_predicted(enum column_mode mode)
{
	return mode >= MODE_ZERO && mode < MODE_LISTED;
}

static inline bool can_predict(enum column_mode mode, const struct rows *rows, size_t column)
{
	return (mode != MODE_NEIGHBOUR && mode != MODE_SPAN) || (column + 2) * WORD < rows->size;
}

/* Of row `i`, which is at `row`. For the first, `above` is 0 and `elapsed` too. */
static inline uint32_t predict(enum column_mode mode, const char *row, size_t column,
			       uint32_t above, uint32_t elapsed, const uint32_t *span)
{
	switch (mode) {
	case MODE_PREVIOUS:
		return above;
	case MODE_CLOCK:
		return above + elapsed;
	case MODE_NEIGHBOUR:
		return word_at(row, column + 2);
	case MODE_SPAN:
		return word_at(row, column + 2) - *span;
	case MODE_ELAPSED:
		return elapsed;
	default:
		return 0;
	}
}

/* Calls an inline function whose first parameter is a mode, so that each gets a loop of its own. */
#define FOR_MODE(mode, function, ...)                                       \
	((mode) == MODE_PREVIOUS    ? function(MODE_PREVIOUS, __VA_ARGS__)  \
	 : (mode) == MODE_CLOCK     ? function(MODE_CLOCK, __VA_ARGS__)     \
	 : (mode) == MODE_NEIGHBOUR ? function(MODE_NEIGHBOUR, __VA_ARGS__) \
	 : (mode) == MODE_SPAN      ? function(MODE_SPAN, __VA_ARGS__)      \
	 : (mode) == MODE_ELAPSED   ? function(MODE_ELAPSED, __VA_ARGS__)   \
				    : function(MODE_ZERO, __VA_ARGS__))

/* Fills `spans`. The next group's records open what this group's close, as in function_graph. */
void find_spans(const struct rows *rows);

/* A row refers to an earlier distinct one by its number from 1, or is itself the next, by 0. */
static inline size_t reference_planes(size_t distinct)
{
	return distinct < 256 ? 1 : 2;
}
