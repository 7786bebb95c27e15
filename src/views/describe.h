#pragma once

#include "file/source.h"
#include "result/trace_info.h"

/* Sums up a source that has been read to its end. `info` borrows from it. */
int describe_trace(const struct source *source, struct trace_info *info, struct error *err);
