#include "file/ktr/directory.h"

#include <inttypes.h>

#include "file/meta_codec.h"

#define MOST_STATED_LANES 65536

struct lane {
	uint64_t next_ordinal;
	uint64_t key, last_ts;
	bool suspect;          /* damage was met since its last block, and may have held more */
	uint64_t suspect_from; /* the watermark at that damage */
};

bool split_data_block(struct bytes body, struct summary *summary, struct bytes *frames)
{
	struct cursor in = cursor_over(body, false);
	struct bytes encoded = cursor_counted(&in);

	*frames = (struct bytes){in.at, in.left};
	return !in.failed && summary_decode(summary, encoded);
}

static struct entry *add_entry(struct directory *directory, uint64_t id, struct lane *lane,
			       uint64_t ts)
{
	struct entry *entry = array_push(&directory->entries);

	lane->key = MAX(lane->key, ts);
	if (entry)
		*entry =
			(struct entry){lane->key, directory->next_serial++, id >> 32, (uint32_t)id};
	return entry;
}

static bool add_gap(struct directory *directory, uint64_t id, struct lane *lane)
{
	return add_entry(directory, id, lane, MAX(lane->last_ts, lane->suspect_from));
}

/* The missing blocks may be all that a lane had, so those that have had none yet count too. */
static bool add_stated_lanes(struct directory *directory)
{
	const struct meta *meta = &directory->source->meta;
	uint64_t cpus = MIN(meta_get_number(meta, META_CPUS), MAX_CPUS);

	if (directory->has_stated_lanes)
		return true;
	directory->has_stated_lanes = meta->buffers.count;
	array_each (buffer, &meta->buffers) {
		size_t count = buffer->cpus.count ? buffer->cpus.count : cpus;

		for (size_t i = 0; i < count && directory->lanes.count < MOST_STATED_LANES; i++) {
			uint32_t cpu = buffer->cpus.count ? buffer->cpus.items[i] : i;

			if (cpu < MAX_CPUS &&
			    !map_obtain(&directory->lanes,
					map_pair(buffer - meta->buffers.items, cpu),
					sizeof(struct lane)))
				return false;
		}
	}
	return true;
}

/* False when out of memory. */
static bool note_missing(struct directory *directory, uint64_t blocks)
{
	if (!add_stated_lanes(directory))
		return false;
	map_each (slot, &directory->lanes) {
		struct lane *lane = slot->value;

		if (!lane->suspect)
			lane->suspect_from = directory->watermark;
		lane->suspect = true;
	}
	directory->suspects = directory->lanes.count;
	directory->missing += blocks;
	return true;
}

/* Once gaps account for every missing block, no other lane can lack one. */
static void note_found(struct directory *directory, uint64_t blocks)
{
	directory->missing -= MIN(blocks, directory->missing);
	if (directory->missing || !directory->suspects)
		return;
	map_each (slot, &directory->lanes) {
		struct lane *lane = slot->value;

		*lane = (struct lane){lane->next_ordinal, lane->key, lane->last_ts};
	}
	directory->suspects = 0;
}

static int note_malformed(struct directory *directory, uint64_t offset, struct error *err)
{
	source_fault(directory->source, "the block at byte %" PRIu64 " is malformed", offset);
	return note_missing(directory, 1) ? 0 : fail_memory(err);
}

/* `body` may end after its summary. */
static int add_data(struct directory *directory, uint64_t offset, struct bytes body,
		    struct error *err)
{
	struct summary summary;
	struct bytes frames;

	if (!offset || !split_data_block(body, &summary, &frames))
		return note_malformed(directory, offset, err);
	if (summary.cpu >= MAX_CPUS || summary.buffer >= MAX_BUFFERS)
		return fail(err, "CPU %u of buffer %u is past the limits of %d CPUs and %d buffers",
			    summary.cpu, summary.buffer, MAX_CPUS, MAX_BUFFERS);
	uint64_t id = map_pair(summary.buffer, summary.cpu);
	struct lane *lane = map_obtain(&directory->lanes, id, sizeof(*lane));

	if (!lane || (summary.ordinal != lane->next_ordinal && !add_gap(directory, id, lane)))
		return fail_memory(err);
	if (summary.ordinal > lane->next_ordinal)
		note_found(directory, summary.ordinal - lane->next_ordinal);
	struct entry *entry = add_entry(directory, id, lane, summary.start_ts);
	size_t size = body.size - (directory->scanner.is_pipe ? 0 : frames.size);

