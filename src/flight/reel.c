#include "flight/reel.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>

#include "base/io.h"
#include "file/ktr/summary.h"
#include "file/ktr/tap.h"

struct wound_block {
	struct wound_block *next;
	_Atomic unsigned holders; /* the reel, and a clip that is being copied */
	uint64_t start_ts, last_ts;
	size_t size;
	char bytes[];
};

struct reel {
	uint64_t capacity;
	int nowhere;
	pthread_mutex_t lock; /* guards all below */
	struct wound_block *oldest, *newest;
	uint64_t size, floor;
};

struct reel *reel_new(uint64_t capacity)
{
	struct reel *reel = calloc(1, sizeof(*reel));

	if (reel) {
		*reel = (struct reel){capacity, -1};
		pthread_mutex_init(&reel->lock, NULL);
	}
	return reel;
}

static void let_go(struct wound_block *block)
{
	if (!--block->holders)
		free(block);
}

static void drop_oldest(struct reel *reel)
{
	struct wound_block *block = reel->oldest;

	reel->oldest = block->next;
	reel->size -= sizeof(*block) + block->size;
	reel->floor = MAX(reel->floor, block->last_ts + 1);
	let_go(block);
}

void reel_free(struct reel *reel)
{
	if (!reel)
		return;
	while (reel->oldest)
		drop_oldest(reel);
	close_at(&reel->nowhere);
	pthread_mutex_destroy(&reel->lock);
	free(reel);
}

static bool wind(void *context, struct bytes bytes, struct bytes encoded_summary)
{
	struct reel *reel = context;
	struct summary summary;

	if (!summary_decode(&summary, encoded_summary))
		return false;
	struct wound_block *block = malloc(sizeof(*block) + bytes.size);

	if (!block)
		return false;
	*block = (struct wound_block){NULL, 1, summary.start_ts,
				      MAX(summary.start_ts, summary.lane.last_ts), bytes.size};
	memcpy(block->bytes, bytes.data, bytes.size);
	pthread_mutex_lock(&reel->lock);
	reel->size += sizeof(*block) + block->size;
	while (reel->oldest && reel->size > reel->capacity)
		drop_oldest(reel);
	*(reel->oldest ? &reel->newest->next : &reel->oldest) = block;
	reel->newest = block;
	pthread_mutex_unlock(&reel->lock);
	return true;
}

struct sink *reel_open_sink(struct reel *reel, int fd, struct error *err)
{
	if (fd < 0 && (fd = reel->nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC)) < 0) {
		fail_errno(err, "cannot open /dev/null");
		return NULL;
	}
	AUTO(sink_free) struct sink *sink = ktr_sink_open(fd, err);

	if (!sink)
		return NULL;
	ktr_sink_tap(sink, wind, reel);
	/* A clip's metadata is its block 0, so no data may have that number. */
	return sink_watermark(sink, 0, err) ? NULL : take(sink);
}

void reel_drop_before(struct reel *reel, uint64_t ts)
{
	pthread_mutex_lock(&reel->lock);
	while (reel->oldest && reel->oldest->last_ts < ts)
		drop_oldest(reel);
	pthread_mutex_unlock(&reel->lock);
}

uint64_t reel_floor(struct reel *reel)
{
	pthread_mutex_lock(&reel->lock);
	uint64_t floor = reel->floor;

	pthread_mutex_unlock(&reel->lock);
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
static int copy_blocks(struct clip *clip, struct reel *reel, uint64_t from, uint64_t to)
{
	ARRAY(struct wound_block *) picked = {0};
	int code = 0;

	pthread_mutex_lock(&reel->lock);
	clip->floor = reel->floor;
	for (struct wound_block *block = reel->oldest; block && !code; block = block->next) {
		if (block->last_ts < from || block->start_ts > to)
			continue;
		code = array_add(&picked, block) ? 0 : ENOMEM;
		block->holders += !code;
	}
	pthread_mutex_unlock(&reel->lock);
	array_each (block, &picked) {
		if (!code && write_all(clip->fd, (*block)->bytes, (*block)->size))
			code = errno;
		let_go(*block);
	}
	array_free(&picked);
	return code;
}

struct source *clip_finish(struct clip *clip, struct reel *reel, uint64_t from, uint64_t to,
			   struct error *err)
{
	errno = copy_blocks(clip, reel, from, to);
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
