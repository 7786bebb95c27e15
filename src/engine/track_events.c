/* Tracks of counters, markers and samples, and of every event that no other track stands for. */
#include <math.h>

#include "engine/tracker.h"
#include "model/calls.h"
#include "model/marks.h"
#include "model/stacks.h"

#define LONGEST_MARKER_NAME 120
#define MARKER_NAME_BUDGET (1 << 20)

static const struct counter {
	const char *event, *value, *key;
	const char *before, *after; /* its name, around the key */
	double scale;
} counters[] = {
	{"power:cpu_frequency", "state", "cpu_id", "CPU ", " frequency (MHz)", 1e-3},
	{"power:cpu_idle", "state", "cpu_id", "CPU ", " idle state", 1},
	{"power:clock_set_rate", "state", "name", "", " rate (MHz)", 1e-6},
	{"clk:clk_set_rate", "rate", "name", "", " rate (MHz)", 1e-6},
	{"devfreq:devfreq_frequency", "freq", "dev_name", "", " frequency (MHz)", 1e-6},
	{"thermal:thermal_temperature", "temp", "thermal_zone", "", " temperature (C)", 1e-3},
	{"thermal:cdev_update", "target", "type", "", " cooling state", 1},
};

/* Events that slices are made of, and those that only serve other events. */
static const char *const shown_otherwise[] = {
	"irq:irq_handler_*",   "irq:softirq_entry",    "irq:softirq_exit",
	"irq_vectors:*_entry", "irq_vectors:*_exit",   "ipi:ipi_entry",
	"ipi:ipi_exit",        "raw_syscalls:*",       "syscalls:*",
	"lock:contention_*",   "block:block_rq_issue", "block:block_rq_complete",
	"ftrace:function",     "ftrace:*_stack",       "ktr:*",
};

struct instants {
	struct tracker *tracker;
	const struct field *marker_text;
	struct map *open_async;
	size_t name_bytes;
};

struct counting {
	struct tracker *tracker;
	const struct counter *counter;
	const struct field *value, *key;
};

static bool is_selected(const struct tracker *tracker, const struct ktr_event *event)
{
	return selects_item(tracker->selector, &event->item);
}

/* An instant is shorter than any --min. */
static bool shows_instant(const struct tracker *tracker, const struct ktr_event *event)
{
	return !tracker->model->options.min_ns && is_selected(tracker, event);
}

static void draw_instant(struct tracker *tracker, enum track_kind kind,
			 const struct ktr_event *event, const char *name, struct named_value detail)
{
	uint64_t now = tracker->model->now;

	tracker_emit(tracker, &(struct track_row){
				      ROW_INSTANT,
				      track_of_thread(tracker, kind, event->task, event->item.cpu),
				      NULL, now, now, name, .details = {detail}});
}

static void draw_value(struct tracker *tracker, const char *name, int32_t pid, double value)
{
	uint64_t now = tracker->model->now;

	tracker_emit(tracker,
		     &(struct track_row){ROW_VALUE, track_named(tracker, TRACK_COUNTER, name, pid),
					 NULL, now, now, name, .value = value});
}

static void on_other_event(void *context, const struct ktr_event *event)
{
	struct tracker *tracker = context;
	struct listing_row row = {0};

	if (!shows_instant(tracker, event))
		return;
	if (tracker->sink->wants_details)
		arena_require(tracker->arena,
			      lister_describe(&tracker->lister, &event->item, LISTING_TEXT, &row));
	draw_instant(tracker, TRACK_EVENTS, event, event->item.format->name,
		     text_detail("text", without_line_end(row.text)));
}

static void on_switch(void *tracker, const struct ktr_event *event)
{
	((struct tracker *)tracker)->saw_switch = true;
}

/* Without switches, a wakeup ends no sleep. */
static void on_wakeup(void *tracker, const struct ktr_event *event)
{
	if (!((struct tracker *)tracker)->saw_switch)
		on_other_event(tracker, event);
}

static void on_hit(void *tracker, const struct ktr_hit *hit)
{
	if (shows_instant(tracker, hit->event))
		draw_instant(tracker, TRACK_EVENTS, hit->event,
			     tracker_function_name(tracker, hit->function),
			     text_detail("caller", bytes_of(hit->caller ? hit->caller->name : "")));
}

static void on_sample(void *tracker, const struct ktr_event *event)
{
	struct stack raw;
	const struct ktr_stack *stack =
		shows_instant(tracker, event) ? stacks_read(event, &raw) : NULL;

	if (stack && stack->depth)
		draw_instant(tracker, TRACK_SAMPLES, event,
			     tracker_function_name(tracker, stack->frames[0]),
			     text_detail("caller",
					 bytes_of(stack->depth > 1 ? stack->frames[1]->name : "")));
}

static void on_counter(void *context, const struct ktr_event *event)
{
	const struct counting *counting = context;
	const struct counter *counter = counting->counter;
	struct tracker *tracker = counting->tracker;
	int64_t value = (int64_t)number_in(event, counting->value);

	/* cpu_idle's "not idle" is an unsigned -1. */
	if (is_selected(tracker, event))
		draw_value(tracker,
			   arena_format(tracker->arena, "%s%s%s", counter->before,
					text_in(event, counting->key), counter->after),
			   0, value == UINT32_MAX ? -1 : (double)value * counter->scale);
}

