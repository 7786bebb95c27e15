/* COMMAND's arguments may hold a password, so a recorded command line ends with the program. */
#pragma once

#include "file/meta.h"

/* Cuts the line that a trace holds. False when out of memory. */
bool hide_arguments(struct meta *meta);
