/* Block I/O by device and direction, and by the task that asked for it. */
#include <ktr/plugin.h>
#include <string.h>

enum {
	BYTES,
	QUEUED_NS,
	DEPTHS,
	ERRORS,
	BIOS
};

struct device {
	const char *name, *number;
};

struct state {
	struct ktr_run *run;
	struct ktr_tally *known, *devices, *tasks, *queues, *sizes;
	struct ktr_worst *worst;
	uint64_t unpaired, untimed_queueings;
	bool hides_members;
};

static const struct device *device_of(struct state *state, const struct ktr_span *span)
{
	struct ktr_row *row = ktr_tally_row(state->known, span->io->device, NULL, NULL, 0, NULL);

	if (!row->data) {
		struct device *device = row->data = ktr_alloc(state->run, sizeof(*device));

		*device = (struct device){span->name, span->io->device};
	}
	return row->data;
}

static void count(struct ktr_tally *tally, const struct device *device, const struct ktr_span *span)
{
	const struct ktr_io *io = span->io;
	struct ktr_row *row = ktr_tally_span(tally, device, io->direction, span);

	row->sums[BYTES] += io->bytes;
	row->sums[QUEUED_NS] += io->queued_ns;
	row->sums[DEPTHS] += io->depth;
	row->sums[ERRORS] += io->failed;
	row->sums[BIOS] += io->is_bio;
}

/* Memory disks have only bios too, and no members. Without a name, a device may be either. */
static bool hides_members(const struct ktr_span *span)
{
	const struct ktr_io *io = span->io;

	return io->is_bio && !io->reached_member && !io->failed &&
	       (!strcmp(io->direction, "read") || !strcmp(io->direction, "write")) &&
	       (!strncmp(span->name, "dm-", 3) || !strncmp(span->name, "md", 2) ||
		span->name == io->device);
}

static void on_io(void *context, const struct ktr_span *span)
{
	struct state *state = context;
	const struct ktr_io *io = span->io;

	if (!io) {
		state->unpaired++;
		return;
	}
	const struct device *device = device_of(state, span);
	const char **request = ktr_worst_offer(state->worst, span);
	struct ktr_row *queue = ktr_tally_row(state->queues, device, io->direction, NULL, 0, NULL);
	struct ktr_row *size = ktr_tally_row(state->sizes, device, io->direction, NULL, 0, NULL);

	if (request)
		*request = ktr_format(state->run, "%s of %llu bytes at sector %lld", io->direction,
				      (unsigned long long)io->bytes, (long long)io->sector);
	state->hides_members |= hides_members(span);
	count(state->devices, device, span);
	if (!io->is_passed_down)
		count(state->tasks, device, span);
	if (io->has_queued_ns)
		ktr_stats_add(state->run, &queue->stats, io->queued_ns, span->start_ns);
	state->untimed_queueings += !io->has_queued_ns;
	ktr_stats_add(state->run, &size->stats, io->bytes, span->start_ns);
	queue->sums[BIOS] += io->is_bio;
	if (io->depth > queue->sums[DEPTHS])
		queue->sums[DEPTHS] = io->depth;
}

static void start(struct ktr_run *run, void *context)
{
	*(struct state *)context = (struct state){
		.run = run,
		.known = ktr_tally_new(run, NULL, false),
		.devices = ktr_tally_merging(ktr_tally_new(run, NULL, true)),
		.tasks = ktr_tally_new(run, "pid", false),
		.queues = ktr_tally_new(run, NULL, false),
		.sizes = ktr_tally_new(run, NULL, false),
		.worst = ktr_worst_new(run),
	};
	ktr_on_span(run, "io", on_io);
}

static void put_subject(struct ktr_table *table, const struct ktr_row *row)
{
	ktr_put_text(table, ((const struct device *)row->key)->name);
	ktr_put_text(table, row->subkey);
	ktr_put_group(table, row->group);
}

#define SUBJECT_COLUMNS                                              \
	{"name", "DEVICE", KTR_TEXT}, {"direction", "OP", KTR_TEXT}, \
	{                                                            \
		"", NULL, KTR_GROUP                                  \
	}

/* Without these, a request is first seen when it is issued. */
static bool knows_queueing(const struct ktr_run *run)
{
	return ktr_event_count(run, "block:block_rq_insert") ||
	       ktr_event_count(run, "block:block_bio_queue");
}

/* Returns whether any was timed by its bios. */
static bool make_services(struct ktr_run *run, const char *name, const char *title,
			  struct ktr_tally *tally)
{
	static const struct ktr_column columns[] = {
		SUBJECT_COLUMNS,
		{"", "COUNT", KTR_STATS, KTR_SORTS | KTR_WIDE},
		{"bytes", "BYTES", KTR_BYTES},
		{"iops", "IOPS", KTR_REAL},
		{"bytes_per_s", "PER SECOND", KTR_BYTES, KTR_WIDE},
		{"queue_ns", NULL, KTR_DURATION, KTR_HIDDEN},
		{"mean_depth", NULL, KTR_REAL, KTR_HIDDEN},
		{"errors", "ERRORS", KTR_COUNT, KTR_UNLESS_ZERO},
		{"device", NULL, KTR_TEXT, KTR_HIDDEN | KTR_DETAIL},
		{"source", NULL, KTR_TEXT, KTR_HIDDEN},
		{0},
	};
	struct ktr_table *table = ktr_table_new(run, name, title, columns, tally);
	double seconds = (double)ktr_duration(run) / 1e9;
	bool has_bios = false;

