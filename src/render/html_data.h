/* The parts of the HTML report's data. html/data.js declares their shapes. */
#pragma once

#include "render/html.h"

struct page {
	struct arena arena;
	struct buffer json;
	const struct report *report;
	struct map *name_numbers;
	ARRAY(const char *) names;
	unsigned halvings; /* of every budget, after tries that came out too large */
};

static inline size_t page_budget(const struct page *page, size_t usual)
{
	return usual >> page->halvings;
}

/* Adds a name's place in the page's list of them, or -1 for NULL. Names go by their address. */
void page_add_name(struct page *page, const char *name);

void page_add_profiles(struct page *page);
void page_add_timeline(struct page *page);
