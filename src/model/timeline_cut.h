/* Cuts the threads' timelines into periods, for a reader that never sees the trace end. */
#pragma once

#include "model/model.h"

struct timeline_cutter;

/* Once all listeners are there. NULL if none follows the timeline, which the others then accept. */
struct timeline_cutter *timeline_cutter_new(struct model *model);
/* Gives out the intervals that are open now. When they end, they come with only their rest. */
void timeline_cut(struct timeline_cutter *cutter);
/* Adds the living tasks that pass the pid filter to the trace's own list, for another model. */
void timeline_hand_over(struct timeline_cutter *cutter);
