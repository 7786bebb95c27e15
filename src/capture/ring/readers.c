#include "capture/ring/readers.h"

#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>

#include "base/io.h"
#include "capture/host.h"
#include "capture/idler.h"
#include "capture/ring/break_marks.h"
#include "capture/ring/syscall_buffers.h"

/* Before about 6.1, poll() reports a lane at its first event. Let more gather. */
#define FEW_RECORDS 32
#define GATHER_MS 5
/* Reading is idle work while lanes fill up less often than this, and have room for a delay. */
#define CALM_NS (100 * NS_PER_MS)
#define ROOMY_BYTES (4U << 20)

struct shared_lane {
	struct lane lane;
	uint64_t size;                /* of the kernel's buffer, in bytes */
	uint64_t events_counted;      /* when its counters were last read */
	struct lane_totals published; /* under the lock */
};

struct reader {
	struct readers *pool;
	const struct cpu_group *group;
	pthread_t thread;
	struct idler *idler;
	bool is_running;
	int bell; /* an eventfd */
	ARRAY(struct shared_lane) lanes;
	struct pollfd *waits; /* the bell, then the lanes */
	struct batch batch;
	struct repeats repeats;
	uint64_t round;     /* the last one done; under the lock */
	uint64_t filled_at; /* when it last read a lane that had filled up */
};

struct orders {
	struct sink *sink;
	uint64_t round, until;
	bool quit;
};

struct readers {
	struct mentions *mentions;
	struct eraser *eraser;
	struct break_marks break_marks;
	const struct placement *placement;
	struct reader *readers;
	size_t count, running;
	int alarm;

	pthread_mutex_t lock;
	pthread_cond_t progress;
	struct orders orders;
	size_t undone; /* readers that have yet to do the round */
	bool has_failed;
	struct error failure;
};

static int deliver(struct reader *reader, struct shared_lane *shared, struct sink *sink,
		   struct error *err)
{
	struct readers *pool = reader->pool;
	CLEANUP(buffer_free) struct buffer marks = {0};

	if (reader->batch.records.count) {
		const struct batch *originals = &reader->repeats.originals;
		bool has_break = break_marks_are_in(&pool->break_marks, originals);

		eraser_apply(pool->eraser, &reader->batch);
		if ((has_break &&
		     !break_marks_restore(&pool->break_marks, &reader->batch, &marks)) ||
		    !mentions_scan(pool->mentions, has_break ? &reader->batch : originals))
			return fail_memory(err);
		if (sink_batch(sink, &reader->batch, err))
			return -1;
	}
	pthread_mutex_lock(&pool->lock);
	shared->published = shared->lane.totals;
	pthread_mutex_unlock(&pool->lock);
	return 0;
}

static int read_counters(struct shared_lane *shared, struct sink *sink, struct error *err)
{
	struct lane *lane = &shared->lane;
	struct ring_stats stats;

	if (shared->events_counted == lane->totals.events)
		return 0;
	if (ring_read_stats(lane->dir, lane->cpu, &stats, err))
		return -1;
	shared->events_counted = lane->totals.events;
	lane->totals.dropped = stats.dropped;
	sink->hurry = stats.entries && stats.bytes > shared->size / 2;
	return 0;
}

static enum lane_state move_batch(struct reader *reader, struct shared_lane *shared,
				  struct sink *sink, uint64_t until, struct error *err)
{
	enum lane_state state =
		lane_read(&shared->lane, &reader->batch, SINK_BATCH_BYTES, until, err);

	if (state == LANE_FAILED || read_counters(shared, sink, err) ||
	    deliver(reader, shared, sink, err))
		return LANE_FAILED;
	return state;
}

/* A batch from each lane in turn, so that a busy one does not starve the others. */
static int drain(struct reader *reader, const struct orders *orders, struct error *err)
{
	for (bool first = true, more = true; more; first = false) {
		more = false;
		array_each (shared, &reader->lanes) {
			if (!first && shared->lane.drained_to >= orders->until)
				continue;
			enum lane_state state =
				move_batch(reader, shared, orders->sink, orders->until, err);

			if (state == LANE_FAILED)
				return -1;
			if (state == LANE_HAS_MORE)
				more = true;
			else
				shared->lane.drained_to = orders->until;
		}
	}
	return 0;
}

/* A batch of one lane, or with none a whole round. */
struct chore {
	struct reader *reader;
	struct shared_lane *lane;
	const struct orders *orders;
	struct error *err;
	bool has_failed;
};

static void run_chore(void *context)
{
	struct chore *chore = context;

	chore->has_failed = chore->lane
				    ? move_batch(chore->reader, chore->lane, chore->orders->sink, 0,
						 chore->err) == LANE_FAILED
				    : drain(chore->reader, chore->orders, chore->err);
}

