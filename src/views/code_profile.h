/* The samples of a weight, with the lines and inlined functions of each address. */
#pragma once

#include "engine/analysis.h"
#include "result/code_profile.h"

/* Of the first of the `trees` of an analysis that has run, and kept addresses. It lasts as long. */
const struct code_profile *code_profile_of(struct analysis *analysis, struct error *err);
