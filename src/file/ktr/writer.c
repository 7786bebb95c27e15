/* The .ktr sink. Callers pack on their own threads, and take the lock only to append. */
#include "file/sink.h"

#include <pthread.h>

#include "base/io.h"
#include "file/ktr/block.h"
#include "file/ktr/pack.h"
#include "file/ktr/tap.h"
#include "file/meta_codec.h"

#define DATA_LEVEL 1
#define HURRIED_LEVEL (-8)
/* Past this the index is left out, so that memory stays flat; readers then scan the file. */
#define LARGEST_INDEX (8U << 20)

struct workbench {
	struct packer *packer;
	struct buffer kinds, summary, frames, block;
	struct sightings sightings;
	pthread_t user;
	struct workbench *next;
};

struct writer {
	struct sink sink;
	byte_writer *write;
	void *write_context;
	int fd; /* the context, where there is no other */
	block_tap *tap;
	void *tap_context;
	pthread_mutex_t lock; /* guards all below */
	struct workbench *benches;
	struct map ordinals; /* lane to uint64_t */
	uint64_t sequence;
	int write_error;
	struct buffer index;
	struct buffer first_meta;
	struct name_watch names;
};

static struct writer *writer_of(struct sink *sink)
{
	return container_of(sink, struct writer, sink);
}

static bool keeps_index(const struct writer *writer)
{
	return !writer->tap && writer->index.size <= LARGEST_INDEX;
}

static void add_to_index(struct writer *writer, enum block_type type, struct bytes summary)
{
	if ((type != BLOCK_META && type != BLOCK_DATA && type != BLOCK_RENAMES) ||
	    !keeps_index(writer))
		return;
	buffer_put_varint(&writer->index, type);
	buffer_put_varint(&writer->index, writer->sink.bytes_written);
	buffer_put_counted(&writer->index, summary);
}

static void start_block(struct buffer *block)
{
	block->size = 0;
	buffer_extend(block, BLOCK_HEADER_SIZE);
}

/* `block` was begun with start_block(). */
static int append(struct writer *writer, enum block_type type, enum block_codec codec,
		  struct buffer *block, struct bytes summary, struct error *err)
{
	if (block->failed)
		return fail_memory(err);
	struct bytes body = {block->data + BLOCK_HEADER_SIZE, block->size - BLOCK_HEADER_SIZE};
	struct block header = {type, codec, type == BLOCK_DATA ? KTR_FORMAT_VERSION : 0, body.size,
			       .checksum = block_checksum(body)};

	pthread_mutex_lock(&writer->lock);
	header.sequence = writer->sequence++;
	block_encode(&header, block->data);
	/* Nothing follows a failed write, so the file is cut in one place only. */
	if (!writer->write_error && writer->write(writer->write_context, buffer_bytes(block)))
		writer->write_error = errno;
	if (writer->tap && type == BLOCK_DATA &&
	    !writer->tap(writer->tap_context, buffer_bytes(block), summary))
		writer->write_error = ENOMEM;
	int code = writer->write_error;

	if (!code) {
		add_to_index(writer, type, summary);
		writer->sink.bytes_written += block->size;
	}
	pthread_mutex_unlock(&writer->lock);
	errno = code;
	return code ? fail_errno(err, "cannot write the recording") : 0;
}

static int append_compressed(struct writer *writer, enum block_type type,
			     const struct buffer *plain, struct error *err)
{
	CLEANUP(buffer_free) struct buffer block = {0};
	ZSTD_CCtx *zstd = ZSTD_createCCtx();

	if (!zstd)
		return fail_memory(err);
	start_block(&block);
	frame_put(zstd, buffer_bytes(plain), NULL, 0, &block);
	ZSTD_freeCCtx(zstd);
	block.failed |= plain->failed;
	return append(writer, type, CODEC_ZSTD, &block, (struct bytes){0}, err);
}

static int append_number(struct writer *writer, enum block_type type, uint64_t number,
			 struct error *err)
{
	CLEANUP(buffer_free) struct buffer block = {0};

