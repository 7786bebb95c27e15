/* A trace.dat as a source. Each lane keeps one batch ready, and the earliest is handed out.
 * A second thread decodes the batch after it; that thread alone uses the file by then. */
#include "base/crew.h"
#include "file/dat/lane.h"
#include "file/readers.h"

/* Pages are read in pieces that share this much memory, within these bounds. */
#define READ_BUDGET (8U << 20)
#define LARGEST_READ (512U << 10)
/* The writer chose the size of chunks, so all that we can do about those is refuse. */
#define MAX_HELD (1U << 30)

struct feed {
	struct job job; /* fills the lane's batch */
	struct dat_source *dat;
	struct dat_lane lane;
	int failure;
	uint64_t position;  /* the lane's, as last counted */
	struct batch batch; /* ready */
};

struct dat_source {
	struct source source;
	struct dat_index index;
	ARRAY(struct feed) lanes;
	ARRAY(struct feed *) ready; /* a heap, by the time of the first record */
	struct crew *crew;
	struct buffer scratch;
	uint64_t held; /* bytes in the batches that are ready */
	uint64_t horizon;
	bool started;
};

static uint64_t first_ts(const struct feed *lane)
{
	return lane->batch.records.items[0].ts;
}

static bool comes_first(const struct feed *a, const struct feed *b)
{
	return first_ts(a) != first_ts(b) ? first_ts(a) < first_ts(b) : a < b;
}

static void sift_down(struct dat_source *dat, size_t at)
{
	struct feed **heap = dat->ready.items, *moving = heap[at];

	for (size_t child; (child = 2 * at + 1) < dat->ready.count; at = child) {
		child += child + 1 < dat->ready.count && comes_first(heap[child + 1], heap[child]);
		if (!comes_first(heap[child], moving))
			break;
		heap[at] = heap[child];
	}
	heap[at] = moving;
}

static uint64_t memory_of(const struct batch *batch)
{
	return batch->storage.size + (uint64_t)batch->records.count * sizeof(struct record);
}

static void decode_ahead(struct job *job)
{
	struct feed *feed = container_of(job, struct feed, job);
	struct dat_source *dat = feed->dat;

	dat_lane_advance(&feed->lane, MIN(READ_BUDGET / dat->lanes.count, LARGEST_READ),
			 &dat->scratch);
	feed->failure = dat->index.file.failure;
}

static void take_decoded(struct dat_source *dat, struct feed *feed)
{
	struct dat_lane *lane = &feed->lane;
	struct batch spare = feed->batch;

	feed->batch = lane->batch;
	lane->batch = spare;
	array_each (fault, &lane->faults)
		source_fault(&dat->source, "%s", *fault);
	strings_free(&lane->faults);
	dat->source.position =
		MIN(dat->source.position + (lane->at - feed->position), dat->source.size);
	feed->position = lane->at;
	dat->held += memory_of(&feed->batch);
}

static int advance(struct dat_source *dat, struct feed *feed, struct error *err)
{
	crew_await(dat->crew, &feed->job);
	take_decoded(dat, feed);

	int failure = feed->failure;

	if (!feed->batch.records.count) {
		batch_free(&feed->batch);
		batch_free(&feed->lane.batch);
	} else if (dat->held <= MAX_HELD) {
		crew_add(dat->crew, &feed->job);
	}
	errno = failure;
	if (errno)
		return fail_errno(err, "cannot read this trace.dat");
	if (dat->held > MAX_HELD)
		return fail(err,
			    "one chunk of each CPU unpacks to more than the limit of %s in all\n"
			    "Convert it: trace-cmd convert --compression none -i OLD -o NEW",
			    show_size(MAX_HELD).text);
	return 0;
}

static int start(struct dat_source *dat, struct error *err)
{
	dat->ready.count = 0;
	dat->held = dat->horizon = 0;
	array_each (feed, &dat->lanes)
		crew_await(dat->crew, &feed->job);
	array_each (feed, &dat->lanes) {
		dat_lane_start(&feed->lane, &dat->index,
			       &dat->index.extents.items[feed - dat->lanes.items]);
		feed->job.run = decode_ahead;
		feed->dat = dat;
		feed->position = feed->lane.at;
	}
	array_each (feed, &dat->lanes) {
		crew_add(dat->crew, &feed->job);
		if (advance(dat, feed, err))
			return -1;
		if (feed->batch.records.count && !array_add(&dat->ready, feed))
			return fail_memory(err);
	}
	for (size_t i = dat->ready.count / 2; i--;)
		sift_down(dat, i);
	dat->started = true;
	return 0;
}

static int dat_next(struct source *source, struct batch *batch, uint64_t *horizon,
		    struct error *err)
{
	struct dat_source *dat = container_of(source, struct dat_source, source);

	if (!dat->started && start(dat, err))
		return -1;
	if (!dat->ready.count)
		return 0;
	struct feed *lane = dat->ready.items[0];
	struct batch spare = *batch;

	*batch = lane->batch;
	lane->batch = spare;
	dat->held -= memory_of(batch);
	if (advance(dat, lane, err))
		return -1;
	if (!lane->batch.records.count)
		dat->ready.items[0] = dat->ready.items[--dat->ready.count];
	else if (first_ts(lane) < dat->horizon)
		source_remark(source, "time goes back on CPU %u, so some events are out of order",
			      batch->cpu);
	if (dat->ready.count) {
		sift_down(dat, 0);
		dat->horizon = MAX(dat->horizon, first_ts(dat->ready.items[0]));
	}
	*horizon = dat->horizon;
	return census_add_batch(&source->census, batch) ? 1 : fail_memory(err);
}

static int dat_rewind(struct source *source, struct error *err)
{
	container_of(source, struct dat_source, source)->started = false;
	return 0;
}

static void dat_free(struct source *source)
{
	struct dat_source *dat = container_of(source, struct dat_source, source);

	crew_free(dat->crew);
	array_each (feed, &dat->lanes) {
		batch_free(&feed->batch);
		batch_free(&feed->lane.batch);
		strings_free(&feed->lane.faults);
	}
	array_free(&dat->lanes);
	array_free(&dat->ready);
	buffer_free(&dat->scratch);
	dat_index_free(&dat->index);
	free(dat);
}

bool is_dat(struct bytes start)
{
	return start.size >= DAT_MAGIC_SIZE && !memcmp(start.data, DAT_MAGIC, DAT_MAGIC_SIZE);
}

struct source *dat_source_open(int fd, uint64_t size, struct error *err)
{
	static const struct source_ops ops = {dat_next, dat_rewind, dat_free};
	struct dat_source *dat = calloc(1, sizeof(*dat));

	if (!dat) {
		fail_memory(err);
		return NULL;
	}
	source_init(&dat->source, &ops);

	AUTO(source_close) struct source *source = &dat->source;

	source->size = size;
	source->has_all_meta = true;
	if (dat_index_read(&dat->index, source, fd, size, err))
		return NULL;
	dat->crew = crew_new(1);
	if (!dat->crew ||
	    (dat->index.extents.count && !array_at(&dat->lanes, dat->index.extents.count - 1))) {
		fail_memory(err);
		return NULL;
	}
	source->fd = fd;
	return take(source);
}
