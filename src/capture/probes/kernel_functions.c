#include "capture/probes/kernel_functions.h"

#include "base/io.h"

#define KALLSYMS "/proc/kallsyms"

/* "ffffffffc0a01000 t ext4_read\t[ext4]". Cuts up the line. */
static bool parse_line(char *line, struct kernel_function *function)
{
	char *rest;

	function->address = strtoull(line, &rest, 16);
	if (strlen(rest) < 4 || !strchr("tTwW", rest[1]))
		return false;
	rest += 3;
	function->name = strsep(&rest, "\t");
	function->module = rest && *rest++ == '[' ? strsep(&rest, "]") : "";
	/* These are padding, marks and pieces of functions. */
	return !starts_with(function->name, "__pfx_") && !starts_with(function->name, "__cfi_") &&
	       *function->name != '$' && !strstr(function->name, ".cold");
}

int kernel_functions_read(struct kernel_functions *functions, struct error *err)
{
	struct kernel_function function;

	if (read_file(KALLSYMS, &functions->text))
		return fail_errno(err, "cannot read " KALLSYMS "\nKprobes need CONFIG_KALLSYMS.");
	buffer_add_char(&functions->text, '\0');
	if (functions->text.failed)
		return fail_memory(err);
	for (char *rest = functions->text.data, *line; (line = strsep(&rest, "\n"));)
		if (parse_line(line, &function) && !array_add(&functions->all, function))
			return fail_memory(err);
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
