/* The format of Go's pprof: profile.proto, gzipped. */
#include "config.h"
#include "render/deflate.h"
#include "render/protobuf.h"
#include "render/stacks.h"

enum profile_field {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE = 2,
	PROFILE_MAPPING = 3,
	PROFILE_LOCATION = 4,
	PROFILE_FUNCTION = 5,
	PROFILE_STRING = 6,
	PROFILE_DATE = 9,
	PROFILE_DURATION = 10,
	PROFILE_PERIOD_TYPE = 11,
	PROFILE_COMMENT = 13,
};

/* The fields of the messages within it. */
enum {
	TYPE_NAME = 1,
	TYPE_UNIT = 2,
	SAMPLE_LOCATIONS = 1,
	SAMPLE_VALUES = 2,
	SAMPLE_LABEL = 3,
	LABEL_KEY = 1,
	LABEL_TEXT = 2,
	MAPPING_ID = 1,
	MAPPING_LIMIT = 3,
	MAPPING_FILE = 5,
	MAPPING_BUILD_ID = 6,
	MAPPING_HAS_FUNCTIONS = 7,
	MAPPING_HAS_FILES = 8,
	MAPPING_HAS_LINES = 9,
	MAPPING_HAS_INLINED = 10,
	LOCATION_ID = 1,
	LOCATION_MAPPING = 2,
	LOCATION_ADDRESS = 3,
	LOCATION_LINE = 4,
	LINE_FUNCTION = 1,
	LINE_NUMBER = 2,
	FUNCTION_ID = 1,
	FUNCTION_NAME = 2,
	FUNCTION_FILE = 4,
	FUNCTION_LINE = 5,
};

struct writer {
	struct buffer out, strings;
	struct map indexes; /* of the strings, by address */
};

static void add_string(struct writer *writer, uint32_t field, const char *text)
{
	uintptr_t index = (uintptr_t)map_get(&writer->indexes, (uintptr_t)text);

	if (!*text)
		return;
	if (!index) {
		index = writer->indexes.count + 1;
		/* NOLINTNEXTLINE(performance-no-int-to-ptr): the map's value is a mere number */
		writer->out.failed |= !map_put(&writer->indexes, (uintptr_t)text, (void *)index);
		proto_text(&writer->strings, PROFILE_STRING, bytes_of(text));
	}
	proto_number(&writer->out, field, index);
}

static void add_type(struct writer *writer, enum profile_field field, const char *name,
		     const char *unit)
{
	size_t start = proto_open(&writer->out, field);

	add_string(writer, TYPE_NAME, name);
	add_string(writer, TYPE_UNIT, unit);
	proto_close(&writer->out, start);
}

static void add_sample(struct writer *writer, const struct code_sample *sample)
{
	static const char *const keys[CODE_LABELS] = {"comm", "thread", "process",
						      "cpu",  "state",  "by"};
	struct buffer *out = &writer->out;
	size_t start = proto_open(out, PROFILE_SAMPLE), list = proto_open(out, SAMPLE_LOCATIONS);

	array_each (location, &sample->stack)
		proto_varint(out, (*location)->id);
	proto_close(out, list);
	list = proto_open(out, SAMPLE_VALUES);
	proto_varint(out, sample->count);
	proto_varint(out, sample->weight);
	proto_close(out, list);
	for (size_t i = 0; i < CODE_LABELS; i++) {
		if (!sample->labels[i])
			continue;
		size_t label = proto_open(out, SAMPLE_LABEL);

		add_string(writer, LABEL_KEY, keys[i]);
		add_string(writer, LABEL_TEXT, sample->labels[i]);
		proto_close(out, label);
	}
	proto_close(out, start);
}

