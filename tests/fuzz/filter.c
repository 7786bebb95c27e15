/* A filter, a NUL, and a record's payload, tried with real event formats. */
#include "harness.h"

#include "base/io.h"

static void load_formats(struct meta *meta)
{
	CLEANUP(buffer_free) struct buffer all = {0};
	struct error err;

	if (read_file(FIXTURES "/formats-x86_64.txt", &all))
		abort();
	for (const char *at = buffer_text(&all), *end; at; at = end ? end + 1 : NULL) {
		end = strstr(at, "\nname: ");
		catalog_add(&meta->catalog, "sched",
			    (struct bytes){at, end ? (size_t)(end - at) : strlen(at)}, meta->abi,
			    &err);
	}
	symtab_add(&meta->kernel, &(struct symbol){.size = 4096, .name = "f", .is_code = true});
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct meta meta = {.abi.long_size = 8};
	AUTO(free) char *filter = strndup((const char *)data, size);
	size_t used = MIN(strlen(filter) + 1, size);

	if (!meta.catalog.formats.count)
		load_formats(&meta);
	filter_records(&meta, (struct bytes){(const char *)data + used, size - used}, filter);
	return 0;
}
