#include "capture/probes/site.h"

#include <stdarg.h>
#include <stdio.h>

#define MOST_MATCHES 1000

const char *sites_text(struct sites *sites, const char *format, ...)
{
	const char *kept = NULL;
	char *text;
	va_list arguments;

	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) >= 0) {
		kept = intern(&sites->strings, bytes_of(text));
		free(text);
	}
	va_end(arguments);
	sites->out_of_memory |= !kept;
	return kept ? kept : "";
}

struct site *sites_add(struct sites *sites, const char *place, bool is_call)
{
	uintptr_t key = (uintptr_t)sites_text(sites, "%s %d", place, is_call);

	if (map_get(&sites->taken, key))
		return NULL;
	struct site *site = map_put(&sites->taken, key, sites) ? array_push(&sites->all) : NULL;

	sites->out_of_memory |= !site;
	if (site)
		*site = (struct site){.note.file = "",
				      .entry = sites_text(sites, "%s", place),
				      .is_call = is_call};
	return site;
}

void site_add_remark(struct sites *sites, struct site *site, const char *remark)
{
	if (remark)
		site->remark = sites_text(sites, "%s%s%s", site->remark ?: "",
					  site->remark ? "; " : "", remark);
}

void sites_attribute(struct sites *sites, size_t first, const char *probe)
{
	while (first < sites->all.count)
		sites->all.items[first++].asked = probe;
}

void sites_end_parsers(struct sites *sites)
{
	array_each (binary, &sites->binaries)
		guarded_elf_rest(*binary);
}

void sites_free(struct sites *sites)
{
	array_each (site, &sites->all) {
		strings_free(&site->returns);
		strings_free(&site->tail_calls);
	}
	array_free(&sites->all);
	map_free(&sites->taken);
	strings_free(&sites->left_out);
	intern_free(&sites->strings);
	array_each (binary, &sites->binaries)
		guarded_elf_close(*binary);
	array_free(&sites->binaries);
}

int check_match_count(const struct probe_spec *spec, size_t count, bool force, struct error *err)
{
	if (count <= MOST_MATCHES || force)
		return 0;
	return fail(err,
		    "'%s' matches %s functions, and so many probes slow the whole machine\n"
		    "Narrow it to %d or fewer (see 'ktr list'), or add --force.",
		    spec->text, show_count(count).text, MOST_MATCHES);
}
