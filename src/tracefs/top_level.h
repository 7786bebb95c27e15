/* The signs that someone uses the top-level buffer, which all tracers share. */
#pragma once

#include "tracefs/tracedir.h"

/* Sets `*use` to what is set up there, if anything. A trigger on marks does not count. */
int top_level_find_use(const struct tracedir *top, const char **use, struct error *err);
bool top_level_is_unused(const struct tracedir *top);
