/* Spans that a program writes to trace_marker, as Android does: "B|pid|name", then "E". */
#pragma once

#include "model/model.h"

/* Android's "LETTER|pid|name|number". Other systems add fields, which are no part of the name. */
struct marker {
	char letter; /* B, E, C, S or F; 0 for any other text */
	int32_t pid;
	struct bytes name;
	struct bytes number; /* of C, S and F: a counter's value, or what pairs two ends */
	double value;        /* the same */
};

struct bytes without_line_end(struct bytes text);
/* `text` is without its line end. */
struct marker marker_parse(struct bytes text);
/* For the handler of a mark's span: how many of the task's marks lie around it. */
uint32_t marks_depth(const struct ktr_task *task);
