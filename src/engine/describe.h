#pragma once

#include "file/source.h"
#include "result/trace_info.h"

/* Sums up a source that has been read to its end. `info` borrows from it. */
int describe_trace(const struct source *source, struct trace_info *info, struct error *err);
/* How many of a lane's holes are times without perf events, and no losses. */
uint64_t stack_gaps_in(const struct source *source, uint64_t lane);
