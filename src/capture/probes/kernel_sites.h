/* Resolves probes in the running kernel. */
#pragma once

#include "capture/probes/site.h"
#include "tracefs/tracedir.h"

int add_kernel_sites(struct sites *sites, const struct strings *specs, const struct tracedir *top,
		     bool force, struct error *err);
