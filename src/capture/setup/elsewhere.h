/* Events that a pid filter would hide, since they fire outside the tasks that they are about. */
#pragma once

#include "capture/setup/event_set.h"
#include "tracefs/tracedir.h"

/* Makes those of -e machine-wide, and says so. */
void widen_events_from_elsewhere(struct event_set *set, const struct plan *plan,
				 const struct tracedir *top, const struct warnings *warnings);
