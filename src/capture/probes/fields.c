#include "capture/probes/fields.h"

#include <ctype.h>
#include <stdio.h>

#define NAME_SIZE 33 /* the kernel's limit, and a NUL */
#define RESULT_VARIABLE "$retval"

static bool has_field(struct buffer *fields, const char *name)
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

/* Adds " NAME=", with a name that the kernel accepts and that is not taken. */
static void add_name(struct buffer *fields, const char *wanted)
{
	char name[NAME_SIZE];

	snprintf(name, sizeof(name), "%s%s", *wanted && !isdigit((uint8_t)*wanted) ? "" : "_",
		 wanted);
	for (char *at = name; *at; at++)
		if (!isalnum((uint8_t)*at))
			*at = '_';

	size_t stem = MIN(strlen(name), sizeof(name) - 4);

	for (int i = 2; is_reserved(name) || has_field(fields, name); i++)
		snprintf(name + stem, sizeof(name) - stem, "_%d", i);
	buffer_printf(fields, " %s=", name);
}

static void add_fetch(struct buffer *fields, struct field_sources *sources, struct place place,
		      const char *type)
{
	bool is_text = ends_with(type, "string");

	/* The kernel follows only pointers of its own size, which takes in the next word too. */
	if (is_text && place.on_stack && sources->has_short_pointers) {
		sources->lacks_strings = true;
		is_text = false;
		type = "x32";
	}
	buffer_add_text(fields, is_text ? "+0(" : "");
	if (place.on_stack)
		buffer_printf(fields, "+%u(%%%s)", place.offset, place.base);
	else
		buffer_printf(fields, "%%%s", place.base);
	buffer_printf(fields, "%s:%s", is_text ? ")" : "", type);
}

static void add_value(struct buffer *fields, struct field_sources *sources,
		      const struct value *value)
{
	char type[8] = "string";

	if (value->kind != VALUE_STRING)
		snprintf(type, sizeof(type), "%c%d",
			 value->kind == VALUE_SIGNED     ? 's'
			 : value->kind == VALUE_UNSIGNED ? 'u'
							 : 'x',
			 value->size * 8);
	add_fetch(fields, sources, value->place, type);
}

static int add_by_position(struct buffer *fields, struct field_sources *sources, struct error *err)
{
	const struct probe_spec *spec = sources->spec;
	const struct call_abi *abi = sources->abi;

	if (spec->argument_count && (!abi || !sources->is_call))
		return fail(err,
			    "'%s' cannot take arguments by position: %s\n"
			    "Name their registers, as in 'FUNCTION count=%%dx:u64'.",
			    spec->text,
			    sources->is_call ? "the calling convention is not known"
					     : "it is not the start of a function");
	for (size_t i = 0; i < spec->argument_count; i++) {
		const struct spec_argument *argument = &spec->arguments[i];
		const char *type = argument->type ?: abi->word_size == 8 ? "x64" : "x32";
		struct place place = call_abi_place(abi, i);

		if (!place.base || (abi->word_size < 8 && ends_with(type, "64")))
			return fail(err,
				    "'%s': %s is not passed in a single register or stack word\n"
				    "Name its place, as in 'FUNCTION %s=+8(%%sp):u64'.",
				    spec->text, argument->name, argument->name);
		if (strcmp(argument->name, "_") != 0) {
			add_name(fields, argument->name);
			add_fetch(fields, sources, place, type);
		}
	}
	return 0;
}

static int add_arguments(struct buffer *fields, struct field_sources *sources, struct error *err)
{
	const struct signature *signature = sources->signature;
	bool are_chosen = sources->spec->lists_arguments;

	if (add_by_position(fields, sources, err))
		return -1;
	array_each (fetch, &sources->spec->fetches) {
		if (!strstr(*fetch, RESULT_VARIABLE)) {
			buffer_printf(fields, " %s", *fetch);
			are_chosen = true;
		}
	}
	for (size_t i = 0; !are_chosen && signature && i < signature->count; i++) {
		add_name(fields, signature->arguments[i].name);
		add_value(fields, sources, &signature->arguments[i]);
	}
	return 0;
}

/* $retval exists only in the kernel's own return probes, so it becomes its register. */
static void add_result(struct buffer *fields, struct field_sources *sources)
{
	const struct call_abi *abi = sources->abi;

	array_each (fetch, &sources->spec->fetches) {
		const char *variable = strstr(*fetch, RESULT_VARIABLE);

		if (variable)
			buffer_printf(fields, " %s%.*s%s%s%s",
				      strchr(*fetch, '=') ? "" : PROBE_FIELD_RESULT "=",
				      (int)(variable - *fetch), *fetch, abi ? "%" : "",
				      abi ? abi->result : RESULT_VARIABLE,
				      variable + strlen(RESULT_VARIABLE));
	}
	if (!abi || has_field(fields, PROBE_FIELD_RESULT))
		return;

	struct value unknown = {"", VALUE_POINTER, abi->word_size, {abi->result}};
	const struct value *result = sources->signature ? &sources->signature->result : &unknown;

	if (result->kind) {
		buffer_add_text(fields, " " PROBE_FIELD_RESULT "=");
		add_value(fields, sources, result);
	}
}

int site_set_fields(struct sites *sites, struct site *site, struct field_sources *sources,
		    struct error *err)
{
	CLEANUP(buffer_free) struct buffer entry = {0};
	CLEANUP(buffer_free) struct buffer result = {0};
	const char *pairing = sources->pairing && site_has_exit(site) ? sources->pairing : "";

	if (add_arguments(&entry, sources, err))
		return -1;
	add_result(&result, sources);
	site->fields = (struct site_fields){
		.entry = sites_text(sites, "%s%s", buffer_text(&entry), pairing),
		.exit = sites_text(sites, "%s%s", buffer_text(&result), pairing),
		.tail_call = pairing,
	};
	return entry.failed || result.failed ? fail_memory(err) : 0;
}
