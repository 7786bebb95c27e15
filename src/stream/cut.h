/* What the metadata of a copy says, so that a part does not pass for a record of the whole. */
#pragma once

#include "stream/stream.h"

/* These are false when out of memory. */

/* Makes a copy of the source's metadata fit the selection: its CPUs, filters and losses. */
bool cut_describe(struct meta *meta, const struct selector *selector);
/* Adds the start of the window, once the stream has started. */
bool cut_note_start(struct meta *news, const struct stream *stream);
/* Adds its end, once the stream has ended. */
bool cut_note_end(struct meta *news, const struct stream *stream);
/* Lists a task among those of each buffer that followed it, since its birth may be left out. */
bool cut_list_task(struct meta *meta, const struct ktr_task *task, bool *has_changed);