/* A mapping of all addresses tells pprof that they are the object's own. */
static void add_mapping(struct writer *writer, const struct code_object *object)
{
	struct buffer *out = &writer->out;
	size_t start = proto_open(out, PROFILE_MAPPING);

	proto_number(out, MAPPING_ID, object->id);
	proto_number(out, MAPPING_LIMIT, UINT64_MAX);
	add_string(writer, MAPPING_FILE, object->path);
	add_string(writer, MAPPING_BUILD_ID, object->build_id);
	proto_number(out, MAPPING_HAS_FUNCTIONS, true);
	proto_number(out, MAPPING_HAS_FILES, object->has_lines);
	proto_number(out, MAPPING_HAS_LINES, object->has_lines);
	proto_number(out, MAPPING_HAS_INLINED, object->has_lines);
	proto_close(out, start);
}

static void add_location(struct buffer *out, const struct code_location *location)
{
	size_t start = proto_open(out, PROFILE_LOCATION);

	proto_number(out, LOCATION_ID, location->id);
	proto_number(out, LOCATION_MAPPING, location->object ? location->object->id : 0);
	proto_number(out, LOCATION_ADDRESS, location->address);
	for (size_t i = 0; i < location->line_count; i++) {
		size_t line = proto_open(out, LOCATION_LINE);

		proto_number(out, LINE_FUNCTION, location->lines[i].function->id);
		proto_number(out, LINE_NUMBER, location->lines[i].line);
		proto_close(out, line);
	}
	proto_close(out, start);
}

/* Given a system name too, pprof would cut C++ names down, and join functions that differ. */
static void add_function(struct writer *writer, const struct code_function *function)
{
	size_t start = proto_open(&writer->out, PROFILE_FUNCTION);

	proto_number(&writer->out, FUNCTION_ID, function->id);
	add_string(writer, FUNCTION_NAME, function->label);
	add_string(writer, FUNCTION_FILE, function->file);
	proto_number(&writer->out, FUNCTION_LINE, function->line);
	proto_close(&writer->out, start);
}

static void add_heading(struct writer *writer, const struct stack_tree *tree, const char *counts,
			const struct pprof_heading *heading)
{
	const char *unit = tree->weight.type == KTR_DURATION ? "nanoseconds"
			   : tree->weight.type == KTR_BYTES  ? "bytes"
							     : "count";

	/* pprof shows the last. */
	add_type(writer, PROFILE_SAMPLE_TYPE, counts, "count");
	add_type(writer, PROFILE_SAMPLE_TYPE, tree->weight.name, unit);
	add_type(writer, PROFILE_PERIOD_TYPE, tree->weight.name, unit);
	proto_number(&writer->out, PROFILE_DATE, heading->date_ns);
	proto_number(&writer->out, PROFILE_DURATION, heading->duration_ns);
	add_string(writer, PROFILE_COMMENT, heading->command ?: "");
	array_each (note, &tree->notes)
		add_string(writer, PROFILE_COMMENT, *note);
}

void render_pprof(struct outlet *outlet, const struct code_profile *profile,
		  const struct pprof_heading *heading)
{
	const char *weight = profile->tree->weight.name;
	const char *counts = TEXT("%ss", profile->tree->weight.counts);
	struct writer writer = {0};

	proto_text(&writer.strings, PROFILE_STRING, bytes_of(""));
	add_heading(&writer, profile->tree, strcmp(counts, weight) ? counts : "count", heading);
	array_each (sample, &profile->samples)
		add_sample(&writer, sample);
	array_each (object, &profile->objects)
		add_mapping(&writer, *object);
	array_each (location, &profile->locations)
		add_location(&writer.out, *location);
	array_each (function, &profile->functions)
		add_function(&writer, *function);
	buffer_add(&writer.out, writer.strings.data, writer.strings.size);
	outlet->text.failed |= writer.out.failed || writer.strings.failed;
	if (HAVE_ZLIB)
		add_deflated(&outlet->text, buffer_bytes(&writer.out), FRAME_GZIP);
	else
		outlet_add(outlet, buffer_bytes(&writer.out));
	buffer_free(&writer.out);
	buffer_free(&writer.strings);
	map_free(&writer.indexes);
}
