#include "capture/pauses/watch.h"

#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>

#include "base/io.h"
#include "capture/pauses/gates.h"
#include "capture/ring/break_marks.h"

/* From a write to the look that it causes, besides the wait for a CPU. */
#define NOTICE_NS NS_PER_MS
/* With no look for so long, ktr may have been stopped, and a write be of any time since. */
#define LONGEST_ROUND_NS NS_PER_S

struct pause_watch {
	struct sink sink;
	struct sink *onward;
	const struct warnings *warnings;
	bool is_nanoseconds;
	struct ids stack_kinds;
	uint32_t stacks_buffer;
	_Atomic uint64_t withheld;

	int notices, bell;
	pthread_t thread;
	bool has_thread;

	pthread_mutex_t lock; /* guards all below */
	struct gates gates;
	bool is_following;
	uint64_t start, halted_at, stated_to;
	struct pause_totals forgotten;
	bool has_told[PAUSE_CAUSES];
	ARRAY(struct batch) held; /* from a stop until its time is known */
};

static struct pause_watch *watch_of(struct sink *sink)
{
	return container_of(sink, struct pause_watch, sink);
}

/* The clock is read to the microsecond, and rounded up here. */
static uint64_t now_of(const struct pause_watch *watch)
{
	struct ring_stats stats = {.now = watch->gates.looked_at};
	struct error ignored;

	if (watch->halted_at)
		return watch->halted_at;
	ring_read_stats(watch->gates.all.items[0].dir, 0, &stats, &ignored);
	return stats.now + (watch->is_nanoseconds ? NS_PER_US : 0);
}

static void read_gates(struct pause_watch *watch)
{
	struct inotify_event notice;
	struct error ignored;

	/* The files are watched, not their folders, so no name follows a notice. */
	while (read(watch->notices, &notice, sizeof(notice)) == sizeof(notice))
		array_each (gate, &watch->gates.all)
			gate->was_written |= notice.wd == gate->notifier && notice.mask & IN_MODIFY;
	gates_read(&watch->gates);
	array_each (gate, &watch->gates.all)
		if (gate->copies_markers && gate->reads_shut != gate->is_shut)
			tracedir_write(gate->dir, COPY_MARKERS, gate->reads_shut ? "0" : "1",
				       &ignored);
}

/* How long this thread has waited for a CPU in all. False if the kernel does not say. */
static bool read_run_delay(uint64_t *ns)
{
	CLEANUP(buffer_free) struct buffer text = {0};
	const char *second = read_file("/proc/thread-self/schedstat", &text)
				     ? NULL
				     : strchr(buffer_text(&text), ' ');

	*ns = second ? strtoull(second, NULL, 10) : 0;
	return second;
}

static void look_after_notice(struct pause_watch *watch, uint64_t woke_at, uint64_t delay_before)
{
	struct error ignored; /* the next flush meets the same failure */
	uint64_t delay;
	bool is_known = read_run_delay(&delay) && watch->is_nanoseconds;

	read_gates(watch);
	struct look look = {now_of(watch)};
	uint64_t ago = delay - delay_before + (monotonic_ns() - woke_at) + NOTICE_NS;

	if (is_known && look.now - watch->gates.looked_at < LONGEST_ROUND_NS)
		look.written_at = look.now - MIN(ago, look.now);
	gates_look(&watch->gates, look, &ignored);
}

static void *await_writes(void *context)
{
	struct pause_watch *watch = context;
	struct pollfd waits[] = {{watch->bell, POLLIN}, {watch->notices, POLLIN}};

	/* Until the first notice it reads nothing, which could show in the trace. */
	for (uint64_t delay = 0; poll(waits, COUNT_OF(waits), -1) >= 0 || errno == EINTR;
	     read_run_delay(&delay)) {
		uint64_t woke_at = monotonic_ns();

		if (waits[0].revents)
			break;
		pthread_mutex_lock(&watch->lock);
		if (!watch->halted_at)
			look_after_notice(watch, woke_at, delay);
		pthread_mutex_unlock(&watch->lock);
	}
	return NULL;
}

