#include "capture/collector.h"

#include <elf.h>
#include <stdio.h>
#include <sys/utsname.h>
#include <time.h>

#include "base/io.h"
#include "capture/tasks.h"
#include "config.h"
#include "tracefs/events.h"

static char unescape(char c)
{
	return c == 'n' ? '\n' : c == 't' ? '\t' : c;
}

bool printk_formats_parse(struct meta *meta, struct bytes text)
{
	CLEANUP(buffer_free) struct buffer plain = {0};

	for (struct bytes line; bytes_next_line(&text, &line);) {
		const char *at = memchr(line.data, '"', line.size),
			   *end = line.data + line.size - 1;

		if (!at || at == end)
			continue;
		plain.size = 0;
		/* The kernel leaves a backslash single, so only these three are escapes. */
		for (at++; at < end; at++) {
			bool is_escape = *at == '\\' && at + 1 < end && strchr("nt\"", at[1]);

			buffer_add_char(&plain, is_escape ? unescape(*++at) : *at);
		}
		if (plain.failed ||
		    !meta_set_printk(meta, strtoull(line.data, NULL, 16), buffer_bytes(&plain)))
			return false;
	}
	return true;
}

static void quote_for_shell(struct buffer *out, const char *word)
{
	static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
				    "0123456789_-+=:,./@%";

	if (*word && !word[strspn(word, plain)]) {
		buffer_add_text(out, word);
		return;
	}
	buffer_add_char(out, '\'');
	for (; *word; word++)
		*word == '\'' ? buffer_add_text(out, "'\\''") : buffer_add_char(out, *word);
	buffer_add_char(out, '\'');
}

/* The highest CPU that is online, plus one. */
static uint64_t count_cpus(void)
{
	CLEANUP(buffer_free) struct buffer online = {0};

	if (read_file("/sys/devices/system/cpu/online", &online))
		return sysconf(_SC_NPROCESSORS_CONF);
	const char *last = buffer_text(&online);

	for (const char *mark; (mark = strpbrk(last, ",-"));)
		last = mark + 1;
	return strtoull(last, NULL, 10) + 1;
}

/* By this, a reader tells whether a vmlinux is the right one. */
static bool note_kernel_build_id(struct meta *meta)
{
	CLEANUP(buffer_free) struct buffer notes = {0}, hex = {0};
	Elf32_Nhdr note;

	read_file("/sys/kernel/notes", &notes);
	for (uint64_t at = 0; at + sizeof(note) <= notes.size;) {
		memcpy(&note, notes.data + at, sizeof(note));
		uint64_t name = at + sizeof(note), id = name + roundup(note.n_namesz, 4ULL);

		at = id + roundup(note.n_descsz, 4ULL);
		if (at > notes.size || note.n_type != NT_GNU_BUILD_ID || note.n_namesz != 4 ||
		    memcmp(notes.data + name, "GNU", 4) != 0)
			continue;
		for (size_t i = 0; i < note.n_descsz; i++)
			buffer_add_hex(&hex, (uint8_t)notes.data[id + i], 2, '0');
		return !hex.failed && meta_set(meta, META_KERNEL_BUILD_ID, buffer_bytes(&hex));
	}
	return true;
}

static bool describe_machine(struct meta *meta, char **command_line)
{
	CLEANUP(buffer_free) struct buffer command = {0};
	struct utsname names = {0};

	uname(&names);
	for (char **word = command_line; word && *word; word++) {
		buffer_add_text(&command, word == command_line ? "" : " ");
		quote_for_shell(&command, *word);
	}
	return meta_set(meta, META_KERNEL, bytes_of(names.release)) && note_kernel_build_id(meta) &&
	       meta_set(meta, META_ARCH, bytes_of(names.machine)) &&
	       meta_set(meta, META_HOST, bytes_of(names.nodename)) &&
	       meta_set(meta, META_RECORDER, bytes_of("ktr " KTR_VERSION)) &&
	       meta_set(meta, META_COMMAND, buffer_bytes(&command)) &&
	       meta_set_number(meta, META_CPUS, count_cpus());
}

