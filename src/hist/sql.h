/* libtracefs's parser of `trace-cmd sqlhist` statements. */
#pragma once

#include "hist/triggers.h"

/*
 * Returns the shell commands that libtracefs would set a statement up with, a line each. `name` is
 * for its synthetic event. Fails through the arena.
 */
const char *sql_translate(struct design *design, const char *statement, const char *name);
