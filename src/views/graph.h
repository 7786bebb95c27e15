/* The call graph: nested calls with their durations, and other events in their places. */
#pragma once

#include "engine/analysis.h"
#include "result/graph.h"

/* A live one has each call as it returns, and no other events. */
struct drawing call_graph_drawing(struct graph_sink *sink, bool is_live);
