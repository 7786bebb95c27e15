#include "file/perf/order.h"

#include "base/sift.h"

#define CHUNK_SIZE (512U << 10)
#define MOST_HELD (3ULL << 30)
#define NEVER UINT64_MAX

/* A record follows it, padded to 8 bytes. */
struct entry {
	_Alignas(8) struct perf_origin origin;
	uint32_t size;
};

struct chunk {
	struct buffer entries;
	size_t users;
	struct chunk *next; /* among the spare ones */
};

/* Reads a chunk while the records of earlier ones are consumed. */
struct load {
	struct job job;
	const struct perf_order *order;
	struct perf_part *part;
	struct chunk *chunk;
	bool has_failed;
	struct error err;
};

/* Entries of one chunk whose times do not fall. */
struct perf_run {
	uint64_t ts, sequence;
	struct chunk *chunk;
	size_t at, end;
};

static bool is_ordered(struct bytes record, const struct perf_origin *origin)
{
	switch (perf_record_type(record)) {
	case PERF_RECORD_SAMPLE:
		return origin->event &&
		       (origin->ts || !(origin->event->attr.sample_type & PERF_SAMPLE_TIME));
	case PERF_RECORD_LOST_SAMPLES: /* without a time, it is perf's sum */
		return origin->ts;
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
	case PERF_RECORD_COMM:
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
	case PERF_RECORD_LOST:
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
	case PERF_RECORD_KSYMBOL:
		return origin->event;
	default:
		return false;
	}
}

/* Both readings cut a file into the same chunks. Returns 1, 0 after the last, or -1. */
static int read_chunk(const struct perf_order *order, struct perf_part *part, perf_surveyor *see,
		      void *context, uint64_t *earliest, struct error *err)
{
	struct bytes record;

	*earliest = NEVER;
	for (size_t size = 0; size < CHUNK_SIZE; size += part->input.stated_size) {
		int got = perf_input_next(&part->input, &record, err);
		struct perf_origin origin = {.cpu = PERF_NO_CPU};

		if (got <= 0)
			return got;
		if (perf_record_type(record) < PERF_ATTR)
			origin = perf_origin_of(order->header, record);
		if (is_ordered(record, &origin))
			*earliest = MIN(*earliest, origin.ts);
		if (see(context, &part->input, record, &origin, err))
			return -1;
	}
	return 1;
}

int perf_order_survey(struct perf_order *order, perf_surveyor *see, void *context,
		      struct error *err)
{
	array_each (part, &order->parts) {
		perf_input_rewind(&part->input, true);
		for (int got = 1; got;) {
			uint64_t earliest;

			if ((got = read_chunk(order, part, see, context, &earliest, err)) < 0)
				return -1;
			if (!array_add(&part->earliest, earliest))
				return fail_memory(err);
		}
		uint64_t *earliest = part->earliest.items;

		for (size_t i = part->earliest.count - 1; i; i--)
			earliest[i - 1] = MIN(earliest[i - 1], earliest[i]);
	}
	return 0;
}

static bool is_before(const struct perf_run *a, const struct perf_run *b)
{
	return a->ts != b->ts ? a->ts < b->ts : a->sequence < b->sequence;
}

static bool add_run(struct perf_order *order, struct perf_run run)
{
	if (!array_add(&order->runs, run))
		return false;
	sift_up(&order->runs, order->runs.count - 1, is_before);
	run.chunk->users++;
	return true;
}

static void release(struct perf_order *order, struct chunk *chunk)
{
	if (--chunk->users)
		return;
	order->held -= chunk->entries.size;
	chunk->entries.size = 0;
	chunk->next = order->spare;
	order->spare = chunk;
}

static const struct entry *entry_at(const struct chunk *chunk, size_t at)
{
	return (const void *)(chunk->entries.data + at);
}

static size_t size_of(const struct entry *entry)
{
	return sizeof(*entry) + roundup(entry->size, 8U);
}

static int keep(void *context, const struct perf_input *input, struct bytes record,
		const struct perf_origin *origin, struct error *err)
{
	struct entry entry = {*origin, record.size};

	if (!is_ordered(record, origin))
		return 0;
	char *room = buffer_extend(context, size_of(&entry));

	if (!room)
		return fail_memory(err);
	memcpy(room, &entry, sizeof(entry));
	memcpy(room + sizeof(entry), record.data, record.size);
	return 0;
}

