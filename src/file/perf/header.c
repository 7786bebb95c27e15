#include "file/perf/header.h"

#include "base/escape.h"
#include "base/io.h"
#include "file/dat/index.h"
#include "file/perf/input.h"

#define PIPE_HEADER_SIZE 16
#define FILE_HEADER_SIZE 104
#define SECTION_SIZE 16
#define LARGEST_SECTION (256U << 20)
#define MISC_BUILD_ID_SIZE (1U << 15)
#define BUILD_ID_SIZE 20

enum feature {
	FEATURE_TRACING_DATA = 1,
	FEATURE_BUILD_ID,
	FEATURE_HOSTNAME,
	FEATURE_OSRELEASE,
	FEATURE_VERSION,
	FEATURE_ARCH,
	FEATURE_NRCPUS,
	FEATURE_CMDLINE = 11,
	FEATURE_EVENT_DESC,
	FEATURE_DIR_FORMAT = 24,
	FEATURE_CLOCK_DATA = 29,
};

struct section {
	uint64_t offset, size;
};

static struct section read_section(struct cursor *in)
{
	struct section section = {cursor_uint(in, 8)};

	section.size = cursor_uint(in, 8);
	return section;
}

static bool is_within(const struct perf_header *header, struct section section)
{
	uint64_t size = header->import->size;

	return section.offset <= size && section.size <= size - section.offset;
}

/* A failed cursor if the file lacks it. It lasts until `room` is used again. */
static struct cursor load(const struct perf_header *header, struct section section,
			  struct buffer *room)
{
	room->size = 0;
	if (!is_within(header, section) || section.size > LARGEST_SECTION ||
	    !buffer_extend(room, section.size) ||
	    pread_all(header->import->fd, room->data, room->size, section.offset) !=
		    (ssize_t)room->size)
		return (struct cursor){"", .failed = true};
	return cursor_over(buffer_bytes(room), HOST_IS_BIG_ENDIAN);
}

struct build_id build_id_in_hex(struct bytes bytes)
{
	struct build_id id = {""};

	for (size_t i = 0; i < MIN(bytes.size, BUILD_ID_SIZE); i++)
		snprintf(id.hex + 2 * i, 3, "%02x", (uint8_t)bytes.data[i]);
	return id;
}

const char *perf_header_build_id(const struct perf_header *header, const char *path)
{
	const char *key = intern_find(&header->paths, bytes_of(path));
	const struct build_id *id = map_get(&header->build_ids, (uintptr_t)key);

	return id && !id->is_ambiguous ? id->hex : "";
}

static bool note_build_id(struct perf_header *header, struct bytes record)
{
	struct cursor in = perf_record_body(record);
	uint16_t misc = perf_record_misc(record), mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;

	cursor_uint(&in, 4);

	struct bytes bytes = cursor_bytes(&in, BUILD_ID_SIZE);
	size_t size = (uint8_t)*cursor_bytes(&in, 4).data;
	const char *path = cursor_string(&in);

	if (in.failed || mode == PERF_RECORD_MISC_GUEST_KERNEL ||
	    mode == PERF_RECORD_MISC_GUEST_USER)
		return true;
	if (misc & MISC_BUILD_ID_SIZE)
		bytes.size = MIN(size, bytes.size);
	/* Before 5.11, perf filled a short one up with zeros. */
	while (!(misc & MISC_BUILD_ID_SIZE) && bytes.size &&
	       !load_uint(bytes.data + bytes.size - 4, 4, false))
		bytes.size -= 4;
	const char *key = intern(&header->paths, bytes_of(path));
	struct build_id *kept =
		key ? map_obtain(&header->build_ids, (uintptr_t)key, sizeof(*kept)) : NULL;
	struct build_id id = build_id_in_hex(bytes);

	if (kept && !*kept->hex)
		*kept = id;
	else if (kept)
		kept->is_ambiguous |= strcmp(kept->hex, id.hex) != 0;
	return kept;
}

static bool note_build_ids(struct perf_header *header, struct cursor *in)
{
	while (in->left >= sizeof(struct perf_event_header)) {
		struct bytes record = cursor_bytes(in, load_uint(in->at + 6, 2, in->big_endian));

		if (record.size < sizeof(struct perf_event_header))
			cursor_fail(in);
		else if (!note_build_id(header, record))
			return false;
	}
	return true;
}

