/* Results as bytes, to hand them to another process of the same program. */
#pragma once

#include "base/buffer.h"
#include "result/table.h"

void results_pack(struct buffer *out, const struct results *results);
/* Without what only a comparison needs, the warnings, or the rows that a glance leaves out. Escapes
 * if they are cut. */
struct results results_unpack(struct arena *arena, struct bytes packed);
