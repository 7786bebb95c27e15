#include "tracefs/functions.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>

#include "base/suggest.h"
#include "tracefs/modules.h"

#define LIST_FILE "available_filter_functions"

int traceables_check_access(const struct tracedir *top, struct error *err)
{
	AUTO(close) int fd = tracedir_open_file(top, LIST_FILE, O_RDONLY, err);

	return fd < 0 && err->code != ENOENT ? error_context(err, "function tracing") : 0;
}

int traceables_load(const struct tracedir *top, struct traceables *functions, struct error *err)
{
	CLEANUP(buffer_free) struct buffer text = {0};
	char *rest;

	if (!tracedir_has(top, LIST_FILE))
		return fail(err, "this kernel cannot trace chosen functions\nIt must be built with "
				 "CONFIG_FUNCTION_TRACER and CONFIG_DYNAMIC_FTRACE.");
	if (tracedir_read(top, LIST_FILE, &text, err))
		return error_context(err, "function tracing");
	functions->text = buffer_take(&text);
	if (!functions->text)
		return fail_memory(err);
	for (char *line = strtok_r(functions->text, "\n", &rest); line;
	     line = strtok_r(NULL, "\n", &rest)) {
		struct traceable function = {.name = strsep(&line, " "), .module = ""};

		if (line && *line++ == '[')
			function.module = strsep(&line, "]");
		if (!starts_with(function.name, "__ftrace_invalid_address") &&
		    !array_add(&functions->all, function))
			return fail_memory(err);
	}
	return 0;
}

void traceables_free(struct traceables *functions)
{
	array_free(&functions->all);
	free(take(functions->text));
}

int function_pattern_parse(struct function_pattern *pattern, const char *text, struct error *err)
{
	const char *command = strstr(text, ":mod:"), *colon = strchr(text, ':');
	struct bytes name = bytes_of(text), module = {"", 0};

	if (command) {
		name.size = command - text;
		module = bytes_of(command + strlen(":mod:"));
	} else if (colon) {
		module = (struct bytes){text, colon - text};
		name = bytes_of(colon + 1);
	}
	if (!*text || (colon && !module.size) || memchr(name.data, ':', name.size) ||
	    name.size >= sizeof(pattern->name) || module.size >= sizeof(pattern->module))
		return fail_usage(err, "'%s' is neither FUNCTION nor MODULE:FUNCTION", text);
	if (!name.size)
		name = bytes_of("*");
	snprintf(pattern->name, sizeof(pattern->name), "%.*s", (int)name.size, name.data);
	snprintf(pattern->module, sizeof(pattern->module), "%.*s", (int)module.size, module.data);
	module_respell(pattern->module);
	return 0;
}

static bool module_matches(const struct function_pattern *pattern, const struct traceable *function)
{
	return !*pattern->module ||
	       (*function->module && !fnmatch(pattern->module, function->module, 0));
}

bool function_pattern_matches(const struct function_pattern *pattern,
			      const struct traceable *function)
{
	return module_matches(pattern, function) && !fnmatch(pattern->name, function->name, 0);
}

bool traceables_have(const struct traceables *functions, const char *name)
{
	array_each (function, &functions->all)
		if (!strcmp(function->name, name))
			return true;
	return false;
}

static int fail_unmatched(const struct traceables *functions, const char *text,
			  const struct function_pattern *pattern, struct error *err)
{
	struct suggest names = {.wanted = pattern->name}, modules = {.wanted = pattern->module};
	const char *last_module = "";
	bool has_module = false;

	array_each (function, &functions->all) {
		if (module_matches(pattern, function)) {
			has_module = true;
			suggest_offer(&names, function->name);
		} else if (*function->module && strcmp(function->module, last_module) != 0) {
			suggest_offer(&modules, last_module = function->module);
		}
	}
	fail(err, "no function that can be traced matches '%s'", text);
	if (!has_module && traceables_have(functions, pattern->module))
		return error_hint(
			err, "The commands of -l FUNC:COMMAND are stacktrace, traceon, traceoff,\n"
			     "snapshot, enable_event and disable_event.");
	if (!has_module)
		error_hint(err, "No module '%s' is loaded.", pattern->module);
	suggest_hint(has_module ? &names : &modules, err);
	return error_hint(err,
			  "'ktr list functions GLOB' shows them. An inlined function is not one.");
}

int traceables_match(const struct traceables *functions, const char *text,
		     struct function_pattern *pattern, size_t *count, struct error *err)
{
	if (function_pattern_parse(pattern, text, err))
		return -1;
	*count = 0;
	array_each (function, &functions->all)
		*count += function_pattern_matches(pattern, function);
	return *count ? 0 : fail_unmatched(functions, text, pattern, err);
}
