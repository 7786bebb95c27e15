/*
 * Opening, to read, a file whose name someone else chose. Opening a device, a pipe or one of the
 * kernel's own files could act, or block. So these fail with EISDIR or EINVAL for what is not a
 * regular file, and with ENODATA for one that is empty or the kernel's.
 */
#pragma once

#define DEBUG_FOLDER "/usr/lib/debug"
#define BUILD_ID_FOLDER DEBUG_FOLDER "/.build-id"

/* As a process with another root sees it; `root` may be NULL or "". Links stay under the root. */
int open_under_root(const char *root, const char *path);
/* The same for a sandbox, which gets no file but an ELF file: see struct sandbox_job. */
int lend_elf_file(const char *root, const char *path);
/* From an O_PATH descriptor. */
int reopen_regular_file(int handle);
