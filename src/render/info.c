#include "render/info.h"

#include <time.h>

#include "base/escape.h"
#include "base/units.h"
#include "base/util.h"
#include "render/json.h"

#define PIDS_SHOWN 8

static void json_buffers(struct buffer *out, const struct trace_info *info)
{
	json_open(out, "buffers", '[');
	array_each (buffer, &info->buffers) {
		json_open(out, NULL, '{');
		json_text(out, "name", buffer->name);
		json_text(out, "tracer", buffer->tracer);
		json_text(out, "covers", buffer->covers);
		json_unsigned(out, "size_kb", buffer->size_kb);
		json_open(out, "pids", '[');
		for (size_t i = 0; i < buffer->pid_count; i++)
			json_unsigned(out, NULL, buffer->pids[i]);
		buffer_add_text(out, "]}");
	}
	buffer_add_char(out, ']');
	json_open(out, "per_cpu", '[');
	array_each (lane, &info->lanes) {
		json_open(out, NULL, '{');
		json_text(out, "buffer", lane->buffer);
		json_unsigned(out, "cpu", lane->cpu);
		json_unsigned(out, "events", lane->events);
		json_unsigned(out, "lost", lane->lost);
		buffer_add_char(out, '}');
	}
	buffer_add_char(out, ']');
}

static void json_pauses(struct buffer *out, const struct trace_info *info)
{
	if (!info->pauses.count)
		return;
	json_open(out, "pauses", '[');
	array_each (pause, &info->pauses) {
		json_open(out, NULL, '{');
		json_text(out, "cause", pause->cause);
		json_unsigned(out, "count", pause->count);
		json_unsigned(out, "duration_ns", pause->time);
		buffer_add_char(out, '}');
	}
	buffer_add_char(out, ']');
}

static void json_incident(struct buffer *out, const struct incident_info *incident)
{
	if (!incident->span)
		return;
	json_open(out, "incident", '{');
	json_text(out, "when", incident->when);
	json_text(out, "span", incident->span);
	json_unsigned(out, "pid", incident->pid);
	json_unsigned(out, "start_ns", incident->start);
	json_unsigned(out, "end_ns", incident->end);
	json_unsigned(out, "duration_ns", incident->end - MIN(incident->start, incident->end));
	buffer_add_char(out, '}');
}

static void json_if_known(struct buffer *out, const char *key, bool is_known, uint64_t value)
{
	if (is_known)
		json_unsigned(out, key, value);
	else
		json_null(out, key);
}

static void json_overhead(struct buffer *out, const struct trace_info *info)
{
	const struct overhead_info *overhead = &info->overhead;

	if (!overhead->period_ns && !overhead->has_tracing && !overhead->own_pids.count)
		return;
	json_open(out, "overhead", '{');
	json_if_known(out, "recorder_cpu_ns", overhead->period_ns, overhead->recorder_ns);
	json_if_known(out, "recorder_period_ns", overhead->period_ns, overhead->period_ns);
	json_if_known(out, "tracing_ns", overhead->has_tracing, overhead->tracing_ns);
	json_bool(out, "tracing_is_partial", overhead->is_partial);
	json_open(out, "event_cost_ns", '{');
	array_each (event, &info->event_counts)
		if (event->cost_ns)
			json_unsigned(out, event->name, event->cost_ns);
	buffer_add_char(out, '}');
	json_open(out, "own_pids", '[');
	array_each (pid, &overhead->own_pids)
		json_unsigned(out, NULL, *pid);
	buffer_add_text(out, "]}");
}

static void json_joins(struct buffer *out, const struct trace_info *info)
{
	if (info->unwatched)
		json_unsigned(out, "unwatched", info->unwatched);
	if (!info->joins.count)
		return;
	json_open(out, "joins", '[');
	array_each (join, &info->joins) {
		json_open(out, NULL, '{');
		json_unsigned(out, "pid", join->pid);
		json_unsigned(out, "at_ns", join->at);
		json_if_known(out, "missed_ns", join->missed != UINT64_MAX, join->missed);
		buffer_add_char(out, '}');
	}
	buffer_add_char(out, ']');
}

void json_trace_info(struct buffer *out, const char *key, const struct trace_info *info)
{
	json_open(out, key, '{');
	json_unsigned(out, "events", info->events);
	json_unsigned(out, "lost", info->lost);
	json_bool(out, "lost_is_exact", info->lost_is_exact);
	json_unsigned(out, "missed_probes", info->missed_probes);
	json_unsigned(out, "stack_gaps", info->stack_gaps);
	json_bool(out, "complete", !info->faults->count);
	json_unsigned(out, "duration_ns", info->end - info->start);
	json_unsigned(out, "start_ns", info->start);
	json_unsigned(out, "end_ns", info->end);
	json_unsigned(out, "all_cpus_from_ns", info->all_cpus_from);
	json_unsigned(out, "cpus", info->cpus);
	json_text(out, "kernel", info->kernel);
	json_text(out, "arch", info->arch);
	json_text(out, "host", info->host);
	json_text(out, "clock", info->clock);
	json_text(out, "time_unit", info->is_nanoseconds ? "ns" : "ticks");
	json_text(out, "command", info->command);
	json_text(out, "format", info->file_format);
	json_open(out, "event_counts", '{');
	array_each (event, &info->event_counts)
		json_unsigned(out, event->name, event->count);
	buffer_add_char(out, '}');
	json_buffers(out, info);
	json_pauses(out, info);
	json_overhead(out, info);
	json_joins(out, info);
	json_incident(out, &info->incident);
	json_open(out, "faults", '[');
	array_each (fault, info->faults)
		json_text(out, NULL, *fault);
	buffer_add_text(out, "]}");
}

