/*
 * All that describes the pages comes before them, so that a file that is cut later still opens.
 * That part is built in memory, and its offsets are filled in once its size is known.
 */
#include "file/dat/output.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/io.h"
#include "file/dat/bodies_out.h"
#include "file/meta_codec.h"

struct output {
	int fd;
	int version;
	struct meta *meta;
	struct spool *spool;
	uint32_t cpus;
	struct buffer pending; /* follows the `written` bytes */
	uint64_t written;
	uint64_t body_offsets[DAT_LAST_BODY + 1];
	uint64_t buffer_offsets[MAX_BUFFERS]; /* of each one's data section, or table */
};

/* The strings section describes all the others with its one string. */
static const char section_description[] = "written by ktr";

static void put(const struct output *out, struct buffer *to, uint64_t value, size_t size)
{
	buffer_put_uint(to, value, size, out->meta->abi.big_endian);
}

static uint64_t position(const struct output *out)
{
	return out->written + out->pending.size;
}

static int write_pending(struct output *out, struct error *err)
{
	if (out->pending.failed)
		return fail_memory(err);
	if (write_all(out->fd, out->pending.data, out->pending.size))
		return fail_errno(err, "cannot write the trace.dat");
	out->written += out->pending.size;
	out->pending.size = 0;
	return 0;
}

static const struct spooled_lane *lane_of(const struct output *out, uint32_t buffer, uint32_t cpu)
{
	return map_get(&out->spool->lanes, map_pair(buffer, cpu));
}

static uint64_t lane_size(const struct output *out, const struct spooled_lane *lane)
{
	if (!lane)
		return 0;
	if (out->version == 6)
		return lane->size;
	return 4 + (uint64_t)lane->chunks.count * DAT_CHUNK_HEADER_SIZE + lane->packed_size;
}

static uint64_t buffer_size(const struct output *out, uint32_t buffer)
{
	uint64_t size = 0;

	for (uint32_t cpu = 0; cpu < out->cpus; cpu++)
		size += lane_size(out, lane_of(out, buffer, cpu));
	return size;
}

static int write_lane(struct output *out, const struct spooled_lane *lane, struct error *err)
{
	struct bytes data;

	if (out->version == 7)
		put(out, &out->pending, lane->chunks.count, 4);
	array_each (chunk, &lane->chunks) {
		if (out->version == 7) {
			put(out, &out->pending, chunk->packed_size, 4);
			put(out, &out->pending, chunk->size, 4);
		}
		if (out->version == 7 ? spool_read_packed(out->spool, chunk, &data, err)
				      : spool_read_pages(out->spool, chunk, &data, err))
			return -1;
		buffer_add(&out->pending, data.data, data.size);
		if (write_pending(out, err))
			return -1;
	}
	return 0;
}

static int write_lanes(struct output *out, uint32_t buffer, struct error *err)
{
	for (uint32_t cpu = 0; cpu < out->cpus; cpu++)
		if (lane_of(out, buffer, cpu) && write_lane(out, lane_of(out, buffer, cpu), err))
			return -1;
	return write_pending(out, err);
}

/* Options */

/* Empties `data`. */
static void put_option(const struct output *out, struct buffer *to, enum dat_id id,
		       struct buffer *data)
{
	put(out, to, id, 2);
	dat_put_counted(to, data, 4, out->meta->abi.big_endian);
	data->size = 0;
}

static void put_text_option(const struct output *out, struct buffer *to, enum dat_id id,
			    struct buffer *text)
{
	buffer_add_char(text, '\0');
	put_option(out, to, id, text);
}

static void put_buffer_name(const struct output *out, struct buffer *to, uint32_t buffer)
{
	const char *name = out->meta->buffers.items[buffer].name;

	if (buffer && *name)
		buffer_add_text(to, name);
	else if (buffer)
		buffer_printf(to, "buffer%u", buffer);
}

static const char *clock_of(const struct output *out, uint32_t buffer)
{
	const char *clock = out->meta->buffers.items[buffer].clock;

	return *clock ? clock : "local";
}

/*
 * Told of a clock, trace-cmd prints raw counts unless it knows that the clock has seconds, and it
 * does not know that of all that do, such as "boot". Told nothing, it prints seconds.
 */
static bool announces_clock(const struct output *out)
{
	const char *clock = meta_clock(out->meta);

	return !clock_is_nanoseconds(clock) || !strcmp(clock, "local") ||
	       !strcmp(clock, "global") || !strcmp(clock, "perf") || starts_with(clock, "mono");
}

/* trace-cmd takes the jiffies of "uptime" for nanoseconds, unless they go by another name. */
static void put_clock(const struct output *out, struct buffer *to, uint32_t buffer)
{
	const char *clock = clock_of(out, buffer);

	buffer_printf(to, "[%s]", strcmp(clock, "uptime") ? clock : "counter");
}

