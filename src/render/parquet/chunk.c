#include "render/parquet/chunk.h"

#include <xxhash.h>

#include "base/escape.h"
#include "render/parquet/encodings.h"
#include "render/parquet/thrift.h"

#define COMPRESSION_LEVEL 3
#define MOST_NUMBERS_IN_DICTIONARY 16384
#define LONGEST_BOUND 256 /* a longer text is not worth its place in the footer */
#define SIGN_BIT (1ULL << 63)

/* Numbers of parquet.thrift. */
enum {
	TYPE_BOOLEAN = 0,
	TYPE_INT64 = 2,
	TYPE_DOUBLE = 5,
	TYPE_BYTE_ARRAY = 6
};
enum {
	CONVERTED_UTF8 = 0,
	CONVERTED_TIMESTAMP_MICROS = 10,
	CONVERTED_UINT_64 = 14
};
enum {
	PAGE_DATA = 0,
	PAGE_DICTIONARY = 2
};
enum {
	REPETITION_OPTIONAL = 1,
	CODEC_ZSTD = 6
};

/* What the footer says of a chunk. */
struct outline {
	enum encoding encoding;
	uint64_t start, data_start, plain_size;
	uint64_t least, most; /* values, or the places of texts */
};

static struct bytes text_at(const struct chunk *chunk, size_t place)
{
	const char *entry = chunk->dictionary.data + chunk->entries.items[place];

	return (struct bytes){entry + 4, load_uint(entry, 4, false)};
}

static int compare_texts(struct bytes a, struct bytes b)
{
	return memcmp(a.data, b.data, MIN(a.size, b.size)) ?: COMPARE(a.size, b.size);
}

static bool has_text_at(const struct chunk *chunk, size_t place, struct bytes text)
{
	struct bytes known = text_at(chunk, place);

	return known.size == text.size && !memcmp(known.data, text.data, text.size);
}

/* The caller adds the entry's bytes. */
static bool add_entry(struct chunk *chunk, uint64_t key)
{
	return array_add(&chunk->entries, chunk->dictionary.size) &&
	       /* NOLINTNEXTLINE(performance-no-int-to-ptr): a map's values are pointers */
	       map_put(&chunk->places, key, (void *)(uintptr_t)chunk->entries.count);
}

/* Readers refuse a whole file for one byte that is no UTF-8. */
static struct bytes as_utf8(struct buffer *clean, struct bytes text)
{
	clean->size = 0;
	for (size_t at = 0, length; at < text.size; at += MAX(length, 1)) {
		length = utf8_length((struct bytes){text.data + at, text.size - at});
		if (length)
			buffer_add(clean, text.data + at, length);
		else
			buffer_add_text(clean, "\xef\xbf\xbd");
	}
	return buffer_bytes(clean);
}

static bool is_ascii(struct bytes text)
{
	unsigned bits = 0;

	for (size_t i = 0; i < text.size; i++)
		bits |= (uint8_t)text.data[i];
	return bits < 0x80;
}

static bool find_text(const struct chunk *chunk, struct bytes text, uint64_t *key, uint64_t *place)
{
	*key = XXH3_64bits(text.data, text.size);
	for (uintptr_t found; (found = (uintptr_t)map_get(&chunk->places, *key)); ++*key)
		if (has_text_at(chunk, *place = found - 1, text))
			return true;
	return false;
}

static bool place_text(struct chunk *chunk, struct bytes text, uint64_t *place)
{
	uint64_t key;

	if (chunk->values.count &&
	    has_text_at(chunk, *place = chunk->values.items[chunk->values.count - 1], text))
		return true;
	if (find_text(chunk, text, &key, place))
		return true;
	if (!is_ascii(text) && find_text(chunk, text = as_utf8(&chunk->clean, text), &key, place))
		return !chunk->clean.failed;
	*place = chunk->entries.count;
	if (chunk->clean.failed || !add_entry(chunk, key))
		return false;
	buffer_put_uint(&chunk->dictionary, text.size, 4, false);
	buffer_add(&chunk->dictionary, text.data, text.size);
	return !chunk->dictionary.failed;
}

