/* Debug files from the servers that $DEBUGINFOD_URLS names, or from their cache. */
#pragma once

#include "base/error.h"

/* Whether servers are named, and this ktr can ask them. */
bool debuginfod_is_wanted(void);
/* For a build id in hex. Returns a descriptor, or -1 with errno set. A long wait is explained. */
int debuginfod_fetch(const char *build_id, const char *name, const struct warnings *warnings);
/* As lend_elf_file(), but a debug file that is sought by its build id may be fetched. */
int lend_or_fetch_elf_file(const char *root, const char *path);
