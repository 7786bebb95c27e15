/* Writes the metadata bodies, which both versions of trace.dat share. */
#pragma once

#include "event/page.h"
#include "file/dat/layout.h"
#include "file/meta.h"

/* `layout` is that of the pages being written. A lack of memory shows in `out->failed`. */
void dat_put_body(struct buffer *out, enum dat_id id, struct meta *meta,
		  const struct page_layout *layout);

static inline void dat_put_string(struct buffer *out, const char *text)
{
	buffer_add(out, text, strlen(text) + 1);
}

/* A length of `length_size` bytes, then the contents of `data`. */
static inline void dat_put_counted(struct buffer *out, const struct buffer *data,
				   size_t length_size, bool big_endian)
{
	buffer_put_uint(out, data->size, length_size, big_endian);
	buffer_add(out, data->data, data->size);
	out->failed |= data->failed;
}
