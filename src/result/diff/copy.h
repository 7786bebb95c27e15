/* What a comparison needs of one run, so that the far larger analysis can be freed. */
#pragma once

#include "result/table.h"

struct results copy_for_comparison(struct arena *arena, const struct results *results);
