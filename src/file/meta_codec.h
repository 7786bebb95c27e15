/* Metadata as bytes: the body of a .ktr metadata block, and ktr's own section of a trace.dat. */
#pragma once

#include "file/meta.h"

enum meta_parts {
	META_ALL,
	META_BEYOND_DAT, /* without the formats and strings that trace.dat has sections for */
};

void meta_encode(struct meta *meta, enum meta_parts parts, struct buffer *out);
/* Adds to what `meta` holds. */
int meta_decode(struct meta *meta, struct bytes encoded, struct error *err);
/* Adds all of `from` to `into`. */
int meta_merge(struct meta *into, struct meta *from, struct error *err);
