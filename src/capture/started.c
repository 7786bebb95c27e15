#include "capture/started.h"

#include <fcntl.h>

#include "base/io.h"
#include "capture/pauses/switch_notes.h"
#include "capture/saved_state.h"
#include "capture/setup/breaktrace.h"
#include "capture/setup/osnoise.h"
#include "file/meta_codec.h"

/* Any function would do that ktr calls while it looks at tracing_on. */
#define TURN_ON_COMMAND "vfs_open:traceon:1"
#define READ_SIZE (64 << 10)

static bool holds_markers(const struct tracedir *dir)
{
	return ends_with(dir->name, MARKERS_SUFFIX);
}

static bool is_on(const struct tracedir *dir)
{
	struct error ignored;
	uint64_t on;

	return !tracedir_read_number(dir, "tracing_on", &on, &ignored) && on &&
	       (!holds_markers(dir) || ring_copies_markers(dir));
}

/* The function tracer empties its buffer at a write to tracing_on, but not at a command. */
static int turn_on_by_command(const struct tracedir *dir, struct error *err)
{
	if (tracedir_append(dir, "set_ftrace_filter", TURN_ON_COMMAND, err))
		return -1;
	bool has_worked = is_on(dir);

	if (tracedir_append(dir, "set_ftrace_filter", "!" TURN_ON_COMMAND, err))
		return -1;
	return has_worked ? 0
			  : fail(err, "the function tracer cannot go on without losing its events\n"
				      "Run 'ktr save' first.");
}

static int turn_on(const struct tracedir *dir, struct error *err)
{
	struct setting tracer;
	uint64_t entries;

	if (tracedir_read_setting(dir, "current_tracer", &tracer, err) ||
	    ring_count_entries(dir, &entries, err))
		return -1;
	if (entries && !strcmp(tracer.text, "function"))
		return turn_on_by_command(dir, err);
	if (tracedir_write(dir, "tracing_on", "1", err))
		return -1;
	return holds_markers(dir) ? tracedir_write(dir, COPY_MARKERS, "1", err) : 0;
}

static int restate(struct saved *saved, struct meta *meta, struct error *err)
{
	CLEANUP(buffer_free) struct buffer state = {0};

	buffer_add(&state, saved->state.data, saved->meta_at);
	meta_encode(meta, META_ALL, &state);
	return state.failed ? fail_memory(err)
			    : journal_restate(saved->journal, buffer_bytes(&state), err);
}

/* After it was turned on, at least in part. */
static int finish_turning_on(struct saved *saved, struct meta *meta, struct error *err)
{
	if (restate(saved, meta, err))
		return -1;
	for (size_t i = 0; i < saved->dir_count; i++)
		if (is_on(saved->dirs[i]) && osnoise_renew_priority(saved->dirs[i], meta, err))
			return -1;
	return 0;
}

/* The clock is read to the microsecond, and a pause is to be too long rather than too short. */
static int note_switch(struct saved *saved, struct meta *meta, size_t buffer, bool turns_on,
		       struct error *err)
{
	struct ring_stats stats;

	if (buffer >= saved->buffer_count)
		return 0;
	if (ring_read_stats(saved->dirs[0], 0, &stats, err))
		return -1;
	if (turns_on && clock_is_nanoseconds(meta_clock(meta)))
		stats.now += NS_PER_US;
	return switches_note(meta, buffer, turns_on, stats.now) ? 0 : fail_memory(err);
}

/* A `stop` that has failed may have put them aside, and a second one would save only those. */
static int refuse_if_read(const struct saved *saved, struct error *err)
{
	CLEANUP(ids_free) struct ids cpus = {0};
	struct ring_stats stats;

	if (ring_list_cpus(saved->dirs[0], &cpus, err))
		return -1;
	for (size_t i = 0; i < saved->buffer_count; i++) {
		array_each (cpu, &cpus) {
			if (ring_read_stats(saved->dirs[i], *cpu, &stats, err))
				return -1;
			if (stats.read)
				return fail(
					err,
					"some events have been taken from the kernel, as by a "
					"'ktr stop' that failed\n'ktr stop' saves all that it can.");
		}
	}
	return 0;
}