static bool note_presence(struct chunk *chunk, bool is_present)
{
	struct buffer *bits = &chunk->presence;
	size_t row = chunk->rows;

	if (bits->size <= row / 8)
		buffer_repeat(bits, (char)0xff, row / 8 + 1 - bits->size);
	if (!bits->failed && !is_present)
		((uint8_t *)bits->data)[row / 8] &= ~(1U << row % 8);
	return !bits->failed;
}

bool chunk_add(struct chunk *chunk, struct datum value)
{
	uint64_t word = value.number;

	if ((!value.is_known || chunk->presence.size) && !note_presence(chunk, value.is_known))
		return false;
	chunk->rows++;
	if (!value.is_known)
		return true;
	return (chunk->type != COLUMN_TEXT || place_text(chunk, value.text, &word)) &&
	       array_add(&chunk->values, word);
}

size_t chunk_memory(const struct chunk *chunk)
{
	return chunk->values.count * sizeof(uint64_t) + chunk->dictionary.size +
	       chunk->places.capacity * sizeof(struct map_slot);
}

/* A number that sorts as the value does. */
static uint64_t order_of(enum column_type type, uint64_t value)
{
	if (type == COLUMN_REAL && value & SIGN_BIT)
		return ~value;
	return type == COLUMN_UNSIGNED ? value : value ^ SIGN_BIT;
}

static void bound_texts(const struct chunk *chunk, struct outline *outline)
{
	for (size_t i = 1; i < chunk->entries.count; i++) {
		if (compare_texts(text_at(chunk, i), text_at(chunk, outline->least)) < 0)
			outline->least = i;
		if (compare_texts(text_at(chunk, i), text_at(chunk, outline->most)) > 0)
			outline->most = i;
	}
}

static void bound_numbers(const struct chunk *chunk, struct outline *outline)
{
	enum column_type type = chunk->type;
	uint64_t least = chunk->values.items[0], most = least;

	array_each (value, &chunk->values) {
		least = order_of(type, *value) < order_of(type, least) ? *value : least;
		most = order_of(type, *value) > order_of(type, most) ? *value : most;
	}
	/* The format wants a bound of zero to include both zeroes. */
	outline->least = type == COLUMN_REAL && !least ? SIGN_BIT : least;
	outline->most = type == COLUMN_REAL && most == SIGN_BIT ? 0 : most;
}

/* Replaces the numbers with their places in a dictionary, if few enough of them differ. */
static bool index_numbers(struct chunk *chunk)
{
	size_t most = MIN(chunk->values.count / 4 + 1, MOST_NUMBERS_IN_DICTIONARY);

	array_each (value, &chunk->values) {
		if (map_get(&chunk->places, *value))
			continue;
		if (chunk->entries.count == most || !add_entry(chunk, *value))
			return false;
		buffer_put_uint(&chunk->dictionary, *value, sizeof(*value), false);
	}
	if (chunk->dictionary.failed)
		return false;
	array_each (value, &chunk->values)
		*value = (uintptr_t)map_get(&chunk->places, *value) - 1;
	return true;
}

static enum encoding choose_encoding(struct chunk *chunk, const struct outline *outline)
{
	bool is_time = chunk->type == COLUMN_TIME || chunk->type == COLUMN_DATE;

	if (!chunk->values.count || chunk->type == COLUMN_FLAG)
		return ENCODING_PLAIN;
	if (chunk->type == COLUMN_TEXT || (!is_time && index_numbers(chunk)))
		return ENCODING_DICTIONARY;
	return chunk->type != COLUMN_REAL && chunk->type != COLUMN_UNSIGNED &&
			       outline->most - outline->least < 1ULL << 62
		       ? ENCODING_DELTA
		       : ENCODING_PLAIN;
}

