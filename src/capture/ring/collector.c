#include "capture/ring/collector.h"

#include <stdio.h>
#include <time.h>

#include "base/io.h"
#include "capture/host.h"
#include "capture/names/constants.h"
#include "capture/tasks.h"
#include "config.h"
#include "tracefs/events.h"

int collector_init(struct collector *collector, const struct tracedir *top, char **command_line,
		   const struct warnings *warnings, struct error *err)
{
	collector->news.abi = (struct abi){HOST_IS_BIG_ENDIAN, sizeof(long)};
	collector->symbols = kernel_symbols_new(warnings);
	if (!collector->symbols || !describe_host(&collector->news, command_line))
		return fail_memory(err);
	return top ? describe_ftrace(&collector->news, top, err) : 0;
}

struct trace_buffer *collector_describe_buffer(struct collector *collector, uint32_t index,
					       const struct tracedir *dir, struct error *err)
{
	struct trace_buffer *buffer = meta_buffer(&collector->news, index);
	struct setting clock, tracer;
	struct page_layout layout;
	struct error ignored;

	if (!buffer) {
		fail_memory(err);
		return NULL;
	}
	if (tracedir_read_setting(dir, "trace_clock", &clock, err) ||
	    tracedir_read_setting(dir, "current_tracer", &tracer, err) ||
	    ring_read_layout(dir, &layout, err) ||
	    (!index &&
	     describe_by_file(&collector->news, META_HEADER_PAGE, dir, "events/header_page", err)))
		return NULL;
	snprintf(buffer->clock, sizeof(buffer->clock), "%s", clock.text);
	snprintf(buffer->tracer, sizeof(buffer->tracer), "%s", tracer.text);
	buffer->page_size = layout.size;
	/* It holds no number if the CPUs' sizes differ. */
	tracedir_read_number(dir, "buffer_size_kb", &buffer->size_kb, &ignored);
	return buffer;
}

int collector_open(struct collector *collector, const struct tracedir *top,
		   const struct reader_input *inputs, size_t count,
		   const struct placement *placement, struct error *err)
{
	collector->clock_dir = count ? inputs[0].dir : NULL;
	if (kernel_symbols_set_clock(collector->symbols, collector->clock_dir, err))
		return -1;
	collector->names =
		task_names_new(top, !in_pid_namespace(),
			       catalog_find(&collector->news.catalog, "raw_syscalls:sys_enter"));
	collector->mentions = mentions_new(&collector->news, collector->symbols, collector->names);
	if (!collector->names || !collector->mentions)
		return fail_memory(err);
	collector->readers =
		readers_open(inputs, count, &collector->news, collector->mentions, placement, err);
	return collector->readers ? 0 : -1;
}

int collector_start(struct collector *collector, struct sink *sink, struct error *err)
{
	uint64_t now;

	collector->sink = sink;
	if (collector_now(collector, &now, err))
		return -1;
	if (HAVE_READER && !describe_constants(&collector->news, collector->symbols, now))
		return fail_memory(err);
	if (collector_write_news(collector, err))
		return -1;
	readers_start(collector->readers, sink);
	return 0;
}

static int read_clock(const struct tracedir *dir, uint64_t *now, struct error *err)
{
	struct ring_stats stats = {.now = monotonic_ns()};

	/* CPU 0 is always listed, and tells the time even when it is offline. */
	if (dir && ring_read_stats(dir, 0, &stats, err))
		return -1;
	*now = stats.now;
	return 0;
}

int collector_now(const struct collector *collector, uint64_t *now, struct error *err)
{
	return read_clock(collector->clock_dir, now, err);
}

int collector_mark_start(struct collector *collector, const struct tracedir *dir, struct error *err)
{
	uint64_t now;

	if (read_clock(dir, &now, err))
		return -1;
	uint64_t date = clock_ns(CLOCK_REALTIME);

	if (!meta_set_number(&collector->news, META_START, now) ||
	    !meta_set_number(&collector->news, META_DATE, date))
		return fail_memory(err);
	return 0;
}

int collector_mark_end(struct collector *collector, const struct tracedir *dir, uint64_t ago_ns,
		       struct error *err)
{
	struct setting clock = {"mono"};
	uint64_t now;

