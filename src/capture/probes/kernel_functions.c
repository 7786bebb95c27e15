#include "capture/probes/kernel_functions.h"

#include "base/io.h"
#include "symbols/kallsyms.h"

#define KALLSYMS "/proc/kallsyms"

/* Ends a word of the text where it stands. */
static const char *cut_out(struct buffer *text, struct bytes word)
{
	if (!word.size)
		return "";
	text->data[word.data + word.size - text->data] = '\0';
	return word.data;
}

/* Padding, or a piece of a function. */
static bool is_fragment(const char *name)
{
	return starts_with(name, "__pfx_") || starts_with(name, "__cfi_") || strstr(name, ".cold");
}

int kernel_functions_read(struct kernel_functions *functions, struct error *err)
{
	struct buffer *text = &functions->text;

	if (read_file(KALLSYMS, text))
		return fail_errno(err, "cannot read " KALLSYMS "\nKprobes need CONFIG_KALLSYMS.");
	buffer_add_char(text, '\n');
	if (text->failed)
		return fail_memory(err);
	struct bytes rest = buffer_bytes(text);

	for (struct kallsyms_entry entry; kallsyms_next(&rest, &entry);) {
		struct kernel_function function = {entry.address, cut_out(text, entry.name),
						   cut_out(text, entry.module)};

		if (entry.is_code && !is_fragment(function.name) &&
		    !array_add(&functions->all, function))
			return fail_memory(err);
	}
	return 0;
}

const struct kernel_function *kernel_function_before(const struct kernel_functions *functions,
						     uint64_t address)
{
	const struct kernel_function *best = NULL;

	array_each (function, &functions->all)
		if (function->address <= address && function->address > (best ? best->address : 0))
			best = function;
	return best;
}

static int compare_to_string(const void *name, const void *item)
{
	return strcmp(name, *(const char *const *)item);
}

bool kernel_function_is_traceable(struct kernel_functions *functions, const struct tracedir *top,
				  const char *name)
{
	struct strings *known = &functions->traceable;
	struct error ignored;

	if (!functions->read_traceable) {
		functions->read_traceable = true;
		if (tracedir_read_words(top, "available_filter_functions", known, &ignored))
			strings_free(known);
		strings_sort(known);
	}
	return !known->count ||
	       bsearch(name, known->items, known->count, sizeof(char *), compare_to_string);
}

void kernel_functions_free(struct kernel_functions *functions)
{
	buffer_free(&functions->text);
	array_free(&functions->all);
	strings_free(&functions->traceable);
}
