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

enum frame_kind {
	FRAME_GROUP,
	FRAME_USER,
	FRAME_KERNEL,
	FRAME_REMARK,
};

static inline enum frame_kind frame_kind_of(const struct ktr_function *function)
{
	return !function             ? FRAME_GROUP
	       : !*function->object  ? FRAME_REMARK
	       : function->in_kernel ? FRAME_KERNEL
				     : FRAME_USER;
}

void page_add_profiles(struct page *page);
void page_add_timeline(struct page *page);