/* The caller holds the lock. */
static void note_last_events(struct pause_watch *watch, const struct batch *batch)
{
	array_each (gate, &watch->gates.all) {
		if (gate->dir && (size_t)(gate - watch->gates.all.items) != batch->buffer)
			continue;
		for (size_t i = batch->records.count; i--;) {
			const struct record *record = &batch->records.items[i];

			if (record_is_event(record) &&
			    (gate->dir || ids_contain(&gate->kinds, record->kind))) {
				gate->last_event = MAX(gate->last_event, record->ts);
				break;
			}
		}
	}
}

static void note_copied_break(struct gates *gates, const struct batch *batch)
{
	array_each (record, &batch->records)
		if (record_is_event(record) &&
		    (!gates->break_copied_at || record->ts < gates->break_copied_at) &&
		    memmem(record->data, record->size, BREAK_MARK, strlen(BREAK_MARK)))
			gates->break_copied_at = record->ts;
}

/* Mappings and names stay, since what follows the pause needs them. */
static bool is_withheld(const struct pause_watch *watch, const struct batch *batch,
			const struct record *record)
{
	const struct pause *pause = pauses_find(&watch->gates.pauses, record->ts);

	if (!pause || pause->from >= record->ts || pause->cause != PAUSE_TRACING_OFF)
		return false;
	return batch->buffer == watch->stacks_buffer
		       ? ids_contain(&watch->stack_kinds, record->kind)
		       : record_is_event(record);
}

/* Stacks, samples and other buffers go on after a stop, until ktr has noticed it. */
static bool may_outlast_stop(struct pause_watch *watch, const struct batch *batch)
{
	struct gates *gates = &watch->gates;

	if (!gates->stop_cause && watch->is_following && !watch->halted_at &&
	    gates_may_have_stopped(gates))
		read_gates(watch);
	return gates->stop_cause &&
	       !(batch->buffer < gates->all.count && gates->all.items[batch->buffer].dir &&
		 gates->all.items[batch->buffer].reads_shut);
}

static int hold(struct pause_watch *watch, const struct batch *batch, struct error *err)
{
	struct batch *copy = array_push(&watch->held);

	if (!copy)
		return fail_memory(err);
	*copy = (struct batch){batch->buffer, batch->cpu};
	array_each (record, &batch->records)
		if (!batch_add_copy(copy, record))
			return fail_memory(err);
	return 1;
}

/* Returns 1 if `kept` is to go in place of the batch, else 0, or -1. */
static int sift(struct pause_watch *watch, const struct batch *batch, struct batch *kept,
		struct error *err)
{
	struct gates *gates = &watch->gates;
	const struct gate *gate =
		batch->buffer < gates->all.count ? &gates->all.items[batch->buffer] : NULL;

	note_last_events(watch, batch);
	if (gate && gate->copies_markers && *gates->break_event)
		note_copied_break(gates, batch);
	if (may_outlast_stop(watch, batch))
		return hold(watch, batch, err);
	if (gate && gate->dir && (gate->has_mirror || gate->was_ever_shut))
		return 0;
	if (gates->mirrors.lanes.count && (watch->is_following || watch->halted_at) &&
	    gates_follow_triggers(gates, now_of(watch), err))
		return -1;
	if (!batch->records.count || !pauses_find(&gates->pauses, batch->records.items[0].ts))
		return 0;
	array_each (record, &batch->records)
		if (!is_withheld(watch, batch, record) && !array_add(&kept->records, *record))
			return fail_memory(err);
	watch->withheld += batch->records.count - kept->records.count;
	return 1;
}

static int take_batch(struct sink *sink, const struct batch *batch, struct error *err)
{
	struct pause_watch *watch = watch_of(sink);
	CLEANUP(batch_free) struct batch kept = {batch->buffer, batch->cpu};

	pthread_mutex_lock(&watch->lock);
	int is_sifted = sift(watch, batch, &kept, err);

	pthread_mutex_unlock(&watch->lock);
	if (is_sifted < 0)
		return -1;
	batch = is_sifted ? &kept : batch;
	watch->onward->hurry = sink->hurry;
	return batch->records.count ? sink_batch(watch->onward, batch, err) : 0;
}

