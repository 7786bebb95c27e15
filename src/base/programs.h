/* Finds programs as a shell does. */
#pragma once

#include "base/array.h"

/* 0 for a file that can be run. Otherwise -1, with errno set. */
int check_program(const char *path);

/* These are false when out of memory. */

/* Adds the folders of $PATH. An empty one is the current folder. */
bool path_folders(struct strings *folders);
/* Adds the path of each program of that name. A shell would run the first. */
bool find_in_path(const char *name, struct strings *found);
