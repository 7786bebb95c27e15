/* Constants that some kernels leave as names in their print formats. */
#pragma once

#include "base/bytes.h"

/* False for one that only its kernel can tell. */
bool known_enumerator(struct bytes name, int64_t *value);
