#include "file/perf/binaries.h"

#include <fcntl.h>
#include <inttypes.h>

#include "symbols/jit/perf_map.h"

#define MOST_OPEN 200
#define MOST_TOLD 3
/* A 32-bit process has a vDSO of its own kind, which always lies low. */
#define LOW_VDSO "[vdso32]"

static bool is_jit(const struct mapped_file *file)
{
	return is_anonymous_path(file->path) || starts_with(file->path, "/memfd:");
}

void perf_binaries_survey(struct perf_binaries *binaries, const struct mapped_file *file)
{
	struct error ignored; /* each binary then says that it cannot be read */

	/* Now, since a fork is safest while there is one thread. */
	if (!binaries->has_started && binaries->header->import->search && !is_jit(file)) {
		parser_prepare_for_reports(&binaries->parser);
		parser_start(&binaries->parser, &ignored);
		binaries->has_started = true;
	}
	if (!file->inode)
		return;
	const char *path = intern(&binaries->strings, bytes_of(file->path));
	bool is_new = !map_get(&binaries->inodes, (uintptr_t)path);
	uint64_t *inode =
		path ? map_obtain(&binaries->inodes, (uintptr_t)path, sizeof(*inode)) : NULL;

	binaries->failed |= !inode;
	if (inode)
		*inode = is_new || *inode == file->inode ? file->inode : 0;
}

/* perf reads a path's build id as it ends, which says nothing if several files have been there. */
static struct build_id build_id_for(const struct perf_binaries *binaries,
				    const struct mapped_file *file, const char *path)
{
	const uint64_t *inode = map_get(&binaries->inodes, (uintptr_t)path);
	struct build_id id = build_id_in_hex(file->build_id);

	if (!*id.hex && (!inode || *inode))
		snprintf(id.hex, sizeof(id.hex), "%s",
			 perf_header_build_id(binaries->header, path));
	return id;
}

static const char *path_of(struct perf_binaries *binaries, const struct mapped_file *file)
{
	const char *arch = meta_get(&binaries->header->import->draft.meta, META_ARCH);
	bool is_low = !strcmp(file->path, "[vdso]") && file->start <= UINT32_MAX &&
		      strstr(arch ?: "64", "64");

	return intern(&binaries->strings,
		      bytes_of(is_jit(file) ? TEXT("/tmp/perf-%u.map", file->process)
			       : is_low     ? LOW_VDSO
					    : file->path));
}

static struct perf_binary *binary_for(struct perf_binaries *binaries,
				      const struct mapped_file *file)
{
	CLEANUP(buffer_free) struct buffer identity = {0};
	struct perf_binary new = {binaries->all.count + 1, is_jit(file) ? file->process : 0,
				  path_of(binaries, file)};

	if (!new.path)
		return NULL;
	if (!new.jit_of) {
		new.build_id = build_id_for(binaries, file, new.path);
		new.inode = *new.build_id.hex ? 0 : file->inode;
		new.generation = file->generation;
	}
	buffer_printf(&identity, "%s %" PRIu64 " %s", new.build_id.hex, new.inode, new.path);

	const char *key =
		identity.failed ? NULL : intern(&binaries->strings, buffer_bytes(&identity));
	struct perf_binary *binary =
		key ? map_obtain(&binaries->by_identity, (uintptr_t)key, sizeof(*binary)) : NULL;

	if (!binary || binary->id)
		return binary;
	*binary = new;
	return array_add(&binaries->all, binary) ? binary : NULL;
}

bool perf_binaries_map(struct perf_binaries *binaries, const struct mapped_file *file,
		       struct mapping *mapping)
{
	const struct perf_binary *binary = binary_for(binaries, file);

	if (binary)
		*mapping = (struct mapping){file->start, file->end,
					    is_jit(file)         ? file->start
					    : *file->path == '/' ? file->offset
								 : 0,
					    binary->id};
	return binary;
}

