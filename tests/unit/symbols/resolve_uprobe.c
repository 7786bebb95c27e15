/* resolve-uprobe [--force] PROBE [COMMAND]: prints its sites as JSON, with no need of a kernel. */
#include <inttypes.h>
#include <stdio.h>

#include "base/escape.h"
#include "capture/probes/user_sites.h"

static void add_text(struct buffer *out, const char *key, const char *text)
{
	buffer_printf(out, ", \"%s\": ", key);
	escape_for_json(out, bytes_of(text ? text : ""));
}

static uint64_t offset_in(const char *place)
{
	return strtoull(strrchr(place, ':') + 1, NULL, 16);
}

static void add_offsets(struct buffer *out, const char *key, const struct strings *places)
{
	buffer_printf(out, ", \"%s\": [", key);
	for (size_t i = 0; i < places->count; i++)
		buffer_printf(out, "%s%" PRIu64, i ? ", " : "", offset_in(places->items[i]));
	buffer_add_char(out, ']');
}

static void print_site(const struct site *site)
{
	CLEANUP(buffer_free) struct buffer out = {0};

	buffer_printf(&out,
		      "{\"address\": %" PRIu64 ", \"offset\": %" PRIu64
		      ", \"line\": %u, \"uretprobe\": %s",
		      site->note.address, offset_in(site->entry), site->note.line,
		      site->hooks_return ? "true" : "false");
	add_text(&out, "function", site->note.function);
	add_text(&out, "object", site->note.object);
	add_text(&out, "file", site->note.file);
	add_text(&out, "entry", site->fields.entry);
	add_text(&out, "exit", site->fields.exit);
	add_text(&out, "remark", site->remark);
	add_offsets(&out, "returns", &site->returns);
	add_offsets(&out, "tail_calls", &site->tail_calls);
	printf("%s}\n", buffer_text(&out));
}

int main(int argc, char **argv)
{
	CLEANUP(probe_spec_free) struct probe_spec spec = {0};
	CLEANUP(sites_free) struct sites sites = {0};
	bool force = argc > 1 && !strcmp(argv[1], "--force");
	char **words = argv + 1 + force;
	struct error err;

	if (!words[0])
		return 2;
	if (probe_spec_parse(&spec, words[0], true, &err) ||
	    add_user_sites(&sites, &spec, &(struct binary_search){.command = words[1]}, force,
			   &err)) {
		fprintf(stderr, "%s\n", err.message);
		return err.is_usage ? 2 : 1;
	}
	array_each (site, &sites.all)
		print_site(site);
	array_each (remark, &sites.left_out)
		fprintf(stderr, "%s\n", *remark);
	return 0;
}
