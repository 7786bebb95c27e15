#include "file/dat/index.h"

#include <stdio.h>

#include "config.h"
#include "file/meta_codec.h"

int dat_add_buffer(struct dat_index *index, const char *name)
{
	struct meta *meta = &index->source->meta;
	uint32_t number = *name ? meta->buffers.count : 0;

	if (number >= MAX_BUFFERS) {
		source_fault(index->source, "buffers beyond the limit of %d are left out",
			     MAX_BUFFERS);
		return -1;
	}
	struct trace_buffer *buffer = meta_buffer(meta, number);

	if (!dat_allocated(index, buffer))
		return -1;
	snprintf(buffer->name, sizeof(buffer->name), "%s", name);
	return number;
}

void dat_add_extent(struct dat_index *index, struct dat_extent extent)
{
	if (!extent.size)
		return;
	if (extent.cpu >= MAX_CPUS)
		source_fault(index->source, "CPUs beyond the limit of %d are left out", MAX_CPUS);
	else if (index->extents.count >= DAT_MAX_LANES)
		source_fault(index->source, "per-CPU buffers beyond the limit of %d are left out",
			     DAT_MAX_LANES);
	else
		dat_allocated(index, array_add(&index->extents, extent));
}

void dat_parse_clock(char clock[DAT_CLOCK_SIZE], struct bytes text)
{
	const char *open = memchr(text.data, '[', text.size);
	const char *close = open ? memchr(open, ']', text.data + text.size - open) : NULL;

	if (close)
		snprintf(clock, DAT_CLOCK_SIZE, "%.*s", (int)(close - open - 1), open + 1);
}

static int read_codec(struct dat_index *index, struct dat_input *in, struct error *err)
{
	char name[32], version[64];

	dat_input_string(in, name, sizeof(name));
	dat_input_string(in, version, sizeof(version));
	if (in->failed)
		return fail(err, "the header of this trace.dat is cut or damaged");
	if (!strcmp(name, "zstd"))
		index->file.codec = DAT_ZSTD;
	else if (!strcmp(name, "zlib") && HAVE_ZLIB)
		index->file.codec = DAT_ZLIB;
	else if (strcmp(name, "none") != 0)
		return fail(err,
			    "this trace.dat is compressed with '%s', which this ktr cannot unpack\n"
			    "Convert it: trace-cmd convert --compression zstd -i OLD -o NEW",
			    name);
	snprintf(index->source->kind, sizeof(index->source->kind), "trace.dat version 7, %s",
		 index->file.codec == DAT_PLAIN ? "uncompressed" : name);
	return 0;
}

static int read_header(struct dat_index *index, struct dat_input *in, struct error *err)
{
	char version[16];

	dat_input_string(in, version, sizeof(version));

	uint8_t order = dat_input_uint(in, 1), long_size = dat_input_uint(in, 1);

	index->file.big_endian = order;
	/* header_page has the last word on these. */
	index->layout.abi = (struct abi){order, long_size == 4 ? 4 : 8};
	index->layout.data_offset = 8 + index->layout.abi.long_size;
	index->layout.size = dat_input_uint(in, 4);
	index->source->meta.abi = index->layout.abi;
	if (in->failed || order > 1)
		return fail(err, "the header of this trace.dat is cut or damaged");
	if (strcmp(version, "6") != 0 && strcmp(version, "7") != 0)
		return fail(err,
			    "this is a trace.dat of version %s, and ktr reads versions 6 and 7\n"
			    "Convert it: trace-cmd convert --file-version 7 -i OLD -o NEW",
			    version);
	index->version = version[0] - '0';
	snprintf(index->source->kind, sizeof(index->source->kind), "trace.dat version 6");
	return index->version == 7 ? read_codec(index, in, err) : 0;
}

static int by_offset(const void *left, const void *right)
{
	const struct dat_extent *a = left, *b = right;

	return a->offset != b->offset
		       ? COMPARE(a->offset, b->offset)
		       : COMPARE(map_pair(b->buffer, b->cpu), map_pair(a->buffer, a->cpu));
}

/* Leaves each lane one extent, and each byte in one extent, so that no event is read twice. */
static void separate_extents(struct dat_index *index)
{
	CLEANUP(map_free) struct map seen = {0};
	struct dat_extent *extents = index->extents.items;
	size_t kept = 0;

	for (size_t i = 0; i < index->extents.count; i++) {
		uint64_t lane = map_pair(extents[i].buffer, extents[i].cpu);

		if (map_get(&seen, lane))
			source_fault(index->source, "CPU %u is listed twice", extents[i].cpu);
		else if (dat_allocated(index, map_put(&seen, lane, index)))
			extents[kept++] = extents[i];
	}
	index->extents.count = kept;
	array_sort(&index->extents, by_offset);
	for (size_t i = 0; i < kept; i++) {
		extents[i].limit =
			MIN(i + 1 < kept ? extents[i + 1].offset : UINT64_MAX, index->file.size);
		if (!extents[i].buffer || !dat_is_page_size(extents[i].page_size))
			extents[i].page_size = index->layout.size;
	}
}

/*
 * When it records into an instance, trace-cmd announces the right clock, but labels every buffer
 * with that of the idle main buffer.
 */
