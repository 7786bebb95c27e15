#include "file/source.h"

#include <stdarg.h>
#include <stdio.h>

#define MOST_MESSAGES 8

void source_init(struct source *source, const struct source_ops *ops)
{
	*source = (struct source){.ops = ops, .wants.to = UINT64_MAX, .fd = -1, .converted = -1};
}

int source_next(struct source *source, struct batch *batch, uint64_t *horizon, struct error *err)
{
	batch_clear(batch);
	return source->ops->next(source, batch, horizon, err);
}

void source_want_all(struct source *source)
{
	if (source->ops->halt)
		source->ops->halt(source);
	source->wants = (struct source_wants){.to = UINT64_MAX};
}

int source_rewind(struct source *source, struct error *err)
{
	if (!source->ops->rewind)
		return fail(err, "a pipe cannot be read twice\nSave it to a file first.");
	census_free(&source->census);
	source->position = 0;
	return source->ops->rewind(source, err);
}

void source_close(struct source *source)
{
	if (!source)
		return;
	struct source shared = *source;

	/* The kind goes first: it may have threads that still use the shared parts. */
	source->ops->free(source);
	meta_free(&shared.meta);
	census_free(&shared.census);
	census_free(&shared.foreseen);
	strings_free(&shared.faults);
	strings_free(&shared.remarks);
	close_at(&shared.fd);
	close_at(&shared.converted);
}

static __attribute__((format(printf, 2, 0))) void keep(struct strings *messages, const char *format,
						       va_list arguments)
{
	char text[512];

	vsnprintf(text, sizeof(text), format, arguments);
	if (messages->count > MOST_MESSAGES || strings_contain(messages, text))
		return;
	strings_add(messages, messages->count == MOST_MESSAGES ? "and more of the kind" : text);
}

void source_fault(struct source *source, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	keep(&source->faults, format, arguments);
	va_end(arguments);
}

void source_remark(struct source *source, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	keep(&source->remarks, format, arguments);
	va_end(arguments);
}

uint64_t stack_gaps_in(const struct source *source, uint64_t lane)
{
	const struct meta *meta = &source->meta;
	const struct format *gap = catalog_find(&meta->catalog, GAP_EVENT);
	const struct lane_census *counts = map_get(&source->census.lanes, lane);

	if (!gap || !counts || lane >> 32 >= meta->buffers.count ||
	    strcmp(meta->buffers.items[lane >> 32].name, STACKS_BUFFER) != 0)
		return 0;
	return MIN(counts->uncounted_holes, census_of_kind(&source->census, gap->id));
}