static void put_stats(const struct output *out, struct buffer *to, uint32_t buffer)
{
	CLEANUP(buffer_free) struct buffer text = {0};

	if (buffer) {
		buffer_add_text(&text, "\nBuffer: ");
		put_buffer_name(out, &text, buffer);
		buffer_add_text(&text, "\n\n");
		put_text_option(out, to, DAT_CPUSTAT, &text);
	}
	for (uint32_t cpu = 0; cpu < out->cpus; cpu++) {
		const struct lane_stats *stats =
			map_get(&out->meta->lane_stats, map_pair(buffer, cpu));

		if (!stats)
			continue;
		buffer_printf(&text, "CPU: %u\noverrun: %" PRIu64 "\ndropped events: %" PRIu64 "\n",
			      cpu, stats->overrun, stats->dropped);
		put_text_option(out, to, DAT_CPUSTAT, &text);
	}
}

static const char *property(const struct output *out, const char *key)
{
	const char *value = meta_get(out->meta, key);

	return value && *value && !strpbrk(value, " \t\n") ? value : "unknown";
}

static void put_common_options(const struct output *out, struct buffer *to)
{
	CLEANUP(buffer_free) struct buffer data = {0};

	if (announces_clock(out)) {
		put_clock(out, &data, 0);
		put_text_option(out, to, DAT_TRACECLOCK, &data);
	}
	buffer_printf(&data, "Linux %s %s %s", property(out, META_HOST), property(out, META_KERNEL),
		      property(out, META_ARCH));
	put_text_option(out, to, DAT_UNAME, &data);
	put(out, &data, out->cpus, 4);
	put_option(out, to, DAT_CPUCOUNT, &data);
	for (uint32_t buffer = 0; buffer < out->meta->buffers.count; buffer++)
		put_stats(out, to, buffer);
}

/* Version 6 */

static void put_v6_options(const struct output *out, struct buffer *to)
{
	CLEANUP(buffer_free) struct buffer data = {0};

	dat_put_string(to, DAT_TAG_OPTIONS);
	put_common_options(out, to);
	for (uint32_t buffer = 1; buffer < out->meta->buffers.count; buffer++) {
		put(out, &data, out->buffer_offsets[buffer], 8);
		put_buffer_name(out, &data, buffer);
		put_text_option(out, to, DAT_BUFFER, &data);
	}
	put(out, to, DAT_OPTIONS, 2);
}

/* The table of CPUs and all that follows it up to the first page. */
static void put_v6_table(const struct output *out, struct buffer *to, uint32_t buffer)
{
	CLEANUP(buffer_free) struct buffer tail = {0};
	CLEANUP(buffer_free) struct buffer text = {0};

	if (announces_clock(out)) {
		put_clock(out, &text, buffer);
		dat_put_counted(&tail, &text, 8, out->meta->abi.big_endian);
	}
	if (!buffer) {
		text.size = 0;
		meta_encode(out->meta, META_BEYOND_DAT, &text);
		dat_put_string(&tail, DAT_TAG_KTR);
		dat_put_counted(&tail, &text, 8, out->meta->abi.big_endian);
	}
	uint64_t end = out->buffer_offsets[buffer] + DAT_TAG_SIZE + 16 * out->cpus + tail.size;
	uint64_t at = dat_align(end, out->spool->layout.size);

	buffer_repeat(&tail, 0, at - end);
	dat_put_string(to, DAT_TAG_PAGES);
	for (uint32_t cpu = 0; cpu < out->cpus; cpu++) {
		uint64_t size = lane_size(out, lane_of(out, buffer, cpu));

		put(out, to, at, 8);
		put(out, to, size, 8);
		at += size;
	}
	buffer_add(to, tail.data, tail.size);
	to->failed |= tail.failed;
}

/* No option changes its size with the offsets, so a rehearsal tells where everything goes. */
static void plan_v6(struct output *out)
{
	CLEANUP(buffer_free) struct buffer rehearsal = {0};
	uint64_t pages = 0;

	put_v6_options(out, &rehearsal);
	for (uint32_t buffer = 0; buffer < out->meta->buffers.count; buffer++) {
		out->buffer_offsets[buffer] = position(out) + rehearsal.size + pages;
		put_v6_table(out, &rehearsal, buffer);
		pages += buffer_size(out, buffer);
	}
	out->pending.failed |= rehearsal.failed;
}

static int write_v6(struct output *out, struct error *err)
{
	for (enum dat_id id = DAT_FIRST_BODY; id <= DAT_LAST_BODY; id++)
		dat_put_body(&out->pending, id, out->meta, &out->spool->layout);
	put(out, &out->pending, out->cpus, 4);
	plan_v6(out);
	put_v6_options(out, &out->pending);
	for (uint32_t buffer = 0; buffer < out->meta->buffers.count; buffer++) {
		put_v6_table(out, &out->pending, buffer);
		if (write_lanes(out, buffer, err))
			return -1;
	}
	return 0;
}

/* Version 7 */

static void put_section_header(struct output *out, enum dat_id id, unsigned flags, uint64_t size)
{
	put(out, &out->pending, id, 2);
	put(out, &out->pending, flags, 2);
	put(out, &out->pending, 0, 4); /* where its description starts in the strings */
	put(out, &out->pending, size, 8);
}

