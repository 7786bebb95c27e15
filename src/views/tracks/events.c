/* Tracks of counters, markers and samples, and of every event that no other track stands for. */
#include <xxhash.h>

#include "model/calls/calls.h"
#include "model/marks.h"
#include "model/stacks/stacks.h"
#include "views/tracks/tracker.h"

#define LONGEST_MARKER_NAME 120
#define MARKER_NAME_BUDGET (1 << 20)

static const struct counter {
	const char *event, *value, *key;
	const char *before, *after; /* its name, around the key */
	double scale;
} counters[] = {
	{"cpu_frequency", "state", "cpu_id", "CPU ", " frequency (MHz)", 1e-3},
	{"cpu_idle", "state", "cpu_id", "CPU ", " idle state", 1},
	{"clock_set_rate", "state", "name", "", " rate (MHz)", 1e-6},
	{"clk_set_rate", "rate", "name", "", " rate (MHz)", 1e-6},
	{"devfreq_frequency", "freq", "dev_name", "", " frequency (MHz)", 1e-6},
	{"thermal_temperature", "temp", "thermal_zone", "", " temperature (C)", 1e-3},
	{"cdev_update", "target", "type", "", " cooling state", 1},
};

/* Events that slices are made of, and those that only serve other events. */
static const char *const shown_otherwise[] = {
	"irq:irq_handler_*",   "irq:softirq_entry",    "irq:softirq_exit",
	"irq_vectors:*_entry", "irq_vectors:*_exit",   "ipi:ipi_entry",
	"ipi:ipi_exit",        "raw_syscalls:*",       "syscalls:*",
	"lock:contention_*",   "block:block_rq_issue", "block:block_rq_complete",
	"ftrace:function",     "ftrace:*_stack",       "ktr:*",
	"sock:sock_*_length",  "ktr_*:*_path",         "ktr_*:follow_link",
	"ktr_*:fd_install",    "ktr_*:socket_address", "ktr_*:accept_socket",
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

/* There is one at nearly every switch, and it only repeats the run's time. */
static void on_runtime(void *context, const struct ktr_event *event)
{
	const struct tracker *tracker = context;

	if (!tracker->sink->switched || !tracker->saw_switch || tracker->selector->kinds)
		on_other_event(context, event);
}

static void on_hit(void *tracker, const struct ktr_hit *hit)
{
	if (shows_instant(tracker, hit->event))
		draw_instant(tracker, TRACK_EVENTS, hit->event,
			     tracker_function_name(tracker, hit->function),
			     text_detail("caller", bytes_of(hit->caller ? hit->caller->name : "")));
}

static void on_sample(void *context, const struct ktr_event *event)
{
	struct tracker *tracker = context;
	uint64_t now = tracker->model->now;
	struct stack raw;

	if (!shows_instant(tracker, event))
		return;
	const struct ktr_stack *stack = stacks_read(event, &raw);

	if (tracker->sink->wants_stacks)
		tracker_emit(tracker,
			     &(struct track_row){ROW_INSTANT,
						 track_of_thread(tracker, TRACK_SAMPLES,
								 event->task, event->item.cpu),
						 NULL, now, now, "sample",
						 .stack = tracker_whole_stack(tracker, stack),
						 .period = raw.period, .cpu = event->item.cpu});
	else if (stack)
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
		tracker_draw_value(tracker,
				   arena_format(tracker->arena, "%s%s%s", counter->before,
						text_in(event, counting->key), counter->after),
				   0, value == UINT32_MAX ? -1 : (double)value * counter->scale);
}

/* Every instant's text may differ, and names are kept, so beyond a limit only its detail has it. */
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

static uint64_t async_key(const struct marker *marker)
{
	uint64_t seed = XXH3_64bits_withSeed(marker->name.data, marker->name.size, marker->pid);

	return XXH3_64bits_withSeed(marker->number.data, marker->number.size, seed);
}

static void start_async(struct instants *instants, const struct marker *marker)
{
	struct tracker *tracker = instants->tracker;
	struct scrap *open = map_get(instants->open_async, async_key(marker));

	open = open ? open : scrap_take(tracker);
	open->ts = tracker->model->now;
	arena_require(tracker->arena, map_put(instants->open_async, async_key(marker), open));
}

/* False if it has no start. */
static bool finish_async(struct instants *instants, const struct ktr_event *event,
			 const struct marker *marker)
{
	struct tracker *tracker = instants->tracker;
	struct scrap *open = map_remove(instants->open_async, async_key(marker));
	uint64_t now = tracker->model->now, start = open ? open->ts : 0;

	if (open)
		scrap_return(tracker, open);
	if (!open || !model_intact_since(tracker->model, start))
		return false;
	if (now - start >= tracker->model->options.min_ns && is_selected(tracker, event))
		tracker_emit(tracker,
			     &(struct track_row){
				     ROW_SLICE, track_named(tracker, TRACK_ASYNC, "", marker->pid),
				     NULL, start, now, arena_intern(tracker->arena, marker->name)});
	return true;
}

static void on_marker(void *context, const struct ktr_event *event)
{
	struct instants *instants = context;
	struct tracker *tracker = instants->tracker;
	struct bytes text =
		without_line_end(field_string(instants->marker_text, &event->item.record));
	struct marker marker = marker_parse(text);

	if (marker.letter == 'B' || marker.letter == 'E' ||
	    (marker.letter == 'F' && finish_async(instants, event, &marker)))
		return;
	if (marker.letter == 'S')
		start_async(instants, &marker);
	else if (marker.letter == 'C' && is_selected(tracker, event))
		tracker_draw_value(tracker, arena_intern(tracker->arena, marker.name), marker.pid,
				   marker.value);
	else if (shows_instant(tracker, event))
		draw_instant(tracker, TRACK_EVENTS, event, marker_name(instants, text),
			     text_detail("text", text));
}

/* Text does not say which system an event is of. Without its key, counters would run together. */
static bool listen_as_counter(struct tracker *tracker, const struct format *format)
{
	for (const struct counter *counter = counters; counter < counters + COUNT_OF(counters);
	     counter++) {
		if (strcmp(counter->event, format->name) != 0)
			continue;
		struct counting *counting = arena_new(tracker->arena, struct counting);

		*counting =
			(struct counting){tracker, counter, format_field(format, counter->value),
					  format_field(format, counter->key)};
		if (!counting->value || counting->value->shape != FIELD_NUMBER || !counting->key)
			return false;
		model_listen(tracker->model, format, on_counter, counting);
		return true;
	}
	return false;
}

static event_handler *handler_for(const struct model *model, const struct format *format)
{
	if (!strcmp(format->full_name, "sched:sched_switch"))
		return on_switch;
	if (!strcmp(format->full_name, "sched:sched_stat_runtime"))
		return on_runtime;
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
