#include "capture/saved.h"

#include "base/cursor.h"
#include "base/io.h"
#include "capture/host.h"
#include "capture/probes/counted_strings.h"
#include "capture/ring/syscall_buffers.h"
#include "capture/saved_state.h"
#include "capture/setup/snapshots.h"
#include "file/last_boot.h"
#include "file/meta_codec.h"
#include "tracefs/events.h"

#define DROP_ADVICE "'ktr reset --all' drops the recording that was started."

/* For `stop`: how many of the instances are buffers, their names, and the metadata. */
static int keep(struct setup *setup, struct error *err)
{
	CLEANUP(buffer_free) struct buffer state = {0};

	buffer_put_varint(&state, setup->instance_count);
	buffer_put_varint(&state, setup->buffer_count);
	for (size_t i = 0; i < setup->instance_count; i++)
		buffer_add(&state, setup->instances[i]->dir->name,
			   strlen(setup->instances[i]->dir->name) + 1);
	meta_encode(&setup->collector.news, META_ALL, &state);
	if (state.failed)
		return fail_memory(err);
	if (journal_keep(setup->journal, buffer_bytes(&state), err))
		return -1;
	journal_leave(take(setup->journal));
	return 0;
}

int saved_start(const struct plan *plan, const struct warnings *warnings, struct error *err)
{
	CLEANUP(setup_free) struct setup setup = {plan, SETUP_TO_LEAVE, warnings};

	if (journal_any_kept())
		return fail(err, "a recording has been started already\n"
				 "'ktr stop' saves it, and 'ktr reset --all' drops it.");
	signals_block();
	if (setup_build(&setup, err) ||
	    collector_mark_start(&setup.collector, setup.instances[0]->dir, err) ||
	    setup_go(&setup, err) || keep(&setup, err))
		return -1;
	signals_unblock();
	return setup.workload.pid ? workload_wait(&setup.workload) : 0;
}

static struct saved *new_saved(const struct plan *plan, const struct warnings *warnings,
			       struct error *err)
{
	AUTO(saved_close) struct saved *saved = calloc(1, sizeof(*saved));

	if (!saved) {
		fail_memory(err);
		return NULL;
	}
	signals_block();
	saved->warnings = warnings;
	saved->placement = plan->placement;
	saved->top = tracedir_open_top(err);
	return saved->top ? take(saved) : NULL;
}

static int add_dir(struct saved *saved, const char *name, struct error *err)
{
	struct tracedir *dir =
		name ? tracedir_open_instance(saved->top, name, err) : tracedir_open_top(err);

	if (!dir)
		return -1;
	saved->dirs[saved->dir_count++] = dir;
	return 0;
}

static int open_readers(struct saved *saved, bool snapshot, struct error *err)
{
	struct reader_input inputs[MAX_INSTANCES] = {0};

	for (size_t i = 0; i < saved->buffer_count; i++)
		inputs[i] = (struct reader_input){saved->dirs[i], snapshot, saved->leaves_journal,
						  saved->collector.news.buffers.items[i].cpus};
	return collector_open(&saved->collector, saved->top, inputs, saved->buffer_count,
			      saved->placement, err);
}

static int halt(struct saved *saved, struct error *err)
{
	saved->pause_watch =
		pause_watch_open(saved->top, (const struct tracedir *const *)saved->dirs,
				 saved->buffer_count, &saved->collector.news, saved->warnings, err);
	if (!saved->pause_watch)
		return -1;
	pause_watch_halt(saved->pause_watch);
	for (size_t i = 0; i < saved->dir_count; i++)
		if (ring_stop(saved->dirs[i], err))
			return -1;
	return 0;
}

static int resume(struct saved *saved, struct bytes state, struct error *err)
{
	struct cursor in = cursor_over(state, false);
	size_t count = cursor_varint_up_to(&in, MAX_INSTANCES);

	saved->buffer_count = cursor_varint_up_to(&in, count);
	for (size_t i = 0; i < count; i++) {
		const char *name = cursor_string(&in);

		if (in.failed || add_dir(saved, *name ? name : NULL, err))
			break;
	}
	if (in.failed || !saved->buffer_count)
		return fail(err, "the journal is damaged");
	if (saved->dir_count < count)
		return -1;
	saved->collector.symbols = kernel_symbols_new(saved->warnings);
	if (!saved->collector.symbols)
		return fail_memory(err);
	saved->meta_at = state.size - in.left;
	if (meta_decode(&saved->collector.news, cursor_bytes(&in, in.left), err))
		return -1;
	return saved->collector.news.buffers.count < saved->buffer_count
		       ? fail(err, "the journal is damaged")
		       : 0;
}