static bool ensure_open(struct perf_binaries *binaries, struct perf_binary *binary)
{
	if (binary->copy.parser)
		return true;
	if (binary->state > BINARY_FOUND || binary->jit_of || !binaries->header->import->search)
		return false;
	if (binaries->open_count == MOST_OPEN) {
		array_each (other, &binaries->all)
			binary_file_close(&(*other)->copy);
		binaries->open_count = 0;
	}
	binary->state = perf_find_copy(binaries, binary);
	if (binary->state != BINARY_FOUND)
		return false;
	binaries->open_count++;
	layout_free(&binary->layout);
	binary->layout = binary->copy.layout;
	binary->copy.layout = (struct image_layout){0};
	return true;
}

/* Asking the parser is slow, so a rule is kept with its range. */
static const struct rule *find_rule(struct perf_binaries *binaries, struct perf_binary *binary,
				    uint64_t address)
{
	const struct mapping *known = mappings_find(&binary->ruled, address);
	struct mapping range = {.start = address, .object = binary->rules.count};
	const struct rule *rule = NULL;
	struct error why;

	if (known)
		return binary->rules.items[known->object];
	if (!binaries->machine || binary->defeats_parser || !ensure_open(binaries, binary))
		return NULL;
	if (parser_rule(&binaries->parser, &binary->copy.file, binaries->machine, address,
			&binaries->rule_pool, &rule, &range.end, &why)) {
		binary->defeats_parser = true;
		source_remark(&binaries->header->import->draft, "%s is not unwound: %s",
			      binary->path, why.message);
		return NULL;
	}
	binaries->failed |=
		!array_add(&binary->rules, rule) || !mappings_add(&binary->ruled, &range);
	return rule;
}

static const struct place *add_place(struct perf_binaries *binaries, struct perf_binary *binary,
				     uint64_t offset)
{
	struct place *place = map_obtain(&binary->places, offset, sizeof(*place));

	binaries->failed |= !place;
	if (!place)
		return NULL;
	place->object = binary->id;
	if (binary->state == BINARY_UNSOUGHT)
		ensure_open(binaries, binary);
	if (layout_address(&binary->layout, offset, &place->address)) {
		place->rule = find_rule(binaries, binary, place->address);
		binaries->failed |= !array_add(&binary->seen, place->address);
	}
	return place;
}

const struct place *perf_binaries_locate(struct perf_binaries *binaries,
					 const struct mappings *mappings, uint64_t address)
{
	const struct mapping *mapping = mappings_find(mappings, address);

	if (!mapping)
		return NULL;
	struct perf_binary *binary = binaries->all.items[mapping->object - 1];
	uint64_t offset = mapping_offset(mapping, address);

	binary->hits++;
	return map_get(&binary->places, offset) ?: add_place(binaries, binary, offset);
}

/* DWARF is the larger and the more intricate part, so the symbols alone get a second try. */
static void name_places(struct perf_binaries *binaries, struct perf_binary *binary,
			struct object_note *note, bool wants_variables)
{
	CLEANUP(map_free) struct map known = {0};
	struct name_sink sink = {&note->symbols, &note->nameless, &note->inlines, &known};
	struct error why;

	addresses_sort(&binary->seen);
	if (wants_variables)
		parser_symbols(&binaries->parser, &binary->copy.file, ONLY_VARIABLES, &sink, &why);
	for (int with_dwarf = 1; with_dwarf >= 0; with_dwarf--) {
		if (!parser_names(&binaries->parser, &binary->copy.file, binary->seen.items,
				  binary->seen.count, with_dwarf, &sink, &why))
			return;
		source_remark(&binaries->header->import->draft, "%s is shown %s: %s", binary->path,
			      with_dwarf ? "without inlined functions and sources" : "by addresses",
			      why.message);
	}
}

