/* Reads the metadata bodies: page layout, formats, symbols, strings and task names. */
#include "file/dat/index.h"

const char *dat_body_name(enum dat_id id)
{
	static const char *const names[] = {"page headers",   "ftrace formats", "event formats",
					    "kernel symbols", "printk formats", "task names"};

	return names[id - DAT_FIRST_BODY];
}

static void read_page_layout(struct dat_index *index, struct bytes text)
{
	struct page_layout layout;
	struct error err;

	/* The oldest kernels have no such file, and then the file's header is all that we know. */
	if (!text.size)
		return;
	if (page_layout_parse(&layout, text, index->file.big_endian, &err)) {
		source_fault(index->source, "%s", err.message);
		return;
	}
	if (dat_is_page_size(index->layout.size))
		layout.size = index->layout.size;
	else
		source_fault(index->source, "the page size in the header is damaged");
	index->layout = layout;
	index->source->meta.abi = layout.abi;
	dat_allocated(index, meta_set(&index->source->meta, META_HEADER_PAGE, text));
}

static void read_headers(struct dat_index *index, struct dat_input *in)
{
	in->failed |= !dat_input_accept(in, "header_page");
	read_page_layout(index, dat_input_counted(in, 8));
	in->failed |= !dat_input_accept(in, "header_event");

	struct bytes text = dat_input_counted(in, 8);

	if (text.size)
		dat_allocated(index, meta_set(&index->source->meta, META_HEADER_EVENT, text));
}

static void read_system(struct dat_index *index, struct dat_input *in, const char *system)
{
	struct meta *meta = &index->source->meta;
	struct error err;

	for (uint32_t left = dat_input_uint(in, 4); left && !in->failed; left--) {
		struct bytes text = dat_input_counted(in, 8);

		if (text.size && catalog_add(&meta->catalog, system, text, meta->abi, &err))
			source_remark(index->source, "a format of '%s' was skipped: %s", system,
				      err.message);
	}
}

static void read_systems(struct dat_index *index, struct dat_input *in)
{
	char system[256];

	for (uint32_t left = dat_input_uint(in, 4); left && !in->failed; left--) {
		dat_input_string(in, system, sizeof(system));
		read_system(index, in, system);
	}
}

static void read_kallsyms(struct dat_index *index, struct bytes text)
{
	struct buffer *kept = &index->source->meta.kernel.kallsyms;

	buffer_add(kept, text.data, text.size);
	dat_allocated(index, !kept->failed);
}

/* Takes a number off the start of the line. */
static bool take_number(struct bytes *line, int base, uint64_t *value)
{
	char digits[24], *end;

	bytes_copy(digits, sizeof(digits), *line);
	*value = strtoull(digits, &end, base);
	line->data += end - digits;
	line->size -= end - digits;
	return end != digits;
}

static void unescape(struct buffer *out, struct bytes text)
{
	for (size_t i = 0; i < text.size; i++) {
		char c = text.data[i], next = i + 1 < text.size ? text.data[i + 1] : '\0';

		if (c == '\\' && next && strchr("nt\"\\", next)) {
			c = next == 'n' ? '\n' : next == 't' ? '\t' : next;
			i++;
		}
		buffer_add_char(out, c);
	}
}

/* Lines of: 0xffffffff81000000 : "text\n" */
static void read_printk(struct dat_index *index, struct bytes text)
{
	CLEANUP(buffer_free) struct buffer plain = {0};
	struct bytes line;
	uint64_t address;

	while (bytes_next_line(&text, &line)) {
		if (!take_number(&line, 16, &address) || line.size < 5 ||
		    memcmp(line.data, " : \"", 4) != 0 || line.data[line.size - 1] != '"')
			continue;
		plain.size = 0;
		unescape(&plain, (struct bytes){line.data + 4, line.size - 5});
		dat_allocated(index, !plain.failed && meta_set_printk(&index->source->meta, address,
								      buffer_bytes(&plain)));
	}
}

/* Lines of: pid name */
static void read_cmdlines(struct dat_index *index, struct bytes text)
{
	struct bytes line;
	uint64_t pid;

	while (bytes_next_line(&text, &line))
		if (take_number(&line, 10, &pid) && pid <= INT32_MAX && line.size > 1 &&
		    line.data[0] == ' ')
			dat_allocated(index,
				      meta_set_task(&index->source->meta, pid, 0,
						    (struct bytes){line.data + 1, line.size - 1}));
}

void dat_read_notes(struct dat_index *index, struct dat_input *in, uint64_t size)
{
	struct bytes notes = dat_input_bytes(in, size);

	buffer_add(&index->notes, notes.data, notes.size);
	dat_allocated(index, !index->notes.failed);
	if (in->failed)
		source_fault(index->source, "ktr's own section is damaged");
}

void dat_read_body(struct dat_index *index, enum dat_id id, struct dat_input *in)
{
	switch (id) {
	case DAT_HEADER_INFO:
		read_headers(index, in);
		break;
	case DAT_FTRACE_FORMATS:
		read_system(index, in, "ftrace");
		break;
	case DAT_EVENT_FORMATS:
		read_systems(index, in);
		break;
	case DAT_KALLSYMS:
		read_kallsyms(index, dat_input_counted(in, 4));
		break;
	case DAT_PRINTK:
		read_printk(index, dat_input_counted(in, 4));
		break;
	default:
		read_cmdlines(index, dat_input_counted(in, 8));
	}
}
