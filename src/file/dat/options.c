/* The options of both versions. One that is unknown, or is not what its id says, is skipped. */
#include <stdio.h>

#include "file/dat/index.h"

#define MAX_STATS_SIZE (32U << 20)

/* The text up to its NUL, which some writers leave out. */
static struct bytes option_text(struct cursor *in)
{
	struct bytes text = cursor_bytes(in, in->left);

	text.size = strnlen(text.data, text.size);
	return text;
}

static void read_time_offset(struct dat_index *index, struct cursor *in, uint64_t unit)
{
	char text[64], *end;

	bytes_copy(text, sizeof(text), option_text(in));

	uint64_t value = strtoull(text, &end, 0);

	if (end == text || (*end && *end != '\n'))
		cursor_fail(in);
	else
		index->clock.offset += value * unit;
}

static void read_tick_rate(struct dat_index *index, struct cursor *in)
{
	uint32_t multiplier = cursor_uint(in, 4), shift = cursor_uint(in, 4);

	cursor_uint(in, 8); /* an offset, which trace-cmd does not apply either */
	if (in->left || shift >= 64)
		cursor_fail(in);
	if (in->failed)
		return;
	index->clock.multiplier = multiplier;
	index->clock.shift = shift;
}

static void read_cpu_count(struct dat_index *index, struct cursor *in)
{
	uint32_t cpus = cursor_uint(in, 4);

	if (in->left || cpus > MAX_CPUS)
		cursor_fail(in);
	else
		index->cpus = MAX(index->cpus, cpus);
}

static void set_known(struct dat_index *index, const char *key, const char *value)
{
	if (strcmp(value, "unknown") != 0)
		dat_allocated(index, meta_set(&index->source->meta, key, bytes_of(value)));
}

static void read_uname(struct dat_index *index, struct cursor *in)
{
	char text[512], host[128], release[128], machine[128];

	bytes_copy(text, sizeof(text), option_text(in));
	if (sscanf(text, "%*s %127s %127s %127s", host, release, machine) != 3) {
		cursor_fail(in);
		return;
	}
	set_known(index, META_HOST, host);
	set_known(index, META_KERNEL, release);
	set_known(index, META_ARCH, machine);
}

static void read_version(struct dat_index *index, struct cursor *in)
{
	char version[64], text[80];

	bytes_copy(version, sizeof(version), option_text(in));
	snprintf(text, sizeof(text), "trace-cmd %.*s", (int)strcspn(version, " \n"), version);
	set_known(index, META_RECORDER, text);
}

static void read_stats(struct dat_index *index, struct cursor *in)
{
	struct bytes text = option_text(in);

	if (index->stats.size + text.size > MAX_STATS_SIZE) {
		cursor_fail(in);
		return;
	}
	buffer_add(&index->stats, text.data, text.size);
	buffer_add_char(&index->stats, '\n');
	dat_allocated(index, !index->stats.failed);
}

static void read_last_boot(struct dat_index *index, struct cursor *in)
{
	struct bytes text = option_text(in);
	AUTO(free) char *copy = NULL;

	if (!text.size || !memchr(text.data, ':', text.size) ||
	    index->last_boots.count == MAX_BUFFERS) {
		cursor_fail(in);
		return;
	}
	copy = strndup(text.data, text.size);
	dat_allocated(index, copy && strings_add(&index->last_boots, copy));
}

static void read_instance(struct dat_index *index, struct cursor *in)
{
	uint64_t offset = cursor_uint(in, 8);
	const char *name = cursor_string(in);

	if (!*name)
		cursor_fail(in);

	int buffer = in->failed ? -1 : dat_add_buffer(index, name);

	if (buffer > 0)
		dat_allocated(index,
			      array_add(&index->instances, (struct dat_instance){buffer, offset}));
}

/* A later description of the main buffer replaces an earlier one. */
static void forget_main_buffer(struct dat_index *index)
{
	size_t kept = 0;

	array_each (extent, &index->extents)
		if (extent->buffer)
			index->extents.items[kept++] = *extent;
	index->extents.count = kept;
	index->has_main_buffer = true;
}

