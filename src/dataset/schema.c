/* Names of tables and columns. A trace may call things anything, and SQL and folders may not. */
#include <ctype.h>

#include "dataset/maker.h"

#define LONGEST_NAME 128

static bool is_word_character(char c)
{
	return isascii(c) && isalnum((unsigned char)c);
}

static const char *identifier(struct arena *arena, const char *text)
{
	char name[LONGEST_NAME];

	bytes_copy(name, sizeof(name), bytes_of(*text ? text : "_"));
	for (char *at = name; *at; at++)
		*at = is_word_character(*at) ? *at : '_';
	return arena_intern(arena, bytes_of(name));
}

/* SQL ignores the case of a name, and so do some file systems. */
static struct bytes lower_case(const char *name, char lower[2 * LONGEST_NAME])
{
	bytes_copy(lower, 2 * LONGEST_NAME, bytes_of(name));
	for (char *at = lower; *at; at++)
		*at = (char)tolower((unsigned char)*at);
	return bytes_of(lower);
}

static void *named(const struct arena *arena, const struct map *names, const char *name)
{
	char lower[2 * LONGEST_NAME];

	return map_get(names, (uintptr_t)intern_find(&arena->texts, lower_case(name, lower)));
}

static const char *claim_name(struct arena *arena, struct map *names, const char *first,
			      const char *second, void *owner)
{
	const char *name = identifier(arena, first);
	char lower[2 * LONGEST_NAME];

	if (named(arena, names, name))
		name = second = identifier(arena, second);
	for (size_t number = names->count; named(arena, names, name); number++)
		name = arena_format(arena, "%s_%zu", second, number);
	arena_require(arena, map_put(names, (uintptr_t)arena_intern(arena, lower_case(name, lower)),
				     owner));
	return name;
}

struct data_table *schema_find(const struct dataset *dataset, const char *name)
{
	return named(&dataset->arena, dataset->by_name, name);
}

void schema_add_column(struct dataset *dataset, struct data_table *table, struct data_column column,
		       const char *prefix)
{
	struct arena *arena = &dataset->arena;

	column.name = claim_name(arena, table->column_names, column.name,
				 TEXT("%s%s", prefix, column.name), table);
	if (column.type == COLUMN_TIME && !table->time_column)
		table->time_column = table->columns.count;
	*arena_push(arena, &table->columns) = column;
}

struct data_table *schema_add_table(struct dataset *dataset, const char *name,
				    const char *other_name, struct data_table table)
{
	static const struct data_column common[COMMON_COLUMNS] = {
		[FILE_COLUMN] = {"file", COLUMN_TEXT, 0, LOOKUP_FILE},
		[HOST_COLUMN] = {"host", COLUMN_TEXT, COLUMN_HIDDEN},
		[KERNEL_COLUMN] = {"kernel", COLUMN_TEXT, COLUMN_HIDDEN},
		[WALL_TIME_COLUMN] = {"wall_time", COLUMN_DATE, COLUMN_HIDDEN},
	};
	struct arena *arena = &dataset->arena;
	struct data_table *added = *arena_push(arena, &dataset->tables) =
		arena_new(arena, struct data_table);
	/* Spark passes over a file whose name starts with an underscore. */
	bool is_usable = is_word_character(*name) && strncasecmp(name, "sqlite", 6) != 0;

	*added = table;
	added->name = claim_name(arena, dataset->by_name, is_usable ? name : other_name, other_name,
				 added);
	added->column_names = arena_map(arena);
	for (size_t i = 0; i < COMMON_COLUMNS; i++)
		schema_add_column(dataset, added, common[i], "");
	return added;
}

struct data_table *schema_add_own_table(struct dataset *dataset, const char *name,
					const char *summary, const struct row_maker *maker,
					const struct data_column *columns)
{
	struct data_table *table = schema_add_table(
		dataset, name, name, (struct data_table){.summary = summary, .maker = maker});

	for (; columns->name; columns++)
		schema_add_column(dataset, table, *columns, "");
	return table;
}