struct saved *saved_take_up(const struct plan *plan, const struct warnings *warnings,
			    struct error *err)
{
	AUTO(saved_close) struct saved *saved = new_saved(plan, warnings, err);

	if (!saved || !(saved->journal = journal_resume(saved->top, &saved->state, err)))
		return NULL;
	saved->leaves_journal = true;
	if (!resume(saved, buffer_bytes(&saved->state), err))
		return take(saved);
	error_hint(err, DROP_ADVICE);
	return NULL;
}

int saved_halt(struct saved *saved, struct error *err)
{
	CLEANUP(buffer_free) struct buffer report = {0};

	if (halt(saved, err) || collector_mark_end(&saved->collector, saved->dirs[0], 0, err) ||
	    (saved->dir_count > saved->buffer_count &&
	     collector_add_worst_case(&saved->collector, saved->dirs[saved->buffer_count], &report,
				      err)) ||
	    open_readers(saved, false, err))
		return error_hint(err, DROP_ADVICE);
	return 0;
}

struct saved *saved_open_started(const struct plan *plan, const struct warnings *warnings,
				 struct error *err)
{
	AUTO(saved_close) struct saved *saved = saved_take_up(plan, warnings, err);

	return saved && !saved_halt(saved, err) ? take(saved) : NULL;
}

/* Otherwise reading the buffer could write to it, and push out what it was to save. */
static int pause_tracing(struct saved *saved, struct error *err)
{
	const char *name = saved->dirs[0]->name;

	if (ring_copies_markers(saved->dirs[0]) &&
	    journal_set(saved->journal, TEXT("instances/%s/" COPY_MARKERS, name), "0", err))
		return -1;
	return journal_set(saved->journal,
			   *name ? TEXT("instances/%s/tracing_on", name) : "tracing_on", "0", err);
}

/* The buffer may hold events that have been turned off since, so any can occur. */
static int load_all_formats(struct saved *saved, struct error *err)
{
	struct meta *news = &saved->collector.news;
	CLEANUP(strings_free) struct strings names = {0};

	if (events_list(saved->top, &names, err))
		return -1;
	array_each (name, &names)
		if (!events_load_format(saved->top, *name, news->abi, &news->catalog, err) &&
		    err->code != ENOENT)
			return -1;
	return describe_block_devices(news) ? 0 : fail_memory(err);
}

static int note_tracer(struct saved *saved, const char *name, struct error *err)
{
	CLEANUP(buffer_free) struct buffer report = {0};
	uint64_t threshold;

	if (tracer_keeps_worst_case(&(struct tracer){.name = name}))
		return collector_add_worst_case(&saved->collector, saved->dirs[0], &report, err);
	if (strcmp(name, "function_graph") != 0 ||
	    tracedir_read_number(saved->top, "tracing_thresh", &threshold, err) || !threshold)
		return 0;
	return meta_set_number(&saved->collector.news, META_THRESHOLD, threshold * NS_PER_US)
		       ? 0
		       : fail_memory(err);
}

struct saved *saved_open_instance(const struct plan *plan, const char *name, bool snapshot,
				  char **command_line, const struct warnings *warnings,
				  struct error *err)
{
	AUTO(saved_close) struct saved *saved = new_saved(plan, warnings, err);

	if (!saved || add_dir(saved, name, err) ||
	    !(saved->journal = journal_open(saved->top, err)) ||
	    collector_init(&saved->collector, saved->top, command_line, warnings, err))
		return NULL;
	if (plan->syscall_buffers &&
	    !meta_set_number(&saved->collector.news, META_SYSCALL_BUFFERS, 1)) {
		fail_memory(err);
		return NULL;
	}
	const struct trace_buffer *buffer =
		collector_describe_buffer(&saved->collector, 0, saved->dirs[0], err);