static int do_chore(struct chore chore, bool can_wait)
{
	struct reader *reader = chore.reader;
	bool is_calm = monotonic_ns() - reader->filled_at >= CALM_NS;

	idler_run(can_wait && is_calm ? reader->idler : NULL, run_chore, &chore);
	return chore.has_failed ? -1 : 0;
}

/* The last round is not idle work, since the end waits for it. */
static int do_round(struct reader *reader, const struct orders *orders, struct error *err)
{
	return do_chore((struct chore){reader, NULL, orders, err}, orders->until != UINT64_MAX);
}

/* Reads the lanes that fill up, until the bell rings. */
static int serve(struct reader *reader, const struct orders *orders, struct error *err)
{
	size_t count = orders->sink ? reader->lanes.count : 0;
	struct pollfd *waits = reader->waits;
	eventfd_t rings;

	for (waits[0] = (struct pollfd){reader->bell, POLLIN}; !waits[0].revents;) {
		size_t records = 0;

		for (size_t i = 0; i < count; i++) {
			const struct lane *lane = &reader->lanes.items[i].lane;

			waits[i + 1] = (struct pollfd){lane->is_absent ? -1 : lane->fd, POLLIN};
		}
		if (poll(waits, count + 1, -1) < 0 && errno != EINTR)
			return fail_errno(err, "cannot wait for events");
		for (size_t i = 0; i < count; i++) {
			struct shared_lane *lane = &reader->lanes.items[i];

			if (!waits[i + 1].revents)
				continue;
			if (do_chore((struct chore){reader, lane, orders, err},
				     lane->size >= ROOMY_BYTES))
				return -1;
			records += reader->batch.records.count;
		}
		if (records)
			reader->filled_at = monotonic_ns();
		if (records < FEW_RECORDS && !waits[0].revents)
			poll(waits, 1, GATHER_MS);
	}
	eventfd_read(reader->bell, &rings);
	return 0;
}

static struct orders report_and_ask(struct reader *reader, uint64_t round_done)
{
	struct readers *pool = reader->pool;

	pthread_mutex_lock(&pool->lock);
	struct orders orders = pool->orders;

	if (reader->round < round_done && !--pool->undone)
		pthread_cond_signal(&pool->progress);
	reader->round = round_done;
	pthread_mutex_unlock(&pool->lock);
	return orders;
}

static void report_failure(struct readers *pool, const struct error *err)
{
	pthread_mutex_lock(&pool->lock);
	if (!pool->has_failed)
		pool->failure = *err;
	pool->has_failed = true;
	pthread_cond_broadcast(&pool->progress);
	pthread_mutex_unlock(&pool->lock);
	eventfd_write(pool->alarm, 1);
}

static void *run_reader(void *argument)
{
	struct reader *reader = argument;
	struct error err;

	pthread_setname_np(pthread_self(), "ktr-reader");
	take_place(reader->pool->placement, 0, reader->group, URGENCY_READER);
	for (uint64_t done = 0;;) {
		struct orders orders = report_and_ask(reader, done);

		if (orders.quit)
			return NULL;
		if (orders.round > done ? do_round(reader, &orders, &err)
					: serve(reader, &orders, &err))
			break;
		done = orders.round;
	}
	report_failure(reader->pool, &err);
	return NULL;
}

static int open_lanes(struct readers *pool, const struct reader_input *input, uint32_t buffer,
		      struct error *err)
{
	CLEANUP(ids_free) struct ids cpus = {0};
	struct shared_lane shared = {.lane = {.dir = input->dir, .buffer = buffer, .fd = -1}};
	struct error ignored;

	if (ring_list_cpus(input->dir, &cpus, err) ||
	    ring_read_layout(input->dir, &shared.lane.layout, err))
		return -1;
	if (tracedir_read_number(input->dir, "buffer_size_kb", &shared.size, &ignored))
		shared.size = UINT32_MAX; /* the CPUs' sizes differ */
	shared.size *= 1024;
	array_each (cpu, &cpus) {
		struct reader *reader =
			&pool->readers[cpu_group_of(&pool->placement->readers, *cpu)];

		if (input->cpus.count && !ids_contain(&input->cpus, *cpu))
			continue;
		shared.lane.cpu = *cpu;
		shared.lane.repeats = &reader->repeats;
		if (!array_add(&reader->lanes, shared))
			return fail_memory(err);
		struct lane *lane = &reader->lanes.items[reader->lanes.count - 1].lane;

		if (lane_open(lane, input->snapshot, err) ||
		    (input->resumes && lane_resume(lane, err)))
			return -1;
	}
	return 0;
}