	if (!entry || !(entry->kept = malloc(size)))
		return fail_memory(err);
	memcpy(entry->kept, body.data, size);
	entry->kept_size = size;
	entry->offset = offset;
	directory->suspects -= lane->suspect;
	*lane = (struct lane){summary.ordinal + 1, lane->key,
			      MAX(lane->last_ts, summary.lane.last_ts)};
	return 0;
}

static bool decompress(const struct found_block *block, struct buffer *plain)
{
	struct cursor in = cursor_over(block->body, false);
	ZSTD_DCtx *zstd = ZSTD_createDCtx();
	bool ok = zstd && block->header.codec == CODEC_ZSTD &&
		  frame_get(zstd, &in, MAX_BLOCK_SIZE, plain);

	ZSTD_freeDCtx(zstd);
	return ok;
}

static int add_meta(struct directory *directory, const struct found_block *block, struct error *err)
{
	CLEANUP(buffer_free) struct buffer plain = {0};
	struct cursor in = cursor_over(block->body, false);
	struct error ignored;

	if (block->header.codec == CODEC_ZSTD && cursor_varint(&in) > MAX_BLOCK_SIZE)
		return fail(err, "the decompressed size of a block is past the limit of %s",
			    show_size(MAX_BLOCK_SIZE).text);
	if (decompress(block, &plain) &&
	    !meta_decode(&directory->source->meta, buffer_bytes(&plain), &ignored))
		return 0;
	return plain.failed ? fail_memory(err) : note_malformed(directory, block->offset, err);
}

/* It is only a hint, and holds only for a file that has just the blocks that its writer saw. */
static void add_renames(struct directory *directory, const struct found_block *block)
{
	CLEANUP(buffer_free) struct buffer plain = {0};
	struct renames *renames = &directory->renames;

	if (directory->scanner.is_pipe || !decompress(block, &plain) ||
	    !renames_decode(renames, buffer_bytes(&plain)) ||
	    renames->blocks != directory->entries.count || directory->source->faults.count)
		renames->blocks = 0;
}

int check_block_version(const struct block *header, struct error *err)
{
	if (header->needs_version <= KTR_FORMAT_VERSION)
		return 0;
	return fail(err, "it needs a ktr that reads format version %u; this one reads %u",
		    header->needs_version, KTR_FORMAT_VERSION);
}

static int add_block(struct directory *directory, const struct found_block *block,
		     struct error *err)
{
	struct cursor body = cursor_over(block->body, false);
	enum block_type type = block->header.type;

	if (check_block_version(&block->header, err))
		return -1;
	directory->saw_end = type == BLOCK_END;
	if (type == BLOCK_DATA && block->header.codec != CODEC_GROUPED)
		return note_malformed(directory, block->offset, err);
	if (type == BLOCK_DATA)
		return add_data(directory, block->offset, block->body, err);
	if (type == BLOCK_META ||
	    (type == BLOCK_SPARE_META && !directory->source->meta.catalog.formats.count))
		return add_meta(directory, block, err);
	if (type == BLOCK_RENAMES)
		add_renames(directory, block);
	if (type == BLOCK_WATERMARK) {
		uint64_t ts = cursor_uint(&body, 8);

		directory->watermark = MAX(directory->watermark, MIN(ts, UINT64_MAX - 1));
	}
	return 0;
}

static int end_scan(struct directory *directory, uint64_t intact_to, struct error *err)
{
	if (!directory->saw_end) {
		source_fault(directory->source,
			     "the file is cut short after byte %" PRIu64
			     ": its last events are missing",
			     intact_to);
		if (!note_missing(directory, 1))
			return fail_memory(err);
	} else if (directory->scanner.offset > intact_to) {
		source_fault(directory->source, "stray bytes follow its end, from byte %" PRIu64,
			     intact_to);
	}
	map_each (slot, &directory->lanes) {
		struct lane *lane = slot->value;

		if (lane->suspect && !add_gap(directory, slot->key, lane))
			return fail_memory(err);
	}
	directory->watermark = UINT64_MAX;
	return 0;
}

