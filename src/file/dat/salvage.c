/*
 * trace-cmd writes the table of CPUs after their data, so a cut file has none. The data of each
 * CPU that had any starts on a page boundary, in the order of their numbers.
 */
#include <stdio.h>

#include "file/dat/index.h"

static uint64_t number_at(struct dat_index *index, uint64_t offset, size_t size)
{
	char bytes[8] = {0};

	dat_read(&index->file, bytes, size, offset);
	return load_uint(bytes, size, index->file.big_endian);
}

/* ktr leaves no gap between CPUs. trace-cmd's gaps hold zeros. */
static bool starts_chunks(struct dat_index *index, uint64_t at)
{
	uint32_t chunks = number_at(index, at, 4), packed_size = number_at(index, at + 4, 4);
	uint32_t size = number_at(index, at + 8, 4);
	char first_byte = (char)number_at(index, at + 12, 1);

	return chunks && packed_size && size && size % index->layout.size == 0 &&
	       first_byte == (index->file.codec == DAT_ZLIB ? DAT_ZLIB_START : DAT_ZSTD_START)[0];
}

static uint64_t end_of_chunks(struct dat_index *index, uint64_t at, uint64_t end)
{
	uint32_t chunks = number_at(index, at, 4);

	for (at += 4; chunks && at < end; chunks--) {
		uint32_t packed_size = number_at(index, at, 4);

		if (!packed_size)
			break;
		at += (uint64_t)DAT_CHUNK_HEADER_SIZE + packed_size;
	}
	return at;
}

/* Plain pages show where the next CPU starts only in that time goes back. */
static uint64_t end_of_pages(struct dat_index *index, uint64_t at, uint64_t end)
{
	for (uint64_t latest = 0; at + 8 <= end; at += index->layout.size) {
		uint64_t ts = number_at(index, at, 8);

		if (ts < latest)
			break;
		latest = ts;
	}
	return at;
}

static int next_buffer(struct dat_index *index)
{
	char name[32];

	snprintf(name, sizeof(name), "recovered%zu", index->source->meta.buffers.count);

	int buffer = dat_add_buffer(index, index->has_main_buffer ? name : "");

	index->has_main_buffer = true;
	return buffer;
}

/* The statistics, if they survive, tell which CPUs were idle and so left out. */
static uint32_t next_cpu(const struct dat_index *index, uint32_t at_least)
{
	size_t position = index->extents.count;

	return position < index->busy_cpus.count ? MAX(index->busy_cpus.items[position], at_least)
						 : at_least;
}

/* An extent beyond the end of the file gives a lane that has nothing but the mark of damage. */
static void add_missing_cpus(struct dat_index *index, struct dat_extent extent)
{
	extent.offset = index->file.size;
	extent.size = 1;
	for (; extent.cpu < index->cpus; extent.cpu++)
		dat_add_extent(index, extent);
}

void dat_salvage(struct dat_index *index, const struct dat_section *section)
{
	uint64_t at = section->offset + DAT_SECTION_HEADER_SIZE, end = index->file.size;
	int buffer = dat_is_page_size(index->layout.size) ? next_buffer(index) : -1;
	struct dat_extent extent = {.buffer = buffer,
				    .compressed = section->flags & DAT_SECTION_COMPRESSED};

	if (buffer < 0)
		return;
	/* The size is still 0 if the writer died in this section. */
	bool is_whole = section->size && section->size <= end - at;

	if (is_whole)
		end = at + section->size;
	for (; extent.cpu < MAX_CPUS; extent.cpu++) {
		bool is_adjacent = extent.compressed && starts_chunks(index, at);

		extent.offset = is_adjacent ? at : dat_align(at, index->layout.size);
		if (extent.offset + 8 > end)
			break;
		at = extent.compressed ? end_of_chunks(index, extent.offset, end)
				       : end_of_pages(index, extent.offset, end);
		extent.size = at - extent.offset;
		extent.cpu = next_cpu(index, extent.cpu);
		dat_add_extent(index, extent);
		source_fault(index->source,
			     "the table of CPUs is lost: their numbers are inferred, "
			     "and the later ones may be missing");
	}
	if (!is_whole)
		add_missing_cpus(index, extent);
}
