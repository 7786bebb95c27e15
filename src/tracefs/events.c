#include "tracefs/events.h"

#include <stdio.h>
#include <tracefs.h>

#include "base/suggest.h"

int events_list(const struct tracedir *top, struct strings *names, struct error *err)
{
	if (tracedir_read_words(top, "available_events", names, err))
		return -1;
	if (tracedir_has(top, event_file(MARKER_EVENT, "format").path) &&
	    !strings_add(names, MARKER_EVENT))
		return fail_memory(err);
	strings_sort(names);
	return 0;
}

static const char *event_part(const char *name)
{
	const char *colon = strchr(name, ':');

	return colon ? colon + 1 : name;
}

bool event_name_matches(const char *pattern, const char *name)
{
	return event_pattern_matches(pattern, TEXT("%.*s", (int)strcspn(name, ":"), name),
				     event_part(name));
}

static const char *requirement_of(const char *pattern)
{
	static const struct {
		const char *prefix, *requirement;
	} known[] = {
		{"syscalls", "CONFIG_FTRACE_SYSCALLS"},
		{"sys_enter_", "CONFIG_FTRACE_SYSCALLS"},
		{"sys_exit_", "CONFIG_FTRACE_SYSCALLS"},
		{"raw_syscalls", "CONFIG_HAVE_SYSCALL_TRACEPOINTS"},
		{"preemptirq", "CONFIG_PREEMPTIRQ_TRACEPOINTS"},
		{"lock:lock_", "CONFIG_LOCKDEP"},
		{"lock:contention", "Linux 5.19 or later"},
		{"sched:sched_stat_", "CONFIG_SCHEDSTATS"},
		{"block", "CONFIG_BLOCK"},
		{"osnoise", "CONFIG_OSNOISE_TRACER"},
	};

	for (size_t i = 0; i < COUNT_OF(known); i++)
		if (starts_with(pattern, known[i].prefix))
			return known[i].requirement;
	return NULL;
}

int events_fail_unmatched(const struct strings *names, const char *pattern, struct error *err)
{
	const char *separator = strpbrk(pattern, ":/"), *requirement = requirement_of(pattern);
	struct suggest suggest = {.wanted = separator && separator[1] ? separator + 1 : pattern};
	char system[128] = "";

	array_each (name, names) {
		size_t length = strcspn(*name, ":");

		suggest_offer_as(&suggest, event_part(*name), *name);
		if (strlen(system) != length || !starts_with(*name, system)) {
			snprintf(system, sizeof(system), "%.*s", (int)length, *name);
			if (suggest.wanted == pattern)
				suggest_offer(&suggest, system);
		}
	}
	fail(err, "no event matches '%s'", pattern);
	suggest_hint(&suggest, err);
	if (requirement && !suggest.count)
		error_hint(err, "Such events need %s.", requirement);
	return error_hint(err,
			  "'ktr list events' shows those of this kernel and its loaded modules.");
}

struct event_file event_file(const char *name, const char *file)
{
	struct event_file result;

	snprintf(result.path, sizeof(result.path), "events/%.*s/%s/%s", (int)strcspn(name, ":"),
		 name, event_part(name), file);
	return result;
}

const struct format *events_load_format(const struct tracedir *top, const char *name,
					struct abi abi, struct catalog *catalog, struct error *err)
{
	CLEANUP(buffer_free) struct buffer text = {0};
	const struct format *format = catalog_find(catalog, name);

	if (format)
		return format;
	if (tracedir_read(top, event_file(name, "format").path, &text, err) ||
	    catalog_add(catalog, TEXT("%.*s", (int)strcspn(name, ":"), name), buffer_bytes(&text),
			abi, err))
		return NULL;
	format = catalog_find(catalog, name);
	if (!format)
		fail(err, "the format of %s has another event's name or id", name);
	return format;
}

int events_load_ftrace_formats(const struct tracedir *top, struct abi abi, struct catalog *catalog,
			       struct error *err)
{
	char **names = tracefs_system_events(top->path, "ftrace");
	int status = 0;

	for (char **name = names; !status && name && *name; name++)
		if (!events_load_format(top, TEXT("ftrace:%s", *name), abi, catalog, err))
			status = -1;
	tracefs_list_free(names);
	return status;
}
