/* Finds the tasks and kernel addresses that events mention, so that their names can be stored. */
#pragma once

#include "capture/names/kernel_symbols.h"
#include "capture/names/task_names.h"

struct mentions;

/* Keeps nothing of `meta`, which has the formats and probes. NULL when out of memory. */
struct mentions *mentions_new(const struct meta *meta, struct kernel_symbols *symbols,
			      struct task_names *names);
void mentions_free(struct mentions *mentions);
/* From any thread. False when out of memory. */
bool mentions_scan(struct mentions *mentions, const struct batch *batch);

/* Whether a reader will want a kernel symbol for some field of the event, or for this one. */
bool mentions_kernel_code(const struct meta *meta, const struct format *format);
bool field_names_kernel_symbol(const struct format *format, const struct field *field);