static void apply_announced_clock(struct dat_index *index)
{
	struct meta *meta = &index->source->meta;

	if (!*index->announced_clock)
		return;
	for (size_t i = meta->buffers.count; i--;)
		if (!strcmp(meta->buffers.items[i].clock, meta_clock(meta)))
			memcpy(meta->buffers.items[i].clock, index->announced_clock,
			       DAT_CLOCK_SIZE);
}

/* The trace's clock is that of buffer 0, which is idle when only an instance was recorded. */
static void settle_clocks(struct dat_index *index)
{
	struct meta *meta = &index->source->meta;
	struct trace_buffer *buffers = meta->buffers.items;
	uint32_t first = MAX_BUFFERS;

	array_each (extent, &index->extents)
		first = MIN(first, extent->buffer);
	if (first && first < MAX_BUFFERS && *buffers[first].clock)
		memcpy(buffers[0].clock, buffers[first].clock, sizeof(buffers[0].clock));
	array_each (buffer, &meta->buffers)
		if (index->clock.multiplier)
			snprintf(buffer->clock, sizeof(buffer->clock), "tsc2nsec");
	array_each (extent, &index->extents) {
		const struct trace_buffer *buffer = &buffers[extent->buffer];

		if (*buffer->clock && *buffers[0].clock &&
		    strcmp(buffer->clock, buffers[0].clock) != 0)
			source_remark(index->source,
				      "buffer '%s' used the clock %s and not %s, so times cannot "
				      "be compared between buffers",
				      buffer->name, buffer->clock, buffers[0].clock);
	}
}

static void settle_meta(struct dat_index *index)
{
	struct meta *meta = &index->source->meta;
	struct error ignored;

	dat_apply_stats(index);
	dat_apply_last_boot(index);
	apply_announced_clock(index);
	if (meta_decode(meta, buffer_bytes(&index->notes), &ignored))
		source_fault(index->source, "ktr's own section is damaged");
	buffer_free(&index->notes);
	meta->abi = index->layout.abi;
	array_each (buffer, &meta->buffers)
		buffer->page_size = index->layout.size;
	array_each (extent, &index->extents) {
		meta->buffers.items[extent->buffer].page_size = extent->page_size;
		index->cpus = MAX(index->cpus, extent->cpu + 1);
	}
	if (index->cpus)
		dat_allocated(index, meta_set_number(meta, META_CPUS, index->cpus));
	settle_clocks(index);
}

static int check_readable(const struct dat_index *index, struct error *err)
{
	const struct source *source = index->source;

	errno = index->file.failure;
	if (errno)
		return fail_errno(err, "cannot read this trace.dat");
	if (index->is_latency_text && !index->extents.count)
		return fail(err,
			    "this trace.dat holds the text of a latency tracer, and no events\n"
			    "Print it with: trace-cmd report");
	if (!dat_is_page_size(index->layout.size))
		return fail(err, "the page size of %u is not a power of two up to the limit of %u",
			    index->layout.size, MAX_PAGE_SIZE);
	if (source->faults.count && (!index->extents.count || !source->meta.catalog.formats.count))
		return fail(err, "no event can be recovered from this trace.dat: %s",
			    source->faults.items[0]);
	return 0;
}

int dat_index_read(struct dat_index *index, struct source *source, int fd, uint64_t size,
		   struct error *err)
{
	*index = (struct dat_index){.source = source, .file = {.fd = fd, .size = size}};

	CLEANUP(dat_input_free) struct dat_input in = dat_input_at(&index->file, DAT_MAGIC_SIZE);

	if (read_header(index, &in, err))
		return -1;
	if (dat_add_buffer(index, "") < 0)
		return fail_memory(err);
	if (index->version == 6)
		dat_read_v6(index, &in);
	else
		dat_read_v7(index, &in);
	separate_extents(index);
	settle_meta(index);
	return check_readable(index, err);
}

int dat_read_tracing_data(struct source *source, int fd, uint64_t offset, uint64_t end,
			  struct error *err)
{
	CLEANUP(dat_index_free) struct dat_index index = {source, {fd, end}};
	CLEANUP(dat_input_free) struct dat_input in = dat_input_at(&index.file, offset);
	char version[16];

	dat_input_bytes(&in, DAT_MAGIC_SIZE);
	dat_input_string(&in, version, sizeof(version));
	index.file.big_endian = dat_input_uint(&in, 1);
	source->meta.abi.long_size = dat_input_uint(&in, 1) == 4 ? 4 : 8;
	index.layout.size = dat_input_uint(&in, 4);
	in.failed |= index.file.big_endian != source->meta.abi.big_endian;
	/* The names of tasks come last. They are ftrace's, and so of some other time. */
	for (enum dat_id id = DAT_FIRST_BODY; id < DAT_CMDLINES && !in.failed; id++)
		dat_read_body(&index, id, &in);
	if (in.failed)
		source_fault(source, "its event formats are cut or damaged");
	errno = index.file.failure;
	return errno ? fail_errno(err, "cannot read its event formats") : 0;
}

void dat_index_free(struct dat_index *index)
{
	ZSTD_freeDCtx(index->file.zstd);
	dat_clock_free(&index->clock);
	array_free(&index->extents);
	array_free(&index->instances);
	map_free(&index->data_sections);
	buffer_free(&index->stats);
	ids_free(&index->busy_cpus);
	strings_free(&index->last_boots);
	buffer_free(&index->notes);
}