static int start_thread(struct readers *pool, struct reader *reader, struct error *err)
{
	if (!reader->lanes.count)
		return 0;
	reader->pool = pool;
	reader->group = &pool->placement->readers.items[reader - pool->readers];
	reader->idler = idler_open(pool->placement, reader->group);
	reader->waits = calloc(reader->lanes.count + 1, sizeof(*reader->waits));
	reader->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (reader->waits && reader->bell >= 0) {
		errno = pthread_create(&reader->thread, NULL, run_reader, reader);
		reader->is_running = !errno;
		pool->running += reader->is_running;
	}
	return reader->is_running ? 0 : fail_errno(err, "cannot start a reader thread");
}

struct readers *readers_open(const struct reader_input *inputs, size_t count,
			     const struct meta *meta, struct mentions *mentions,
			     const struct placement *placement, struct error *err)
{
	struct readers *pool = calloc(1, sizeof(*pool));

	if (!pool || !(pool->readers = calloc(placement->readers.count, sizeof(*pool->readers)))) {
		free(pool);
		fail_memory(err);
		return NULL;
	}
	pthread_mutex_init(&pool->lock, NULL);
	pthread_cond_init(&pool->progress, NULL);
	pool->mentions = mentions;
	pool->eraser = eraser_new(meta);
	pool->break_marks = break_marks_of(meta);
	pool->placement = placement;
	pool->count = placement->readers.count;
	for (size_t i = 0; i < pool->count; i++)
		pool->readers[i].bell = -1;
	pool->alarm = eventfd(0, EFD_CLOEXEC);
	allow_many_files();

	int status =
		pool->alarm < 0 || !pool->eraser ? fail_errno(err, "cannot start the readers") : 0;

	for (size_t i = 0; !status && i < count; i++)
		status = open_lanes(pool, &inputs[i], i, err);
	for (size_t i = 0; !status && i < pool->count; i++)
		status = start_thread(pool, &pool->readers[i], err);
	if (!status)
		return pool;
	readers_close(pool);
	return NULL;
}

static void ring_bells(struct readers *pool)
{
	for (size_t i = 0; i < pool->count; i++)
		if (pool->readers[i].is_running)
			eventfd_write(pool->readers[i].bell, 1);
}

void readers_start(struct readers *pool, struct sink *sink)
{
	pthread_mutex_lock(&pool->lock);
	pool->orders.sink = sink;
	pthread_mutex_unlock(&pool->lock);
	ring_bells(pool);
}

int readers_drain(struct readers *pool, uint64_t until, struct error *err)
{
	pthread_mutex_lock(&pool->lock);
	pool->orders.round++;
	pool->orders.until = MAX(until, 1);
	pool->undone = pool->running;
	pthread_mutex_unlock(&pool->lock);
	ring_bells(pool);
	pthread_mutex_lock(&pool->lock);
	while (!pool->has_failed && pool->undone)
		pthread_cond_wait(&pool->progress, &pool->lock);
	bool has_failed = pool->has_failed;

	if (has_failed)
		*err = pool->failure;
	pthread_mutex_unlock(&pool->lock);
	return has_failed ? -1 : 0;
}

int readers_alarm(const struct readers *pool)
{
	return pool->alarm;
}

bool readers_count(struct readers *pool, struct lane_totals *sum, struct meta *news)
{
	bool ok = true;

	*sum = (struct lane_totals){0};
	pthread_mutex_lock(&pool->lock);
	for (size_t i = 0; i < pool->count; i++) {
		array_each (shared, &pool->readers[i].lanes) {
			const struct lane_totals *totals = &shared->published;
			struct lane_stats stats = {totals->overrun, totals->dropped};

			sum->events += totals->events;
			sum->overrun += totals->overrun;
			sum->dropped += totals->dropped;
			sum->bad_pages += totals->bad_pages;
			if (stats.overrun || stats.dropped)
				ok &= meta_set_lane_stats(news, shared->lane.buffer,
							  shared->lane.cpu, stats);
		}
	}
	pthread_mutex_unlock(&pool->lock);
	return ok;
}

void readers_close(struct readers *pool)
{
	if (!pool)
		return;
	pthread_mutex_lock(&pool->lock);
	pool->orders.quit = true;
	pthread_mutex_unlock(&pool->lock);
	ring_bells(pool);
	for (struct reader *reader = pool->readers; reader < pool->readers + pool->count;
	     reader++) {
		if (reader->is_running)
			pthread_join(reader->thread, NULL);
		idler_close(reader->idler);
		array_each (shared, &reader->lanes)
			lane_close(&shared->lane);
		array_free(&reader->lanes);
		batch_free(&reader->batch);
		repeats_free(&reader->repeats);
		close_at(&reader->bell);
		free(reader->waits);
	}
	close_at(&pool->alarm);
	eraser_free(pool->eraser);
	pthread_cond_destroy(&pool->progress);
	pthread_mutex_destroy(&pool->lock);
	free(pool->readers);
	free(pool);
}
