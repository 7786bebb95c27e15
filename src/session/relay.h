/*
 * A sink for a reader that must not hold the recording up. While the reader is too far behind, the
 * relay leaves events out, and marks them as lost.
 */
#pragma once

#include "base/backlog.h"
#include "file/sink.h"

/* `onward` writes to `backlog`. The relay owns neither. NULL when out of memory. */
struct sink *relay_open(struct sink *onward, struct backlog *backlog);
/* How many events it has left out. */
uint64_t relay_lost(const struct sink *relay);