int started_pause(const struct warnings *warnings, struct error *err)
{
	AUTO(saved_close) struct saved *saved = saved_take_up(&(struct plan){0}, warnings, err);
	bool was_on = false;

	if (!saved)
		return -1;
	for (size_t i = 0; i < saved->dir_count; i++) {
		if (!is_on(saved->dirs[i]))
			continue;
		was_on = true;
		if (note_switch(saved, &saved->collector.news, i, false, err) ||
		    ring_stop(saved->dirs[i], err))
			return -1;
	}
	return restate(saved, &saved->collector.news, err) ? -1 : was_on;
}

/* Something else than `ktr pause` may have turned it off, to keep what it holds. */
static int check_resumable(struct saved *saved, size_t buffer, struct error *err)
{
	struct meta *meta = &saved->collector.news;
	uint64_t entries;

	if (is_on(saved->dirs[buffer]) || switches_leave_off(meta, buffer))
		return 0;
	if (ring_count_entries(saved->dirs[buffer], &entries, err))
		return -1;
	if (entries)
		return fail(err,
			    "a trigger or a program has turned tracing off\n"
			    "Run 'ktr save' first, or what led up to that would be overwritten.");
	return switches_note(meta, buffer, false, meta_get_number(meta, META_START))
		       ? 0
		       : fail_memory(err);
}

int started_resume(const struct warnings *warnings, struct error *err)
{
	AUTO(saved_close) struct saved *saved = saved_take_up(&(struct plan){0}, warnings, err);
	bool was_off = false;

	if (!saved || refuse_if_read(saved, err))
		return -1;
	for (size_t i = 0; i < saved->buffer_count; i++)
		if (check_resumable(saved, i, err))
			return -1;
	if (breaktrace_rearm(saved, err))
		return -1;
	for (size_t i = 0; i < saved->dir_count; i++) {
		if (is_on(saved->dirs[i]))
			continue;
		was_off = true;
		if (turn_on(saved->dirs[i], err) ||
		    note_switch(saved, &saved->collector.news, i, true, err))
			return -1;
	}
	return finish_turning_on(saved, &saved->collector.news, err) ? -1 : was_off;
}

struct saved *started_interrupt(const struct plan *plan, const struct warnings *warnings,
				struct error *err)
{
	AUTO(saved_close) struct saved *saved = saved_take_up(plan, warnings, err);
	struct error lesser;

	if (!saved || refuse_if_read(saved, err))
		return NULL;
	for (size_t i = 0; i < saved->dir_count; i++)
		saved->was_on[i] = is_on(saved->dirs[i]);
	if (collector_now(&(struct collector){.clock_dir = saved->dirs[0]}, &saved->halted_at, err))
		return NULL;
	if (!saved_halt(saved, err))
		return take(saved);
	started_go_on(saved, false, &lesser);
	return NULL;
}

/* Truncating also clears the counters, by which `stop` would take what was saved for lost. */
static int begin_anew(struct saved *saved, struct collector *next, struct error *err)
{
	struct meta *meta = &next->news;

	for (size_t i = 0; i < saved->buffer_count; i++)
		if (tracedir_write(saved->dirs[i], "trace", "", err))
			return -1;
	if (collector_mark_start(next, saved->dirs[0], err))
		return -1;
	bool ok = meta_set(meta, META_PAUSE_SWITCHES, bytes_of("")) &&
		  pause_watch_note_triggers(saved->pause_watch, meta);

	for (size_t i = 0; i < saved->buffer_count; i++)
		ok = ok && (saved->was_on[i] ||
			    switches_note(meta, i, false, meta_get_number(meta, META_START)));
	return ok ? 0 : fail_memory(err);
}

