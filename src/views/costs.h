/* The stacks of several weights as one graph of calls. */
#pragma once

#include "engine/analysis.h"
#include "result/costs.h"

/* Of the `trees` of an analysis that has run; it lasts as long. An empty weight is left out. */
const struct costs *costs_of(struct analysis *analysis, struct error *err);
