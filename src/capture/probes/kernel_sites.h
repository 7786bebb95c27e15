/* Resolves probes in the running kernel. */
#pragma once

#include "capture/probes/site.h"
#include "tracefs/tracedir.h"

int add_kernel_sites(struct sites *sites, const struct strings *specs, const struct tracedir *top,
		     bool force, struct error *err);
/* Afterwards: of probes that waited for a module, and found no such function in it. */
void warn_of_awaited_sites(const struct warnings *warnings, const struct sites *sites);