/* Empties `body`. */
static void put_packed_section(struct output *out, enum dat_id id, struct buffer *body)
{
	struct bytes packed = spool_pack(out->spool, buffer_bytes(body));

	put_section_header(out, id, DAT_SECTION_COMPRESSED, DAT_CHUNK_HEADER_SIZE + packed.size);
	put(out, &out->pending, packed.size, 4);
	put(out, &out->pending, body->size, 4);
	buffer_add(&out->pending, packed.data, packed.size);
	out->pending.failed |= body->failed || !packed.data;
	body->size = 0;
}

static void put_v7_buffer(const struct output *out, struct buffer *data, uint32_t buffer)
{
	uint64_t at = out->buffer_offsets[buffer] + DAT_SECTION_HEADER_SIZE;
	uint32_t lanes = 0;

	put(out, data, out->buffer_offsets[buffer], 8);
	put_buffer_name(out, data, buffer);
	buffer_add_char(data, '\0');
	dat_put_string(data, clock_of(out, buffer));
	put(out, data, out->spool->layout.size, 4);
	for (uint32_t cpu = 0; cpu < out->cpus; cpu++)
		lanes += !!lane_of(out, buffer, cpu);
	put(out, data, lanes, 4);
	for (uint32_t cpu = 0; cpu < out->cpus; cpu++) {
		uint64_t size = lane_size(out, lane_of(out, buffer, cpu));

		if (!size)
			continue;
		put(out, data, cpu, 4);
		put(out, data, at, 8);
		put(out, data, size, 8);
		at += size;
	}
}

static void put_v7_options(const struct output *out, struct buffer *to)
{
	CLEANUP(buffer_free) struct buffer data = {0};

	for (enum dat_id id = DAT_FIRST_BODY; id <= DAT_LAST_BODY; id++) {
		put(out, &data, out->body_offsets[id], 8);
		put_option(out, to, id, &data);
	}
	put_common_options(out, to);
	for (uint32_t buffer = 0; buffer < out->meta->buffers.count; buffer++) {
		put_v7_buffer(out, &data, buffer);
		put_option(out, to, DAT_BUFFER, &data);
	}
	put(out, &data, 0, 8); /* no further options section */
	put_option(out, to, DAT_OPTIONS, &data);
}

static void put_v7_options_section(struct output *out)
{
	CLEANUP(buffer_free) struct buffer options = {0};

	/* As in version 6, a rehearsal gives their size. */
	put_v7_options(out, &options);

	uint64_t at = position(out) + DAT_SECTION_HEADER_SIZE + options.size;

	for (uint32_t buffer = 0; buffer < out->meta->buffers.count; buffer++) {
		out->buffer_offsets[buffer] = at;
		at += DAT_SECTION_HEADER_SIZE + buffer_size(out, buffer);
	}
	put_section_header(out, DAT_OPTIONS, 0, options.size);
	put_v7_options(out, &out->pending);
	out->pending.failed |= options.failed;
}

static int write_v7(struct output *out, struct error *err)
{
	CLEANUP(buffer_free) struct buffer body = {0};

	dat_put_string(&out->pending, "zstd");
	dat_put_string(&out->pending, ZSTD_versionString());

	size_t options_pointer = out->pending.size;

	put(out, &out->pending, 0, 8);
	dat_put_string(&body, section_description);
	put_packed_section(out, DAT_STRINGS, &body);
	for (enum dat_id id = DAT_FIRST_BODY; id <= DAT_LAST_BODY; id++) {
		out->body_offsets[id] = position(out);
		dat_put_body(&body, id, out->meta, &out->spool->layout);
		put_packed_section(out, id, &body);
	}
	meta_encode(out->meta, META_BEYOND_DAT, &body);
	put_packed_section(out, DAT_KTR, &body);
	if (out->pending.failed)
		return fail_memory(err);
	store_uint(out->pending.data + options_pointer, position(out), 8,
		   out->meta->abi.big_endian);
	put_v7_options_section(out);
	for (uint32_t buffer = 0; buffer < out->meta->buffers.count; buffer++) {
		put_section_header(out, DAT_BUFFER, DAT_SECTION_COMPRESSED,
				   buffer_size(out, buffer));
		if (write_lanes(out, buffer, err))
			return -1;
	}
	return 0;
}

int64_t dat_write(int fd, int version, struct meta *meta, struct spool *spool, struct error *err)
{
	struct output out = {.fd = fd, .version = version, .meta = meta, .spool = spool};

	out.cpus = MAX(1, MIN(meta_get_number(meta, META_CPUS), MAX_CPUS));
	map_each (slot, &spool->lanes)
		out.cpus = MAX(out.cpus, (uint32_t)slot->key + 1);
	buffer_add(&out.pending, DAT_MAGIC, DAT_MAGIC_SIZE);
	dat_put_string(&out.pending, version == 6 ? "6" : "7");
	put(&out, &out.pending, meta->abi.big_endian, 1);
	put(&out, &out.pending, meta->abi.long_size, 1);
	put(&out, &out.pending, spool->layout.size, 4);

	int result = version == 6 ? write_v6(&out, err) : write_v7(&out, err);

	buffer_free(&out.pending);
	return result ? -1 : (int64_t)out.written;
}