void pages_add_bytes(struct pages *pages, struct bytes bytes)
{
	outlet_add(&pages->outlet, bytes);
	pages->offset += bytes.size;
}

/* Returns its size before compression. */
static uint64_t write_page(struct pages *pages, struct bytes plain, int type, size_t count,
			   enum encoding encoding)
{
	size_t room = ZSTD_compressBound(plain.size);
	char *packed = buffer_reserve(&pages->packed, room);
	size_t size = packed ? ZSTD_compressCCtx(pages->compressor, packed, room, plain.data,
						 plain.size, COMPRESSION_LEVEL)
			     : 0;
	struct thrift header = {&pages->header};

	if (!packed || ZSTD_isError(size) || room > INT32_MAX) {
		pages->outlet.text.failed = true;
		return 0;
	}
	pages->header.size = 0;
	thrift_i32(&header, 1, type);
	thrift_i32(&header, 2, (int32_t)plain.size);
	thrift_i32(&header, 3, (int32_t)size);
	struct thrift details = thrift_struct(&header, type == PAGE_DATA ? 5 : 7);

	thrift_i32(&details, 1, (int32_t)count);
	thrift_i32(&details, 2, encoding);
	if (type == PAGE_DATA) {
		thrift_i32(&details, 3, ENCODING_RLE); /* of definition levels */
		thrift_i32(&details, 4, ENCODING_RLE); /* of repetition levels */
	}
	thrift_end(&details);
	thrift_end(&header);
	pages_add_bytes(pages, buffer_bytes(&pages->header));
	pages_add_bytes(pages, (struct bytes){packed, size});
	pages->outlet.text.failed |= pages->header.failed || pages->plain.failed;
	return pages->header.size + plain.size;
}

static void encode_values(const struct chunk *chunk, enum encoding encoding, struct buffer *out)
{
	const uint64_t *values = chunk->values.items;
	size_t count = chunk->values.count;

	out->size = 0;
	encode_presence(out, buffer_bytes(&chunk->presence), chunk->rows, count);
	if (encoding == ENCODING_DICTIONARY)
		encode_places(out, values, count, chunk->entries.count);
	else if (encoding == ENCODING_DELTA)
		encode_deltas(out, values, count);
	else if (chunk->type == COLUMN_FLAG)
		encode_flags(out, values, count);
	else
		encode_plain(out, values, count);
}

static int physical_type(enum column_type type)
{
	return type == COLUMN_TEXT   ? TYPE_BYTE_ARRAY
	       : type == COLUMN_REAL ? TYPE_DOUBLE
	       : type == COLUMN_FLAG ? TYPE_BOOLEAN
				     : TYPE_INT64;
}

/* `word` is room for a number. */
static struct bytes bound_as_bytes(const struct chunk *chunk, uint64_t bound, char word[8])
{
	if (chunk->type == COLUMN_TEXT)
		return text_at(chunk, bound);
	store_uint(word, bound, 8, false);
	return (struct bytes){word, chunk->type == COLUMN_FLAG ? 1 : 8};
}

static void describe_statistics(const struct chunk *chunk, const struct outline *outline,
				struct thrift statistics)
{
	thrift_i64(&statistics, 3, (int64_t)(chunk->rows - chunk->values.count));
	if (chunk->values.count) {
		struct bytes least = bound_as_bytes(chunk, outline->least, (char[8]){0});
		struct bytes most = bound_as_bytes(chunk, outline->most, (char[8]){0});

		if (MAX(least.size, most.size) <= LONGEST_BOUND) {
			thrift_binary(&statistics, 5, most);
			thrift_binary(&statistics, 6, least);
		}
	}
	thrift_end(&statistics);
}

static void describe_chunk(const struct chunk *chunk, const struct outline *outline, uint64_t end,
			   struct buffer *out)
{
	bool has_dictionary = outline->encoding == ENCODING_DICTIONARY;
	struct thrift whole = {out};

