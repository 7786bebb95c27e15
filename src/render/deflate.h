/* Compresses with zlib, for the formats that ask for it. */
#pragma once

#include "base/buffer.h"

enum deflate_frame {
	FRAME_ZLIB,
	FRAME_GZIP,
};

/* Appends `plain`, compressed. Only with HAVE_ZLIB. */
void add_deflated(struct buffer *out, struct bytes plain, enum deflate_frame frame);
