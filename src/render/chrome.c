#include "render/chrome.h"

#include "render/info.h"
#include "render/json.h"
#include "render/nesting.h"

/* Above any real pid. */
#define MACHINE_PID 5000000
/* A thread has several tracks, and each needs a tid. They end in its pid, to be recognised. */
#define TIDS_PER_KIND 10000000
#define SPARE_TIDS 1000000000

/* A track as the viewer knows it. */
struct line {
	int64_t pid, tid;
	struct nesting nesting;
};

static bool claim_tid(struct chrome *chrome, int64_t tid)
{
	if (tid <= 0 || map_get(chrome->tids, tid))
		return false;
	arena_require(chrome->arena, map_put(chrome->tids, tid, chrome));
	return true;
}

static int64_t choose_tid(struct chrome *chrome, const struct track *track)
{
	bool is_of_task = track_is_of_thread(track) && track->pid;
	int64_t tid = is_of_task
			      ? (int64_t)track->kind * TIDS_PER_KIND + track->pid
			      : MACHINE_PID + 1 + (int64_t)track->cpu * TRACK_KINDS + track->kind;

	if ((track->kind == TRACK_CALLS || track->kind == TRACK_MARKS) &&
	    claim_tid(chrome, track->pid))
		return track->pid;
	return claim_tid(chrome, tid) ? tid : SPARE_TIDS + (int64_t)track->number;
}

static struct line *line_of(struct chrome *chrome, const struct track *track)
{
	if (unlikely(!chrome->lines)) {
		chrome->lines = arena_map(chrome->arena);
		chrome->tids = arena_map(chrome->arena);
		chrome->processes = arena_map(chrome->arena);
	}
	struct line *line =
		arena_map_at(chrome->arena, chrome->lines, track->number, sizeof(*line));

	if (unlikely(!line->tid))
		*line = (struct line){track->tgid > 0 ? track->tgid : MACHINE_PID,
				      choose_tid(chrome, track)};
	return line;
}

static void add_microseconds(struct buffer *out, const char *key, uint64_t ns)
{
	buffer_add_text(out, key);
	buffer_add_decimal(out, ns / 1000, 0, ' ');
	if (ns % 1000) {
		buffer_add_char(out, '.');
		buffer_add_decimal(out, ns % 1000, 3, '0');
	}
}

static struct buffer *open_event(struct chrome *chrome, char phase, const struct line *line,
				 uint64_t ts, const char *name)
{
	struct buffer *out = &chrome->outlet->text;

	buffer_add_text(out, chrome->written++ ? ",\n{\"ph\":\"" : "\n{\"ph\":\"");
	buffer_add_char(out, phase);
	buffer_add_text(out, "\",\"pid\":");
	buffer_add_signed(out, line->pid);
	buffer_add_text(out, ",\"tid\":");
	buffer_add_signed(out, line->tid);
	add_microseconds(out, ",\"ts\":", ts);
	/* Importers drop what has no name. */
	json_text(out, "name", *name ? name : "(no name)");
	return out;
}

static void close_with_details(struct buffer *out, const struct track_row *row)
{
	json_text(out, "cat", track_kind_name(row->track->kind));
	if (row->place || row->waker || row->details[0].name || row->details[1].name) {
		json_open(out, "args", '{');
		if (row->place)
			json_text(out,
				  row->state == KTR_RUNNING && row->track->kind == TRACK_STATE
					  ? "on"
					  : "in",
				  row->place);
		if (row->waker)
			json_text(out, "woken_by", row->waker);
		for (size_t i = 0; i < COUNT_OF(row->details); i++) {
			const struct named_value *detail = &row->details[i];

			if (detail->name && detail->type == VALUE_TEXT)
				json_bytes(out, detail->name, detail->text);
			else if (detail->name)
				json_signed(out, detail->name, (int64_t)detail->number);
		}
		buffer_add_char(out, '}');
	}
	buffer_add_char(out, '}');
}

static void write_slice(struct chrome *chrome, struct line *line, const struct track_row *row)
{
	struct extent slice;
	struct buffer *out;

	if (row->track->kind < TRACK_IO &&
	    nesting_add(chrome->arena, &line->nesting, row, &slice)) {
		out = open_event(chrome, 'X', line, slice.start, row->name);
		add_microseconds(out, ",\"dur\":", slice.end - slice.start);
		close_with_details(out, row);
		return;
	}
	out = open_event(chrome, 'b', line, row->start, row->name);
	json_unsigned(out, "id", ++chrome->last_id);
	close_with_details(out, row);
	open_event(chrome, 'e', line, row->end, row->name);
	json_unsigned(out, "id", chrome->last_id);
	close_with_details(out, &(struct track_row){.track = row->track});
}

/*
 * An arrow must start in a slice, and --min or a pid filter may have left none: it gets its own.
 * Chromium ties an arrow only to slices of its category.
 */
