#include "capture/probes/fields.h"

#include "capture/probes/fetch.h"
#include "capture/probes/operands.h"

#define RESULT_VARIABLE "$retval"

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
	for (size_t i = 0, word = 0; i < spec->argument_count; i++) {
		const struct spec_argument *argument = &spec->arguments[i];
		struct value value = {NULL, VALUE_POINTER, abi->word_size,
				      call_abi_place(abi, word++)};

		value.length = fetch_is_counted(sources, argument->type)
				       ? call_abi_place(abi, word++)
				       : value.place;
		if (!value.length.base ||
		    (abi->word_size < 8 && argument->type && ends_with(argument->type, "64")))
			return fail(err,
				    "'%s': %s is not passed in a single register or stack word\n"
				    "Name its place, as in 'FUNCTION %s=+8(%%sp):u64'.",
				    spec->text, argument->name, argument->name);
		fetch_add_listed(fields, sources, argument, value);
	}
	return 0;
}

static void add_all(struct buffer *fields, struct field_sources *sources)
{
	const struct signature *signature = sources->signature;

	for (size_t i = 0; signature && i < signature->count; i++) {
		fetch_add_name(fields, signature->arguments[i].name);
		fetch_add_value(fields, sources, &signature->arguments[i]);
	}
	if (sources->operands)
		operands_add_all(fields, sources);
}

static size_t count_counted_strings(const struct field_sources *sources)
{
	const struct probe_spec *spec = sources->spec;
	size_t count = 0;

	for (size_t i = 0; i < spec->argument_count; i++)
		count += fetch_is_counted(sources, spec->arguments[i].type);
	for (size_t i = 0;
	     !spec->lists_arguments && sources->signature && i < sources->signature->count; i++)
		count += sources->signature->arguments[i].kind == VALUE_COUNTED_STRING;
	return count;
}

static int add_arguments(struct buffer *fields, struct field_sources *sources, struct error *err)
{
	bool are_chosen = sources->spec->lists_arguments;

	sources->counted_strings = count_counted_strings(sources);
	if ((sources->operands ? operands_add_listed : add_by_position)(fields, sources, err))
		return -1;
	array_each (fetch, &sources->spec->fetches) {
		if (strstr(*fetch, RESULT_VARIABLE))
			continue;
		if (operands_add_fetch(fields, sources, *fetch, err))
			return -1;
		are_chosen = true;
	}
	if (!are_chosen)
		add_all(fields, sources);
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
	if (!abi || fetch_has_name(fields, PROBE_FIELD_RESULT))
		return;

	struct value unknown = {"", VALUE_POINTER, abi->word_size, {abi->result}};
	const struct value *result = sources->signature ? &sources->signature->result : &unknown;

	if (result->kind) {
		buffer_add_text(fields, " " PROBE_FIELD_RESULT "=");
		fetch_add_value(fields, sources, result);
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
	sources->counted_strings = 1;
	add_result(&result, sources);
	site->fields = (struct site_fields){
		.entry = sites_text(sites, "%s%s", buffer_text(&entry), pairing),
		.exit = sites_text(sites, "%s%s", buffer_text(&result), pairing),
		.tail_call = pairing,
	};
	return entry.failed || result.failed ? fail_memory(err) : 0;
}