static bool split_into_runs(struct perf_order *order, struct chunk *chunk)
{
	for (size_t at = 0; at < chunk->entries.size;) {
		uint64_t ts = entry_at(chunk, at)->origin.ts;
		struct perf_run run = {ts, order->sequence++, chunk, at};

		for (; at < chunk->entries.size && entry_at(chunk, at)->origin.ts >= ts;
		     at += size_of(entry_at(chunk, at)))
			ts = entry_at(chunk, at)->origin.ts;
		run.end = at;
		if (!add_run(order, run))
			return false;
	}
	return true;
}

static void run_load(struct job *job)
{
	struct load *load = container_of(job, struct load, job);
	uint64_t earliest;

	load->has_failed = read_chunk(load->order, load->part, keep, &load->chunk->entries,
				      &earliest, &load->err) < 0;
}

static struct chunk *obtain_chunk(struct perf_order *order)
{
	struct chunk *chunk = order->spare ?: calloc(1, sizeof(*chunk));

	if (!chunk)
		return NULL;
	order->spare = take(chunk->next);
	chunk->users = 1;
	buffer_reserve(&chunk->entries, CHUNK_SIZE + UINT16_MAX);
	return chunk;
}

static int take_load(struct perf_order *order, const struct load *load, struct error *err)
{
	if (load->has_failed) {
		*err = load->err;
		return -1;
	}
	if (!split_into_runs(order, load->chunk))
		return fail_memory(err);
	if (order->held <= MOST_HELD)
		return 0;
	return fail(err,
		    "putting its records in order of time takes more than the limit of %s\n"
		    "Read its text: perf script -i FILE | ktr report -",
		    show_size(MOST_HELD).text);
}

static int pass_up_to(struct perf_order *order, uint64_t horizon, perf_consumer *consume,
		      void *context, struct error *err)
{
	while (order->runs.count && order->runs.items[0].ts <= horizon) {
		struct perf_run *run = order->runs.items;
		const struct entry *entry = entry_at(run->chunk, run->at);

		if (consume(context, (struct bytes){(const char *)(entry + 1), entry->size},
			    &entry->origin, err))
			return -1;
		run->at += size_of(entry);
		if (run->at < run->end) {
			run->ts = entry_at(run->chunk, run->at)->origin.ts;
		} else {
			release(order, run->chunk);
			*run = order->runs.items[--order->runs.count];
		}
		sift_down(&order->runs, 0, is_before);
	}
	return 0;
}

static uint64_t horizon_of(const struct perf_part *part)
{
	return part->chunks_read < part->earliest.count ? part->earliest.items[part->chunks_read]
							: NEVER;
}

int perf_order_read(struct perf_order *order, struct pool *pool, perf_consumer *consume,
		    void *context, struct error *err)
{
	array_each (part, &order->parts)
		perf_input_rewind(&part->input, false);
	for (;;) {
		struct perf_part *oldest = order->parts.items;

		array_each (part, &order->parts)
			oldest = horizon_of(part) < horizon_of(oldest) ? part : oldest;
		uint64_t horizon = horizon_of(oldest);

		if (horizon == NEVER)
			return pass_up_to(order, horizon, consume, context, err);
		struct load load = {{run_load}, order, oldest, obtain_chunk(order)};

		if (!load.chunk)
			return fail_memory(err);
		oldest->chunks_read++;
		pool_add(pool, &load.job);

		int result = pass_up_to(order, horizon, consume, context, err);

		pool_help_until(pool, &load.job);
		order->held += load.chunk->entries.size;
		result = result ?: take_load(order, &load, err);
		release(order, load.chunk);
		if (result)
			return -1;
	}
}

void perf_order_free(struct perf_order *order)
{
	array_each (run, &order->runs)
		release(order, run->chunk);
	array_free(&order->runs);
	for (struct chunk *chunk; (chunk = order->spare); free(chunk)) {
		order->spare = chunk->next;
		buffer_free(&chunk->entries);
	}
	array_each (part, &order->parts) {
		/* The first is the caller's. */
		if (part > order->parts.items)
			close(part->input.fd);
		perf_input_free(&part->input);
		array_free(&part->earliest);
	}
	array_free(&order->parts);
}
