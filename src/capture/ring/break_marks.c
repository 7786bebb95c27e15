#include "capture/ring/break_marks.h"

#include "tracefs/events.h"

#define MARK_SIZE 128

struct break_marks break_marks_of(const struct meta *meta)
{
	const struct format *mark = catalog_find(&meta->catalog, MARKER_EVENT);
	const struct field *text = format_field(mark, "buf");

	if (!text || text->offset > MARK_SIZE / 2)
		return (struct break_marks){0};
	return (struct break_marks){meta_get_number(meta, META_BREAK_ID), mark->id, text->offset};
}

bool break_marks_are_in(const struct break_marks *marks, const struct batch *originals)
{
	if (marks->id)
		array_each (record, &originals->records)
			if (record->kind == marks->id)
				return true;
	return false;
}

/* The top level still holds the mark, and reading it so takes nothing from there. */
static void copy_text(uint32_t cpu, char *text, size_t size)
{
	struct error ignored;
	AUTO(tracedir_close) struct tracedir *top = tracedir_open_top(&ignored);
	CLEANUP(buffer_free) struct buffer trace = {0};
	const char *last = BREAK_MARK;

	if (top)
		tracedir_read(top, TEXT("per_cpu/cpu%u/trace", cpu), &trace, &ignored);
	for (const char *at = buffer_text(&trace); (at = strstr(at, BREAK_MARK)); at++)
		last = at;
	snprintf(text, size, "%.*s\n", (int)strcspn(last, "\n"), last);
}

/* The two events are alike up to the text: the common fields, then `ip`. */
bool break_marks_restore(const struct break_marks *marks, struct batch *batch,
			 struct buffer *storage)
{
	char mark[MARK_SIZE] = {0};
	size_t used = 0;

	copy_text(batch->cpu, mark + marks->text_offset, sizeof(mark) - marks->text_offset);
	array_each (record, &batch->records) {
		if (record->kind != marks->id)
			continue;
		memcpy(mark, record->data, MIN(record->size, marks->text_offset));
		store_uint(mark, marks->mark_id, sizeof(uint16_t), HOST_IS_BIG_ENDIAN);
		buffer_add(storage, mark, sizeof(mark));
	}
	if (storage->failed)
		return false;
	array_each (record, &batch->records)
		if (record->kind == marks->id)
			*record = (struct record){record->ts,
						  {storage->data + sizeof(mark) * used++},
						  sizeof(mark),
						  marks->mark_id};
	return true;
}

bool break_has_stopped(const struct tracedir *dir, const char *event)
{
	CLEANUP(strings_free) struct strings triggers = {0};
	struct error ignored;

	return !tracedir_read_words(dir, event_file(event, "trigger").path, &triggers, &ignored) &&
	       triggers.count && !strings_contain(&triggers, "traceoff:count=" BREAK_COUNT);
}
