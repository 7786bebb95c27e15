#include "model/values.h"

#include <ctype.h>

#include "model/named_events.h"
#include "model/spans.h"

#define NO_INDEX SIZE_MAX

struct wanted {
	const char *event, *field, *field_as_typed;
	size_t index; /* of "FIELD[2]" */
	struct named_events events;
};

struct reader {
	value_handler *handle;
	void *context;
	const char *name;
	const struct field *field;
	size_t index;
};

struct bytes values_event(const char *spec)
{
	const char *dot = strrchr(spec, '.');

	return (struct bytes){spec, dot && dot[1] && !strstr(spec, "..") ? dot - spec : 0};
}

static bool any_has(const struct named_events *events, const char *field)
{
	array_each (format, events)
		if (format_field(*format, field))
			return true;
	return false;
}

/* A probe's `ret` is a field of its other events. */
static void find_events(struct model *model, struct wanted *wanted)
{
	struct named_events *events = &wanted->events;

	events_named(model, wanted->event, events);
	array_each (format, &model->meta->catalog.formats)
		if (event_pattern_matches(wanted->event, (*format)->system, (*format)->name) &&
		    !events_include(events, *format))
			*arena_push(model->arena, events) = *format;
	if (!any_has(events, wanted->field))
		events_of_probe(model, wanted->event, events);
}

static struct wanted parse(struct model *model, const char *spec)
{
	struct bytes event = values_event(spec);
	const char *field = spec + event.size + 1, *bracket = strchr(field, '[');
	struct wanted wanted = {arena_intern(model->arena, event), field, field, NO_INDEX};
	char *end = NULL;
	size_t index = bracket && isdigit((uint8_t)bracket[1]) ? strtoul(bracket + 1, &end, 10) : 0;

	if (end && !strcmp(end, "]") && index != NO_INDEX) {
		wanted.field = arena_intern(model->arena, (struct bytes){field, bracket - field});
		wanted.index = index;
	}
	find_events(model, &wanted);
	return wanted;
}

bool values_exist(struct model *model, const char *spec)
{
	struct wanted wanted = parse(model, spec);

	return any_has(&wanted.events, wanted.field);
}

static bool is_number(const struct field *field, size_t index)
{
	if (index == NO_INDEX)
		return field->shape == FIELD_NUMBER;
	return field->shape == FIELD_ARRAY &&
	       (field->place != FIELD_FIXED || index < field->size / field->element_size);
}

/* False if the record is too short for it. */
static bool read_number(const struct reader *reader, const struct record *record, uint64_t *number)
{
	const struct field *field = reader->field;

	if (reader->index == NO_INDEX) {
		*number = field_number(field, record);
		return field_fits(field, record);
	}
	struct bytes bytes = field_bytes(field, record);

	*number = field_element(field, bytes, reader->index);
	return reader->index < bytes.size / field->element_size;
}

static void on_event(void *context, const struct ktr_event *event)
{
	const struct reader *reader = context;
	uint64_t number;

	if (!selects_item(&event->model->stream->selector, &event->item) ||
	    !read_number(reader, &event->item.record, &number))
		return;
	bool is_negative = reader->field->is_signed && (int64_t)number < 0;

	reader->handle(reader->context,
		       &(struct ktr_value){reader->name, event, spans_label(event),
					   is_negative ? -number : number, is_negative});
}

static __attribute__((noreturn)) void refuse(struct model *model, const struct wanted *wanted)
{
	struct arena *arena = model->arena;
	struct map *listed = arena_map(arena);
	const char *list = "common_pid";

	array_each (format, &wanted->events) {
		array_each (field, &(*format)->fields) {
			const char *name = arena_format(arena, "%s%s", field->name,
							field->shape == FIELD_ARRAY ? "[N]" : "");
			bool *is_listed =
				arena_map_at(arena, listed, (uintptr_t)name, sizeof(bool));

			if (!*is_listed && field->shape != FIELD_STRING &&
			    !starts_with(name, "__") && strlen(list) < 200)
				list = arena_format(arena, "%s, %s", list, name);
			*is_listed = true;
		}
	}
	fail_usage(arena->err, "%s has no number '%s'\nIt has: %s.", wanted->event,
		   wanted->field_as_typed, list);
	arena_escape(arena);
}

/* All the events of one probe go by its name. */
static const char *name_of(const struct model *model, const struct format *format)
{
	const struct probe_note *probe = map_get(&model->meta->probes, format->id);

	return probe && *probe->function ? probe->function : format->name;
}

void values_listen(struct model *model, const char *spec, value_handler *handle, void *context)
{
	struct wanted wanted = parse(model, spec);
	bool has_any = false;

	if (!wanted.events.count)
		events_refuse(model, wanted.event, "Record it with -e, --uprobe or --kprobe.");
	array_each (format, &wanted.events) {
		const struct field *field = format_field(*format, wanted.field);

		if (!field || !is_number(field, wanted.index))
			continue;
		struct reader *reader = arena_new(model->arena, struct reader);

		*reader =
			(struct reader){handle, context,
					arena_format(model->arena, "%s.%s", name_of(model, *format),
						     wanted.field_as_typed),
					field, wanted.index};
		model_listen(model, *format, on_event, reader);
		has_any = true;
	}
	if (!has_any)
		refuse(model, &wanted);
}
