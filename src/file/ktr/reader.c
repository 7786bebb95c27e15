/* The .ktr source: hands out the directory's blocks, unpacked. */
#include "file/readers.h"

#include <inttypes.h>
#include <stdio.h>

#include "file/ktr/load.h"

/* Blocks that overlap in time are all in memory at once, and a tiny one can unpack to megabytes. */
#define MAX_OVERLAP (2ULL << 30)

#define LOADS_AHEAD 6
/* A smaller block is unpacked sooner than another thread wakes. */
#define FEWEST_FOR_POOL 1000

struct held_block {
	uint64_t last_ts, size;
};

struct reader {
	struct source source;
	struct directory directory;
	size_t next, loaded; /* the entries between these have a load each */
	struct pool *pool;
	struct load loads[LOADS_AHEAD];
	struct map in_hole; /* the set of lanes whose latest record is a hole */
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

/* Forgets the blocks that end before `start` only when the sum calls for it, which is rarely. */
static int count_held(struct reader *reader, uint64_t start, uint64_t last_ts,
		      const struct batch *batch, struct error *err)
{
	struct held_block added = {.last_ts = last_ts,
				   .size = batch->storage.size +
					   batch->records.count * sizeof(struct record) +
					   (4 << 10)};
	size_t kept = 0;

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

/* Keeps the pool busy with the entries from the next one on. */
static void load_ahead(struct reader *reader)
{
	const struct directory *directory = &reader->directory;
	/* A pipe's entries move, and its reader is seldom behind. */
	size_t depth = directory->scanner.is_pipe ? 1 : LOADS_AHEAD;

	for (; reader->loaded < MIN(reader->next + depth, directory->entries.count);
	     reader->loaded++) {
		struct load *load = &reader->loads[reader->loaded % depth];

		if (!load_prepare(load, directory, &directory->entries.items[reader->loaded],
				  false))
			continue;
		if (depth > 1 && load->unpacks != FROM_NOWHERE &&
		    load->summary.lane.events >= FEWEST_FOR_POOL)
			pool_add(reader->pool, &load->job);
		else
			load->job.run(&load->job);
	}
}

static void halt(struct source *source)
{
	struct reader *reader = reader_of(source);

	for (size_t i = 0; i < LOADS_AHEAD; i++)
		pool_await(reader->pool, &reader->loads[i].job);
	reader->loaded = reader->next;
}

static uint64_t lane_of(const struct entry *entry)
{
	return map_pair(entry->buffer, entry->cpu);
}

/* That a block ends a hole shows only once the one before it is read, so it is loaded anew. */
static struct load *take_load(struct reader *reader)
{
	const struct directory *directory = &reader->directory;
	struct load *load =
		&reader->loads[directory->scanner.is_pipe ? 0 : reader->next % LOADS_AHEAD];

	load_ahead(reader);
	reader->next++;
	pool_help_until(reader->pool, &load->job);
	if (map_remove(&reader->in_hole, lane_of(load->entry)) &&
	    load_prepare(load, directory, load->entry, true))
		load->job.run(&load->job);
	return load;
}

static int mark_damage(struct reader *reader, const struct load *load, struct batch *batch,
		       struct error *err)
{
	const struct entry *entry = load->entry;

	if (entry->offset)
		source_fault(&reader->source,
			     "the block at byte %" PRIu64
			     " is damaged: %s events of CPU %u are missing",
			     entry->offset, show_count(load->summary.lane.events).text, entry->cpu);
	/* It may have held a rename, which only the events that repeat it now tell of. */
	halt(&reader->source);
	reader->directory.renames.blocks = 0;
	return array_add(&batch->records, (struct record){.ts = entry->key, .kind = RECORD_DAMAGE})
		       ? 0
		       : fail_memory(err);
}

static int count_block(struct reader *reader, const struct load *load, const struct batch *batch,
		       struct error *err)
{
	if (summary_count(&load->summary, RECORD_DAMAGE))
		source_remark(&reader->source,
			      "it is a copy of a cut or damaged file, whose gaps count as losses");
	if (!summary_add_to_census(&load->summary, &reader->source.census))
		return fail_memory(err);
	return count_held(reader, load->entry->key, load->summary.lane.last_ts, batch, err);
}

static bool ends_in_hole(const struct batch *batch)
{
	return batch->records.count &&
	       !record_is_event(&batch->records.items[batch->records.count - 1]);
}

static int fill_batch(struct reader *reader, struct batch *batch, struct error *err)
{
	struct load *load = take_load(reader);
	const struct entry *entry = load->entry;
	struct batch spare = *batch;

	if (check_block_version(&load->header, err))
		return -1;
	if (load_lacked_memory(load))
		return fail_memory(err);
	if (load->is_intact) {
		*batch = load->batch;
		load->batch = spare;
	}
	batch->buffer = entry->buffer;
	batch->cpu = entry->cpu;
	reader->source.position = MAX(reader->source.position, entry->offset);
	if (load->is_intact ? count_block(reader, load, batch, err)
			    : mark_damage(reader, load, batch, err))
		return -1;
	if (ends_in_hole(batch) && !map_put(&reader->in_hole, lane_of(entry), reader))
		return fail_memory(err);
	return 0;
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
		if (fill_batch(reader, batch, err))
			return -1;
	} else if (all_known) {
		return 0;
	} else {
		directory_drop(directory, reader->next);
		reader->next = reader->loaded = 0;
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

	halt(source);
	pool_rest(reader->pool);
	map_free(&reader->in_hole);
	reader->next = reader->loaded = reader->held.count = reader->held_size = 0;
	return 0;
}

static void reader_free(struct source *source)
{
	struct reader *reader = reader_of(source);

	pool_free(reader->pool);
	for (size_t i = 0; i < LOADS_AHEAD; i++)
		load_free(&reader->loads[i]);
	directory_free(&reader->directory);
	map_free(&reader->in_hole);
	array_free(&reader->held);
	free(reader);
}

static int open_file(struct reader *reader, struct bytes start, struct error *err)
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
		 version ? version : KTR_FORMAT_VERSION);
	reader->pool = pool_new(MIN(usable_cores() - 1, LOADS_AHEAD / 2));
	if (!reader->pool)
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
	static const struct source_ops file_ops = {next_batch, rewind_file, reader_free, halt};
	static const struct source_ops pipe_ops = {next_batch, NULL, reader_free};
	struct reader *reader = calloc(1, sizeof(*reader));

	if (!reader) {
		fail_memory(err);
		return NULL;
	}
	source_init(&reader->source, size ? &file_ops : &pipe_ops);
	reader->source.size = size;
	reader->source.has_all_meta = size;
	reader->directory.source = &reader->source;
	reader->directory.scanner = (struct scanner){fd, !size, KTR_HEADER_SIZE};
	if (!open_file(reader, start, err))
		return &reader->source;
	source_close(&reader->source);
	return NULL;
}
