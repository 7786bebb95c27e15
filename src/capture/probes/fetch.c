#include "capture/probes/fetch.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#include "capture/probes/counted_strings.h"

#define NAME_SIZE 33 /* the kernel's limit, and a NUL */
/* For the counted strings of one event, in words of 8 bytes. perf takes events of up to 2 KiB. */
#define MOST_WORDS_EACH 64
#define MOST_WORDS 192

bool fetch_has_name(struct buffer *fields, const char *name)
{
	char key[NAME_SIZE + 2];

	snprintf(key, sizeof(key), " %s=", name);
	return strstr(buffer_text(fields), key);
}

static bool is_reserved(const char *name)
{
	static const char *const names[] = {
		PROBE_FIELD_RESULT, PROBE_FIELD_STACK, PROBE_FIELD_FIBER,     "__probe_ip",
		"__probe_func",     "__probe_ret_ip",  "common_type",         "common_flags",
		"common_pid",       "common_tgid",     "common_preempt_count"};

	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (!strcmp(name, names[i]))
			return true;
	return false;
}

void fetch_add_name(struct buffer *fields, const char *wanted)
{
	char name[NAME_SIZE];

	snprintf(name, sizeof(name), "%s%s", *wanted && !isdigit((uint8_t)*wanted) ? "" : "_",
		 wanted);
	for (char *at = name; *at; at++)
		if (!isalnum((uint8_t)*at))
			*at = '_';

	size_t stem = MIN(strlen(name), sizeof(name) - 4);

	for (int i = 2; is_reserved(name) || fetch_has_name(fields, name); i++)
		snprintf(name + stem, sizeof(name) - stem, "_%d", i);
	buffer_printf(fields, " %s=", name);
}

void fetch_add_place(struct buffer *fields, struct place place)
{
	switch (place.kind) {
	case PLACE_REGISTER:
		buffer_printf(fields, "%%%s", place.base);
		break;
	case PLACE_MEMORY:
		buffer_printf(fields, "%+" PRId64 "(%%%s)", place.offset, place.base);
		break;
	case PLACE_CONSTANT:
		buffer_printf(fields, "\\%" PRId64, place.offset);
		break;
	case PLACE_VARIABLE:
		buffer_printf(fields, "@+%" PRId64, place.offset);
		break;
	}
}

static void add_fetch(struct buffer *fields, struct field_sources *sources, struct place place,
		      const char *type)
{
	bool is_text = ends_with(type, "string") || strchr(type, '[');
	bool is_in_memory = place.kind == PLACE_MEMORY || place.kind == PLACE_VARIABLE;

	/* The kernel follows only pointers of its own size, which takes in the next word too. */
	if (is_text && is_in_memory && sources->has_short_pointers) {
		sources->lacks_strings = true;
		is_text = false;
		type = "x32";
	}
	buffer_add_text(fields, is_text ? "+0(" : "");
	fetch_add_place(fields, place);
	buffer_printf(fields, "%s:%s", is_text ? ")" : "", type);
}

/* The kernel copies a fixed size, or up to a NUL that may be far away. So the recorder cuts it. */
static void add_counted_string(struct buffer *fields, struct field_sources *sources,
			       const struct value *value)
{
	size_t words = MIN(MOST_WORDS / MAX(sources->counted_strings, 1), MOST_WORDS_EACH);

	add_fetch(fields, sources, value->place, TEXT("x64[%zu]", words));
	fetch_add_name(fields, PROBE_FIELD_LENGTH);
	add_fetch(fields, sources, value->length, TEXT("u%d", value->size * 8));
}

void fetch_add_value(struct buffer *fields, struct field_sources *sources,
		     const struct value *value)
{
	int letter = value->kind == VALUE_SIGNED ? 's' : value->kind == VALUE_UNSIGNED ? 'u' : 'x';

	if (value->kind == VALUE_COUNTED_STRING)
		add_counted_string(fields, sources, value);
	else
		add_fetch(fields, sources, value->place,
			  value->kind == VALUE_STRING ? "string"
						      : TEXT("%c%d", letter, value->size * 8));
}

bool fetch_is_counted(const struct field_sources *sources, const char *type)
{
	return type &&
	       (!strcmp(type, "str") || (sources->counts_strings && !strcmp(type, "string")));
}

void fetch_add_listed(struct buffer *fields, struct field_sources *sources,
		      const struct spec_argument *argument, struct value value)
{
	if (!strcmp(argument->name, "_"))
		return;
	if (fetch_is_counted(sources, argument->type))
		value.kind = VALUE_COUNTED_STRING;
	fetch_add_name(fields, argument->name);
	if (argument->type && value.kind != VALUE_COUNTED_STRING)
		add_fetch(fields, sources, value.place, argument->type);
	else
		fetch_add_value(fields, sources, &value);
}