static bool note_command(struct perf_header *header, struct cursor *in)
{
	CLEANUP(buffer_free) struct buffer line = {0}, word = {0};

	for (uint32_t left = cursor_uint(in, 4); left && in->left; left--) {
		struct bytes text = perf_read_text(in);

		word.size = 0;
		buffer_add(&word, text.data, text.size);
		header->has_filter |= starts_with(buffer_text(&word), "--filter");
		if (line.size) {
			buffer_add_char(&line, ' ');
			quote_for_shell(&line, buffer_text(&word));
		} else {
			buffer_add_text(&line, "perf");
		}
	}
	return !line.failed &&
	       meta_set(&header->import->draft.meta, META_COMMAND, buffer_bytes(&line));
}

/* False when out of memory. */
static bool note_feature(struct perf_header *header, uint64_t feature, struct cursor *in)
{
	struct meta *meta = &header->import->draft.meta;
	struct bytes text;

	switch (feature) {
	case FEATURE_BUILD_ID:
		return note_build_ids(header, in);
	case FEATURE_HOSTNAME:
		return meta_set(meta, META_HOST, perf_read_text(in));
	case FEATURE_OSRELEASE:
		return meta_set(meta, META_KERNEL, perf_read_text(in));
	case FEATURE_ARCH:
		return meta_set(meta, META_ARCH, perf_read_text(in));
	case FEATURE_VERSION:
		text = perf_read_text(in);
		return meta_set(meta, META_RECORDER,
				bytes_of(TEXT(PERF_RECORDER " %.*s", (int)text.size, text.data)));
	case FEATURE_NRCPUS: {
		uint32_t cpus = cursor_uint(in, 4);

		return meta_set_number(meta, META_CPUS, MIN(cpus, MAX_CPUS));
	}
	case FEATURE_CMDLINE:
		return note_command(header, in);
	case FEATURE_EVENT_DESC:
		perf_name_events(header, in);
		return true;
	case FEATURE_DIR_FORMAT:
		header->is_folder = true;
		return true;
	case FEATURE_CLOCK_DATA:
		cursor_bytes(in, 8);
		header->wall_ns = cursor_uint(in, 8);
		header->wall_ts = cursor_uint(in, 8);
		return true;
	default:
		return true;
	}
}

int perf_header_read_formats(struct perf_header *header, uint64_t offset, uint64_t size,
			     struct error *err)
{
	return dat_read_tracing_data(&header->import->draft, header->import->fd, offset,
				     offset + size, err);
}

/* After the records comes a table, with a section for each bit that is set. */
static int read_features(struct perf_header *header, uint64_t bits, struct error *err)
{
	CLEANUP(buffer_free) struct buffer table = {0}, room = {0};
	struct section place = {header->data_end, SECTION_SIZE * __builtin_popcountll(bits)};
	struct cursor sections = load(header, place, &table);
	bool is_damaged = sections.failed;

	for (; bits && !sections.failed; bits &= bits - 1) {
		struct section section = read_section(&sections);
		unsigned feature = __builtin_ctzll(bits);

		if (!is_within(header, section)) {
			is_damaged = true;
		} else if (feature == FEATURE_TRACING_DATA) {
			if (perf_header_read_formats(header, section.offset, section.size, err))
				return -1;
		} else {
			struct cursor in = load(header, section, &room);

			if (!in.failed && !note_feature(header, feature, &in))
				return fail_memory(err);
			is_damaged |= in.failed;
		}
	}
	if (is_damaged)
		source_fault(&header->import->draft,
			     "its end, which holds event formats and build ids, is cut or damaged");
	return 0;
}

static int read_events(struct perf_header *header, struct section place, uint64_t entry_size,
		       struct error *err)
{
	CLEANUP(buffer_free) struct buffer table = {0}, room = {0};
	struct cursor in = load(header, place, &table);
	uint64_t id_bytes = 0;