	saved->buffer_count = 1;
	saved->is_snapshot = snapshot;
	/* The pause comes last: when it ends, some tracers empty the buffer. */
	if (!buffer || note_tracer(saved, buffer->tracer, err) || load_all_formats(saved, err) ||
	    open_readers(saved, snapshot, err) || (!snapshot && pause_tracing(saved, err)))
		return NULL;
	return take(saved);
}

const char *saved_name(const struct saved *saved)
{
	return journal_name(saved->journal);
}

/* The kernel's counters do not cover the snapshot, which is as large as the buffer. */
static uint64_t unread_bytes(const struct tracedir *dir, bool is_snapshot)
{
	CLEANUP(ids_free) struct ids cpus = {0};
	struct ring_stats stats;
	struct error ignored;
	uint64_t sum = 0;

	if (is_snapshot)
		return tracedir_read_number(dir, "buffer_total_size_kb", &sum, &ignored)
			       ? 0
			       : sum * 1024;
	ring_list_cpus(dir, &cpus, &ignored);
	array_each (cpu, &cpus)
		sum += ring_read_stats(dir, *cpu, &stats, &ignored) ? 0 : stats.bytes;
	return sum;
}

uint64_t saved_size(const struct saved *saved)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < saved->buffer_count; i++)
		sum += unread_bytes(saved->dirs[i], saved->is_snapshot);
	return sum;
}

void saved_forget(struct saved *saved)
{
	saved->leaves_journal = false;
}

/* Before any event is read: the kernel forgets the earlier boot along with its last event. */
static int heed_last_boot(struct saved *saved, struct sink **sink, struct error *err)
{
	CLEANUP(buffer_free) struct buffer info = {0}, kallsyms = {0};

	if (tracedir_read(saved->dirs[0], "last_boot_info", &info, err))
		return err->code == ENOENT ? 0 : -1;
	if (!is_last_boot(buffer_bytes(&info)))
		return 0;
	read_file("/proc/kallsyms", &kallsyms);
	saved->last_boot = last_boot_sink_open(buffer_bytes(&info), buffer_bytes(&kallsyms),
					       &saved->collector.news, *sink);
	if (!saved->last_boot || kallsyms.failed)
		return fail_memory(err);
	*sink = saved->last_boot;
	warn(saved->warnings,
	     "these events are from before the last reboot\n"
	     "Tasks have only the names that events give. The rest is right if that boot\n"
	     "had the same kernel, and loaded its modules and probes in the same order.");
	return 0;
}

struct tracedir *saved_snapshot_dir(const struct saved *saved)
{
	struct error ignored;

	return tracedir_open_instance(saved->top, TEXT("%s" SNAPSHOT_SUFFIX, saved_name(saved)),
				      &ignored);
}

static int add_histograms(struct saved *saved, struct error *err)
{
	const struct tracedir *dirs[MAX_INSTANCES + 1];
	CLEANUP(buffer_free) struct buffer report = {0};
	AUTO(tracedir_close) struct tracedir *snapshot = saved_snapshot_dir(saved);

	memcpy(dirs, saved->dirs, sizeof(saved->dirs));
	dirs[MAX_INSTANCES] = snapshot;
	return collector_add_histograms(&saved->collector, dirs, COUNT_OF(dirs), &report, err);
}

int saved_write(struct saved *saved, struct sink *sink, struct capture_totals *totals,
		struct error *err)
{
	struct collector *collector = &saved->collector;

	if (!(sink = saved->string_cutter = counted_strings_sink(sink)))
		return fail_memory(err);
	if (add_histograms(saved, err) || heed_last_boot(saved, &sink, err) ||
	    collector_start(collector, pause_watch_sink(saved->pause_watch, sink), err))
		return -1;
	int status = collector_finish(collector, err);

	collector_count(collector, totals);
	totals->events -= pause_watch_withheld(saved->pause_watch);
	collector_close(collector);
	return status;
}

void saved_close(struct saved *saved)
{
	if (!saved)
		return;
	collector_close(&saved->collector);
	sink_free(saved->last_boot);
	sink_free(saved->string_cutter);
	pause_watch_close(saved->pause_watch);
	for (size_t i = 0; i < saved->dir_count; i++)
		tracedir_close(saved->dirs[i]);
	if (saved->leaves_journal)
		journal_leave(saved->journal);
	else
		journal_undo(saved->journal, saved->warnings);
	tracedir_close(saved->top);
	buffer_free(&saved->state);
	free(saved);
}