static void write_arrow(struct chrome *chrome, const struct line *line, const struct track_row *row)
{
	struct buffer *out = open_event(chrome, 'X', line, row->start, "wakeup");

	buffer_add_text(out, ",\"dur\":0,\"cat\":\"state\",\"args\":{");
	json_text(out, "wakes", row->name);
	buffer_add_text(out, "}}");
	open_event(chrome, 's', line, row->start, "wakeup");
	json_unsigned(out, "id", ++chrome->last_id);
	buffer_add_text(out, ",\"cat\":\"state\"}");
	open_event(chrome, 'f', line_of(chrome, row->target), row->end, "wakeup");
	json_unsigned(out, "id", chrome->last_id);
	buffer_add_text(out, ",\"cat\":\"state\",\"bp\":\"e\"}");
}

static bool take_row(struct track_sink *sink, const struct track_row *row)
{
	struct chrome *chrome = container_of(sink, struct chrome, sink);
	struct line *line = line_of(chrome, row->track);
	struct buffer *out = &chrome->outlet->text;

	if (row->kind == ROW_SLICE) {
		write_slice(chrome, line, row);
	} else if (row->kind == ROW_ARROW) {
		write_arrow(chrome, line, row);
	} else if (row->kind == ROW_VALUE) {
		open_event(chrome, 'C', line, row->start, row->name);
		buffer_printf(out, ",\"cat\":\"counter\",\"args\":{\"value\":%.15g}}", row->value);
	} else {
		open_event(chrome, 'i', line, row->start, row->name);
		buffer_add_text(out, ",\"s\":\"t\"");
		close_with_details(out, row);
	}
	chrome->rows++;
	return outlet_flush_if_full(chrome->outlet);
}

static void write_name(struct chrome *chrome, const struct line *line, const char *what,
		       const char *name)
{
	struct buffer *out = open_event(chrome, 'M', line, 0, what);

	buffer_add_text(out, ",\"cat\":\"__metadata\",\"args\":{");
	json_text(out, "name", name);
	buffer_add_text(out, "}}");
}

static void write_place(struct chrome *chrome, const struct line *line, const char *what,
			int64_t place)
{
	struct buffer *out = open_event(chrome, 'M', line, 0, what);

	buffer_add_text(out, ",\"cat\":\"__metadata\",\"args\":{");
	json_signed(out, "sort_index", place);
	buffer_add_text(out, "}}");
}

static const char *title_of(struct chrome *chrome, const struct track *track)
{
	const char *kind = track_kind_name(track->kind);

	if (track->kind == TRACK_CPU)
		return arena_format(chrome->arena, "CPU %u", track->cpu);
	if (track->kind >= TRACK_IO)
		return arena_format(chrome->arena, "%s%s%s", kind, *track->name ? " " : "",
				    track->name);
	if (!track->pid)
		return arena_format(chrome->arena, "CPU %u %s%s", track->cpu,
				    track_is_of_thread(track) ? "idle " : "", kind);
	return arena_format(chrome->arena, "%s-%d %s", track->name, track->pid, kind);
}

static void name_process(struct chrome *chrome, const struct line *line, const struct track *track)
{
	bool is_machine = line->pid == MACHINE_PID;

	if ((!is_machine && !track->process) || map_get(chrome->processes, line->pid))
		return;
	arena_require(chrome->arena, map_put(chrome->processes, line->pid, chrome));
	write_name(chrome, line, "process_name", is_machine ? "CPUs" : track->process);
	if (is_machine)
		write_place(chrome, line, "process_sort_index", -1);
}

/* Names come last, since a task's is not final until then. */
static void finish(struct track_sink *sink, const struct track_list *list)
{
	struct chrome *chrome = container_of(sink, struct chrome, sink);

	chrome->unknown = list->unknown;
	for (size_t i = 0; chrome->lines && i < list->count; i++) {
		const struct track *track = list->tracks[i];
		const struct line *line = map_get(chrome->lines, track->number);
		int64_t owner = track->pid ? track->pid : (int64_t)track->cpu;

		if (!line)
			continue;
		name_process(chrome, line, track);
		if (track->kind == TRACK_COUNTER)
			continue;
		write_name(chrome, line, "thread_name", title_of(chrome, track));
		write_place(chrome, line, "thread_sort_index", owner * TRACK_KINDS + track->kind);
		outlet_flush_if_full(chrome->outlet);
	}
}

void chrome_init(struct chrome *chrome, struct outlet *outlet, struct arena *arena)
{
	*chrome = (struct chrome){{true, take_row, finish}, outlet, arena};
	buffer_add_text(&outlet->text, "{\"traceEvents\":[");
}

void chrome_close(struct chrome *chrome, const struct trace_info *info)
{
	struct buffer *out = &chrome->outlet->text;

	buffer_add_text(out, "\n],\n\"displayTimeUnit\":\"ns\",\"otherData\":{");
	json_unsigned(out, "unknown_states", chrome->unknown);
	json_trace_info(out, "trace", info);
	buffer_add_text(out, "}}\n");
}
