#include "model/recorded.h"

#include <stdio.h>

bool patterns_match(const struct meta *meta, const struct format *format, const char *patterns)
{
	char pattern[128];

	for (const char *at = patterns; *at; at += strcspn(at, ","), at += *at == ',') {
		snprintf(pattern, sizeof(pattern), "%.*s", (int)strcspn(at, ","), at);
		if (!strcmp(pattern, "probes")
			    ? map_get(&meta->probes, format->id) != NULL
			    : event_pattern_matches(pattern, format->system, format->name))
			return true;
	}
	return false;
}

const struct format *needed_probe(const struct meta *meta, const char *name)
{
	array_each (format, &meta->catalog.formats)
		if (starts_with((*format)->system, "ktr_") && !strcmp((*format)->name, name) &&
		    !map_get(&meta->probes, (*format)->id))
			return *format;
	return NULL;
}

/* An event that was on and never fired is there, in the sense that matters: nothing happened. */
static bool was_on(const struct meta *meta, const struct format *format)
{
	/* Some files list samples among their events, even if none were asked for. */
	if (!strcmp(format->full_name, "ktr:sample"))
		return meta_get(meta, META_PROFILE_HZ);
	array_each (buffer, &meta->buffers) {
		bool is_tracers = !strcmp(format->system, "ftrace") &&
				  starts_with(format->name, "func") &&
				  starts_with(buffer->tracer, "function") &&
				  starts_with(format->name, "funcgraph") ==
					  ends_with(buffer->tracer, "graph");

		/* timerlat and osnoise write an event of their own name. */
		is_tracers |=
			!strcmp(format->system, "ftrace") && !strcmp(format->name, buffer->tracer);
		if (is_tracers || ids_contain(&buffer->enabled, format->id))
			return true;
	}
	return false;
}

bool trace_has(const struct model *model, const char *patterns, bool has_been_read)
{
	const struct source *source = model->stream->source;
	const struct census *census = has_been_read ? &source->census : &source->foreseen;
	bool is_counted = has_been_read || census->events;

	array_each (entry, &model->meta->catalog.formats) {
		const struct format *format = *entry;

		if (patterns_match(model->meta, format, patterns) &&
		    (!is_counted || census_of_kind(census, format->id) ||
		     was_on(model->meta, format)))
			return true;
	}
	return false;
}

/* A trace that lost nothing must not seem to have. */
const char *unpaired_note(struct arena *arena, const struct model *model, uint64_t count,
			  const char *what)
{
	return arena_format(
		arena, "Left out: %s %s%s %s.", show_count(count).text, what, plural(count),
		model_intact_since(model, 0)
			? "whose start or end the trace does not show"
			: "cut by lost events, or whose start or end the trace does not show. "
			  "A loss cuts the long ones most, so totals, MAX and the percentiles "
			  "may be too low");
}

bool samples_are_time(const struct model *model)
{
	const char *counter = meta_get(model->meta, META_PROFILE_EVENT);

	return !counter || ends_with(counter, "-clock");
}

bool samples_are_counted(const struct model *model)
{
	return !strcmp(meta_get(model->meta, META_PROFILE_EVENT) ?: "", COUNTED_SAMPLES);
}
