#include "render/parquet/parquet.h"

#include "config.h"
#include "render/parquet/thrift.h"

#define MAGIC "PAR1"

size_t parquet_memory(const struct parquet *parquet)
{
	size_t size = 0;

	array_each (chunk, &parquet->columns)
		size += chunk_memory(chunk);
	return size;
}

/* Many files may be open at once, so none keeps what it needs only while it writes. */
static int release_pages(struct pages *pages, struct error *err)
{
	ZSTD_freeCCtx(take(pages->compressor));
	buffer_free(&pages->plain);
	buffer_free(&pages->packed);
	buffer_free(&pages->header);
	return outlet_finish(&pages->outlet, err);
}

int parquet_flush(struct parquet *parquet, struct error *err)
{
	size_t rows = parquet->columns.items[0].rows;
	struct thrift group = {&parquet->groups};
	uint64_t size = 0;

	if (!parquet->pages.offset)
		pages_add_bytes(&parquet->pages, bytes_of(MAGIC));
	if (!rows)
		return 0;
	if (!(parquet->pages.compressor = ZSTD_createCCtx()))
		return fail_memory(err);
	thrift_list(&group, 1, THRIFT_STRUCT, parquet->columns.count);
	array_each (chunk, &parquet->columns)
		size += chunk_write(chunk, &parquet->pages, &parquet->groups);
	thrift_i64(&group, 2, (int64_t)size);
	thrift_i64(&group, 3, (int64_t)rows);
	thrift_end(&group);
	parquet->rows += rows;
	parquet->group_count++;
	return release_pages(&parquet->pages, err);
}

static void describe_schema(const struct parquet *parquet, struct buffer *out)
{
	struct thrift root = {out};

	thrift_binary(&root, 4, bytes_of("schema"));
	thrift_i32(&root, 5, (int32_t)parquet->columns.count);
	thrift_end(&root);
	array_each (chunk, &parquet->columns)
		chunk_describe_column(chunk, out);
}

static void describe_file(const struct parquet *parquet, struct buffer *out)
{
	struct thrift file = {out};

	thrift_i32(&file, 1, 1); /* the format's version */
	thrift_list(&file, 2, THRIFT_STRUCT, 1 + parquet->columns.count);
	describe_schema(parquet, out);
	thrift_i64(&file, 3, (int64_t)parquet->rows);
	thrift_list(&file, 4, THRIFT_STRUCT, parquet->group_count);
	buffer_add(out, parquet->groups.data, parquet->groups.size);
	thrift_binary(&file, 6, bytes_of("ktr version " KTR_VERSION));
	/* Readers ignore the statistics, unless each column says that it sorts by its type. */
	thrift_list(&file, 7, THRIFT_STRUCT, parquet->columns.count);
	for (size_t i = 0; i < parquet->columns.count; i++) {
		struct thrift order = {out};

		thrift_choice(&order, 1);
		thrift_end(&order);
	}
	thrift_end(&file);
}

int parquet_finish(struct parquet *parquet, struct error *err)
{
	CLEANUP(buffer_free) struct buffer footer = {0};

	if (parquet_flush(parquet, err))
		return -1;
	describe_file(parquet, &footer);
	buffer_put_uint(&footer, footer.size, 4, false);
	buffer_add_text(&footer, MAGIC);
	if (footer.failed || parquet->groups.failed)
		return fail_memory(err);
	pages_add_bytes(&parquet->pages, buffer_bytes(&footer));
	return release_pages(&parquet->pages, err);
}

void parquet_free(struct parquet *parquet)
{
	array_each (chunk, &parquet->columns)
		chunk_free(chunk);
	array_free(&parquet->columns);
	buffer_free(&parquet->groups);
	buffer_free(&parquet->pages.outlet.text);
}
