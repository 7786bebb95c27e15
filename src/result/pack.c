#include "result/pack.h"

#include "base/cursor.h"

enum {
	PACKED_NESTED = 1,
	PACKED_GLANCE = 2,
	PACKED_SPANS = 4,
};

static void pack_text(struct buffer *out, const char *text)
{
	buffer_put_varint(out, text != NULL);
	if (text)
		buffer_put_counted(out, bytes_of(text));
}

static const char *unpack_text(struct arena *arena, struct cursor *in)
{
	return cursor_varint(in) ? arena_intern(arena, cursor_counted(in)) : NULL;
}

/* Each of the things counted takes at least a byte. */
static size_t unpack_count(struct cursor *in)
{
	return cursor_varint_up_to(in, in->left);
}

static void pack_cell(struct buffer *out, enum ktr_type type, const struct cell *cell)
{
	buffer_put_varint(out, cell->is_null);
	if (cell->is_null)
		return;
	if (type == KTR_TEXT)
		pack_text(out, cell->text);
	else
		buffer_put_varint(out, type == KTR_STACK ? cell->frame_count : cell->number);
	for (size_t i = 0; type == KTR_STACK && i < cell->frame_count; i++)
		pack_text(out, cell->frames[i]);
}

static struct cell unpack_cell(struct arena *arena, struct cursor *in, enum ktr_type type)
{
	if (cursor_varint(in))
		return (struct cell){.is_null = true};
	if (type == KTR_TEXT)
		return (struct cell){.text = unpack_text(arena, in)};
	if (type != KTR_STACK)
		return (struct cell){.number = cursor_varint(in)};
	size_t count = cursor_varint_up_to(in, UINT16_MAX);
	const char **frames = arena_alloc(arena, (count + 1) * sizeof(*frames));

	for (size_t i = 0; i < count; i++)
		frames[i] = unpack_text(arena, in);
	return (struct cell){.frame_count = count, .frames = frames};
}

static void pack_table(struct buffer *out, const struct table *table)
{
	pack_text(out, table->name);
	pack_text(out, table->title);
	buffer_put_varint(out, table->sorted_by);
	buffer_put_varint(out, table->text_limit);
	buffer_put_varint(out, table->limit);
	buffer_put_varint(out, table->is_nested * PACKED_NESTED | table->is_glance * PACKED_GLANCE |
				       table->lists_spans * PACKED_SPANS);
	buffer_put_varint(out, table->columns.count);
	array_each (column, &table->columns) {
		pack_text(out, column->name);
		pack_text(out, column->title);
		buffer_put_varint(out, column->type);
		buffer_put_varint(out, column->flags);
	}
	size_t count = table_rows_within(table, table->is_glance ? table->text_limit : 0);

	buffer_put_varint(out, count);
	for (const struct table_row *row = table->rows.items; count--; row++) {
		if (table->lists_spans)
			pack_text(out, row->span);
		else
			buffer_put_varint(out, row->weight);
		buffer_put_varint(out, (uint64_t)row->depth << 1 | row->is_faint);
		for (size_t i = 0; i < table->columns.count; i++)
			pack_cell(out, table->columns.items[i].type, &row->cells[i]);
	}
}

static void unpack_row(struct arena *arena, struct cursor *in, struct table *table)
{
	struct table_row *row = arena_push(arena, &table->rows);

	if (table->lists_spans)
		row->span = unpack_text(arena, in);
	else
		row->weight = cursor_varint(in);
	uint64_t shape = cursor_varint(in);

	row->depth = shape >> 1;
	row->is_faint = shape & 1;
	row->cells = arena_alloc(arena, table->columns.count * sizeof(*row->cells));
	for (size_t i = 0; i < table->columns.count; i++)
		row->cells[i] = unpack_cell(arena, in, table->columns.items[i].type);
}

static struct table *unpack_table(struct arena *arena, struct cursor *in)
{
	struct table *table = arena_new(arena, struct table);

	table->name = unpack_text(arena, in);
	table->title = unpack_text(arena, in);
	table->sorted_by = cursor_varint(in);
	table->text_limit = cursor_varint(in);
	table->limit = cursor_varint(in);
	uint64_t flags = cursor_varint(in);

	table->is_nested = flags & PACKED_NESTED;
	table->is_glance = flags & PACKED_GLANCE;
	table->lists_spans = flags & PACKED_SPANS;
	for (size_t left = unpack_count(in); left; left--) {
		struct ktr_column *column = arena_push(arena, &table->columns);

		column->name = unpack_text(arena, in);
		column->title = unpack_text(arena, in);
		column->type = cursor_varint(in);
		column->flags = cursor_varint(in);
	}
	for (size_t left = unpack_count(in); left; left--)
		unpack_row(arena, in, table);
	return table;
}

void results_pack(struct buffer *out, const struct results *results)
{
	buffer_put_varint(out, results->is_ticks);
	buffer_put_varint(out, results->sections.count);
	array_each (section, &results->sections) {
		pack_text(out, section->name);
		pack_text(out, section->argument);
		buffer_put_varint(out, section->tables.count);
		array_each (table, &section->tables)
			pack_table(out, *table);
		buffer_put_varint(out, section->notes.count);
		array_each (note, &section->notes)
			pack_text(out, *note);
	}
}

struct results results_unpack(struct arena *arena, struct bytes packed)
{
	struct cursor in = cursor_over(packed, false);
	struct results results = {.is_ticks = cursor_varint(&in)};

	for (size_t sections = unpack_count(&in); sections; sections--) {
		struct section *section = arena_push(arena, &results.sections);

		section->name = unpack_text(arena, &in);
		section->argument = unpack_text(arena, &in);
		for (size_t left = unpack_count(&in); left; left--)
			*arena_push(arena, &section->tables) = unpack_table(arena, &in);
		for (size_t left = unpack_count(&in); left; left--)
			*arena_push(arena, &section->notes) = unpack_text(arena, &in);
	}
	if (in.failed) {
		(void)fail(arena->err, "the results came cut");
		arena_escape(arena);
	}
	return results;
}