static void label(struct outlet *outlet, const char *name)
{
	outlet_style(outlet, STYLE_BOLD);
	buffer_printf(&outlet->text, "%-10s", name);
	outlet_style(outlet, STYLE_PLAIN);
}

static void line(struct outlet *outlet, const char *name, const char *value)
{
	if (!value)
		return;
	label(outlet, name);
	outlet_name(outlet, value);
	buffer_add_char(&outlet->text, '\n');
}

static void text_machine(struct outlet *outlet, const struct trace_info *info)
{
	const char *const parts[] = {info->host, info->kernel, info->arch};

	label(outlet, "Machine");
	for (size_t i = 0; i < COUNT_OF(parts); i++) {
		if (parts[i]) {
			outlet_name(outlet, parts[i]);
			buffer_add_text(&outlet->text, ", ");
		}
	}
	buffer_printf(&outlet->text, "%u CPU%s\n", info->cpus, plural(info->cpus));
}

static void text_time(struct outlet *outlet, const struct trace_info *info)
{
	struct time_style style = {.is_ticks = !info->is_nanoseconds};
	struct buffer *out = &outlet->text;
	uint64_t length = info->end - info->start;

	label(outlet, "Time");
	buffer_printf(out, "%s%s, from ",
		      (style.is_ticks ? show_count(length) : show_duration(length)).text,
		      style.is_ticks ? " ticks" : "");
	add_timestamp(out, info->start, style, 0);
	buffer_add_text(out, " to ");
	add_timestamp(out, info->end, style, 0);
	if (info->clock) {
		buffer_add_text(out, " on the clock ");
		outlet_name(outlet, info->clock);
	}
	if (info->all_cpus_from > info->start) {
		buffer_add_text(out, "\n          all CPUs are covered from ");
		add_timestamp(out, info->all_cpus_from, style, 0);
	}
	buffer_add_char(out, '\n');
}

static void text_events(struct outlet *outlet, const struct trace_info *info)
{
	struct buffer *out = &outlet->text;

	label(outlet, "Events");
	buffer_printf(out, "%s, ", show_count(info->events).text);
	outlet_style(outlet, info->lost || info->missed_probes || info->stack_gaps ? STYLE_ALERT
										   : STYLE_PLAIN);
	buffer_printf(out, "%s%s lost", info->lost_is_exact ? "" : "at least ",
		      info->lost ? show_count(info->lost).text : "none");
	if (info->missed_probes)
		buffer_printf(out, ", %s probe hits missed", show_count(info->missed_probes).text);
	if (info->stack_gaps)
		buffer_printf(out, ", %s gap%s in stacks and samples",
			      show_count(info->stack_gaps).text, plural(info->stack_gaps));
	outlet_style(outlet, STYLE_PLAIN);
	buffer_printf(out, "; the file is %s\n", info->faults->count ? "incomplete" : "complete");
}

static void text_incident(struct outlet *outlet, const struct incident_info *incident)
{
	struct buffer *out = &outlet->text;

	if (!incident->span)
		return;
	label(outlet, "Incident");
	outlet_name(outlet, incident->when ? incident->when : incident->span);
	buffer_add_text(out, ": ");
	if (incident->end > incident->start)
		buffer_printf(out, "%s ", show_duration(incident->end - incident->start).text);
	buffer_printf(out, "in thread %u at ", incident->pid);
	add_timestamp(out, incident->start, (struct time_style){0}, 0);
	buffer_add_char(out, '\n');
}

static void add_cpu_time(struct buffer *out, uint64_t ns, uint64_t period_ns)
{
	buffer_add_text(out, show_duration(ns).text);
	if (period_ns)
		buffer_printf(out, " (%.1f%%)", 100.0 * (double)ns / (double)period_ns);
}

