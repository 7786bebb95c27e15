#include "cli/export/parquet.h"

#include "dataset/scan.h"
#include "render/parquet/parquet.h"
#include "session/output_file.h"
#include "session/output_folder.h"
#include "session/terminal.h"

#define SUFFIX ".parquet"
/* Tables of one maker share a pass, as far as descriptors and memory allow. */
#define MOST_OPEN_FILES 128
#define MEMORY_BUDGET (32 << 20)

struct table_file {
	const struct data_table *table;
	struct output output;
	struct parquet parquet;
};

struct writing {
	struct dataset *dataset;
	const char *folder;
	ARRAY(const struct data_table *) tables; /* yet to be written */
	struct strings written;                  /* the files' names */
	uint64_t rows, bytes;

	/* Of the current pass. */
	const struct data_table *open_tables[MOST_OPEN_FILES];
	ARRAY(struct table_file) files;
	struct map by_table;
};

static bool is_exported(const struct data_column *column)
{
	return !(column->flags & COLUMN_DERIVED);
}

static int choose_tables(struct writing *writing, const struct strings *names, struct error *err)
{
	struct dataset *dataset = writing->dataset;

	array_each (name, names)
		if (!dataset_find(dataset, *name, err))
			return error_context(err, "--table");
	if (!names->count && dataset_run_views(dataset, err))
		return -1;
	array_each (table, &dataset->tables) {
		bool is_chosen =
			!names->count && ((*table)->origin == OF_KTR || (*table)->has_rows);

		array_each (name, names)
			is_chosen |= !strcasecmp(*name, (*table)->name);
		if (is_chosen && !array_add(&writing->tables, *table))
			return fail_memory(err);
	}
	return 0;
}

static int open_file(struct writing *writing, const struct data_table *table, struct error *err)
{
	struct table_file *file = &writing->files.items[writing->files.count];
	CLEANUP(buffer_free) struct buffer path = {0};

	writing->open_tables[writing->files.count++] = table;
	*file = (struct table_file){table};
	buffer_printf(&path, "%s/%s" SUFFIX, writing->folder, table->name);
	if (path.failed || !map_put(&writing->by_table, (uintptr_t)table, file))
		return fail_memory(err);
	if (output_open(&file->output, buffer_text(&path), err))
		return -1;
	file->parquet.pages.outlet.fd = file->output.fd;
	array_each (column, &table->columns)
		if (is_exported(column) &&
		    !array_add(&file->parquet.columns, (struct chunk){column->name, column->type}))
			return fail_memory(err);
	return 0;
}

/* Of the first table that is left, and of others with its maker. */
static int open_files(struct writing *writing, struct error *err)
{
	const struct row_maker *maker = writing->tables.items[0]->maker;
	size_t left = 0;

	array_each (table, &writing->tables) {
		if ((*table)->maker != maker || writing->files.count == MOST_OPEN_FILES)
			writing->tables.items[left++] = *table;
		else if (open_file(writing, *table, err))
			return -1;
	}
	writing->tables.count = left;
	return 0;
}

static void close_files(struct writing *writing)
{
	array_each (file, &writing->files) {
		parquet_free(&file->parquet);
		output_close(&file->output);
	}
	writing->files.count = 0;
	map_free(&writing->by_table);
}

static int flush(struct table_file *file, struct error *err)
{
	return parquet_flush(&file->parquet, err) ? error_context(err, "%s", file->output.path) : 0;
}

static int keep_within_budget(const struct writing *writing, struct error *err)
{
	struct table_file *largest = NULL;
	size_t total = 0, most = 0;

	array_each (file, &writing->files) {
		size_t size = parquet_memory(&file->parquet);

		total += size;
		largest = size > most ? file : largest;
		most = MAX(most, size);
	}
	return largest && total > MEMORY_BUDGET ? flush(largest, err) : 0;
}

/* Adds to `size` what the row may take in memory. */
static int add_row(struct table_file *file, struct scan *scan, size_t *size, struct error *err)
{
	struct chunk *chunk = file->parquet.columns.items;
	const struct data_column *columns = file->table->columns.items;

	for (size_t i = 0; i < file->table->columns.count; i++) {
		if (!is_exported(&columns[i]))
			continue;
		struct datum value = scan_value(scan, i);

		*size += sizeof(uint64_t) +
			 (value.is_known && columns[i].type == COLUMN_TEXT ? value.text.size : 0);
		if (!chunk_add(chunk++, value) || scan->scratch.failed)
			return fail_memory(err);
	}
	return file->parquet.columns.items[0].rows == PARQUET_GROUP_ROWS ? flush(file, err) : 0;
}

static int fill_files(struct writing *writing, struct error *err)
{
	CLEANUP(scan_close)
	struct scan scan = {writing->dataset, writing->open_tables, writing->files.count, NO_HINTS};
	size_t unchecked = 0;
	int got;

	while ((got = scan_next(&scan, err)) > 0) {
		if (add_row(map_get(&writing->by_table, (uintptr_t)scan.table), &scan, &unchecked,
			    err))
			return -1;
		if (unchecked < MEMORY_BUDGET / MOST_OPEN_FILES)
			continue;
		unchecked = 0;
		if (keep_within_budget(writing, err))
			return -1;
	}
	return got;
}

static int finish_files(struct writing *writing, struct error *err)
{
	array_each (file, &writing->files) {
		if (parquet_finish(&file->parquet, err))
			return error_context(err, "%s", file->output.path);
		if (output_finish(&file->output, &terminal_warnings, err))
			return -1;
		if (!strings_add(&writing->written, basename(file->output.path)))
			return fail_memory(err);
		writing->rows += file->parquet.rows;
		writing->bytes += file->parquet.pages.offset;
	}
	return 0;
}

static void writing_free(struct writing *writing)
{
	close_files(writing);
	array_free(&writing->files);
	array_free(&writing->tables);
	strings_free(&writing->written);
}

int export_parquet(struct opened_dataset *opened, const struct strings *names, const char *folder,
		   struct error *err)
{
	CLEANUP(writing_free) struct writing writing = {&opened->dataset, folder};

	if (!array_reserve(&writing.files, MOST_OPEN_FILES))
		return fail_memory(err);
	if (choose_tables(&writing, names, err) || folder_make(folder, err))
		return -1;
	while (writing.tables.count) {
		if (open_files(&writing, err) || fill_files(&writing, err) ||
		    finish_files(&writing, err))
			return -1;
		close_files(&writing);
	}
	if (!names->count &&
	    folder_set_aside_others(folder, SUFFIX, &writing.written, &terminal_warnings, err))
		return -1;
	say_notes(opened, false);
	say("wrote %s row%s of %zu table%s to %s (%s)", show_count(writing.rows).text,
	    plural(writing.rows), writing.written.count, plural(writing.written.count), folder,
	    show_size(writing.bytes).text);
	return dataset_verdict(opened, err);
}
