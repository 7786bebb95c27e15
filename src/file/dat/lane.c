#include "file/dat/lane.h"

#include <inttypes.h>
#include <stdio.h>

/* Damaged chunks may make us read an extent this many times over before we give it up. */
#define MOST_REREADS 8
#define FALSE_START_COST 256

struct chunk {
	uint32_t packed_size, size;
};

static void mark_hole(struct dat_lane *lane, const char *what, uint64_t offset)
{
	const char *name = lane->index->source->meta.buffers.items[lane->extent->buffer].name;
	struct record hole = {.ts = lane->last_ts, .kind = RECORD_DAMAGE};
	char fault[256];

	if (lane->in_hole)
		return;
	lane->in_hole = true;
	snprintf(fault, sizeof(fault), "CPU %u%s%s: %s, at byte %" PRIu64, lane->extent->cpu,
		 *name ? " of " : "", name, what, offset);
	dat_allocated(lane->index, strings_add(&lane->faults, fault));
	dat_allocated(lane->index, array_add(&lane->batch.records, hole));
}

static void end_early(struct dat_lane *lane)
{
	bool is_last = lane->extent->limit == lane->index->file.size;

	mark_hole(lane, is_last ? "the file is cut short" : "the events end too early",
		  lane->extent->limit);
	lane->ended = true;
}

/* Makes the start of a page into a page that claims no more than it has. */
static void close_cut_page(const struct page_layout *layout, char *page, size_t size)
{
	struct abi abi = layout->abi;

	memset(page + size, 0, layout->size - size);
	if (size < layout->data_offset) {
		memset(page, 0, size);
	} else if (page_used(layout, page) > size) {
		uint32_t commit = load_uint(page + 8, abi.long_size, abi.big_endian);
		uint32_t length = commit & ~(PAGE_LOST_EVENTS | PAGE_LOST_COUNTED);

		commit = (commit & PAGE_LOST_EVENTS) | MIN(length, size - layout->data_offset);
		store_uint(page + 8, commit, abi.long_size, abi.big_endian);
	}
}

/* After `size` bytes of pages there is room to complete the last one. */
static void decode_pages(struct dat_lane *lane, char *pages, size_t size, uint64_t offset)
{
	struct batch *batch = &lane->batch;

	for (size_t at = 0; at < size; at += lane->layout.size) {
		char *page = pages + at;
		bool is_cut = size - at < lane->layout.size;
		size_t before = batch->records.count;

		if (is_cut)
			close_cut_page(&lane->layout, page, size - at);

		enum page_result result = page_decode(&lane->layout, page, &lane->last_ts, batch);

		lane->in_hole &= batch->records.count == before;
		dat_allocated(lane->index, result != PAGE_NO_MEMORY);
		if (result == PAGE_MALFORMED && !is_cut)
			mark_hole(lane, "a page is damaged",
				  offset + (lane->extent->compressed ? 0 : at));
	}
}

static char *make_room(struct dat_lane *lane, struct buffer *buffer, size_t size)
{
	char *room = buffer_extend(buffer, size);

	dat_allocated(lane->index, room);
	return room;
}

static void read_pages(struct dat_lane *lane, size_t wanted)
{
	const struct dat_extent *extent = lane->extent;
	uint32_t page_size = lane->layout.size;
	uint64_t left = extent->size - (lane->at - extent->offset);
	size_t size = MIN(dat_align(wanted, page_size), MIN(left, extent->limit - lane->at));
	char *pages = make_room(lane, &lane->batch.storage, dat_align(size, page_size));
	size_t got = pages ? dat_read(&lane->index->file, pages, size, lane->at) : 0;

	decode_pages(lane, pages, got, lane->at);
	lane->at += got;
	lane->ended = got == left;
	if (got % page_size || (!lane->ended && !got))
		end_early(lane);
}

/* False unless a chunk could start at `offset`. */
static bool chunk_at(struct dat_lane *lane, uint64_t offset, struct chunk *chunk)
{
	struct dat_file *file = &lane->index->file;
	char header[DAT_CHUNK_HEADER_SIZE];

	if (offset + sizeof(header) > lane->extent->limit ||
	    dat_read(file, header, sizeof(header), offset) < sizeof(header))
		return false;
	chunk->packed_size = load_uint(header, 4, file->big_endian);
	chunk->size = load_uint(header + 4, 4, file->big_endian);
	return chunk->size % lane->layout.size == 0;
}

/* Moves to the next place after `lane->at` that looks like a chunk. */
static bool find_chunk(struct dat_lane *lane)
{
	struct dat_file *file = &lane->index->file;
	struct bytes magic = bytes_of(file->codec == DAT_ZLIB ? DAT_ZLIB_START : DAT_ZSTD_START);
	uint64_t limit = lane->extent->limit, found = lane->at + DAT_CHUNK_HEADER_SIZE;
	struct chunk chunk;

	for (; lane->wasted / MOST_REREADS <= limit - lane->extent->offset;
	     lane->wasted += FALSE_START_COST) {
		found = dat_search(file, magic, found + 1, limit);
		if (found == limit)
			break;
		lane->at = found - DAT_CHUNK_HEADER_SIZE;
		if (chunk_at(lane, lane->at, &chunk) && chunk.size && chunk.size <= DAT_MAX_PIECE)
			return true;
	}
	return false;
}

