#include "file/text/parts.h"

#include "file/text/log.h"

#define LATEST_FIRST_HEADING 3 /* a prompt and a file's name may come before it */

static int by_age(const void *left, const void *right)
{
	const struct text_part *a = left, *b = right;

	if (a->dump != b->dump)
		return COMPARE(a->dump, b->dump);
	return a->number != b->number ? COMPARE(b->number, a->number) : COMPARE(a->from, b->from);
}

static int list_parts(struct parts *parts, struct lines *lines, struct error *err)
{
	struct text_part part = {0};
	char latest[64] = "";

	for (size_t count = 0; part.dump || count < LATEST_FIRST_HEADING; count++) {
		struct text_part next = {lines_position(lines), 0, lines->number, part.dump};
		struct bytes line, dump;
		int got = lines_next(lines, &line, err);

		if (got < 0)
			return -1;
		if (got && !log_parse_part(line, &dump, &next.number))
			continue;
		part.to = next.from;
		if ((got || part.dump) && !array_add(&parts->all, part))
			return fail_memory(err);
		if (!got)
			break;
		/* Each part has a file, so a number that comes again is of another boot's log. */
		next.dump += !bytes_equal(dump, latest) || next.number == part.number;
		bytes_copy(latest, sizeof(latest), dump);
		part = next;
	}
	return 0;
}

int parts_find(struct parts *parts, struct lines *lines, struct error *err)
{
	if (list_parts(parts, lines, err))
		return -1;
	if (!parts->all.count && !array_add(&parts->all, (struct text_part){.to = lines->size}))
		return fail_memory(err);
	array_sort(&parts->all, by_age);
	return 0;
}

void parts_rewind(struct parts *parts, struct lines *lines)
{
	parts->next = 0;
	lines_seek(lines, 0, 0, 0);
}

int parts_next_line(struct parts *parts, struct lines *lines, struct bytes *line, struct error *err)
{
	int got;

	while (!(got = lines_next(lines, line, err)) && parts->next < parts->all.count) {
		const struct text_part *part = &parts->all.items[parts->next++];

		lines_seek(lines, part->from, part->to, part->lines_before);
	}
	return got;
}