bool describe_block_devices(struct meta *meta)
{
	CLEANUP(buffer_free) struct buffer stats = {0}, names = {0};
	char major[16], minor[16], name[64];

	read_file("/proc/diskstats", &stats);
	buffer_text(&stats);
	struct bytes rest = buffer_bytes(&stats);

	for (struct bytes line; bytes_next_line(&rest, &line);)
		if (sscanf(TEXT("%.*s", (int)line.size, line.data), "%15s %15s %63s", major, minor,
			   name) == 3)
			buffer_printf(&names, "%s:%s %s\n", major, minor, name);
	return !names.failed && meta_set(meta, "block_devices", buffer_bytes(&names));
}

static int copy_file(struct meta *meta, const char *key, const struct tracedir *dir,
		     const char *file, struct error *err)
{
	CLEANUP(buffer_free) struct buffer text = {0};

	if (tracedir_read(dir, file, &text, err))
		return -1;
	return meta_set(meta, key, buffer_bytes(&text)) ? 0 : fail_memory(err);
}

static int describe_ftrace(struct meta *news, const struct tracedir *top, struct error *err)
{
	CLEANUP(buffer_free) struct buffer printk = {0};
	struct page_layout layout;
	struct error ignored;

	if (ring_read_layout(top, &layout, err))
		return -1;
	news->abi = layout.abi;
	/* Without it, a few events show a string's address in place of the string. */
	tracedir_read(top, "printk_formats", &printk, &ignored);
	if (!printk_formats_parse(news, buffer_bytes(&printk)))
		return fail_memory(err);
	if (copy_file(news, META_HEADER_EVENT, top, "events/header_event", err))
		return -1;
	return events_load_ftrace_formats(top, news->abi, &news->catalog, err);
}

int collector_init(struct collector *collector, const struct tracedir *top, char **command_line,
		   const struct warnings *warnings, struct error *err)
{
	collector->news.abi = (struct abi){HOST_IS_BIG_ENDIAN, sizeof(long)};
	collector->symbols = kernel_symbols_new(warnings);
	if (!collector->symbols || !describe_machine(&collector->news, command_line))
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
	     copy_file(&collector->news, META_HEADER_PAGE, dir, "events/header_page", err)))
		return NULL;
	snprintf(buffer->clock, sizeof(buffer->clock), "%s", clock.text);
	snprintf(buffer->tracer, sizeof(buffer->tracer), "%s", tracer.text);
	buffer->page_size = layout.size;
	/* It holds no number if the CPUs' sizes differ. */
	tracedir_read_number(dir, "buffer_size_kb", &buffer->size_kb, &ignored);
	return buffer;
}

int collector_open(struct collector *collector, const struct tracedir *top,
		   const struct reader_input *inputs, size_t count, struct error *err)
{
	collector->clock_dir = count ? inputs[0].dir : NULL;
	collector->names = task_names_new(top, !in_pid_namespace());
	collector->mentions = mentions_new(&collector->news, collector->symbols, collector->names);
	if (!collector->names || !collector->mentions)
		return fail_memory(err);
	collector->readers = readers_open(inputs, count, collector->mentions, err);
	return collector->readers ? 0 : -1;
}

int collector_start(struct collector *collector, struct sink *sink, struct error *err)
{
	collector->sink = sink;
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
	struct timespec date;
	uint64_t now;

	if (read_clock(dir, &now, err))
		return -1;
	clock_gettime(CLOCK_REALTIME, &date);
	if (!meta_set_number(&collector->news, META_START, now) ||
	    !meta_set_number(&collector->news, META_DATE, date.tv_sec * NS_PER_S + date.tv_nsec))
		return fail_memory(err);
	return 0;
}

int collector_mark_end(struct collector *collector, const struct tracedir *dir, struct error *err)
{
	struct setting clock = {"mono"};
	uint64_t now;

	if (read_clock(dir, &now, err) ||
	    (dir && tracedir_read_setting(dir, "trace_clock", &clock, err)))
		return -1;
	now += clock_is_nanoseconds(clock.text) ? NS_PER_US : 0;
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

int collector_finish(struct collector *collector, struct error *err)
{
	if (readers_drain(collector->readers, UINT64_MAX, err))
		return -1;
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
