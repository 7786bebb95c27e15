/* A trace.dat as a source. Each lane keeps one batch ready, and the earliest is handed out.
 * A second thread decodes, counts and sifts the batch after it; that thread alone uses the file by
 * then. */
#include "base/pool.h"
#include "base/sift.h"
#include "file/dat/lane.h"
#include "file/readers.h"

/* Pages are read in pieces that share this much memory, within these bounds. */
#define READ_BUDGET (8U << 20)
#define LARGEST_READ (512U << 10)
/* The writer chose the size of chunks, so all that we can do about those is refuse. */
#define MAX_HELD (1U << 30)

/* What a batch was like before the unwanted records were taken out. */
struct outline {
	bool exists;
	uint64_t first_ts;
	uint64_t memory;
	struct lane_census census;
};

struct feed {
	struct job job; /* fills the lane's batch */
	struct dat_source *dat;
	struct source_wants wants; /* as they were when the job was added */
	struct dat_lane lane;
	struct outline decoded;
	bool follows_hole;
	int failure;
	uint64_t position;  /* the lane's, as last counted */
	struct batch batch; /* ready */
	struct outline ready;
};

struct dat_source {
	struct source source;
	struct dat_index index;
	ARRAY(struct feed) lanes;
	ARRAY(struct feed *) ready; /* a heap, by the time of the first record */
	struct pool *pool;
	struct buffer scratch;
	uint64_t *by_kind; /* RECORD_KINDS counts, which the jobs keep until the end */
	uint64_t held;     /* bytes in the batches that are ready */
	uint64_t horizon;
	bool started;
};

static uint64_t first_ts(const struct feed *lane)
{
	return lane->ready.first_ts;
}

static bool comes_first(struct feed *const *a, struct feed *const *b)
{
	return first_ts(*a) != first_ts(*b) ? first_ts(*a) < first_ts(*b) : *a < *b;
}

static void count_kinds(uint64_t *by_kind, const struct batch *batch)
{
	const struct record *records = batch->records.items;

	for (size_t i = 0, count = batch->records.count; i < count; i++)
		by_kind[records[i].kind]++;
}

/* A hole ends with the next record, whatever its kind. */
static void drop_unwanted(struct feed *feed)
{
	const struct source_wants wants = feed->wants;
	struct record *records = feed->lane.batch.records.items, *kept = records;
	bool follows_hole = feed->follows_hole;

	for (size_t i = 0, count = feed->lane.batch.records.count; i < count; i++) {
		unsigned reasons = records[i].ts < wants.from ? ~WANTED_IN_WINDOW : ~0;
		bool is_hole = !record_is_event(&records[i]);

		if (is_hole || follows_hole ||
		    (wants.kinds[records[i].kind] & reasons && records[i].ts <= wants.to))
			*kept++ = records[i];
		follows_hole = is_hole;
	}
	feed->lane.batch.records.count = kept - records;
}

static void decode_ahead(struct job *job)
{
	struct feed *feed = container_of(job, struct feed, job);
	struct dat_source *dat = feed->dat;
	struct batch *batch = &feed->lane.batch;

	dat_lane_advance(&feed->lane, MIN(READ_BUDGET / dat->lanes.count, LARGEST_READ),
			 &dat->scratch);
	feed->failure = dat->index.file.failure;
	feed->decoded = (struct outline){0};
	if (!batch->records.count)
		return;
	bool ends_in_hole = !record_is_event(&batch->records.items[batch->records.count - 1]);

	feed->decoded = (struct outline){true, batch->records.items[0].ts,
					 batch->storage.size + (uint64_t)batch->records.count *
								       sizeof(struct record),
					 census_of_batch(batch)};
	count_kinds(dat->by_kind, batch);
	if (feed->wants.kinds)
		drop_unwanted(feed);
	feed->follows_hole = ends_in_hole;
}

static void start_decoding(struct dat_source *dat, struct feed *feed)
{
	feed->wants = dat->source.wants;
	pool_add(dat->pool, &feed->job);
}

static void dat_halt(struct source *source)
{
	struct dat_source *dat = container_of(source, struct dat_source, source);

	array_each (feed, &dat->lanes)
		pool_await(dat->pool, &feed->job);
}

static void take_decoded(struct dat_source *dat, struct feed *feed)
{
	struct dat_lane *lane = &feed->lane;
	struct batch spare = feed->batch;

	feed->batch = lane->batch;
	lane->batch = spare;
	feed->ready = feed->decoded;
	array_each (fault, &lane->faults)
		source_fault(&dat->source, "%s", *fault);
	strings_free(&lane->faults);
	dat->source.position =
		MIN(dat->source.position + (lane->at - feed->position), dat->source.size);
	feed->position = lane->at;
	dat->held += feed->ready.memory;
}

