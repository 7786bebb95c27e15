/* Spans that a program writes to trace_marker, as Android does: "B|pid|name", then "E". */
#pragma once

#include "model/model.h"

struct bytes without_line_end(struct bytes text);
/* Whether a marker's text, without its line end, begins or ends a mark. */
bool is_of_mark(struct bytes text);
/* For the handler of a mark's span: how many of the task's marks lie around it. */
uint32_t marks_depth(const struct ktr_task *task);
