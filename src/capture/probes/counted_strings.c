#include "capture/probes/counted_strings.h"

#define CUT_MARK "..."

struct counted_string {
	struct field text, length; /* without their names and types */
};

struct cutter {
	struct sink sink;
	struct sink *onward;
	/* By event id. The first metadata fills it, before other threads come. */
	ARRAY(ARRAY(struct counted_string)) strings;
};

static bool is_counted(const struct format *format, const struct field *field)
{
	return field->shape != FIELD_NUMBER && field->place == FIELD_FIXED &&
	       field + 1 < format->fields.items + format->fields.count &&
	       starts_with(field[1].name, PROBE_FIELD_LENGTH);
}

/* Replaces the first stretch from `start` to the end of `end`. */
static void replace(struct buffer *text, const char *start, const char *end, const char *with)
{
	const char *whole = buffer_text(text), *from = strstr(whole, start);
	const char *to = from ? strstr(from, end) : NULL;
	struct buffer changed = {.failed = text->failed};

	if (!to)
		return;
	buffer_printf(&changed, "%.*s%s%s", (int)(from - whole), whole, with, to + strlen(end));
	buffer_free(text);
	*text = changed;
}

static void retype_field(struct buffer *text, const struct field *field)
{
	const char *name = field->name;

	replace(text, TEXT("field:u64 %s[", name), ";",
		TEXT("field:char %s[%u];", name, field->size));
	replace(text, TEXT(" %s={", name), "}", TEXT(" %s=\\\"%%s\\\"", name));
	replace(text, TEXT("REC->%s[0]", name),
		TEXT("REC->%s[%u]", name, field->size / field->element_size - 1),
		TEXT("REC->%s", name));
}

int counted_strings_retype(struct meta *meta, struct error *err)
{
	array_each (entry, &meta->catalog.formats) {
		CLEANUP(buffer_free) struct buffer text = {0};
		struct format *old = *entry;

		array_each (field, &old->fields) {
			if (field->shape != FIELD_ARRAY || !is_counted(old, field))
				continue;
			buffer_add_text(&text, text.size ? "" : old->text);
			retype_field(&text, field);
		}
		if (text.failed)
			return fail_memory(err);
		if (!text.size)
			continue;
		struct format *new = format_parse(old->system, buffer_bytes(&text), old->abi, err);

		if (!new)
			return -1;
		*entry = meta->catalog.by_id.items[old->id] = new;
		format_free(old);
	}
	return 0;
}

static struct cutter *cutter_of(struct sink *sink)
{
	return container_of(sink, struct cutter, sink);
}

static bool note_strings(struct cutter *cutter, const struct format *format)
{
	array_each (field, &format->fields) {
		if (!is_counted(format, field))
			continue;
		struct counted_string string = {field[0], field[1]};

		string.text.name = string.text.type = string.length.name = string.length.type =
			NULL;
		if (!array_at(&cutter->strings, format->id) ||
		    !array_add(&cutter->strings.items[format->id], string))
			return false;
	}
	return true;
}

static int take_meta(struct sink *sink, struct meta *news, struct error *err)
{
	struct cutter *cutter = cutter_of(sink);

	array_each (format, &news->catalog.formats)
		if (!note_strings(cutter, *format))
			return fail_memory(err);
	return counted_strings_retype(news, err) ? -1 : sink_meta(cutter->onward, news, err);
}

static bool has_strings(const struct cutter *cutter, const struct record *record)
{
	return record->kind < cutter->strings.count && cutter->strings.items[record->kind].count;
}

/* The record's data is ours to change. */
static void cut(const struct counted_string *string, const struct record *record)
{
	struct bytes room = field_bytes(&string->text, record);
	uint64_t length = field_number(&string->length, record);
	char *text = (char *)room.data;

	if (length < room.size)
		memset(text + length, 0, room.size - length);
	else if (room.size >= sizeof(CUT_MARK))
		memcpy(text + room.size - sizeof(CUT_MARK), CUT_MARK, sizeof(CUT_MARK));
}

static int take_batch(struct sink *sink, const struct batch *batch, struct error *err)
{
	struct cutter *cutter = cutter_of(sink);
	CLEANUP(batch_free) struct batch copy = {batch->buffer, batch->cpu};

	cutter->onward->hurry = sink->hurry;
	if (!cutter->strings.count)
		return sink_batch(cutter->onward, batch, err);
	array_each (record, &batch->records)
		if (!batch_add_copy(&copy, record))
			return fail_memory(err);
	array_each (record, &copy.records)
		if (has_strings(cutter, record))
			array_each (string, &cutter->strings.items[record->kind])
				cut(string, record);
	return sink_batch(cutter->onward, &copy, err);
}

static int take_watermark(struct sink *sink, uint64_t ts, struct error *err)
{
	return sink_watermark(cutter_of(sink)->onward, ts, err);
}

static void free_cutter(struct sink *sink)
{
	struct cutter *cutter = cutter_of(sink);

	array_each (strings, &cutter->strings)
		array_free(strings);
	array_free(&cutter->strings);
	free(cutter);
}

struct sink *counted_strings_sink(struct sink *onward)
{
	static const struct sink_ops ops = {take_meta, take_batch, take_watermark,
					    .free = free_cutter};
	struct cutter *cutter = calloc(1, sizeof(*cutter));

	if (!cutter)
		return NULL;
	cutter->sink.ops = &ops;
	cutter->onward = onward;
	return &cutter->sink;
}
