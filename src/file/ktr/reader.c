/* The .ktr source: hands out the directory's blocks, unpacked. */
#include "file/readers.h"

#include <inttypes.h>
#include <stdio.h>

#include "file/ktr/directory.h"
#include "file/ktr/pack.h"

/* Blocks that overlap in time are all in memory at once, and a tiny one can unpack to megabytes. */
#define MAX_OVERLAP (2ULL << 30)

struct held_block {
	uint64_t last_ts, size;
};

struct reader {
	struct source source;
	struct directory directory;
	size_t next;
	struct unpacker *unpacker;
	struct buffer body;
	struct block header; /* of the block last fetched */
	ARRAY(struct held_block) held;
	uint64_t held_size;
};

static struct reader *reader_of(struct source *source)
{
	return container_of(source, struct reader, source);
}

bool is_ktr(struct bytes start)
{
	return start.size >= KTR_MAGIC_SIZE && !memcmp(start.data, KTR_MAGIC, KTR_MAGIC_SIZE);
}

static bool fetch_frames(struct reader *reader, const struct entry *entry, struct bytes *frames)
{
	struct found_block block;

	if (reader->directory.scanner.is_pipe)
		return true;
	if (!block_read_at(reader->directory.scanner.fd, entry->offset, &reader->body, &block))
		return false;
	reader->header = block.header;
	if (block.header.type != BLOCK_DATA || block.header.codec != CODEC_GROUPED ||
	    block.body.size < entry->kept_size ||
	    memcmp(block.body.data, entry->kept, entry->kept_size) != 0)
		return false;
	reader->source.position += BLOCK_HEADER_SIZE + block.body.size;
	*frames = (struct bytes){block.body.data + entry->kept_size,
				 block.body.size - entry->kept_size};
	return true;
}

/* A block of unwanted kinds is still checked, but one outside the window is not even read. */
static bool read_entry(struct reader *reader, const struct entry *entry, struct summary *summary,
		       struct batch *batch)
{
	const struct source_wants *wants = &reader->source.wants;
	struct bytes frames;

	if (!split_data_block((struct bytes){entry->kept, entry->kept_size}, summary, &frames))
		return false;
	bool has_holes = summary_has_holes(summary);

	if (!has_holes &&
	    (summary->lane.last_ts < wants->from || summary->lane.first_ts > wants->to))
		return true;
	if (!fetch_frames(reader, entry, &frames))
		return false;
	if (!has_holes && wants->kinds && !summary_has_kinds(summary, wants->kinds))
		return true;
	return unpack(reader->unpacker, frames, summary->start_ts, wants->kinds, batch);
}

/* Forgets the blocks that end before `start` only when the sum calls for it, which is rarely. */
static int count_held(struct reader *reader, uint64_t start, const struct batch *batch,
		      struct error *err)
{
	struct held_block added = {.size = batch->storage.size +
					   batch->records.count * sizeof(struct record) +
					   (4 << 10)};
	size_t kept = 0;

	array_each (record, &batch->records)
		added.last_ts = MAX(added.last_ts, record->ts);
	if (!array_add(&reader->held, added))
		return fail_memory(err);
	reader->held_size += added.size;
	if (reader->held_size <= MAX_OVERLAP + MAX_OVERLAP / 16)
		return 0;
	array_each (block, &reader->held) {
		if (block->last_ts < start)
			reader->held_size -= block->size;
		else
			reader->held.items[kept++] = *block;
	}
	reader->held.count = kept;
	if (reader->held_size > MAX_OVERLAP)
		return fail(err,
			    "blocks that overlap in time unpack to more than the limit of %s\n"
			    "Select fewer events with -e.",
			    show_size(MAX_OVERLAP).text);
	return 0;
}

static int fill_batch(struct reader *reader, const struct entry *entry, struct batch *batch,
		      struct error *err)
{
	struct summary summary = {0};

	batch->buffer = entry->buffer;
	batch->cpu = entry->cpu;
	bool is_read = entry->offset && read_entry(reader, entry, &summary, batch);

