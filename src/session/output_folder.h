/* A folder of files that ktr writes for the user, each as session/output_file.h says. */
#pragma once

#include "base/array.h"
#include "base/error.h"

/* Makes what is missing of the path. A new folder has mode 0700, and belongs to whoever called
 * sudo. */
int folder_make(const char *path, struct error *err);
/*
 * The files with that suffix, other than those named, would be read as a part of the same data. So
 * those that ktr wrote become NAME.old, and the rest get a warning.
 */
int folder_set_aside_others(const char *path, const char *suffix, const struct strings *names,
			    const struct warnings *warnings, struct error *err);
