/* START..END: spans between any two events, matched on a field or on the thread. */
#include "model/keyed_spans.h"

#include "filter/filter.h"
#include "model/named_events.h"
#include "model/pair_spec.h"

struct pairs {
	struct keyed_spans *spans;
	const char *name;
	bool has_one_event; /* at both ends */
};

/* One kind of event at one end. */
struct end {
	struct pairs *pairs;
	const struct field *key;     /* NULL to match on the thread */
	const struct filter *filter; /* or NULL */
};

static uint64_t key_of(const struct end *end, const struct ktr_event *event)
{
	if (!end->key)
		return (uintptr_t)event->task;
	return end->key->shape == FIELD_NUMBER ? number_in(event, end->key)
					       : (uintptr_t)text_in(event, end->key);
}

static bool passes(const struct end *end, const struct ktr_event *event)
{
	return !end->filter ||
	       filter_matches(end->filter, &event->item.record, event->item.cpu, event->task->comm);
}

/* One that fails its filter still starts a span, unseen: the next end belongs to that. */
static void on_start(void *context, const struct ktr_event *event)
{
	const struct end *end = context;
	struct pairs *pairs = end->pairs;
	bool is_wanted = passes(end, event);

	if (!is_wanted && pairs->has_one_event)
		return;
	struct ktr_open_span *span =
		keyed_span_begin(pairs->spans, event, key_of(end, event), pairs->name);

	if (!is_wanted)
		keyed_span_hide(span);
}

static void on_end(void *context, const struct ktr_event *event)
{
	const struct end *end = context;
	struct pairs *pairs = end->pairs;

	/* If START is END, each event ends a span and starts one, and the first ends none. */
	if (passes(end, event))
		keyed_span_end(pairs->spans, event, key_of(end, event),
			       pairs->has_one_event ? NULL : pairs->name);
	else if (!pairs->has_one_event)
		keyed_span_pass_over(pairs->spans, key_of(end, event));
}

static struct named_events find_events(struct model *model, const struct pair_end *asked)
{
	const char *name = arena_intern(model->arena, asked->event);
	struct named_events found = {0};

	events_named(model, name, &found);
	if (!found.count)
		events_refuse(model, name, "Record both ends of the span with -e or --uprobe.");
	return found;
}

static const struct field *find_key(struct model *model, const struct format *format,
				    struct bytes name)
{
	if (!name.size)
		return NULL;
	const char *wanted = arena_intern(model->arena, name);
	const struct field *field = format_field(format, wanted);
	const char *list = "common_pid";

	if (field && field->shape != FIELD_ARRAY)
		return field;
	array_each (other, &format->fields)
		if (other->shape != FIELD_ARRAY && !starts_with(other->name, "__ktr_"))
			list = arena_format(model->arena, "%s, %s", list, other->name);
	fail_usage(model->arena->err, "%s has no field '%s' to match on\nIt has: %s.",
		   format->full_name, wanted, list);
	arena_escape(model->arena);
}

static void check_keys(struct model *model, const struct field *start, const struct field *end)
{
	if (!start || start->shape == end->shape)
		return;
	fail_usage(model->arena->err, "%s and %s cannot match: one is text and one a number",
		   start->name, end->name);
	arena_escape(model->arena);
}

static const struct filter *compile(struct model *model, const struct format *format,
				    struct bytes text)
{
	if (!text.size)
		return NULL;
	struct filter **kept = arena_push(model->arena, &model->filters);

	*kept = filter_compile_for(model->meta, format, text, model->arena->err);
	if (!*kept)
		arena_escape(model->arena);
	return *kept;
}

static void listen_at(struct model *model, struct pairs *pairs, const struct pair_end *asked,
		      const struct named_events *events, event_handler *handle)
{
	array_each (format, events) {
		struct end *end = arena_new(model->arena, struct end);

		*end = (struct end){pairs, find_key(model, *format, asked->key),
				    compile(model, *format, asked->filter)};
		model_listen(model, *format, handle, end);
	}
}

void pairs_start(struct model *model, const char *text, struct audience *audience)
{
	struct pair_spec spec;

	if (pair_spec_parse(&spec, text, model->arena->err))
		arena_escape(model->arena);
	struct named_events starts = find_events(model, &spec.start);
	struct named_events ends = find_events(model, &spec.end);
	const struct format *start = starts.items[0], *end = ends.items[0];
	const struct field *start_key = find_key(model, start, spec.start.key);
	struct pairs *pairs = arena_new(model->arena, struct pairs);

	check_keys(model, start_key, find_key(model, end, spec.end.key));
	pairs->name = arena_format(model->arena, "%s..%s", start->name, end->name);
	pairs->has_one_event = events_include(&starts, end);
	pairs->spans = keyed_spans_new(
		model, audience, (struct ktr_span_kind){.flags = start_key ? 0 : KTR_OF_TASK});
	listen_at(model, pairs, &spec.end, &ends, on_end);
	listen_at(model, pairs, &spec.start, &starts, on_start);
}