	for (const struct ktr_row *row = NULL; (row = ktr_tally_next(tally, row));) {
		double count = (double)ktr_stats_count(row->stats);

		put_subject(table, row);
		ktr_put_stats(table, row->stats);
		ktr_put_number(table, row->sums[BYTES]);
		ktr_put_real_if(table, seconds > 0, count / seconds);
		ktr_put_number_if(table, seconds > 0,
				  seconds > 0 ? (uint64_t)((double)row->sums[BYTES] / seconds) : 0);
		ktr_put_number_if(table, knows_queueing(run) && !row->sums[BIOS],
				  row->sums[QUEUED_NS]);
		ktr_put_real(table, (double)row->sums[DEPTHS] / count);
		ktr_put_number(table, row->sums[ERRORS]);
		ktr_put_text(table, ((const struct device *)row->key)->number);
		ktr_put_text(table, row->sums[BIOS] ? "bios" : "requests");
		has_bios |= row->sums[BIOS] > 0;
	}
	return has_bios;
}

static void make_queues(struct ktr_run *run, struct state *state)
{
	static const struct ktr_column columns[] = {
		SUBJECT_COLUMNS,
		{"", "COUNT", KTR_STATS, KTR_SORTS | KTR_WIDE},
		{"max_depth", "MAX DEPTH", KTR_COUNT},
		{"p50_bytes", "P50 SIZE", KTR_BYTES},
		{"max_bytes", "MAX SIZE", KTR_BYTES, KTR_WIDE},
		{0},
	};
	struct ktr_table *table = ktr_table_new(
		run, "queues", "Time queued before issue, depth and sizes", columns, NULL);

	for (const struct ktr_row *row = NULL; (row = ktr_tally_next(state->queues, row));) {
		const struct ktr_stats *sizes =
			ktr_tally_row(state->sizes, row->key, row->subkey, NULL, 0, NULL)->stats;
		bool is_timed = knows_queueing(run) && !row->sums[BIOS];

		put_subject(table, row);
		ktr_put_stats_as(table, is_timed ? row->stats : NULL, ktr_stats_count(row->stats),
				 is_timed ? ktr_stats_total(row->stats) : 0);
		ktr_put_number(table, row->sums[DEPTHS]);
		ktr_put_number(table, (ktr_stats_percentile(sizes, 500) + 256) / 512 * 512);
		ktr_put_number(table, ktr_stats_percentile(sizes, 1000));
	}
}

static void finish(struct ktr_run *run, void *context)
{
	struct state *state = context;
	bool has_bios =
		make_services(run, "devices", "Block I/O: service time, from issue to completion",
			      state->devices);

	make_queues(run, state);
	make_services(run, "io_tasks", "By the task that asked", state->tasks);
	ktr_worst_table(state->worst, "worst_io", "Slowest requests", "request");
	ktr_note_unpaired(run, state->unpaired, "request");
	ktr_note_unpaired(run, state->untimed_queueings, "queueing time");
	for (const struct ktr_row *row = NULL;
	     has_bios && (row = ktr_tally_next(state->devices, row));)
		if (row->sums[BIOS] &&
		    row == ktr_tally_largest(state->devices, row->key, NULL, BIOS))
			ktr_note(
				run,
				"%s has no requests, so it is timed by its bios. Its members' rows count the same I/O again; those of tasks do not.",
				((const struct device *)row->key)->name);
	if (state->hides_members)
		ktr_note(
			run,
			"Some I/O of dm or md is not seen to reach a member. If a worker passed it down, it counts for that worker too.");
}

#define EVERYWHERE (KTR_MACHINE_WIDE | KTR_OPTIONAL)

static const struct ktr_need needs[] = {
	{"block:block_rq_complete", KTR_MACHINE_WIDE | KTR_ALTERNATIVE},
	{"block:block_bio_complete", KTR_MACHINE_WIDE | KTR_ALTERNATIVE},
	{"block:block_rq_issue", EVERYWHERE},
	{"block:block_rq_insert", EVERYWHERE},
	{"block:block_rq_requeue", EVERYWHERE},
	{"block:block_bio_queue", EVERYWHERE},
	{"block:block_*_remap", EVERYWHERE},
	{0},
};

KTR_PLUGIN(.name = "io",
	   .summary = "block I/O by device: queue and service time, sizes, rates and depth",
	   .needs = needs, .state_size = sizeof(struct state), .start = start, .finish = finish,
	   .help = "block I/O by device", .record_help = "block requests, of the whole machine",
	   .in_summary = KTR_SUMMARY_MIDDLE, .summary_title = "Block I/O", .tab = "Block I/O");
