/* The fields of a USDT probe, from its operands. */
#pragma once

#include "capture/probes/fields.h"

void operands_add_all(struct buffer *fields, struct field_sources *sources);
/* Those in the probe's parentheses: by position, or by a name such as arg2. */
int operands_add_listed(struct buffer *fields, struct field_sources *sources, struct error *err);
/* One in the kernel's syntax. In "size=+8($arg1):u64", an operand takes the variable's place. */
int operands_add_fetch(struct buffer *fields, struct field_sources *sources, const char *fetch,
		       struct error *err);