	start_block(&block);
	buffer_put_uint(&block, number, 8, false);
	return append(writer, type, CODEC_PLAIN, &block, (struct bytes){0}, err);
}

static int write_meta(struct sink *sink, struct meta *news, struct error *err)
{
	struct writer *writer = writer_of(sink);
	CLEANUP(buffer_free) struct buffer plain = {0};

	meta_encode(news, META_ALL, &plain);
	if (!plain.size && !plain.failed)
		return 0;
	pthread_mutex_lock(&writer->lock);
	name_watch_take_meta(&writer->names, news);
	if (!writer->first_meta.size)
		buffer_add(&writer->first_meta, plain.data, plain.size);
	pthread_mutex_unlock(&writer->lock);
	return append_compressed(writer, BLOCK_META, &plain, err);
}

static void workbench_free(struct workbench *bench)
{
	packer_free(bench->packer);
	buffer_free(&bench->kinds);
	buffer_free(&bench->summary);
	buffer_free(&bench->frames);
	buffer_free(&bench->block);
	array_free(&bench->sightings.list);
	free(bench);
}

/* Each thread has its own, which so stays in the memory of its node. */
static struct workbench *obtain_workbench(struct writer *writer)
{
	pthread_mutex_lock(&writer->lock);
	struct workbench *bench = writer->benches;

	while (bench && !pthread_equal(bench->user, pthread_self()))
		bench = bench->next;
	pthread_mutex_unlock(&writer->lock);
	if (bench)
		return bench;
	if (!(bench = calloc(1, sizeof(*bench))) || !(bench->packer = packer_new())) {
		free(bench);
		return NULL;
	}
	bench->user = pthread_self();
	pthread_mutex_lock(&writer->lock);
	bench->next = writer->benches;
	writer->benches = bench;
	pthread_mutex_unlock(&writer->lock);
	return bench;
}

static int write_block(struct writer *writer, struct workbench *bench, const struct batch *batch,
		       struct error *err)
{
	name_watch_scan(&writer->names, batch, &bench->sightings);
	pthread_mutex_lock(&writer->lock);
	name_watch_take_block(&writer->names, batch, &bench->sightings);

	uint64_t *ordinal = map_obtain(&writer->ordinals, map_pair(batch->buffer, batch->cpu),
				       sizeof(*ordinal));

	pthread_mutex_unlock(&writer->lock);
	bench->kinds.size = bench->summary.size = bench->frames.size = 0;
	if (!ordinal || !pack(bench->packer, batch, writer->sink.hurry ? HURRIED_LEVEL : DATA_LEVEL,
			      &bench->kinds, &bench->frames))
		return fail_memory(err);
	struct summary summary = {.buffer = batch->buffer,
				  .cpu = batch->cpu,
				  .ordinal = (*ordinal)++,
				  .start_ts = batch->records.items[0].ts,
				  .lane = pack_census(bench->packer, batch),
				  .kinds = buffer_bytes(&bench->kinds)};

	/* A tap keeps its blocks in memory, and reads them whole. */
	if (!writer->tap &&
	    !pack_digest(bench->packer, batch, &bench->sightings, &summary, &bench->frames))
		return fail_memory(err);
	summary_encode(&summary, &bench->summary);
	start_block(&bench->block);
	buffer_put_counted(&bench->block, buffer_bytes(&bench->summary));
	buffer_add(&bench->block, bench->frames.data, bench->frames.size);
	bench->block.failed |= bench->summary.failed;
	return append(writer, BLOCK_DATA, CODEC_GROUPED, &bench->block,
		      buffer_bytes(&bench->summary), err);
}

/* How many records, from `first` on, one block can hold; 0 if the first can go in none. */
static size_t count_fitting(const struct batch *batch, size_t first)
{
	size_t count = 0, payload = 0;

	for (; first + count < batch->records.count && count < MAX_BLOCK_RECORDS; count++) {
		const struct record *record = &batch->records.items[first + count];
		uint32_t size = record_is_event(record) ? record->size : HOLE_PAYLOAD_SIZE;

		payload += size;
		if (!size || size % 4 || size > MAX_RECORD_SIZE || payload > MAX_BLOCK_PAYLOAD)
			break;
	}
	return count;
}