/* A map in a sysroot is found later, as for any trace. */
static bool name_jit_code(const struct import *import, const struct perf_binary *binary,
			  struct object_note *note)
{
	note->jit =
		(struct jit_process){binary->jit_of, binary->jit_of, getuid(), .lacks_names = true};
	if (!import->search || !is_this_machine(&import->draft.meta))
		return true;
	AUTO(close) int folder = open("/tmp", O_PATH | O_DIRECTORY | O_CLOEXEC);
	AUTO(close) int map = open_perf_map(folder, &note->jit);

	return map < 0 || perf_map_fill_in(map, &note->symbols) >= 0;
}

static bool describe(struct perf_binaries *binaries, struct perf_binary *binary,
		     bool wants_variables)
{
	struct import *import = binaries->header->import;
	bool is_open = binary->hits && ensure_open(binaries, binary);
	struct object_note *note =
		meta_set_object(&import->draft.meta, binary->id, binary->path,
				is_open ? binary->layout.build_id : binary->build_id.hex);

	if (!note)
		return false;
	note->segment_count = MIN(binary->layout.code.count, MAX_OBJECT_SEGMENTS);
	for (uint32_t i = 0; i < note->segment_count; i++) {
		const struct file_range *code = &binary->layout.code.items[i];

		note->segments[i] =
			(struct object_segment){code->offset, code->size, code->address};
	}
	if (is_open)
		name_places(binaries, binary, note, wants_variables);
	return !binary->jit_of || !binary->hits || name_jit_code(import, binary, note);
}

static int by_falling_hits(const void *left, const void *right)
{
	const struct perf_binary *const *a = left, *const *b = right;

	return COMPARE((*b)->hits, (*a)->hits) ?: COMPARE((*a)->id, (*b)->id);
}

static void tell_of_missing(struct perf_binaries *binaries)
{
	static const char *const reasons[] = {
		[BINARY_ABSENT] = "is not here",
		[BINARY_OTHER_BUILD] = "is not the build that was recorded",
		[BINARY_UNPROVEN] = "may have changed, and the recording has no build id for it",
		[BINARY_UNREADABLE] = "cannot be read",
	};
	CLEANUP(buffer_free) struct buffer text = {0};
	size_t count = 0;

	array_sort(&binaries->all, by_falling_hits);
	array_each (entry, &binaries->all) {
		const struct perf_binary *binary = *entry;

		if (binary->state > BINARY_FOUND && *binary->path == '/' && count++ < MOST_TOLD)
			buffer_printf(&text, "%s%s %s", text.size ? "; " : "", binary->path,
				      reasons[binary->state]);
	}
	if (count > MOST_TOLD)
		buffer_printf(&text, "; and %s more", show_count(count - MOST_TOLD).text);
	if (count)
		source_remark(&binaries->header->import->draft,
			      "some code is shown by addresses: %.380s\n"
			      "Name a folder with the recorded files, or with what 'perf archive' "
			      "made: --sysroot DIR",
			      buffer_text(&text));
}

bool perf_binaries_describe(struct perf_binaries *binaries, bool wants_variables)
{
	array_each (binary, &binaries->all)
		if (!describe(binaries, *binary, wants_variables))
			return false;
	tell_of_missing(binaries);
	return !binaries->failed;
}

void perf_binaries_free(struct perf_binaries *binaries)
{
	/* First, so that it need not be told to forget each file. */
	parser_close(&binaries->parser);
	array_each (entry, &binaries->all) {
		struct perf_binary *binary = *entry;

		binary_file_close(&binary->copy);
		layout_free(&binary->layout);
		map_free_values(&binary->places);
		array_free(&binary->seen);
		mappings_free(&binary->ruled);
		array_free(&binary->rules);
	}
	array_free(&binaries->all);
	map_free_values(&binaries->by_identity);
	map_free_values(&binaries->inodes);
	intern_free(&binaries->strings);
	intern_free(&binaries->rule_pool);
}
