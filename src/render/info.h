/* What a trace holds, as text, JSON or CSV. */
#pragma once

#include "render/outlet.h"
#include "result/trace_info.h"

void render_info(struct outlet *outlet, const struct trace_info *info);
/* As a member of a larger JSON object. */
void json_trace_info(struct buffer *out, const char *key, const struct trace_info *info);
/* The few lines that say what was recorded, and how complete it is. */
void render_info_head(struct outlet *outlet, const struct trace_info *info);
