/* Version 6: the bodies in a row, then options, then a table of CPUs for each buffer. */
#include "file/dat/index.h"

/* Moves to the first `tag` from `from` on, less `back` bytes. */
static bool resume_at(struct dat_input *in, const char *tag, uint64_t from, uint64_t back)
{
	uint64_t found = dat_search(in->file, (struct bytes){tag, DAT_TAG_SIZE}, from, in->end);

	if (found == in->end)
		return false;
	in->at = found - back;
	in->failed = false;
	return true;
}

static bool tag_follows_count(struct dat_input *in)
{
	uint64_t start = in->at;

	dat_input_uint(in, 4);

	bool found = dat_input_accept(in, DAT_TAG_OPTIONS) || dat_input_accept(in, DAT_TAG_PAGES) ||
		     dat_input_accept(in, DAT_TAG_LATENCY);

	in->at = start;
	return found;
}

/* Leaves `in` at the CPU count. Bodies have no framing, so a bad one takes the later ones along. */
static bool read_bodies(struct dat_index *index, struct dat_input *in)
{
	uint64_t start = in->at;
	enum dat_id id = DAT_FIRST_BODY;

	for (; id <= DAT_LAST_BODY && !in->failed; id++)
		dat_read_body(index, id, in);
	if (!in->failed && tag_follows_count(in))
		return true;
	source_fault(index->source, "the metadata is cut or damaged, from the %s on",
		     dat_body_name(id - 1));
	return resume_at(in, DAT_TAG_OPTIONS, start, 4) || resume_at(in, DAT_TAG_PAGES, start, 4);
}

/* `in` stands after the tag. */
static void read_table(struct dat_index *index, struct dat_input *in, uint32_t buffer,
		       uint32_t cpus)
{
	uint64_t first_page = in->end;

	for (uint32_t cpu = 0; cpu < cpus; cpu++) {
		struct dat_extent extent = {.buffer = buffer, .cpu = cpu};

		extent.offset = dat_input_uint(in, 8);
		extent.size = dat_input_uint(in, 8);
		if (in->failed || in->at > first_page) {
			source_fault(index->source, "the table of CPUs ends at CPU %u", cpu);
			return;
		}
		if (extent.size && extent.offset >= in->at)
			first_page = MIN(first_page, extent.offset);
		dat_add_extent(index, extent);
	}
	if (index->has_clock_option)
		dat_parse_clock(index->source->meta.buffers.items[buffer].clock,
				dat_input_counted(in, 8));
}

static void read_instance(struct dat_index *index, const struct dat_instance *instance,
			  uint32_t cpus)
{
	CLEANUP(dat_input_free) struct dat_input in = dat_input_at(&index->file, instance->offset);

	if (dat_input_accept(&in, DAT_TAG_PAGES))
		read_table(index, &in, instance->buffer, cpus);
	else
		source_fault(index->source, "the events of buffer '%s' are missing",
			     index->source->meta.buffers.items[instance->buffer].name);
}

void dat_read_v6(struct dat_index *index, struct dat_input *in)
{
	if (!read_bodies(index, in))
		return;
	uint32_t cpus = dat_input_uint(in, 4);
	uint64_t start = in->at;

	if (dat_input_accept(in, DAT_TAG_OPTIONS))
		dat_read_options(index, in);
	index->is_latency_text = dat_input_accept(in, DAT_TAG_LATENCY);
	if (index->is_latency_text)
		return;
	if (!dat_input_accept(in, DAT_TAG_PAGES)) {
		source_fault(index->source, "the options are cut or damaged");
		if (!resume_at(in, DAT_TAG_PAGES, start, 0))
			return;
		dat_input_accept(in, DAT_TAG_PAGES);
	}
	if (cpus > MAX_CPUS) {
		source_fault(index->source, "%u CPUs are above the limit of %d", cpus, MAX_CPUS);
		return;
	}
	index->cpus = cpus;
	read_table(index, in, 0, cpus);
	if (dat_input_accept(in, DAT_TAG_KTR))
		dat_read_notes(index, in, dat_input_uint(in, 8));
	array_each (instance, &index->instances)
		read_instance(index, instance, cpus);
}
