#include "capture/names/kallsyms_index.h"

#include "base/sorted.h"
#include "base/util.h"
#include "symbols/kallsyms.h"

static int by_address(const void *left, const void *right)
{
	const struct kallsyms_line *a = left, *b = right;

	return a->address != b->address ? COMPARE(a->address, b->address)
					: COMPARE(a->offset, b->offset);
}

bool kallsyms_index_build(struct kallsyms_index *index)
{
	const char *start = buffer_text(&index->text);
	struct bytes text = buffer_bytes(&index->text);

	for (struct kallsyms_entry entry; kallsyms_next(&text, &entry);)
		if (entry.address &&
		    !array_add(&index->lines,
			       (struct kallsyms_line){entry.address, entry.line - start}))
			return false;
	array_sort(&index->lines, by_address);
	return !index->text.failed;
}

struct kallsyms_line *kallsyms_index_line(const struct kallsyms_index *index, uint64_t address)
{
	size_t count = count_up_to(&index->lines, address, address);

	return count ? &index->lines.items[count - 1] : NULL;
}

bool kallsyms_index_is_fixed(const struct kallsyms_index *index, const struct kallsyms_line *line)
{
	const char *text = index->text.data + line->offset;

	return text[strcspn(text, "\t\n")] != '\t';
}

bool kallsyms_index_parse(const struct kallsyms_index *index, uint64_t address, struct symtab *few)
{
	CLEANUP(buffer_free) struct buffer text = {0};
	const struct kallsyms_line *lines = index->lines.items;
	size_t next = count_up_to(&index->lines, address, address);

	if (!next)
		return true;
	for (size_t i = count_up_to(&index->lines, address, lines[next - 1].address - 1);
	     i <= next && i < index->lines.count; i++) {
		const char *line = index->text.data + lines[i].offset;

		buffer_add(&text, line, strcspn(line, "\n"));
		buffer_add_char(&text, '\n');
	}
	return !text.failed && kallsyms_parse(few, buffer_bytes(&text));
}

void kallsyms_index_free(struct kallsyms_index *index)
{
	buffer_free(&index->text);
	array_free(&index->lines);
}