	thrift_i64(&whole, 2, 0); /* an offset that is required, and no longer used */
	struct thrift meta = thrift_struct(&whole, 3);

	thrift_i32(&meta, 1, physical_type(chunk->type));
	thrift_list(&meta, 2, THRIFT_I32, 2 + has_dictionary);
	put_zigzag(out, ENCODING_RLE);
	put_zigzag(out, outline->encoding);
	if (has_dictionary)
		put_zigzag(out, ENCODING_PLAIN);
	thrift_list(&meta, 3, THRIFT_BINARY, 1);
	buffer_put_counted(out, bytes_of(chunk->name));
	thrift_i32(&meta, 4, CODEC_ZSTD);
	thrift_i64(&meta, 5, (int64_t)chunk->rows);
	thrift_i64(&meta, 6, (int64_t)outline->plain_size);
	thrift_i64(&meta, 7, (int64_t)(end - outline->start));
	thrift_i64(&meta, 9, (int64_t)outline->data_start);
	if (has_dictionary)
		thrift_i64(&meta, 11, (int64_t)outline->start);
	describe_statistics(chunk, outline, thrift_struct(&meta, 12));
	thrift_end(&meta);
	thrift_end(&whole);
}

uint64_t chunk_write(struct chunk *chunk, struct pages *pages, struct buffer *description)
{
	struct outline outline = {.start = pages->offset};

	if (chunk->type == COLUMN_TEXT)
		bound_texts(chunk, &outline);
	else if (chunk->values.count)
		bound_numbers(chunk, &outline);
	outline.encoding = choose_encoding(chunk, &outline);
	if (outline.encoding == ENCODING_DICTIONARY)
		outline.plain_size =
			write_page(pages, buffer_bytes(&chunk->dictionary), PAGE_DICTIONARY,
				   chunk->entries.count, ENCODING_PLAIN);
	outline.data_start = pages->offset;
	encode_values(chunk, outline.encoding, &pages->plain);
	outline.plain_size += write_page(pages, buffer_bytes(&pages->plain), PAGE_DATA, chunk->rows,
					 outline.encoding);
	describe_chunk(chunk, &outline, pages->offset, description);
	chunk_free(chunk);
	return outline.plain_size;
}

static void describe_date(struct thrift logical)
{
	struct thrift timestamp = thrift_struct(&logical, 8);

	thrift_true(&timestamp, 1); /* UTC */
	struct thrift unit = thrift_struct(&timestamp, 2);

	thrift_choice(&unit, 2); /* microseconds: Spark reads no finer ones */
	thrift_end(&unit);
	thrift_end(&timestamp);
	thrift_end(&logical);
}

void chunk_describe_column(const struct chunk *chunk, struct buffer *out)
{
	struct thrift element = {out};

	thrift_i32(&element, 1, physical_type(chunk->type));
	thrift_i32(&element, 3, REPETITION_OPTIONAL);
	thrift_binary(&element, 4, bytes_of(chunk->name));
	if (chunk->type == COLUMN_TEXT) {
		thrift_i32(&element, 6, CONVERTED_UTF8);
	} else if (chunk->type == COLUMN_UNSIGNED) {
		thrift_i32(&element, 6, CONVERTED_UINT_64);
	} else if (chunk->type == COLUMN_DATE) {
		thrift_i32(&element, 6, CONVERTED_TIMESTAMP_MICROS);
		describe_date(thrift_struct(&element, 10));
	}
	thrift_end(&element);
}

void chunk_free(struct chunk *chunk)
{
	buffer_free(&chunk->presence);
	array_free(&chunk->values);
	buffer_free(&chunk->dictionary);
	array_free(&chunk->entries);
	map_free(&chunk->places);
	buffer_free(&chunk->clean);
	*chunk = (struct chunk){chunk->name, chunk->type};
}
