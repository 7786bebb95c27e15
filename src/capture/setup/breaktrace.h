/*
 * `cyclictest -b --tracemark` writes a mark to the top level and turns that off, which no instance
 * notices. So a trigger on that mark fires a synthetic event, and a trigger on the event turns
 * ktr's instances off. It all happens in the kernel, and leaves the top level free for others.
 */
#pragma once

#include "capture/setup/setup.h"

struct saved;

/* Whether cyclictest can be among what this recording is about. */
bool breaktrace_is_wanted(const struct setup *setup);
/* A kernel that cannot do it is no reason not to record. */
void breaktrace_arm(struct setup *setup);
/* So that the next cyclictest can stop what was started, once one has. */
int breaktrace_rearm(const struct saved *saved, struct error *err);
