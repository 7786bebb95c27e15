#include "file/constants.h"

static int by_name(const void *left, const void *right)
{
	const struct bytes *a = left, *b = right;

	return a->size != b->size ? COMPARE(a->size, b->size) : memcmp(a->data, b->data, a->size);
}

static void load(struct constants *constants, struct bytes text)
{
	for (struct bytes line; bytes_next_line(&text, &line);) {
		const char *space = memchr(line.data, ' ', line.size);
		struct constant *constant = space ? array_push(&constants->sorted) : NULL;

		if (constant)
			*constant = (struct constant){{line.data, space - line.data},
						      strtoll(space, NULL, 10)};
	}
	array_sort(&constants->sorted, by_name);
}

bool constants_find(struct constants *constants, struct bytes name, int64_t *value)
{
	const char *text = constants->is_read ? NULL : meta_get(constants->meta, META_CONSTANTS);

	if (text)
		load(constants, bytes_of(text));
	constants->is_read |= text != NULL;
	if (!constants->sorted.count)
		return false;
	const struct constant *found = bsearch(&name, constants->sorted.items,
					       constants->sorted.count, sizeof(*found), by_name);

	if (found)
		*value = found->value;
	return found;
}

void constants_free(struct constants *constants)
{
	array_free(&constants->sorted);
}