/* One that has not ended is stated again each time. */
static int state_pauses(struct pause_watch *watch, struct meta *news, struct error *err)
{
	const struct pauses *pauses = &watch->gates.pauses;

	if (!watch->halted_at)
		read_gates(watch);
	if (gates_look(&watch->gates, (struct look){now_of(watch), .is_last = watch->halted_at},
		       err))
		return -1;
	for (const struct pause *pause = pauses_find(pauses, watch->stated_to);
	     pause && pause < pauses->items + pauses->count; pause++) {
		if (!pauses_add(&news->pauses, *pause))
			return fail_memory(err);
		if (pause->to != PAUSE_UNENDED)
			watch->stated_to = pause->to;
	}
	return 0;
}

/* Someone who watches calls live must not take the silence for an answer. */
static void tell_of_switches(struct pause_watch *watch, const struct pauses *news)
{
	array_each (pause, news) {
		if (pause->cause != PAUSE_TRACING_OFF && pause->to == PAUSE_UNENDED &&
		    !watch->has_told[pause->cause]) {
			warn(watch->warnings,
			     "%s just now, and no call is recorded while that lasts",
			     pause_cause_text(pause->cause));
			watch->has_told[pause->cause] = true;
		}
	}
}

static void tell_totals(const struct pause_watch *watch, uint64_t end)
{
	CLEANUP(buffer_free) struct buffer text = {0};
	struct pause_totals totals = watch->forgotten;

	pauses_sum(&watch->gates.pauses, watch->start, end, &totals);
	pause_totals_describe(&totals, watch->is_nanoseconds, &text);
	if (text.size)
		warn(watch->warnings, "%s", buffer_text(&text));
}

/* Passes on what was held, as far as it came before the stop. The readers are done by now. */
static int release_held(struct pause_watch *watch, struct error *err)
{
	uint64_t end = watch->gates.stopped_at ? watch->gates.stopped_at : UINT64_MAX;

	array_each (batch, &watch->held) {
		for (; batch->records.count; batch->records.count--) {
			const struct record *last = &batch->records.items[batch->records.count - 1];

			if (last->ts < end && record_is_event(last))
				break;
			watch->withheld += record_is_event(last);
		}
		if (batch->records.count && sink_batch(watch->onward, batch, err))
			return -1;
		batch_free(batch);
	}
	watch->held.count = 0;
	return 0;
}

static int end_at_stop(struct pause_watch *watch, struct meta *news, struct error *err)
{
	if (release_held(watch, err))
		return -1;
	if (!watch->gates.stopped_at)
		return 0;
	warn(watch->warnings, "the recording stopped when %s",
	     watch->gates.stop_cause == STOP_BREAKTRACE
		     ? "cyclictest hit its latency threshold"
		     : "a latency of timerlat's thread reached --threshold");
	return meta_set_number(news, META_END, watch->gates.stopped_at) ? 0 : fail_memory(err);
}

/* In `ktr stop` the first metadata comes before any event, and so before the pauses are known. */
static int take_meta(struct sink *sink, struct meta *news, struct error *err)
{
	struct pause_watch *watch = watch_of(sink);
	bool is_first = news->buffers.count && news->catalog.formats.count;

	pthread_mutex_lock(&watch->lock);
	int status = is_first ? 0 : state_pauses(watch, news, err);

	pthread_mutex_unlock(&watch->lock);
	if (!status && watch->halted_at && !is_first)
		status = end_at_stop(watch, news, err);
	if (!watch->halted_at)
		tell_of_switches(watch, &news->pauses);
	else if (!is_first)
		tell_totals(watch, meta_get(news, META_END) ? meta_get_number(news, META_END)
							    : watch->halted_at);
	return status ? -1 : sink_meta(watch->onward, news, err);
}

static int take_watermark(struct sink *sink, uint64_t ts, struct error *err)
{
	struct pause_watch *watch = watch_of(sink);

	pthread_mutex_lock(&watch->lock);
	uint64_t done = MIN(ts, watch->stated_to);
	const struct pause *next = pauses_find(&watch->gates.pauses, done);

	pauses_sum(&watch->gates.pauses, watch->start, next ? next->from : done, &watch->forgotten);
	pauses_forget(&watch->gates.pauses, done);
	bool is_holding = watch->gates.stop_cause;

	pthread_mutex_unlock(&watch->lock);
	return is_holding ? 0 : sink_watermark(watch->onward, ts, err);
}

