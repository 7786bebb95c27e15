#include "render/listing.h"

#include "base/escape.h"
#include "base/units.h"
#include "render/json.h"

#define COMM_WIDTH 16
#define PID_WIDTH 7
#define STEP_WIDTH 9

static const struct listing_renderer *renderer_of(const struct listing_sink *sink)
{
	return container_of(sink, const struct listing_renderer, sink);
}

void add_task_column(struct buffer *out, struct bytes comm, int32_t pid)
{
	buffer_repeat(out, ' ', COMM_WIDTH - MIN(comm.size, COMM_WIDTH));
	escape_for_terminal(out, comm);
	buffer_add_char(out, '-');
	size_t start = out->size;

	buffer_add_signed(out, pid);
	buffer_repeat(out, ' ', PID_WIDTH - MIN(out->size - start, PID_WIDTH));
}

/* The kernel's five columns: interrupts off, reschedule, context, preempt and migrate depth. */
static void add_flags(struct buffer *out, unsigned flags, unsigned depths)
{
	const char letters[] = {
		".dbD"[(flags & 0x01) | (flags & 0x80) >> 6],
		".npN"[(flags & 0x04) >> 2 | (flags & 0x20) >> 4],
		".hsHzZzZ"[(flags & 0x18) >> 3 | (flags & 0x40) >> 4],
		".123456789abcdef"[depths & 15],
		".123456789abcdef"[depths >> 4 & 15],
		' ',
	};

	buffer_add(out, letters, sizeof(letters));
}

void add_loss_text(struct buffer *out, const struct listing_row *row, bool colour)
{
	if (colour)
		add_style(out, STYLE_ALERT);
	if (row->kind != LISTING_PAUSE)
		buffer_printf(out, "CPU:%u [", row->cpu);
	if (row->kind == LISTING_PAUSE)
		buffer_printf(out, "[PAUSE: %s]", row->label);
	else if (row->kind == LISTING_DAMAGE)
		buffer_add_text(out, "EVENTS MISSING FROM THE FILE]");
	else if (row->lost)
		buffer_printf(out, "LOST %llu EVENTS]", (unsigned long long)row->lost);
	else
		buffer_add_text(out, "LOST EVENTS]");
	if (colour)
		add_style(out, STYLE_PLAIN);
}

static void add_event_text(struct buffer *out, const struct listing_row *row)
{
	struct bytes rest = row->text, line;

	if (likely(!row->is_multiline)) {
		escape_for_terminal(out, rest);
		return;
	}
	while (bytes_next_line(&rest, &line)) {
		escape_for_terminal(out, line);
		if (rest.size)
			buffer_add_char(out, '\n');
	}
}

static void add_label(struct buffer *out, const char *label, bool colour)
{
	if (colour)
		add_style(out, STYLE_BOLD);
	escape_for_terminal(out, bytes_of(label));
	if (colour)
		add_style(out, STYLE_PLAIN);
	buffer_add_text(out, ": ");
}

static void text_time(const struct listing_sink *sink, uint64_t ts, struct buffer *out)
{
	add_timestamp(out, ts, renderer_of(sink)->style.time, 5);
}

static void plain_time(const struct listing_sink *sink, uint64_t ts, struct buffer *out)
{
	buffer_add_decimal(out, ts, 0, ' ');
}

static struct text_range add_time(const struct listing_sink *sink, uint64_t ts, struct buffer *out)
{
	size_t start = out->size;

	sink->render_time(sink, ts, out);
	return (struct text_range){start, out->size};
}

/* As in trace-cmd, in the unit of the times' last digit. */
static void add_step(struct buffer *out, const struct listing_row *row, struct time_style style)
{
	uint64_t step = row->ts - MIN(row->previous_ts, row->ts);
	size_t start = out->size;

	if (row->previous_ts != NO_TIME) {
		buffer_add_text(out, "(+");
		buffer_add_decimal(out,
				   style.is_ticks || style.all_digits
					   ? step
					   : (step + NS_PER_US / 2) / NS_PER_US,
				   0, ' ');
		buffer_add_char(out, ')');
	}
	buffer_repeat(out, ' ', STEP_WIDTH - MIN(out->size - start, STEP_WIDTH - 1));
}

static struct text_range add_event_line(const struct listing_renderer *renderer,
					const struct listing_row *row, struct buffer *out)
{
	add_task_column(out, row->comm, row->pid);
	buffer_add_text(out, " [");
	buffer_add_decimal(out, row->cpu, 3, '0');
	buffer_add_text(out, "] ");
	if (renderer->style.show_flags)
		add_flags(out, row->flags, row->preempt_count);

	struct text_range time = add_time(&renderer->sink, row->ts, out);

	buffer_add_text(out, ": ");
	if (unlikely(renderer->style.shows_steps))
		add_step(out, row, renderer->style.time);
	if (*row->label)
		add_label(out, row->label, renderer->outlet->colour);
	add_event_text(out, row);
	return time;
}

