/* Growable arrays of any type. A zeroed one is empty. */
#pragma once

#include <stdbool.h>
#include <stdlib.h>

#define ARRAY(type)                  \
	struct {                     \
		typeof(type) *items; \
		size_t count;        \
		size_t capacity;     \
	}

bool array_grow(void *items, size_t *capacity, size_t wanted, size_t item_size);
void *array_extend(void *items, size_t *count, size_t *capacity, size_t index, size_t item_size);

/* Makes room for `wanted` items in all. False when out of memory. */
#define array_reserve(array, wanted)      \
	((wanted) <= (array)->capacity || \
	 array_grow(&(array)->items, &(array)->capacity, wanted, sizeof(*(array)->items)))

/* The item at `index`, after adding zeroed ones up to it. NULL when out of memory. */
#define array_at(array, index)                                                  \
	((typeof((array)->items))array_extend(&(array)->items, &(array)->count, \
					      &(array)->capacity, index, sizeof(*(array)->items)))

/* A new zeroed item at the end. NULL when out of memory. */
#define array_push(array) array_at(array, (array)->count)

/* Copies a value to the end. False when out of memory. */
#define array_add(array, ...)                        \
	(array_reserve(array, (array)->count + 1) && \
	 ((array)->items[(array)->count++] = (__VA_ARGS__), true))

#define array_sort(array, compare)                                                         \
	((array)->count > 1                                                                \
		 ? qsort((array)->items, (array)->count, sizeof(*(array)->items), compare) \
		 : (void)0)

#define array_free(array)                             \
	(free((array)->items), (array)->items = NULL, \
	 (void)((array)->count = (array)->capacity = 0))

/* Declares `item`, a pointer to each in turn. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `item` is a name being declared */
#define array_each(item, array)                                                                 \
	for (__auto_type item = (array)->items; item && item < (array)->items + (array)->count; \
	     item++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* An array of strings that it owns. */
struct strings {
	char **items;
	size_t count;
	size_t capacity;
};

/* These copy the text. False when out of memory. */
bool strings_add(struct strings *list, const char *text);
bool strings_split(struct strings *list, const char *text, const char *separators);
bool strings_contain(const struct strings *list, const char *text);
void strings_sort(struct strings *list);
void strings_free(struct strings *list);
