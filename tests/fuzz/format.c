/* A byte that picks the system and the ABI, an event's format, a NUL, and a record's payload. */
#include "harness.h"

#include "base/cursor.h"
#include "print/printer.h"

static void print_record(struct meta *meta, struct bytes payload)
{
	AUTO(printer_free) struct printer *printer = printer_new(meta);
	CLEANUP(buffer_free) struct buffer text = {0};
	const struct format *format = meta->catalog.formats.items[0];
	struct record record = record_of(format, payload);

	printer_print(printer, format, &record, 0, &text);
	printer_print_raw(printer, format, &record, &text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const systems[] = {"sched", "ftrace", "syscalls", "ktr"};
	struct cursor in = cursor_over((struct bytes){(const char *)data, size}, false);
	uint8_t choice = cursor_uint(&in, 1);
	const char *text = cursor_string(&in);
	CLEANUP(meta_free) struct meta meta = {.abi = {choice & 4, choice & 8 ? 4 : 8}};
	struct bytes payload = cursor_bytes(&in, in.left);
	struct error err;

	if (in.failed ||
	    catalog_add(&meta.catalog, systems[choice & 3], bytes_of(text), meta.abi, &err))
		return 0;
	/* Any address has a name, and address 0 has the payload's end for its printk format. */
	symtab_add(&meta.kernel,
		   &(struct symbol){.size = UINT64_MAX, .name = "f", .is_code = true});
	meta_set_printk(&meta, 0,
			(struct bytes){payload.data + payload.size / 2, payload.size / 2});
	print_record(&meta, payload);
	filter_records(&meta, payload, "common_pid != 0 || comm ~ \"a*\"");
	return 0;
}