/* Every marker's text may differ, and names are kept, so there is a limit to them. */
static const char *marker_name(struct instants *instants, struct bytes text)
{
	struct arena *arena = instants->tracker->arena;

	text.size = MIN(text.size, LONGEST_MARKER_NAME);
	const char *name = intern_find(&arena->texts, text);

	if (name || instants->name_bytes > MARKER_NAME_BUDGET)
		return name ? name : "marker";
	instants->name_bytes += text.size;
	return arena_intern(arena, text);
}

/* Android's "X|pid|name|number". */
struct marker {
	int32_t pid;
	struct bytes name;
	double number;
};

static bool parse_marker(struct bytes text, struct marker *marker)
{
	const char *end = text.data + text.size;
	const char *first = text.size > 2 ? memchr(text.data + 2, '|', text.size - 2) : NULL;
	const char *last = first ? memrchr(first + 1, '|', end - first - 1) : NULL;
	char number[40], *rest;

	if (!last || text.data[1] != '|' || end - last > (ptrdiff_t)sizeof(number))
		return false;
	snprintf(number, sizeof(number), "%.*s", (int)(end - last - 1), last + 1);
	*marker = (struct marker){(int32_t)strtol(text.data + 2, NULL, 10),
				  {first + 1, last - first - 1},
				  strtod(number, &rest)};
	return rest != number && !*rest && isfinite(marker->number);
}

static uint64_t async_key(struct bytes text)
{
	uint64_t hash = 0xcbf29ce484222325ULL;

	for (size_t i = 1; i < text.size; i++)
		hash = (hash ^ (uint8_t)text.data[i]) * 0x100000001b3ULL;
	return hash;
}

static void start_async(struct instants *instants, struct bytes text)
{
	struct tracker *tracker = instants->tracker;
	struct scrap *open = map_get(instants->open_async, async_key(text));

	open = open ? open : scrap_take(tracker);
	open->ts = tracker->model->now;
	arena_require(tracker->arena, map_put(instants->open_async, async_key(text), open));
}

/* False if it has no start. */
static bool finish_async(struct instants *instants, const struct ktr_event *event,
			 struct bytes text, const struct marker *marker)
{
	struct tracker *tracker = instants->tracker;
	struct scrap *open = map_remove(instants->open_async, async_key(text));
	uint64_t now = tracker->model->now, start = open ? open->ts : 0;

	if (open)
		scrap_return(tracker, open);
	if (!open || !model_intact_since(tracker->model, start))
		return false;
	if (now - start >= tracker->model->options.min_ns && is_selected(tracker, event))
		tracker_emit(tracker,
			     &(struct track_row){
				     ROW_SLICE, track_named(tracker, TRACK_ASYNC, "", marker->pid),
				     NULL, start, now, marker_name(instants, marker->name)});
	return true;
}

static void on_marker(void *context, const struct ktr_event *event)
{
	struct instants *instants = context;
	struct tracker *tracker = instants->tracker;
	struct bytes text =
		without_line_end(field_string(instants->marker_text, &event->item.record));
	struct marker marker = {0};
	int letter = parse_marker(text, &marker) ? text.data[0] : 0;

	if (is_of_mark(text) || (letter == 'F' && finish_async(instants, event, text, &marker)))
		return;
	if (letter == 'S')
		start_async(instants, text);
	else if (letter == 'C' && is_selected(tracker, event))
		draw_value(tracker, marker_name(instants, marker.name), marker.pid, marker.number);
	else if (shows_instant(tracker, event))
		draw_instant(tracker, TRACK_EVENTS, event, marker_name(instants, text),
			     text_detail("text", text));
}

static bool listen_as_counter(struct tracker *tracker, const struct format *format)
{
	for (const struct counter *counter = counters; counter < counters + COUNT_OF(counters);
	     counter++) {
		if (strcmp(counter->event, format->full_name) != 0 ||
		    !format_field(format, counter->value))
			continue;
		struct counting *counting = arena_new(tracker->arena, struct counting);

		*counting =
			(struct counting){tracker, counter, format_field(format, counter->value),
					  format_field(format, counter->key)};
		model_listen(tracker->model, format, on_counter, counting);
		return true;
	}
	return false;
}

static event_handler *handler_for(const struct model *model, const struct format *format)
{
	if (!strcmp(format->full_name, "sched:sched_switch"))
		return on_switch;
	if (!strcmp(format->full_name, "ktr:sample"))
		return on_sample;
	if (event_pattern_matches("sched:sched_waking", format->system, format->name) ||
	    event_pattern_matches("sched:sched_wakeup*", format->system, format->name))
		return on_wakeup;
	for (size_t i = 0; i < COUNT_OF(shown_otherwise); i++)
		if (event_pattern_matches(shown_otherwise[i], format->system, format->name))
			return NULL;
	return calls_are_made_of(model, format) || map_get(&model->meta->probes, format->id)
		       ? NULL
		       : on_other_event;
}

void track_events(struct tracker *tracker)
{
	struct model *model = tracker->model;
	const struct format *markers = model_format(model, "ftrace:print");
	struct instants *instants = arena_new(tracker->arena, struct instants);

	*instants =
		(struct instants){tracker, format_field(markers, "buf"), arena_map(tracker->arena)};
	model_listen(model, markers, on_marker, instants);
	calls_listen_for_hits(model, on_hit, tracker);
	array_each (format, &model->meta->catalog.formats) {
		event_handler *handler = handler_for(model, *format);

		if (handler && *format != markers && !listen_as_counter(tracker, *format))
			model_listen(model, *format, handler, tracker);
	}
}
