#include "model/named_events.h"

#include "base/suggest.h"

bool events_include(const struct named_events *events, const struct format *format)
{
	array_each (other, events)
		if (*other == format)
			return true;
	return false;
}

static void add_of_probe(struct model *model, const char *name, bool wants_calls,
			 struct named_events *found)
{
	const struct format *named = model_format(model, name);
	const struct probe_note *own = named ? map_get(&model->meta->probes, named->id) : NULL;

	array_each (format, &model->meta->catalog.formats) {
		const struct probe_note *probe = map_get(&model->meta->probes, (*format)->id);

		if (probe && (wants_calls || probe->role == PROBE_POINT) &&
		    (named ? own && own->site == probe->site : !strcmp(probe->function, name)) &&
		    !events_include(found, *format))
			*arena_push(model->arena, found) = *format;
	}
}

void events_named(struct model *model, const char *name, struct named_events *found)
{
	if (model_format(model, name))
		*arena_push(model->arena, found) = model_format(model, name);
	add_of_probe(model, name, false, found);
}

void events_of_probe(struct model *model, const char *name, struct named_events *found)
{
	add_of_probe(model, name, true, found);
}

void events_refuse(struct model *model, const char *name, const char *advice)
{
	struct suggest suggest = {.wanted = name};

	array_each (other, &model->meta->catalog.formats)
		suggest_offer(&suggest, strchr(name, ':') ? (*other)->full_name : (*other)->name);
	fail(model->arena->err, "the trace has no event '%s'", name);
	suggest_hint(&suggest, model->arena->err);
	error_hint(model->arena->err, "%s", advice);
	arena_escape(model->arena);
}
