/* Modules that are named before they are loaded. */
#pragma once

#include <stdbool.h>

/* The kernel lists a module with "_" where its file has "-". A glob stays as it is. */
void module_respell(char *name);
/* Whether it is a plain name, of nothing that the kernel has now. */
bool module_is_absent(const char *name);
/* Whether modprobe could load it. */
bool module_is_installed(const char *name);
