/* Rules for x86-64 code that has no unwind table, as musl's, worked out from its instructions. */
#pragma once

#include "symbols/unwind/rule.h"
#include "symbols/user/code.h"

/* NULL if the instructions do not tell. The address may lie within one. */
const struct rule *infer_rule(struct code *code, uint64_t address, struct intern *rules);
