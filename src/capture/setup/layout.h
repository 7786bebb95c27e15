/* Which instances a recording has, in what order, and how each is set. */
#pragma once

#include "capture/setup/setup.h"

/* Whether some events must bypass the pid filter, in an instance of their own. */
bool needs_unfiltered(const struct setup *setup);
int make_instances(struct setup *setup, struct error *err);
/* Once the targets are launched. */
int configure_instances(struct setup *setup, struct error *err);
