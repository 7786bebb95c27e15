/*
 * Names that the recording lacked, from files that are at hand now. They are added to a trace's
 * own, so every view and export has them. A file known to be from another build is not used.
 */
#pragma once

#include "file/source.h"

/* Each program or library is sought at its own path under `folder`, then directly in it. */
int supply_from_sysroot(struct source *source, const char *folder, const struct warnings *warnings,
			struct error *err);
/* For those that had no debug information, if $DEBUGINFOD_URLS is set and the source is a file. */
int supply_from_debuginfod(struct source *source, const struct warnings *warnings,
			   struct error *err);
/* From the maps that runtimes have written since. `folder` is a sysroot, or NULL. */
int supply_from_perf_maps(struct meta *meta, const char *folder, struct error *err);
