#include "base/array.h"

#include <stdint.h>
#include <string.h>

#include "base/util.h"

bool array_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
	/* There may be one for each of a million tasks, so the first room is a few words. */
	size_t grown = MAX(MAX(wanted, *capacity * 2), 32 / item_size);
	void *memory;

	memcpy(&memory, items, sizeof(memory));
	memory = reallocarray(memory, grown, item_size);
	if (!memory)
		return false;
	memcpy(items, &memory, sizeof(memory));
	*capacity = grown;
	return true;
}

void *array_extend(void *items, size_t *count, size_t *capacity, size_t index, size_t item_size)
{
	char *memory;

	if (index == SIZE_MAX ||
	    (index >= *capacity && !array_grow(items, capacity, index + 1, item_size)))
		return NULL;
	memcpy(&memory, items, sizeof(memory));
	if (index >= *count) {
		memset(memory + *count * item_size, 0, (index + 1 - *count) * item_size);
		*count = index + 1;
	}
	return memory + index * item_size;
}

static bool add_part(struct strings *list, const char *text, size_t length)
{
	if (!array_reserve(list, list->count + 1))
		return false;
	list->items[list->count] = strndup(text, length);
	if (!list->items[list->count])
		return false;
	list->count++;
	return true;
}

bool strings_add(struct strings *list, const char *text)
{
	return add_part(list, text, strlen(text));
}

bool strings_split(struct strings *list, const char *text, const char *separators)
{
	while (*(text += strspn(text, separators))) {
		size_t length = strcspn(text, separators);

		if (!add_part(list, text, length))
			return false;
		text += length;
	}
	return true;
}

bool strings_contain(const struct strings *list, const char *text)
{
	array_each (item, list)
		if (!strcmp(*item, text))
			return true;
	return false;
}

static int by_text(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

void strings_sort(struct strings *list)
{
	array_sort(list, by_text);
}

void strings_free(struct strings *list)
{
	array_each (item, list)
		free(*item);
	array_free(list);
}