static struct text_range text_row(const struct listing_sink *sink, const struct listing_row *row,
				  struct buffer *out)
{
	const struct listing_renderer *renderer = renderer_of(sink);
	struct text_range time = {0};

	if (unlikely(*row->buffer))
		add_label(out, row->buffer, false);
	if (likely(row->kind == LISTING_EVENT))
		time = add_event_line(renderer, row, out);
	else
		add_loss_text(out, row, renderer->outlet->colour);
	buffer_add_char(out, '\n');
	return time;
}

static void json_number(struct buffer *out, const char *key, uint64_t number, bool is_signed)
{
	if (is_signed)
		json_signed(out, key, (int64_t)number);
	else
		json_unsigned(out, key, number);
}

static void json_value(struct buffer *out, const struct named_value *value)
{
	if (value->type == VALUE_NUMBER) {
		json_number(out, value->name, value->number, value->is_signed);
	} else if (value->type == VALUE_TEXT) {
		json_bytes(out, value->name, value->text);
	} else if (value->type == VALUE_NULL) {
		json_null(out, value->name);
	} else {
		json_open(out, value->name, '[');
		for (size_t i = 0; i < value->count; i++)
			json_number(out, NULL, value->numbers[i], value->is_signed);
		buffer_add_char(out, ']');
	}
}

static struct text_range json_row(const struct listing_sink *sink, const struct listing_row *row,
				  struct buffer *out)
{
	buffer_add_text(out, "{\"ts_ns\":");

	struct text_range time = add_time(sink, row->ts, out);

	json_unsigned(out, "cpu", row->cpu);
	if (*row->buffer)
		json_text(out, "buffer", row->buffer);
	if (row->kind == LISTING_EVENT) {
		json_signed(out, "pid", row->pid);
		json_bytes(out, "comm", row->comm);
		json_text(out, "event", row->event);
		json_open(out, "fields", '{');
		for (size_t i = 0; i < row->field_count; i++)
			json_value(out, &row->fields[i]);
		buffer_add_char(out, '}');
	} else if (row->lost) {
		json_unsigned(out, "lost", row->lost);
	} else {
		json_null(out, "lost");
	}
	if (row->kind == LISTING_DAMAGE)
		json_bool(out, "damaged", true);
	if (row->kind == LISTING_PAUSE) {
		json_text(out, "paused", row->event);
		json_unsigned(out, "start_ns", row->paused_at);
	}
	buffer_add_text(out, "}\n");
	return time;
}

static struct text_range csv_row(const struct listing_sink *sink, const struct listing_row *row,
				 struct buffer *out)
{
	struct text_range time = add_time(sink, row->ts, out);

	buffer_add_char(out, ',');
	buffer_add_decimal(out, row->cpu, 0, ' ');
	buffer_add_char(out, ',');
	if (row->kind == LISTING_EVENT) {
		buffer_add_signed(out, row->pid);
		buffer_add_char(out, ',');
		escape_for_csv(out, row->comm);
		buffer_add_char(out, ',');
		escape_for_csv(out, bytes_of(row->event));
		buffer_add_char(out, ',');
		escape_for_csv(out, row->text);
		buffer_add_char(out, ',');
	} else if (row->lost) {
		buffer_printf(out, ",,,,%llu", (unsigned long long)row->lost);
	} else {
		buffer_printf(out, ",,,%s,unknown", row->kind == LISTING_PAUSE ? row->event : "");
	}
	buffer_add_char(out, ',');
	escape_for_csv(out, bytes_of(row->buffer));
	buffer_add_char(out, '\n');
	return time;
}

static bool write_rows(struct listing_sink *sink, struct bytes text)
{
	return outlet_add(renderer_of(sink)->outlet, text);
}

void listing_renderer_init(struct listing_renderer *renderer, struct outlet *outlet,
			   struct listing_style style)
{
	const struct listing_sink sinks[] = {
		[OUTPUT_TEXT] = {style.raw ? LISTING_RAW_TEXT : LISTING_TEXT, text_row, text_time,
				 write_rows, style.shows_steps},
		[OUTPUT_JSON] = {LISTING_FIELDS, json_row, plain_time, write_rows},
		[OUTPUT_CSV] = {LISTING_RAW_TEXT, csv_row, plain_time, write_rows},
	};

	*renderer = (struct listing_renderer){sinks[outlet->format], outlet, style};
	if (outlet->format == OUTPUT_CSV)
		buffer_add_text(&outlet->text, "ts_ns,cpu,pid,comm,event,fields,lost,buffer\n");
}