static bool is_compressed(struct dat_index *index, uint64_t offset)
{
	struct dat_section section;

	if (dat_section_at(index, offset, &section) && section.id == DAT_BUFFER)
		return section.flags & DAT_SECTION_COMPRESSED;
	source_fault(index->source, "the header of a data section is cut or damaged");
	return index->file.codec != DAT_PLAIN;
}

static void read_buffer(struct dat_index *index, struct cursor *in)
{
	uint64_t offset = cursor_uint(in, 8);
	const char *name = cursor_string(in), *clock = cursor_string(in);
	struct dat_extent extent = {.page_size = cursor_uint(in, 4)};
	uint32_t count = cursor_uint(in, 4);
	int buffer = in->failed ? -1 : dat_add_buffer(index, name);

	if (buffer < 0)
		return;
	struct trace_buffer *described = &index->source->meta.buffers.items[buffer];

	if (!buffer)
		forget_main_buffer(index);
	if (*clock)
		snprintf(described->clock, sizeof(described->clock), "%s", clock);
	dat_allocated(index, map_put(&index->data_sections, offset, index));
	extent.buffer = buffer;
	extent.compressed = count && is_compressed(index, offset);
	for (; count && !in->failed; count--) {
		extent.cpu = cursor_uint(in, 4);
		extent.offset = cursor_uint(in, 8);
		extent.size = cursor_uint(in, 8);
		dat_add_extent(index, extent);
	}
	if (in->left >= 20)
		cursor_fail(in); /* room for a CPU that the count leaves out */
}

static void read_option(struct dat_index *index, unsigned id, struct cursor *in)
{
	switch (id) {
	case DAT_DATE:
		read_time_offset(index, in, NS_PER_US);
		break;
	case DAT_OFFSET:
		read_time_offset(index, in, 1);
		break;
	case DAT_TSC2NSEC:
		read_tick_rate(index, in);
		break;
	case DAT_TIME_SHIFT:
		dat_allocated(index, dat_clock_read_syncs(&index->clock, in));
		break;
	case DAT_TRACECLOCK:
		index->has_clock_option = true;
		dat_parse_clock(index->announced_clock, option_text(in));
		break;
	case DAT_CPUSTAT:
		read_stats(index, in);
		break;
	case DAT_BUFFER:
		(index->version == 6 ? read_instance : read_buffer)(index, in);
		break;
	case DAT_UNAME:
		read_uname(index, in);
		break;
	case DAT_CPUCOUNT:
		read_cpu_count(index, in);
		break;
	case DAT_VERSION:
		read_version(index, in);
		break;
	case DAT_FIRST_BODY ... DAT_LAST_BODY:
		index->body_offsets[id] = cursor_uint(in, 8);
		break;
	case DAT_LAST_BOOT:
		read_last_boot(index, in);
		break;
	case DAT_BUFFER_TEXT:
		index->is_latency_text = true;
		break;
	default:
		if (id >= DAT_KNOWN_IDS)
			source_remark(index->source, "option %u is unknown, and was skipped", id);
	}
}

uint64_t dat_read_options(struct dat_index *index, struct dat_input *in)
{
	for (;;) {
		unsigned id = dat_input_uint(in, 2);

		if (id == DAT_OPTIONS && index->version == 6)
			return 0;
		struct bytes data = dat_input_counted(in, 4);
		struct cursor option = cursor_over(data, index->file.big_endian);

		if (id == DAT_OPTIONS || in->failed) {
			uint64_t next = cursor_uint(&option, 8);

			in->failed |= option.failed;
			return next;
		}
		read_option(index, id, &option);
		if (option.failed && id == DAT_BUFFER)
			source_fault(index->source, "the description of a buffer is damaged");
		else if (option.failed)
			source_remark(index->source,
				      "option %u, of %zu bytes, does not hold what trace-cmd puts "
				      "there, and was skipped",
				      id, data.size);
	}
}
