/*
 * Version 7: sections that a chain of options points to. They also lie back to back, and a walk
 * over them finds what a broken chain no longer reaches.
 */
#include <inttypes.h>

#include "file/dat/index.h"

#define MAX_SECTIONS 4096

struct sections {
	struct dat_section *items;
	size_t count;
	size_t capacity;
};

bool dat_section_at(struct dat_index *index, uint64_t offset, struct dat_section *section)
{
	char header[DAT_SECTION_HEADER_SIZE];
	size_t got = dat_read(&index->file, header, sizeof(header), offset);
	struct cursor in = cursor_over((struct bytes){header, got}, index->file.big_endian);

	section->offset = offset;
	section->id = cursor_uint(&in, 2);
	section->flags = cursor_uint(&in, 2);
	cursor_uint(&in, 4); /* its description */
	section->size = cursor_uint(&in, 8);
	return !in.failed;
}

static void walk_sections(struct dat_index *index, uint64_t at, struct sections *found)
{
	struct dat_section section;

	while (at < index->file.size && found->count < MAX_SECTIONS) {
		if (!dat_section_at(index, at, &section)) {
			source_fault(index->source, "the file is cut short");
			return;
		}
		bool fits = section.size <= index->file.size - at - DAT_SECTION_HEADER_SIZE;
		bool known = section.id < DAT_KNOWN_IDS || section.id == DAT_KTR;

		/* Bytes between sections are allowed, and end the walk. */
		if (section.flags > DAT_SECTION_COMPRESSED || (!known && !fits) ||
		    (section.id == DAT_OPTIONS && !section.size))
			return;
		dat_allocated(index, array_add(found, section));
		if (!fits) {
			source_fault(index->source, "the file is cut short");
			return;
		}
		at += DAT_SECTION_HEADER_SIZE + section.size;
	}
}

static struct dat_input open_section(struct dat_index *index, uint64_t offset, enum dat_id id)
{
	struct dat_input in = dat_input_at(&index->file, offset + DAT_SECTION_HEADER_SIZE);
	struct dat_section section;

	in.failed |= !dat_section_at(index, offset, &section) || section.id != id;
	if (in.failed)
		return in;
	if (section.flags & DAT_SECTION_COMPRESSED)
		dat_input_unpack(&in);
	else
		in.end = in.at + MIN(section.size, in.end - in.at);
	return in;
}

/* False if the chain breaks, or comes to a section in `visited`. */
static bool follow_options(struct dat_index *index, uint64_t offset, struct map *visited)
{
	do {
		if (map_get(visited, offset) || visited->count >= MAX_SECTIONS ||
		    !dat_allocated(index, map_put(visited, offset, index)))
			return false;

		CLEANUP(dat_input_free)
		struct dat_input in = open_section(index, offset, DAT_OPTIONS);

		offset = dat_read_options(index, &in);
		if (in.failed)
			return false;
	} while (offset);
	return true;
}

static void read_all_options(struct dat_index *index, uint64_t first, const struct sections *found)
{
	CLEANUP(map_free) struct map visited = {0};

	if (follow_options(index, first, &visited))
		return;
	source_fault(index->source, "the options are cut or damaged");
	array_each (section, found)
		if (section->id == DAT_OPTIONS)
			follow_options(index, section->offset, &visited);
}

/* The offset of the last section with that id, or 0. */
static uint64_t walked_to(const struct sections *found, enum dat_id id)
{
	uint64_t offset = 0;

	array_each (section, found)
		if (section->id == id)
			offset = section->offset;
	return offset;
}

static bool read_body_at(struct dat_index *index, enum dat_id id, uint64_t offset)
{
	CLEANUP(dat_input_free) struct dat_input in = open_section(index, offset, id);

	if (!in.failed)
		dat_read_body(index, id, &in);
	return !in.failed;
}

static void read_body(struct dat_index *index, enum dat_id id, const struct sections *found)
{
	uint64_t stated = index->body_offsets[id], walked = walked_to(found, id);

	if (!stated && !walked && id != DAT_HEADER_INFO)
		return;
	if (read_body_at(index, id, stated ? stated : walked))
		return;
	source_fault(index->source, "the section of %s is cut, damaged or above the limit of %s",
		     dat_body_name(id), show_size(DAT_MAX_PIECE).text);
	if (stated && walked && walked != stated)
		read_body_at(index, id, walked);
}

static void read_notes(struct dat_index *index, uint64_t offset)
{
	CLEANUP(dat_input_free) struct dat_input in = open_section(index, offset, DAT_KTR);

	dat_read_notes(index, &in, in.end - in.at);
}

void dat_read_v7(struct dat_index *index, struct dat_input *in)
{
	uint64_t first_options = dat_input_uint(in, 8);
	struct sections found = {0};

	walk_sections(index, in->at, &found);
	read_all_options(index, first_options, &found);
	for (enum dat_id id = DAT_FIRST_BODY; id <= DAT_LAST_BODY; id++)
		read_body(index, id, &found);
	if (walked_to(&found, DAT_KTR))
		read_notes(index, walked_to(&found, DAT_KTR));
	/* In a whole file, a data section that nothing points to has been superseded. */
	if (index->source->faults.count || !index->data_sections.count) {
		dat_apply_stats(index);
		array_each (section, &found)
			if (section->id == DAT_BUFFER &&
			    !map_get(&index->data_sections, section->offset))
				dat_salvage(index, section);
	}
	array_free(&found);
}
