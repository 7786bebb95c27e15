/* A rule as bytes, on its way from the parser's process. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/intern.h"
#include "symbols/unwind/rule.h"

void rule_encode(const struct rule *rule, struct buffer *out);
/* Fails the cursor for a rule that is not safe to follow. NULL then, and when out of memory. */
const struct rule *rule_decode(struct cursor *in, struct intern *pool);
