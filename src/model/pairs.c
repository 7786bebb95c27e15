/* START..END: spans between any two events, matched on a field or on the thread. */
#include "model/keyed_spans.h"

#include "base/suggest.h"

struct pairs {
	struct keyed_spans *spans;
	const char *name;
	const struct field *start_key, *end_key; /* NULL to match on the thread */
};

static uint64_t key_of(const struct ktr_event *event, const struct field *field)
{
	if (!field)
		return (uintptr_t)event->task;
	return field->shape == FIELD_NUMBER ? number_in(event, field)
					    : (uintptr_t)text_in(event, field);
}

static void on_start(void *context, const struct ktr_event *event)
{
	struct pairs *pairs = context;

	keyed_span_begin(pairs->spans, event, key_of(event, pairs->start_key), pairs->name)
		->is_own = !pairs->start_key;
}

static void on_end(void *context, const struct ktr_event *event)
{
	struct pairs *pairs = context;

	keyed_span_end(pairs->spans, event, key_of(event, pairs->end_key));
}

static const struct format *find_event(struct model *model, const char *name, size_t length)
{
	struct suggest suggest = {.wanted =
					  arena_intern(model->arena, (struct bytes){name, length})};
	const struct format *format = model_format(model, suggest.wanted);

	if (format)
		return format;
	array_each (other, &model->meta->catalog.formats)
		suggest_offer(&suggest,
			      strchr(suggest.wanted, ':') ? (*other)->full_name : (*other)->name);
	fail(model->arena->err, "the trace has no event '%s'", suggest.wanted);
	suggest_hint(&suggest, model->arena->err);
	error_hint(model->arena->err, "Record both ends of the span with -e.");
	arena_escape(model->arena);
}

static const struct field *find_key(struct model *model, const struct format *format,
				    const char *name, size_t length)
{
	const char *wanted = arena_intern(model->arena, (struct bytes){name, length});
	const struct field *field = format_field(format, wanted);
	const char *list = "common_pid";

	if (field && field->shape != FIELD_ARRAY)
		return field;
	array_each (other, &format->fields)
		if (other->shape != FIELD_ARRAY)
			list = arena_format(model->arena, "%s, %s", list, other->name);
	fail_usage(model->arena->err, "%s has no field '%s' to match on\nIt has: %s.",
		   format->full_name, wanted, list);
	arena_escape(model->arena);
}

void pairs_start(struct model *model, const char *spec, struct audience *audience)
{
	const char *dots = strstr(spec, ".."), *key = strchr(dots, '@');
	const struct format *start = find_event(model, spec, dots - spec);
	const struct format *end = find_event(model, dots + 2, strcspn(dots + 2, "@"));
	struct pairs *pairs = arena_new(model->arena, struct pairs);

	pairs->name = arena_format(model->arena, "%s..%s", start->name, end->name);
	/* If START is END, each event ends a span and starts one, and the first ends none. */
	pairs->spans = keyed_spans_new(model, audience, start == end ? NULL : pairs->name);
	if (key) {
		const char *end_key = strchr(key, '=') ? strchr(key, '=') : key;

		pairs->start_key = find_key(model, start, key + 1, strcspn(key + 1, "="));
		pairs->end_key = find_key(model, end, end_key + 1, strlen(end_key + 1));
		if (pairs->start_key->shape != pairs->end_key->shape) {
			fail_usage(model->arena->err,
				   "%s and %s cannot match: one is text and one a number",
				   pairs->start_key->name, pairs->end_key->name);
			arena_escape(model->arena);
		}
	}
	model_listen(model, end, on_end, pairs);
	model_listen(model, start, on_start, pairs);
}