/* The shares are of one CPU. */
static void text_overhead(struct outlet *outlet, const struct trace_info *info)
{
	const struct overhead_info *overhead = &info->overhead;
	struct buffer *out = &outlet->text;
	uint64_t duration = info->is_nanoseconds ? info->end - info->start : 0;

	if (!overhead->period_ns && !overhead->has_tracing)
		return;
	label(outlet, "Overhead");
	if (overhead->period_ns) {
		/* It runs past the trace's end, and a window has that of the whole trace. */
		bool is_other_time = overhead->period_ns < duration * 9 / 10 ||
				     overhead->period_ns > duration * 11 / 10;

		buffer_add_text(out, "recorder CPU ");
		add_cpu_time(out, overhead->recorder_ns, is_other_time ? 0 : overhead->period_ns);
		if (is_other_time)
			buffer_printf(out, " in %s", show_duration(overhead->period_ns).text);
		buffer_add_text(out, overhead->has_tracing ? ", " : "");
	}
	if (overhead->has_tracing) {
		buffer_printf(out, "tracing %s ", overhead->is_partial ? "over" : "about");
		add_cpu_time(out, overhead->tracing_ns, duration);
	}
	buffer_add_char(out, '\n');
}

void render_info_head(struct outlet *outlet, const struct trace_info *info)
{
	line(outlet, "Command", info->command);
	text_machine(outlet, info);
	text_time(outlet, info);
	text_events(outlet, info);
	text_overhead(outlet, info);
	line(outlet, "Paused", info->pauses_text);
	line(outlet, "Joined", *info->joins_text ? info->joins_text : NULL);
	text_incident(outlet, &info->incident);
}

static void text_file(struct outlet *outlet, const struct trace_info *info)
{
	time_t seconds = (time_t)(info->date_ns / NS_PER_S);
	struct tm date;
	char shown[64];

	label(outlet, "File");
	outlet_name(outlet, info->file_format);
	if (info->file_size)
		buffer_printf(&outlet->text, ", %s", show_size(info->file_size).text);
	if (seconds && localtime_r(&seconds, &date) &&
	    strftime(shown, sizeof(shown), "%F %T %Z", &date))
		buffer_printf(&outlet->text, ", recorded %s", shown);
	buffer_add_char(&outlet->text, '\n');
}

static void text_buffer(struct outlet *outlet, const struct buffer_info *buffer)
{
	struct buffer *out = &outlet->text;

	label(outlet, "Buffer");
	outlet_name(outlet, *buffer->name ? buffer->name : "main");
	if (buffer->tracer) {
		buffer_add_text(out, ", tracer ");
		outlet_name(outlet, buffer->tracer);
	}
	if (buffer->size_kb)
		buffer_printf(out, ", %s per CPU", show_size(buffer->size_kb << 10).text);
	if (buffer->covers && !buffer->pid_count)
		buffer_add_text(out, strcmp(buffer->covers, "tasks") ? ", the whole machine"
								     : ", tasks that joined");
	for (size_t i = 0; i < MIN(buffer->pid_count, PIDS_SHOWN); i++)
		buffer_printf(out, "%s%u", i ? "," : ", pid ", buffer->pids[i]);
	if (buffer->pid_count)
		buffer_printf(out, "%s and offspring",
			      buffer->pid_count > PIDS_SHOWN ? ",..." : "");
	buffer_add_char(out, '\n');
}

static void heading(struct outlet *outlet, const char *text)
{
	buffer_add_char(&outlet->text, '\n');
	outlet_style(outlet, STYLE_BOLD);
	buffer_add_text(&outlet->text, text);
	outlet_style(outlet, STYLE_PLAIN);
	buffer_add_char(&outlet->text, '\n');
}

static void text_info(struct outlet *outlet, const struct trace_info *info)
{
	struct buffer *out = &outlet->text;

	text_file(outlet, info);
	render_info_head(outlet, info);
	array_each (buffer, &info->buffers)
		text_buffer(outlet, buffer);
	if (info->event_counts.count)
		heading(outlet, info->overhead.has_tracing ? "        COUNT  EACH COSTS  EVENT"
							   : "        COUNT  EVENT");
	array_each (event, &info->event_counts) {
		buffer_printf(out, "%13s  ", show_count(event->count).text);
		if (info->overhead.has_tracing)
			buffer_printf(out, "%10s  ",
				      event->cost_ns ? show_duration(event->cost_ns).text : "-");
		outlet_name(outlet, event->name);
		buffer_add_char(out, '\n');
	}
	if (info->lanes.count)
		heading(outlet, "       EVENTS           LOST   CPU");
	array_each (lane, &info->lanes) {
		buffer_printf(out, "%13s  %13s  %4u%s", show_count(lane->events).text,
			      show_count(lane->lost).text, lane->cpu, *lane->buffer ? "  " : "");
		outlet_name(outlet, lane->buffer);
		buffer_add_char(out, '\n');
	}
}

void render_info(struct outlet *outlet, const struct trace_info *info)
{
	struct buffer *out = &outlet->text;

	if (outlet->format == OUTPUT_TEXT) {
		text_info(outlet, info);
	} else if (outlet->format == OUTPUT_JSON) {
		json_trace_info(out, NULL, info);
		buffer_add_char(out, '\n');
	} else {
		buffer_add_text(out, "event,count\n");
		array_each (event, &info->event_counts) {
			escape_for_csv(out, bytes_of(event->name));
			buffer_printf(out, ",%llu\n", (unsigned long long)event->count);
		}
	}
}