int directory_scan(struct directory *directory, struct error *err)
{
	struct found_block block;

	do {
		uint64_t intact_to = directory->scanner.offset;
		int found = scanner_next(&directory->scanner, &block);

		if (found < 0)
			return fail_errno(err, "cannot read");
		if (directory->scanner.met_oversized)
			return fail(err, "a block is larger than the limit of %s",
				    show_size(MAX_BLOCK_SIZE).text);
		if (!found || directory->saw_end)
			return end_scan(directory, intact_to, err);
		if (block.offset != intact_to || block.header.sequence != directory->next_sequence)
			source_fault(directory->source,
				     "blocks are damaged or missing between bytes %" PRIu64
				     " and %" PRIu64,
				     intact_to, block.offset);
		if (block.header.sequence < directory->next_sequence)
			continue;
		if (block.header.sequence > directory->next_sequence &&
		    !note_missing(directory, block.header.sequence - directory->next_sequence))
			return fail_memory(err);
		directory->next_sequence = block.header.sequence + 1;
		if (add_block(directory, &block, err))
			return -1;
	} while (block.header.type != BLOCK_WATERMARK || directory->suspects);
	return 0;
}

static bool read_index(const struct directory *directory, struct buffer *index)
{
	CLEANUP(buffer_free) struct buffer storage = {0};
	uint64_t end_at = directory->source->size - END_BLOCK_SIZE;
	int fd = directory->scanner.fd;
	struct found_block block;

	if (directory->source->size < END_BLOCK_SIZE ||
	    !block_read_at(fd, end_at, &storage, &block) || block.header.type != BLOCK_END ||
	    block.body.size != 8)
		return false;
	return block_read_at(fd, load_uint(block.body.data, 8, false), &storage, &block) &&
	       block.header.type == BLOCK_INDEX &&
	       block.offset + BLOCK_HEADER_SIZE + block.body.size == end_at &&
	       decompress(&block, index);
}

/* Returns 1, or 0 if the file must be scanned instead, or -1. */
static int load_from_index(struct directory *directory, struct error *err)
{
	CLEANUP(buffer_free) struct buffer index = {0};
	CLEANUP(buffer_free) struct buffer storage = {0};
	struct found_block block;

	if (!read_index(directory, &index))
		return 0;
	struct cursor in = cursor_over(buffer_bytes(&index), false);

	for (uint64_t previous = 0, offset; in.left; previous = offset) {
		uint64_t type = cursor_varint(&in);

		offset = cursor_varint_up_to(&in, directory->source->size);
		const char *counted = in.at;

		cursor_counted(&in);
		if (in.failed || offset < previous + KTR_HEADER_SIZE)
			return 0;
		if (type == BLOCK_DATA) {
			if (add_data(directory, offset, (struct bytes){counted, in.at - counted},
				     err))
				return -1;
		} else if (!block_read_at(directory->scanner.fd, offset, &storage, &block)) {
			return 0;
		} else if (add_block(directory, &block, err)) {
			return -1;
		}
	}
	directory->watermark = UINT64_MAX;
	return 1;
}

static bool foresee(const struct directory *directory)
{
	struct summary summary;
	struct bytes frames;

	array_each (entry, &directory->entries)
		if (entry->offset &&
		    split_data_block((struct bytes){entry->kept, entry->kept_size}, &summary,
				     &frames) &&
		    !summary_add_to_census(&summary, &directory->source->foreseen))
			return false;
	return true;
}

int directory_load(struct directory *directory, struct error *err)
{
	int indexed = load_from_index(directory, err);

	if (indexed < 0)
		return -1;
	if (!indexed) {
		directory_drop(directory, directory->entries.count);
		map_free_values(&directory->lanes);
		directory->watermark = directory->missing = directory->suspects = 0;
		directory->saw_end = directory->has_stated_lanes = false;
	}
	while (directory->watermark != UINT64_MAX)
		if (directory_scan(directory, err))
			return -1;
	directory_sort(directory);
	return foresee(directory) ? 0 : fail_memory(err);
}

static int by_key(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	return a->key != b->key ? COMPARE(a->key, b->key) : COMPARE(a->serial, b->serial);
}

void directory_sort(struct directory *directory)
{
	array_sort(&directory->entries, by_key);
}

void directory_drop(struct directory *directory, size_t count)
{
	struct entry *entries = directory->entries.items;

	if (!count)
		return;
	for (size_t i = 0; i < count; i++)
		free(entries[i].kept);
	directory->entries.count -= count;
	memmove(entries, entries + count, directory->entries.count * sizeof(*entries));
}

void directory_free(struct directory *directory)
{
	directory_drop(directory, directory->entries.count);
	array_free(&directory->entries);
	array_free(&directory->renames.periods);
	map_free_values(&directory->lanes);
	buffer_free(&directory->scanner.window);
}
