#include "symbols/inlines.h"

#include <xxhash.h>

#include "base/util.h"

uint64_t inlined_function_key(const struct inlined_function *function)
{
	return XXH64(function->name, strlen(function->name),
		     XXH64(function->file, strlen(function->file), function->line));
}

bool inlines_add_function(struct inlines *inlines, uint64_t key,
			  const struct inlined_function *function)
{
	if (map_get(&inlines->functions, key))
		return true;
	struct inlined_function copy = {intern(&inlines->pool, bytes_of(function->name)),
					intern(&inlines->pool, bytes_of(function->file)),
					function->line};
	struct inlined_function *kept =
		copy.name && copy.file ? map_obtain(&inlines->functions, key, sizeof(copy)) : NULL;

	if (kept)
		*kept = copy;
	return kept;
}

bool inlines_add_chain(struct inlines *inlines, uint64_t address, const uint64_t *keys,
		       size_t count)
{
	uint64_t chain[1 + MOST_INLINED];

	if (!count || map_get(&inlines->chains, address))
		return true;
	chain[0] = count = MIN(count, MOST_INLINED);
	memcpy(chain + 1, keys, count * sizeof(*keys));

	const char *kept =
		intern(&inlines->pool, (struct bytes){(char *)chain, (1 + count) * sizeof(*chain)});

	return kept && map_put(&inlines->chains, address, (void *)kept);
}

void inlines_free(struct inlines *inlines)
{
	map_free_values(&inlines->functions);
	map_free(&inlines->chains);
	intern_free(&inlines->pool);
}
