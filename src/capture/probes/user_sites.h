/* Resolves a probe in a program or library, which a sandbox reads. */
#pragma once

#include "capture/probes/site.h"

int add_user_sites(struct sites *sites, const struct probe_spec *spec,
		   const struct binary_search *search, bool force, struct error *err);