static int write_batch(struct sink *sink, const struct batch *batch, struct error *err)
{
	struct writer *writer = writer_of(sink);
	struct workbench *bench = obtain_workbench(writer);
	struct batch part = {.buffer = batch->buffer, .cpu = batch->cpu};
	int result = 0;

	if (!bench)
		return fail_memory(err);
	for (size_t first = 0; !result && first < batch->records.count;
	     first += part.records.count) {
		part.records.items = batch->records.items + first;
		part.records.count = count_fitting(batch, first);
		result = part.records.count ? write_block(writer, bench, &part, err)
					    : fail(err, "cannot store an event of %u bytes",
						   part.records.items->size);
	}
	return result;
}

static int write_watermark(struct sink *sink, uint64_t ts, struct error *err)
{
	struct writer *writer = writer_of(sink);

	pthread_mutex_lock(&writer->lock);
	name_watch_take_watermark(&writer->names, ts);
	pthread_mutex_unlock(&writer->lock);
	return append_number(writer, BLOCK_WATERMARK, ts, err);
}

static int finish(struct sink *sink, struct error *err)
{
	struct writer *writer = writer_of(sink);
	CLEANUP(buffer_free) struct buffer renames = {0};

	if (name_watch_encode(&writer->names, &renames) &&
	    append_compressed(writer, BLOCK_RENAMES, &renames, err))
		return -1;
	if (append_compressed(writer, BLOCK_SPARE_META, &writer->first_meta, err))
		return -1;
	uint64_t index_at = keeps_index(writer) ? sink->bytes_written : 0;

	if (index_at && append_compressed(writer, BLOCK_INDEX, &writer->index, err))
		return -1;
	return append_number(writer, BLOCK_END, index_at, err);
}

static void writer_free(struct sink *sink)
{
	struct writer *writer = writer_of(sink);

	for (struct workbench *bench = writer->benches, *next; bench; bench = next) {
		next = bench->next;
		workbench_free(bench);
	}
	map_free_values(&writer->ordinals);
	buffer_free(&writer->index);
	buffer_free(&writer->first_meta);
	name_watch_free(&writer->names);
	pthread_mutex_destroy(&writer->lock);
	free(writer);
}

void ktr_sink_tap(struct sink *sink, block_tap *tap, void *context)
{
	writer_of(sink)->tap = tap;
	writer_of(sink)->tap_context = context;
	writer_of(sink)->names.has_given_up = true;
}

struct sink *ktr_sink_open_with(byte_writer *write, void *context, struct error *err)
{
	static const struct sink_ops ops = {write_meta, write_batch, write_watermark, finish,
					    writer_free};
	char header[KTR_HEADER_SIZE];

	file_header_encode(header);
	if (write(context, (struct bytes){header, sizeof(header)})) {
		fail_errno(err, "cannot write the recording");
		return NULL;
	}
	struct writer *writer = calloc(1, sizeof(*writer));

	if (!writer) {
		fail_memory(err);
		return NULL;
	}
	writer->sink.ops = &ops;
	writer->sink.bytes_written = sizeof(header);
	writer->write = write;
	writer->write_context = context;
	pthread_mutex_init(&writer->lock, NULL);
	return &writer->sink;
}

static int write_to_fd(void *fd, struct bytes bytes)
{
	return write_all(*(const int *)fd, bytes.data, bytes.size);
}

struct sink *ktr_sink_open(int fd, struct error *err)
{
	struct sink *sink = ktr_sink_open_with(write_to_fd, &fd, err);

	if (sink) {
		writer_of(sink)->fd = fd;
		writer_of(sink)->write_context = &writer_of(sink)->fd;
	}
	return sink;
}