static bool learn_stack_kinds(struct pause_watch *watch, const struct meta *meta)
{
	static const char *const names[] = {"ktr:stack", "ktr:sample", "ktr:asleep"};

	array_each (buffer, &meta->buffers)
		if (!strcmp(buffer->name, STACKS_BUFFER))
			watch->stacks_buffer = buffer - meta->buffers.items;
	for (size_t i = 0; i < COUNT_OF(names); i++) {
		const struct format *format = catalog_find(&meta->catalog, names[i]);

		if (format && !array_add(&watch->stack_kinds, format->id))
			return false;
	}
	return true;
}

struct pause_watch *pause_watch_open(const struct tracedir *top,
				     const struct tracedir *const *buffers, size_t count,
				     const struct meta *meta, const struct warnings *warnings,
				     struct error *err)
{
	static const struct sink_ops ops = {take_meta, take_batch, take_watermark};
	AUTO(pause_watch_close) struct pause_watch *watch = calloc(1, sizeof(*watch));

	if (!watch) {
		fail_memory(err);
		return NULL;
	}
	watch->sink.ops = &ops;
	watch->warnings = warnings;
	watch->is_nanoseconds = clock_is_nanoseconds(meta_clock(meta));
	watch->stacks_buffer = MAX_BUFFERS;
	watch->start = meta_get_number(meta, META_START);
	watch->gates.looked_at = watch->gates.changed_at = watch->start;
	pthread_mutex_init(&watch->lock, NULL);
	/* Without these, a write is still seen at the next flush, unless it was undone by then. */
	watch->notices = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	watch->bell = eventfd(0, EFD_CLOEXEC);
	if (!learn_stack_kinds(watch, meta)) {
		fail_memory(err);
		return NULL;
	}
	if (gates_open(&watch->gates, top, buffers, count, meta, err))
		return NULL;
	watch->has_thread =
		watch->bell >= 0 && !pthread_create(&watch->thread, NULL, await_writes, watch);
	return take(watch);
}

struct sink *pause_watch_sink(struct pause_watch *watch, struct sink *onward)
{
	if (!watch)
		return onward;
	watch->onward = onward;
	return &watch->sink;
}

void pause_watch_follow(struct pause_watch *watch, uint64_t start)
{
	if (!watch)
		return;
	pthread_mutex_lock(&watch->lock);
	watch->start = watch->gates.looked_at = watch->gates.changed_at = start;
	watch->is_following = true;
	array_each (gate, &watch->gates.all) {
		gate->notifier = inotify_add_watch(watch->notices,
						   TEXT("/proc/self/fd/%d", gate->fd), IN_MODIFY);
		gate->copies_markers = gate->dir && ring_copies_markers(gate->dir);
	}
	pthread_mutex_unlock(&watch->lock);
}

void pause_watch_halt(struct pause_watch *watch)
{
	if (!watch)
		return;
	pthread_mutex_lock(&watch->lock);
	read_gates(watch);
	watch->halted_at = now_of(watch);
	pthread_mutex_unlock(&watch->lock);
	eventfd_write(watch->bell, 1);
}

bool pause_watch_has_stopped(struct pause_watch *watch)
{
	if (!watch)
		return false;
	pthread_mutex_lock(&watch->lock);
	bool has_stopped = watch->gates.stop_cause;

	pthread_mutex_unlock(&watch->lock);
	return has_stopped;
}

uint64_t pause_watch_withheld(const struct pause_watch *watch)
{
	return watch ? watch->withheld : 0;
}

bool pause_watch_note_triggers(const struct pause_watch *watch, struct meta *meta)
{
	return !watch || mirror_reader_note_triggers(&watch->gates.mirrors, meta);
}

void pause_watch_close(struct pause_watch *watch)
{
	if (!watch)
		return;
	eventfd_write(watch->bell, 1);
	if (watch->has_thread)
		pthread_join(watch->thread, NULL);
	close_at(&watch->notices);
	close_at(&watch->bell);
	gates_close(&watch->gates);
	ids_free(&watch->stack_kinds);
	array_each (batch, &watch->held)
		batch_free(batch);
	array_free(&watch->held);
	pthread_mutex_destroy(&watch->lock);
	free(watch);
}
