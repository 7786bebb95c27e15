#include "file/dat/bodies_out.h"

#include <inttypes.h>

#include "symbols/kallsyms.h"

/* Readers ignore this text, but expect one. */
static const char usual_header_event[] = "# compressed entry header\n"
					 "\ttype_len    :    5 bits\n"
					 "\ttime_delta  :   27 bits\n"
					 "\tarray       :   32 bits\n"
					 "\n"
					 "\tpadding     : type == 29\n"
					 "\ttime_extend : type == 30\n"
					 "\ttime_stamp : type == 31\n"
					 "\tdata max type_len  == 28\n";

static void put_text(struct buffer *out, const char *text, bool big_endian)
{
	buffer_put_uint(out, strlen(text), 8, big_endian);
	buffer_add_text(out, text);
}

static bool describes(const char *header_page, const struct page_layout *layout)
{
	struct page_layout stated;
	struct error ignored;

	return header_page &&
	       !page_layout_parse(&stated, bytes_of(header_page), layout->abi.big_endian,
				  &ignored) &&
	       stated.size == layout->size && stated.data_offset == layout->data_offset &&
	       stated.abi.long_size == layout->abi.long_size;
}

static void put_headers(struct buffer *out, const struct meta *meta,
			const struct page_layout *layout)
{
	const char *header_page = meta_get(meta, META_HEADER_PAGE);
	const char *header_event = meta_get(meta, META_HEADER_EVENT);
	CLEANUP(buffer_free) struct buffer text = {0};

	if (describes(header_page, layout))
		buffer_add_text(&text, header_page);
	else
		buffer_printf(&text,
			      "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
			      "\tfield: local_t commit;\toffset:8;\tsize:%u;\tsigned:1;\n"
			      "\tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;\n"
			      "\tfield: char data;\toffset:%u;\tsize:%u;\tsigned:1;\n",
			      layout->abi.long_size, layout->data_offset,
			      layout->size - layout->data_offset);
	dat_put_string(out, "header_page");
	dat_put_counted(out, &text, 8, layout->abi.big_endian);
	dat_put_string(out, "header_event");
	put_text(out, header_event ? header_event : usual_header_event, layout->abi.big_endian);
}

static void put_system(struct buffer *out, const struct meta *meta, const char *system)
{
	uint32_t count = 0;

	array_each (format, &meta->catalog.formats)
		count += !strcmp((*format)->system, system);
	buffer_put_uint(out, count, 4, meta->abi.big_endian);
	array_each (format, &meta->catalog.formats)
		if (!strcmp((*format)->system, system))
			put_text(out, (*format)->text, meta->abi.big_endian);
}

static void put_systems(struct buffer *out, const struct meta *meta)
{
	CLEANUP(strings_free) struct strings systems = {0};

	array_each (format, &meta->catalog.formats) {
		const char *system = (*format)->system;

		if (strcmp(system, "ftrace") != 0 && !strings_contain(&systems, system))
			out->failed |= !strings_add(&systems, system);
	}
	buffer_put_uint(out, systems.count, 4, meta->abi.big_endian);
	array_each (system, &systems) {
		dat_put_string(out, *system);
		put_system(out, meta, *system);
	}
}

static void add_printk_line(struct buffer *text, const struct map_slot *slot)
{
	buffer_printf(text, "0x%" PRIx64 " : \"", slot->key);
	for (const char *at = slot->value; *at; at++) {
		if (strchr("\n\t\"\\", *at))
			buffer_add_char(text, '\\');
		buffer_add_char(text, *at == '\n' ? 'n' : *at == '\t' ? 't' : *at);
	}
	buffer_add_text(text, "\"\n");
}

/* libtraceevent stops at the first line that has no name, so a name must not break its line. */
static void add_task_line(struct buffer *text, const struct map_slot *slot)
{
	const struct task_note *task = slot->value;

	if (slot->key > INT32_MAX || !task->comm[strspn(task->comm, " \t\r\v\f")])
		return;
	buffer_printf(text, "%" PRIu64 " ", slot->key);
	for (const char *at = task->comm; *at; at++)
		buffer_add_char(text, *at == '\n' ? '?' : *at);
	buffer_add_char(text, '\n');
}

void dat_put_body(struct buffer *out, enum dat_id id, struct meta *meta,
		  const struct page_layout *layout)
{
	CLEANUP(buffer_free) struct buffer text = {0};

	switch (id) {
	case DAT_HEADER_INFO:
		put_headers(out, meta, layout);
		return;
	case DAT_FTRACE_FORMATS:
		put_system(out, meta, "ftrace");
		return;
	case DAT_EVENT_FORMATS:
		put_systems(out, meta);
		return;
	case DAT_KALLSYMS:
		kallsyms_write(&meta->kernel, &text);
		break;
	case DAT_PRINTK:
		map_each (slot, &meta->printk)
			add_printk_line(&text, slot);
		break;
	default:
		map_each (slot, &meta->tasks)
			add_task_line(&text, slot);
	}
	dat_put_counted(out, &text, id == DAT_CMDLINES ? 8 : 4, meta->abi.big_endian);
}
