/* A binary's sites on their way out of the sandbox. */
#pragma once

#include "capture/probes/site.h"

/* Those of capture/probes/user_resolve.h. */
void sites_encode(const struct sites *sites, struct buffer *out);
/*
 * Adds those that are new. Whatever the bytes are, each is one probe within `binary`, and its
 * definition is one line.
 */
int sites_decode(struct sites *sites, struct bytes bytes, const struct guarded_elf *binary,
		 struct error *err);
