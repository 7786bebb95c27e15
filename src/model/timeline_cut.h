/* Cuts the threads' timelines into periods, for a reader that never sees the trace end. */
#pragma once

#include "model/model.h"

struct timeline_cutter;

/* Once all listeners are there. NULL if none follows the timeline, which the others then accept. */
struct timeline_cutter *timeline_cutter_new(struct model *model);
/* Gives out the intervals that are open now. When they end, they come with only their rest. */
void timeline_cut(struct timeline_cutter *cutter);
/* Brings the trace's list of the tasks that pass the pid filter up to date, for another model. */
void timeline_hand_over(struct model *model);
