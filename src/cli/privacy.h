/* COMMAND's arguments may hold a password, so a recorded command line ends with the program. */
#pragma once

#include "file/meta.h"

/* A copy of `whole`, for the caller to free, without what follows the first word of `command`. */
char **command_line_without_arguments(char **whole, char *const *command);
/* The same for the line that a trace holds. False when out of memory. */
bool hide_arguments(struct meta *meta);
