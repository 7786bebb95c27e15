#include "session/flight/block_ring.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>

#include "base/io.h"
#include "file/ktr/summary.h"
#include "file/ktr/tap.h"

struct wound_block {
	struct wound_block *next;
	_Atomic unsigned holders; /* the block ring, and a clip that is being copied */
	uint64_t start_ts, last_ts;
	size_t size;
	char bytes[];
};

struct block_ring {
	uint64_t capacity;
	int nowhere;
	pthread_mutex_t lock; /* guards all below */
	struct wound_block *oldest, *newest;
	uint64_t size, floor;
};

struct block_ring *block_ring_new(uint64_t capacity)
{
	struct block_ring *block_ring = calloc(1, sizeof(*block_ring));

	if (block_ring) {
		*block_ring = (struct block_ring){capacity, -1};
		pthread_mutex_init(&block_ring->lock, NULL);
	}
	return block_ring;
}

static void let_go(struct wound_block *block)
{
	if (!--block->holders)
		free(block);
}

static void drop_oldest(struct block_ring *block_ring)
{
	struct wound_block *block = block_ring->oldest;

	block_ring->oldest = block->next;
	block_ring->size -= sizeof(*block) + block->size;
	block_ring->floor = MAX(block_ring->floor, block->last_ts + 1);
	let_go(block);
}

void block_ring_free(struct block_ring *block_ring)
{
	if (!block_ring)
		return;
	while (block_ring->oldest)
		drop_oldest(block_ring);
	close_at(&block_ring->nowhere);
	pthread_mutex_destroy(&block_ring->lock);
	free(block_ring);
}

static bool wind(void *context, struct bytes bytes, struct bytes encoded_summary)
{
	struct block_ring *block_ring = context;
	struct summary summary;

	if (!summary_decode(&summary, encoded_summary))
		return false;
	struct wound_block *block = malloc(sizeof(*block) + bytes.size);

	if (!block)
		return false;
	*block = (struct wound_block){NULL, 1, summary.start_ts,
				      MAX(summary.start_ts, summary.lane.last_ts), bytes.size};
	memcpy(block->bytes, bytes.data, bytes.size);
	pthread_mutex_lock(&block_ring->lock);
	block_ring->size += sizeof(*block) + block->size;
	while (block_ring->oldest && block_ring->size > block_ring->capacity)
		drop_oldest(block_ring);
	*(block_ring->oldest ? &block_ring->newest->next : &block_ring->oldest) = block;
	block_ring->newest = block;
	pthread_mutex_unlock(&block_ring->lock);
	return true;
}

struct sink *block_ring_open_sink(struct block_ring *block_ring, int fd, struct error *err)
{
	if (fd < 0 && (fd = block_ring->nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC)) < 0) {
		fail_errno(err, "cannot open /dev/null");
		return NULL;
	}
	AUTO(sink_free) struct sink *sink = ktr_sink_open(fd, err);

	if (!sink)
		return NULL;
	ktr_sink_tap(sink, wind, block_ring);
	/* A clip's metadata is its block 0, so no data may have that number. */
	return sink_watermark(sink, 0, err) ? NULL : take(sink);
}

void block_ring_drop_before(struct block_ring *block_ring, uint64_t ts)
{
	pthread_mutex_lock(&block_ring->lock);
	while (block_ring->oldest && block_ring->oldest->last_ts < ts)
		drop_oldest(block_ring);
	pthread_mutex_unlock(&block_ring->lock);
}

uint64_t block_ring_floor(struct block_ring *block_ring)
{
	pthread_mutex_lock(&block_ring->lock);
	uint64_t floor = block_ring->floor;

	pthread_mutex_unlock(&block_ring->lock);
	return floor;
}

int clip_begin(struct clip *clip, struct meta *meta, struct error *err)
{
	clip->fd = memfd_create("ktr-clip", MFD_CLOEXEC);
	clip->is_open = clip->fd >= 0;
	if (!clip->is_open)
		return fail_errno(err, "cannot copy the recording in memory");
	AUTO(sink_free) struct sink *sink = ktr_sink_open(clip->fd, err);

	return sink ? sink_meta(sink, meta, err) : -1;
}

/* The recording waits only while the blocks are picked, and not while they are copied. */
static int copy_blocks(struct clip *clip, struct block_ring *block_ring, uint64_t from, uint64_t to)
{
	ARRAY(struct wound_block *) picked = {0};
	int code = 0;

	pthread_mutex_lock(&block_ring->lock);
	clip->floor = block_ring->floor;
	for (struct wound_block *block = block_ring->oldest; block && !code; block = block->next) {
		if (block->last_ts < from || block->start_ts > to)
			continue;
		code = array_add(&picked, block) ? 0 : ENOMEM;
		block->holders += !code;
	}
	pthread_mutex_unlock(&block_ring->lock);
	array_each (block, &picked) {
		if (!code && write_all(clip->fd, (*block)->bytes, (*block)->size))
			code = errno;
		let_go(*block);
	}
	array_free(&picked);
	return code;
}

struct source *clip_finish(struct clip *clip, struct block_ring *block_ring, uint64_t from,
			   uint64_t to, struct error *err)
{
	errno = copy_blocks(clip, block_ring, from, to);
	if (errno || lseek(clip->fd, 0, SEEK_SET)) {
		fail_errno(err, "cannot copy the recording in memory");
		return NULL;
	}
	clip->is_open = false;
	return source_open_fd(clip->fd, SOURCE_REWINDABLE, err);
}

void clip_close(struct clip *clip)
{
	if (clip->is_open)
		close(clip->fd);
	clip->is_open = false;
}