	if (check_block_version(&reader->header, err))
		return -1;
	if (is_read && !summary_add_to_census(&summary, &reader->source.census))
		return fail_memory(err);
	if (is_read)
		return count_held(reader, entry->key, batch, err);
	if (batch->storage.failed || reader->body.failed)
		return fail_memory(err);
	if (entry->offset)
		source_fault(&reader->source,
			     "the block at byte %" PRIu64
			     " is damaged: %s events of CPU %u are missing",
			     entry->offset, show_count(summary.lane.events).text, entry->cpu);
	batch_clear(batch);
	return array_add(&batch->records, (struct record){.ts = entry->key, .kind = RECORD_DAMAGE})
		       ? 0
		       : fail_memory(err);
}

/* Nothing that is yet to be handed out starts before this. */
static uint64_t horizon_of(const struct reader *reader)
{
	const struct directory *directory = &reader->directory;

	if (reader->next == directory->entries.count)
		return directory->watermark;
	return MIN(directory->entries.items[reader->next].key, directory->watermark);
}

static int next_batch(struct source *source, struct batch *batch, uint64_t *horizon,
		      struct error *err)
{
	struct reader *reader = reader_of(source);
	struct directory *directory = &reader->directory;
	bool all_known = directory->watermark == UINT64_MAX;

	if (reader->next < directory->entries.count &&
	    (all_known || horizon_of(reader) < directory->watermark)) {
		if (fill_batch(reader, &directory->entries.items[reader->next++], batch, err))
			return -1;
	} else if (all_known) {
		return 0;
	} else {
		directory_drop(directory, reader->next);
		reader->next = 0;
		if (directory_scan(directory, err))
			return -1;
		directory_sort(directory);
	}
	*horizon = horizon_of(reader);
	return 1;
}

static int rewind_file(struct source *source, struct error *err)
{
	struct reader *reader = reader_of(source);

	reader->next = reader->held.count = reader->held_size = 0;
	return 0;
}

static void reader_free(struct source *source)
{
	struct reader *reader = reader_of(source);

	directory_free(&reader->directory);
	unpacker_free(reader->unpacker);
	buffer_free(&reader->body);
	array_free(&reader->held);
	free(reader);
}

static int load(struct reader *reader, struct bytes start, struct error *err)
{
	struct directory *directory = &reader->directory;
	uint32_t version = start.size < KTR_HEADER_SIZE ? 0 : file_header_version(start.data);

	if (version > KTR_FORMAT_VERSION)
		return fail(err,
			    "it has format version %u, and this ktr reads up to %u\n"
			    "Read it with a newer ktr.",
			    version, KTR_FORMAT_VERSION);
	if (!version)
		source_fault(&reader->source, "the file's header is damaged");
	snprintf(reader->source.kind, sizeof(reader->source.kind), "ktr version %u",
		 MAX(version, 1));
	reader->unpacker = unpacker_new();
	if (!reader->unpacker)
		return fail_memory(err);
	if (!directory->scanner.is_pipe && directory_load(directory, err))
		return -1;
	while (!reader->source.meta.abi.long_size && directory->watermark != UINT64_MAX)
		if (directory_scan(directory, err))
			return -1;
	directory_sort(directory);
	if (!reader->source.meta.abi.long_size)
		return fail(err, "it is cut or damaged where its event formats were, so no event "
				 "can be read");
	return 0;
}

struct source *ktr_source_open(int fd, uint64_t size, struct bytes start, struct error *err)
{
	static const struct source_ops file_ops = {next_batch, rewind_file, reader_free};
	static const struct source_ops pipe_ops = {next_batch, NULL, reader_free};
	struct reader *reader = calloc(1, sizeof(*reader));

	if (!reader) {
		fail_memory(err);
		return NULL;
	}
	source_init(&reader->source, size ? &file_ops : &pipe_ops);
	reader->source.size = size;
	reader->directory.source = &reader->source;
	reader->directory.scanner = (struct scanner){fd, !size, KTR_HEADER_SIZE};
	if (!load(reader, start, err))
		return &reader->source;
	source_close(&reader->source);
	return NULL;
}
