#include "event/catalog.h"

#include <fnmatch.h>
#include <stdio.h>

int catalog_add(struct catalog *catalog, const char *system, struct bytes text, struct abi abi,
		struct error *err)
{
	struct format *format = format_parse(system, text, abi, err);

	if (!format)
		return -1;
	struct format **slot = array_at(&catalog->by_id, format->id);

	if (slot && !*slot && array_add(&catalog->formats, format)) {
		*slot = format;
		return 0;
	}
	format_free(format);
	return slot && *slot ? 0 : fail_memory(err);
}

void catalog_free(struct catalog *catalog)
{
	array_each (format, &catalog->formats)
		format_free(*format);
	array_free(&catalog->formats);
	array_free(&catalog->by_id);
}

const struct format *catalog_find(const struct catalog *catalog, const char *name)
{
	bool qualified = strchr(name, ':');

	array_each (format, &catalog->formats)
		if (!strcmp(qualified ? (*format)->full_name : (*format)->name, name))
			return *format;
	return NULL;
}

bool event_pattern_matches(const char *pattern, const char *system, const char *event)
{
	const char *separator = strpbrk(pattern, ":/");
	char first[256];

	if (!separator)
		return !strcmp(pattern, "all") || !fnmatch(pattern, system, 0) ||
		       !fnmatch(pattern, event, 0);
	snprintf(first, sizeof(first), "%.*s", (int)(separator - pattern), pattern);
	return (!*first || !fnmatch(first, system, 0)) &&
	       (!separator[1] || !fnmatch(separator + 1, event, 0));
}