static int advance(struct dat_source *dat, struct feed *feed, struct error *err)
{
	pool_await(dat->pool, &feed->job);
	take_decoded(dat, feed);

	int failure = feed->failure;

	if (!feed->ready.exists) {
		batch_free(&feed->batch);
		batch_free(&feed->lane.batch);
	} else if (dat->held <= MAX_HELD) {
		start_decoding(dat, feed);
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
	dat_halt(&dat->source);
	free(dat->by_kind);
	if (!(dat->by_kind = calloc(RECORD_KINDS, sizeof(*dat->by_kind))))
		return fail_memory(err);
	array_each (feed, &dat->lanes) {
		dat_lane_start(&feed->lane, &dat->index,
			       &dat->index.extents.items[feed - dat->lanes.items]);
		feed->job.run = decode_ahead;
		feed->dat = dat;
		feed->follows_hole = false;
		feed->position = feed->lane.at;
	}
	array_each (feed, &dat->lanes) {
		start_decoding(dat, feed);
		if (advance(dat, feed, err))
			return -1;
		if (feed->ready.exists && !array_add(&dat->ready, feed))
			return fail_memory(err);
	}
	for (size_t i = dat->ready.count / 2; i--;)
		sift_down(&dat->ready, i, comes_first);
	dat->started = true;
	return 0;
}

static int finish_census(struct dat_source *dat, struct error *err)
{
	AUTO(free) uint64_t *by_kind = take(dat->by_kind);

	for (uint32_t kind = 0; by_kind && kind < RECORD_LOSS; kind++)
		if (by_kind[kind] && !census_add_kind(&dat->source.census, kind, by_kind[kind]))
			return fail_memory(err);
	return 0;
}

static int dat_next(struct source *source, struct batch *batch, uint64_t *horizon,
		    struct error *err)
{
	struct dat_source *dat = container_of(source, struct dat_source, source);

	if (!dat->started && start(dat, err))
		return -1;
	if (!dat->ready.count)
		return finish_census(dat, err);
	struct feed *lane = dat->ready.items[0];
	struct batch spare = *batch;

	*batch = lane->batch;
	lane->batch = spare;
	dat->held -= lane->ready.memory;
	if (!census_add_lane(&source->census, batch->buffer, batch->cpu, &lane->ready.census))
		return fail_memory(err);
	if (advance(dat, lane, err))
		return -1;
	if (!lane->ready.exists)
		dat->ready.items[0] = dat->ready.items[--dat->ready.count];
	else if (first_ts(lane) < dat->horizon)
		source_remark(source, "time goes back on CPU %u, so some events are out of order",
			      batch->cpu);
	if (dat->ready.count) {
		sift_down(&dat->ready, 0, comes_first);
		dat->horizon = MAX(dat->horizon, first_ts(dat->ready.items[0]));
	}
	*horizon = dat->horizon;
	return 1;
}

static int dat_rewind(struct source *source, struct error *err)
{
	struct dat_source *dat = container_of(source, struct dat_source, source);

	dat_halt(source);
	pool_rest(dat->pool);
	dat->started = false;
	return 0;
}

static void dat_free(struct source *source)
{
	struct dat_source *dat = container_of(source, struct dat_source, source);

	pool_free(dat->pool);
	array_each (feed, &dat->lanes) {
		batch_free(&feed->batch);
		batch_free(&feed->lane.batch);
		strings_free(&feed->lane.faults);
	}
	array_free(&dat->lanes);
	array_free(&dat->ready);
	buffer_free(&dat->scratch);
	free(dat->by_kind);
	dat_index_free(&dat->index);
	free(dat);
}

bool is_dat(struct bytes start)
{
	return start.size >= DAT_MAGIC_SIZE && !memcmp(start.data, DAT_MAGIC, DAT_MAGIC_SIZE);
}

struct source *dat_source_open(int fd, uint64_t size, struct error *err)
{
	static const struct source_ops ops = {dat_next, dat_rewind, dat_free, dat_halt};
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
	dat->pool = pool_new(1);
	if (!dat->pool ||
	    (dat->index.extents.count && !array_at(&dat->lanes, dat->index.extents.count - 1))) {
		fail_memory(err);
		return NULL;
	}
	source->fd = fd;
	return take(source);
}
