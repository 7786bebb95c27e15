#include "capture/ring/lane.h"

#include <fcntl.h>
#include <sys/uio.h>

/* What one system call reads, which is to stay in the CPU's cache until it has been decoded. */
#define RUN_BYTES (64U << 10)
#define MOST_PAGES_A_RUN 16

int lane_open(struct lane *lane, bool snapshot, struct error *err)
{
	const char *file = snapshot ? "snapshot_raw" : "trace_pipe_raw";

	lane->fd = tracedir_open_file(lane->dir, TEXT("per_cpu/cpu%u/%s", lane->cpu, file),
				      O_RDONLY | O_NONBLOCK, err);
	return lane->fd < 0 ? -1 : 0;
}

int lane_resume(struct lane *lane, struct error *err)
{
	struct ring_stats stats;

	if (ring_read_stats(lane->dir, lane->cpu, &stats, err))
		return -1;
	lane->missed = lane->totals.overrun = stats.read ? stats.read + stats.overrun : 0;
	return 0;
}

void lane_close(struct lane *lane)
{
	close_at(&lane->fd);
	lane->fd = -1;
}

uint64_t count_loss(struct batch *batch, size_t index, uint64_t unmarked)
{
	struct record *loss = &batch->records.items[index];

	loss->lost = loss->lost ? MIN(loss->lost, unmarked) : unmarked;
	if (loss->lost)
		return loss->lost;
	/* The counter was read too late for the hole before, and took in this one: share it out. */
	uint64_t page_events = batch->records.count - index - 1;

	for (size_t i = index; i--;) {
		struct record *earlier = &batch->records.items[i];

		if (earlier->kind == RECORD_LOSS && earlier->lost > 1) {
			loss->lost = MIN(MAX(page_events, 1), earlier->lost - 1);
			earlier->lost -= loss->lost;
			break;
		}
	}
	return 0;
}

/* A full page has no room for the number of events lost before it, so ask the counters. */
static int complete_loss(struct lane *lane, struct batch *batch, size_t index, struct error *err)
{
	struct record *loss = &batch->records.items[index];
	struct ring_stats stats;

	if (ring_read_stats(lane->dir, lane->cpu, &stats, err))
		return -1;
	loss->ts = MAX(loss->ts, lane->drained_to);
	if (index + 1 < batch->records.count)
		loss->ts = MIN(loss->ts, loss[1].ts);
	uint64_t unmarked = stats.overrun - MIN(stats.overrun, lane->totals.overrun);

	lane->totals.overrun += count_loss(batch, index, unmarked);
	return 0;
}

/* Returns 1 if events were lost before the page, else 0, or -1. */
static int add_page(struct lane *lane, struct batch *batch, const char *page, struct error *err)
{
	size_t first = batch->records.count;
	enum page_result result = page_decode(&lane->layout, page, &lane->last_ts, batch);

	if (result == PAGE_NO_MEMORY)
		return fail_memory(err);
	bool follows_loss =
		first < batch->records.count && batch->records.items[first].kind == RECORD_LOSS;

	lane->totals.events += batch->records.count - first - follows_loss;
	if (follows_loss && complete_loss(lane, batch, first, err))
		return -1;
	if (result == PAGE_MALFORMED) {
		struct record hole = {.ts = MAX(lane->last_ts, lane->drained_to),
				      .kind = RECORD_LOSS};

		lane->totals.bad_pages++;
		if (!array_add(&batch->records, hole))
			return fail_memory(err);
	}
	return follows_loss;
}

/* How far the reading of a batch has come. */
struct progress {
	char *room;      /* where no record points yet */
	size_t bytes;    /* of the pages, as far as they are filled */
	int short_pages; /* less than half full */
	bool after_loss;
};

/* The kernel gives a page for each part of the vector. Returns how many, or -1. */
static ssize_t read_pages(struct lane *lane, char *pages, size_t count, struct error *err)
{
	struct iovec parts[MOST_PAGES_A_RUN];
	size_t size = lane->layout.size;

	for (size_t i = 0; i < count; i++)
		parts[i] = (struct iovec){pages + i * size, size};
	ssize_t got = TEMP_FAILURE_RETRY(readv(lane->fd, parts, (int)count));

	lane->is_absent = got < 0 && errno == ENODEV;
	if (got < 0 && errno != EAGAIN && errno != ENODEV)
		return fail_errno(err, "cannot read the buffer of CPU %u", lane->cpu);
	size_t filled = MAX(got, 0), whole = roundup(filled, size);

	memset(pages + filled, 0, whole - filled);
	return (ssize_t)(whole / size);
}

static size_t count_originals(const struct lane *lane, const struct batch *batch)
{
	return (lane->repeats ? &lane->repeats->originals : batch)->records.count;
}

/* A page that holds only repeats is not needed again, and the next run is read over it. */
static int add_pages(struct lane *lane, struct batch *batch, size_t count,
		     struct progress *progress, struct error *err)
{
	size_t size = lane->layout.size;

	for (char *page = progress->room; count--; page += size) {
		size_t first = batch->records.count, originals = count_originals(lane, batch);
		size_t length = page_used(&lane->layout, page);
		int follows_loss = add_page(lane, batch, page, err);

		if (follows_loss < 0)
			return -1;
		if (lane->repeats && !repeats_share(lane->repeats, batch, first))
			return fail_memory(err);
		if (count_originals(lane, batch) > originals)
			progress->room = page + roundup(length, 8);
		progress->bytes += length;
		progress->short_pages += length < size / 2;
		progress->after_loss = follows_loss;
	}
	return 0;
}

enum lane_state lane_read(struct lane *lane, struct batch *batch, size_t limit, uint64_t until,
			  struct error *err)
{
	size_t size = lane->layout.size, spare = MAX(size, limit / 8);
	size_t run = MIN(MAX(MIN(RUN_BYTES, limit) / size, 1), MOST_PAGES_A_RUN);

	batch_clear(batch);
	batch->buffer = lane->buffer;
	batch->cpu = lane->cpu;
	if (lane->repeats)
		repeats_clear(lane->repeats);
	/* Records point into the pages, which therefore must not move. */
	char *pages = buffer_reserve(&batch->storage, limit + spare + run * size);
	struct progress progress = {pages};

	if (!pages ||
	    (lane->missed && !array_add(&batch->records, (struct record){.lost = lane->missed,
									 .kind = RECORD_LOSS})))
		return fail_memory(err);
	lane->missed = 0;
	/* Holes come in runs, which count_loss() wants to find in one batch, and page by page. */
	while (MAX(progress.bytes, (size_t)(progress.room - pages)) <
	       limit + (progress.after_loss ? spare : 0)) {
		bool is_wary = progress.after_loss || !progress.bytes;
		ssize_t count = read_pages(lane, progress.room, is_wary ? 1 : run, err);

		if (count <= 0)
			return count ? LANE_FAILED : LANE_EMPTY;
		if (add_pages(lane, batch, count, &progress, err))
			return LANE_FAILED;
		/* One short page may be just the rest of a page that was read in part. */
		if (until ? lane->last_ts >= until : progress.short_pages > 1)
			return LANE_CAUGHT_UP;
	}
	return LANE_HAS_MORE;
}
