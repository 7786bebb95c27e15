#include "result/diff/copy.h"

#include "result/histogram.h"

struct copier {
	struct arena *arena;
	struct map *texts; /* by the original's address, which many cells share */
};

static const char *copy_text(struct copier *copier, const char *text)
{
	const char *copy = text ? map_get(copier->texts, (uintptr_t)text) : NULL;

	if (text && !copy) {
		copy = arena_intern(copier->arena, bytes_of(text));
		arena_require(copier->arena, map_put(copier->texts, (uintptr_t)text, (void *)copy));
	}
	return copy;
}

static struct cell copy_cell(struct copier *copier, enum ktr_type type, struct cell cell)
{
	if (type == KTR_TEXT && !cell.is_null)
		cell.text = copy_text(copier, cell.text);
	if (type != KTR_STACK || cell.is_null)
		return cell;
	const char **frames = arena_alloc(copier->arena, cell.frame_count * sizeof(*frames));

	for (size_t i = 0; i < cell.frame_count; i++)
		frames[i] = copy_text(copier, cell.frames[i]);
	cell.frames = frames;
	return cell;
}

static struct table_row copy_row(struct copier *copier, const struct table *table,
				 const struct table_row *row)
{
	struct cell *cells = arena_alloc(copier->arena, table->columns.count * sizeof(*cells));
	struct ktr_stats *stats = row->stats ? arena_new(copier->arena, struct ktr_stats) : NULL;

	for (size_t i = 0; i < table->columns.count; i++)
		cells[i] = copy_cell(copier, table->columns.items[i].type, row->cells[i]);
	if (stats)
		stats_merge(copier->arena, stats, row->stats);
	return (struct table_row){cells, .depth = row->depth, .stats = stats,
				  .variance = row->variance};
}

static struct table *copy_table(struct copier *copier, const struct table *table)
{
	struct table *copy = arena_new(copier->arena, struct table);

	*copy = (struct table){copy_text(copier, table->name), copy_text(copier, table->title),
			       .is_nested = table->is_nested,
			       .has_variances = table->has_variances};
	array_each (column, &table->columns)
		*arena_push(copier->arena, &copy->columns) = (struct ktr_column){
			copy_text(copier, column->name), copy_text(copier, column->title),
			column->type, column->flags};
	copy->rows.count = copy->rows.capacity = table->rows.count;
	copy->rows.items = arena_alloc(copier->arena, copy->rows.count * sizeof(struct table_row));
	for (size_t i = 0; i < table->rows.count; i++)
		copy->rows.items[i] = copy_row(copier, table, &table->rows.items[i]);
	return copy;
}

struct results copy_for_comparison(struct arena *arena, const struct results *results)
{
	struct copier copier = {arena, arena_map(arena)};
	struct results copy = {.is_ticks = results->is_ticks};

	array_each (section, &results->sections) {
		struct section *own = arena_push(arena, &copy.sections);

		array_each (table, &section->tables)
			*arena_push(arena, &own->tables) = copy_table(&copier, *table);
		array_each (note, &section->notes)
			*arena_push(arena, &own->notes) = copy_text(&copier, *note);
	}
	map_free(copier.texts);
	return copy;
}