	if (in.failed || entry_size < PERF_ATTR_SIZE_VER0 + SECTION_SIZE || in.left < entry_size)
		return fail(err, "the list of events of this perf.data is cut or damaged");
	while (in.left >= entry_size) {
		struct bytes attr = cursor_bytes(&in, entry_size - SECTION_SIZE);
		struct cursor ids = load(header, read_section(&in), &room);

		id_bytes += ids.left;
		if (ids.failed || id_bytes > header->import->size)
			return fail(err, "the list of events of this perf.data is cut or damaged");
		if (perf_add_event(header, attr, (struct bytes){ids.at, ids.left}, err))
			return -1;
	}
	return 0;
}

static int read_file_header(struct perf_header *header, struct cursor *in, struct error *err)
{
	uint64_t entry_size = cursor_uint(in, 8), size = header->import->size;
	struct section events = read_section(in), data = read_section(in);

	read_section(in);

	uint64_t features = cursor_uint(in, 8);

	if (in->failed || data.offset > size)
		return fail(err, "the header of this perf.data is cut or damaged");
	if (read_events(header, events, entry_size, err))
		return -1;
	header->data_at = data.offset;
	if (data.size && is_within(header, data)) {
		header->data_end = data.offset + data.size;
		return read_features(header, features, err);
	}
	source_fault(&header->import->draft, "%s, so it lacks event formats and build ids",
		     data.size ? "it is cut short" : "perf did not finish it");
	return 0;
}

int perf_header_read(struct perf_header *header, struct error *err)
{
	CLEANUP(buffer_free) struct buffer room = {0};
	uint64_t size = header->import->size;
	struct cursor in = load(header, (struct section){0, MIN(size, FILE_HEADER_SIZE)}, &room);

	if (cursor_uint(&in, 8) != load_uint("PERFILE2", 8, false))
		return fail(err, "it is a perf.data of a machine with the other byte order\n"
				 "Read its text: perf script -i FILE | ktr report -");
	header->is_pipe = cursor_uint(&in, 8) == PIPE_HEADER_SIZE;
	header->data_at = PIPE_HEADER_SIZE;
	header->data_end = size;
	return header->is_pipe ? 0 : read_file_header(header, &in, err);
}

static int note_attr(struct perf_header *header, struct cursor *in, struct error *err)
{
	struct cursor ahead = *in;

	cursor_uint(&ahead, 4);

	struct bytes attr = cursor_bytes(in, cursor_uint(&ahead, 4));

	if (attr.size < PERF_ATTR_SIZE_VER0)
		return fail(err, "the list of events of this perf.data is cut or damaged");
	return perf_add_event(header, attr, cursor_bytes(in, in->left), err);
}

/* The threads that perf was asked for, or -1 for all. */
static bool note_threads(struct perf_header *header, struct cursor *in)
{
	for (uint64_t left = cursor_uint(in, 8); left && in->left >= 8 + TASK_NAME_SIZE; left--) {
		int32_t pid = cursor_uint(in, 8);

		cursor_bytes(in, TASK_NAME_SIZE);
		header->coverage = pid > 0 ? COVERS_TASKS : COVERS_MACHINE;
		if (pid > 0 && !array_add(&header->pids, pid))
			return false;
	}
	return true;
}

int perf_header_note(struct perf_header *header, struct bytes record, struct error *err)
{
	struct cursor in = perf_record_body(record);
	bool ok = true;

	switch (perf_record_type(record)) {
	case PERF_ATTR:
		return header->is_pipe ? note_attr(header, &in, err) : 0;
	case PERF_FEATURE:
		ok = note_feature(header, cursor_uint(&in, 8), &in);
		break;
	case PERF_BUILD_ID:
		ok = note_build_id(header, record);
		break;
	case PERF_ID_INDEX:
		ok = perf_note_id_index(header, &in);
		break;
	case PERF_THREAD_MAP:
		ok = note_threads(header, &in);
		break;
	default:
		break;
	}
	return ok ? 0 : fail_memory(err);
}

void perf_header_free(struct perf_header *header)
{
	array_each (event, &header->events) {
		ids_free(&(*event)->cpus);
		free(*event);
	}
	array_free(&header->events);
	map_free_values(&header->ids);
	map_free_values(&header->build_ids);
	intern_free(&header->paths);
	ids_free(&header->pids);
}