	if (read_clock(dir, &now, err) ||
	    (dir && tracedir_read_setting(dir, "trace_clock", &clock, err)))
		return -1;
	if (clock_is_nanoseconds(clock.text))
		now += NS_PER_US - MIN(ago_ns, now);
	return meta_set_number(&collector->news, META_END, now) ? 0 : fail_memory(err);
}

int collector_write_news(struct collector *collector, struct error *err)
{
	struct meta *news = &collector->news;

	if (!readers_count(collector->readers, &collector->totals, news))
		return fail_memory(err);
	map_each (slot, &news->lane_stats)
		if (!ids_contain(&collector->lossy_cpus, (uint32_t)slot->key) &&
		    !array_add(&collector->lossy_cpus, (uint32_t)slot->key))
			return fail_memory(err);
	if (task_names_flush(collector->names, news, err) ||
	    kernel_symbols_flush(collector->symbols, news, err) ||
	    sink_meta(collector->sink, news, err))
		return -1;
	struct abi abi = news->abi;

	meta_free(news);
	*news = (struct meta){.abi = abi};
	return 0;
}

int collector_add_worst_case(struct collector *collector, const struct tracedir *dir,
			     struct buffer *report, struct error *err)
{
	if (tracedir_read(dir, "trace", report, err))
		return -1;
	return meta_set(&collector->news, META_WORST_CASE, buffer_bytes(report)) ? 0
										 : fail_memory(err);
}

/* That of setup/breaktrace.h, which makes an event of ktr's. */
static bool is_ktrs_own(const char *event, struct bytes histogram)
{
	static const char action[] = ".trace(ktr_";

	return !strcmp(event, MARKER_EVENT) &&
	       memmem(histogram.data, histogram.size, action, strlen(action));
}

/* `text` has all of the event's histograms, one after the other. */
static void add_users_histograms(struct buffer *report, const char *event, const char *text)
{
	size_t before = report->size;

	for (const char *next; *text; text = next) {
		next = strstr(text + 1, "# event histogram\n") ?: strchr(text, '\0');
		if (is_ktrs_own(event, (struct bytes){text, next - text}))
			continue;
		if (report->size == before)
			buffer_printf(report, "# %s\n", event);
		buffer_add(report, text, next - text);
	}
	if (report->size > before)
		buffer_add_char(report, '\n');
}

/* The list has the events that are on only for their triggers too. */
static void add_histograms_of(const struct tracedir *dir, struct buffer *report)
{
	CLEANUP(strings_free) struct strings events = {0};
	struct error ignored;

	tracedir_read_words(dir, "set_event", &events, &ignored);
	array_each (event, &events) {
		CLEANUP(buffer_free) struct buffer text = {0};

		if (!tracedir_read(dir, event_file(*event, "hist").path, &text, &ignored))
			add_users_histograms(report, *event, buffer_text(&text));
		report->failed |= text.failed;
	}
}

int collector_add_histograms(struct collector *collector, const struct tracedir *const *dirs,
			     size_t count, struct buffer *report, struct error *err)
{
	size_t before = report->size;

	for (size_t i = 0; i < count; i++)
		if (dirs[i])
			add_histograms_of(dirs[i], report);
	if (report->failed ||
	    (report->size > before &&
	     !meta_set(&collector->news, META_HISTOGRAMS,
		       (struct bytes){report->data + before, report->size - before})))
		return fail_memory(err);
	return 0;
}

int collector_finish(struct collector *collector, struct error *err)
{
	if (readers_drain(collector->readers, UINT64_MAX, err))
		return -1;
	task_names_rely_on_events(collector->names, false);
	return collector_write_news(collector, err);
}

void collector_count(const struct collector *collector, struct capture_totals *totals)
{
	*totals = (struct capture_totals){
		.events = collector->totals.events,
		.lost = collector->totals.overrun + collector->totals.dropped,
		.bad_pages = collector->totals.bad_pages,
		.lossy_cpus = collector->lossy_cpus.count,
	};
}

void collector_close(struct collector *collector)
{
	readers_close(collector->readers);
	mentions_free(collector->mentions);
	task_names_free(collector->names);
	kernel_symbols_free(collector->symbols);
	meta_free(&collector->news);
	ids_free(&collector->lossy_cpus);
	*collector = (struct collector){0};
}
