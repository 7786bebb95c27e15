/*
 * What a dead ktr has left when its journal is gone too, as with a container's /run. Every ktr
 * locks its first instance, which all containers see, and then sets the folder's sticky bit. So a
 * sticky instance that can be locked has no owner. For journal.c.
 */
#pragma once

#include "tracefs/tracedir.h"

/* Returns the lock, to be kept open; -1 if the instance cannot be marked. */
int orphan_hold(const struct tracedir *top, const char *instance);
/* From now on the instance may be without a process. */
void orphan_exempt(int lock);
/* Returns the lock if the instance is an orphan, else -1. */
int orphan_take(const struct tracedir *top, const char *instance);
/* Adds journal entries for the instances and probes that are named after it. */
void orphan_list_entries(const struct tracedir *top, const char *instance, struct buffer *entries);