int started_go_on(struct saved *saved, bool was_read, struct error *err)
{
	CLEANUP(collector_close) struct collector next = {0};
	struct bytes kept = {saved->state.data + saved->meta_at,
			     saved->state.size - saved->meta_at};
	bool was_on = true;

	if (meta_decode(&next.news, kept, err) || (was_read && begin_anew(saved, &next, err)))
		return -1;
	for (size_t i = 0; i < saved->dir_count; i++) {
		was_on &= saved->was_on[i];
		if (saved->was_on[i] && turn_on(saved->dirs[i], err))
			return -1;
		if (was_read || !saved->was_on[i])
			continue;
		if (!switches_note(&next.news, i, false, saved->halted_at))
			return fail_memory(err);
		if (note_switch(saved, &next.news, i, true, err))
			return -1;
	}
	return finish_turning_on(saved, &next.news, err) ? -1 : was_on;
}

/* Not the frames of a stack, nor the header or the lines around a graph's switch. */
static bool is_event_line(struct bytes line)
{
	return line.size > 3 && *line.data != '#' && memcmp(line.data, " =>", 3) != 0 &&
	       memcmp(line.data, " --", 3) != 0;
}

/* The kernel's reader follows the writer, which may be faster. Returns 1 if it gave up, 0 or -1. */
static int copy_text(int from, int to, uint64_t most_lines, struct error *err)
{
	CLEANUP(buffer_free) struct buffer text = {0};

	for (uint64_t lines = 0; lines <= most_lines;) {
		char *room = buffer_reserve(&text, READ_SIZE);
		ssize_t got = room ? read_all(from, room, READ_SIZE) : -1;

		if (got <= 0)
			return got ? fail_errno(err, "cannot read the trace") : 0;
		text.size += got;
		const char *last = memrchr(text.data, '\n', text.size);
		size_t whole = last ? last + 1 - text.data : 0;
		struct bytes rest = {text.data, whole};

		for (struct bytes line; bytes_next_line(&rest, &line);)
			lines += is_event_line(line);
		if (write_all(to, text.data, whole))
			return fail_errno(
				err, "cannot write a scratch file\nName a folder with TMPDIR.");
		memmove(text.data, text.data + whole, text.size -= whole);
	}
	return 1;
}

static int show_buffer(const struct saved *saved, size_t index, const struct tracedir *dir, int fd,
		       bool snapshot, struct started_text *text, struct error *err)
{
	const char *name = index < saved->buffer_count
				   ? saved->collector.news.buffers.items[index].name
				   : "latency";
	uint64_t entries;

	if (ring_count_entries(dir, &entries, err))
		return -1;
	text->events += entries;
	text->is_off |= !is_on(dir);
	AUTO(close)
	int from = tracedir_open_file(dir, snapshot ? "snapshot" : "trace", O_RDONLY, err);
	const char *title = *name ? TEXT("\n# buffer: %s\n", name) : "";
	bool is_moving = !snapshot && index < saved->buffer_count && is_on(dir);

	if (from < 0)
		return -1;
	if (write_all(fd, title, strlen(title)))
		return fail_errno(err, "cannot write a scratch file");
	/* A graph has more lines than events. */
	int is_cut = copy_text(from, fd, is_moving ? 2 * entries + 1000 : UINT64_MAX, err);

	text->is_cut |= is_cut > 0;
	return MIN(is_cut, 0);
}

int started_show(int fd, bool snapshot, struct started_text *text, const struct warnings *warnings,
		 struct error *err)
{
	AUTO(saved_close) struct saved *saved = saved_take_up(&(struct plan){0}, warnings, err);

	/* It changes nothing, and may take a while. */
	signals_unblock();
	AUTO(tracedir_close)
	struct tracedir *own = saved && snapshot ? saved_snapshot_dir(saved) : NULL;

	if (own)
		return show_buffer(saved, 0, own, fd, true, text, err);
	for (size_t i = 0; saved && i < saved->dir_count; i++)
		if (show_buffer(saved, i, saved->dirs[i], fd, snapshot, text, err))
			return -1;
	return saved ? 0 : -1;
}
