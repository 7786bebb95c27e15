#include "base/intern.h"

#include <stdalign.h>
#include <xxhash.h>

#define HASH_NONFATAL_OOM 1
#define HASH_FUNCTION(key, length, hash) ((hash) = (unsigned)XXH3_64bits(key, length))
#include <uthash.h>

struct intern_entry {
	UT_hash_handle hh;
	alignas(uint64_t) char text[];
};

const char *intern_find(const struct intern *pool, struct bytes bytes)
{
	struct intern_entry *entry;

	HASH_FIND(hh, pool->entries, bytes.size ? bytes.data : "", bytes.size, entry);
	return entry ? entry->text : NULL;
}

const char *intern(struct intern *pool, struct bytes bytes)
{
	const char *known = intern_find(pool, bytes);

	if (known)
		return known;
	struct intern_entry *entry = calloc(1, sizeof(*entry) + bytes.size + 1);

	if (!entry)
		return NULL;
	if (bytes.size)
		memcpy(entry->text, bytes.data, bytes.size);
	HASH_ADD_KEYPTR(hh, pool->entries, entry->text, bytes.size, entry);
	if (entry->hh.tbl)
		return entry->text;
	free(entry);
	return NULL;
}

size_t intern_count(const struct intern *pool)
{
	return HASH_COUNT(pool->entries);
}

void intern_free(struct intern *pool)
{
	struct intern_entry *entry = pool->entries;

	HASH_CLEAR(hh, pool->entries);
	while (entry) {
		struct intern_entry *next = entry->hh.next;

		free(entry);
		entry = next;
	}
}