/* Returns what is wrong with the chunk, or NULL. */
static const char *decode_chunk(struct dat_lane *lane, struct chunk chunk, struct buffer *scratch)
{
	struct dat_file *file = &lane->index->file;
	uint64_t start = lane->at + DAT_CHUNK_HEADER_SIZE;
	size_t present = MIN(chunk.packed_size, lane->extent->limit - start);

	if (chunk.size > DAT_MAX_PIECE || present > DAT_MAX_PIECE)
		return "a chunk is damaged, or above the limit of 256 MiB";
	scratch->size = 0;

	char *pages = make_room(lane, &lane->batch.storage, chunk.size);
	char *room = make_room(lane, scratch, present);

	if (!pages || !room)
		return NULL;
	struct bytes packed = {room, dat_read(file, room, present, start)};

	if (packed.size == chunk.packed_size && dat_unpack(file, packed, pages, chunk.size)) {
		decode_pages(lane, pages, chunk.size, lane->at);
		return NULL;
	}
	lane->wasted += present;
	if (start + chunk.packed_size <= file->size || lane->extent->limit < file->size)
		return "a compressed chunk is damaged";
	decode_pages(lane, pages, dat_unpack_start(file, packed, pages, chunk.size), lane->at);
	return "the file is cut short";
}

/* False if the chunk must wait for the next batch. */
static bool read_chunk(struct dat_lane *lane, struct buffer *scratch)
{
	const struct dat_extent *extent = lane->extent;
	const struct buffer *storage = &lane->batch.storage;
	struct chunk chunk = {0};
	bool plausible = chunk_at(lane, lane->at, &chunk);
	bool within_size = lane->at - extent->offset < extent->size;

	/* Count and size each say where the chunks end. A damaged one must not hide any. */
	if (!lane->chunks_left && !(within_size && plausible && chunk.size)) {
		lane->ended = true;
		return true;
	}
	if (lane->at + DAT_CHUNK_HEADER_SIZE > extent->limit) {
		end_early(lane);
		return true;
	}
	/* Records point into the storage, which therefore must not grow. */
	if (lane->batch.records.count && chunk.size >= storage->capacity - storage->size)
		return false;
	const char *fault = plausible ? decode_chunk(lane, chunk, scratch) : "a chunk is damaged";

	lane->chunks_left -= lane->chunks_left > 0;
	if (!fault) {
		lane->at += (uint64_t)DAT_CHUNK_HEADER_SIZE + chunk.packed_size;
		return true;
	}
	mark_hole(lane, fault, lane->at);
	lane->ended = !find_chunk(lane);
	return false;
}

void dat_lane_start(struct dat_lane *lane, struct dat_index *index, const struct dat_extent *extent)
{
	char count[4] = {0};

	*lane = (struct dat_lane){.index = index,
				  .extent = extent,
				  .layout = index->layout,
				  .at = extent->offset,
				  .batch = lane->batch,
				  .faults = lane->faults};
	lane->layout.size = extent->page_size;
	if (!extent->compressed || extent->offset >= extent->limit)
		return;
	dat_read(&index->file, count, sizeof(count), extent->offset);
	lane->chunks_left = load_uint(count, sizeof(count), index->file.big_endian);
	lane->at += sizeof(count);
}

static void correct_times(struct dat_lane *lane)
{
	const struct dat_clock *clock = &lane->index->clock;

	if (!dat_clock_corrects(clock))
		return;
	array_each (record, &lane->batch.records)
		if (record->ts || record_is_event(record))
			record->ts = dat_clock_correct(clock, lane->extent->cpu, record->ts);
}

void dat_lane_advance(struct dat_lane *lane, size_t wanted, struct buffer *scratch)
{
	const struct dat_extent *extent = lane->extent;
	struct batch *batch = &lane->batch;

	batch_clear(batch);
	batch->buffer = extent->buffer;
	batch->cpu = extent->cpu;
	if (!lane->ended)
		dat_allocated(lane->index,
			      buffer_reserve(&batch->storage, MIN(wanted, extent->size * 8)));
	for (bool takes_more = false;
	     !lane->ended && (!batch->records.count || takes_more) && !lane->index->file.failure;) {
		if (!batch->records.count)
			batch->storage.size = 0;
		if (extent->offset >= extent->limit || lane->at > extent->limit)
			end_early(lane);
		else if (extent->compressed)
			takes_more = read_chunk(lane, scratch) && batch->storage.size < wanted;
		else
			read_pages(lane, wanted);
	}
	correct_times(lane);
}
