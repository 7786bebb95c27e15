#include "symbols/unwind/mappings.h"

#include <string.h>

#include "base/sorted.h"
#include "base/util.h"

bool is_anonymous_path(const char *path)
{
	static const char *const prefixes[] = {"//anon", "[anon",     "[heap]",        "[stack",
					       "/SYSV",  "/dev/zero", "/anon_hugepage"};

	for (size_t i = 0; i < COUNT_OF(prefixes); i++)
		if (starts_with(path, prefixes[i]))
			return true;
	return !*path;
}

struct mapping *mappings_before(const struct mappings *mappings, uint64_t address)
{
	size_t count = count_up_to(mappings, start, address);

	return count ? &mappings->items[count - 1] : NULL;
}

struct mapping *mappings_find(const struct mappings *mappings, uint64_t address)
{
	struct mapping *mapping = mappings_before(mappings, address);

	return mapping && address < mapping->end ? mapping : NULL;
}

bool mappings_add(struct mappings *mappings, const struct mapping *added)
{
	if (added->start >= added->end)
		return true;
	if (!array_reserve(mappings, mappings->count + 2))
		return false;
	struct mapping *items = mappings->items, pieces[3];
	size_t first = count_up_to(mappings, start, added->start), count = 0;
	size_t after = count_up_to(mappings, start, added->end - 1);

	if (first && items[first - 1].end > added->start)
		first--;
	if (first < after && items[first].start < added->start) {
		pieces[count] = items[first];
		pieces[count++].end = added->start;
	}
	pieces[count++] = *added;
	if (first < after && items[after - 1].end > added->end) {
		pieces[count] = items[after - 1];
		pieces[count].offset = mapping_offset(&items[after - 1], added->end);
		pieces[count++].start = added->end;
	}
	memmove(items + first + count, items + after, (mappings->count - after) * sizeof(*items));
	memcpy(items + first, pieces, count * sizeof(*items));
	mappings->count += count - (after - first);
	return true;
}

bool mappings_copy(struct mappings *to, const struct mappings *from)
{
	if (!array_reserve(to, from->count))
		return false;
	if (from->count)
		memcpy(to->items, from->items, from->count * sizeof(*from->items));
	to->count = from->count;
	return true;
}

void mappings_free(struct mappings *mappings)
{
	array_free(mappings);
}
