/* Files as a process with another root sees them. */
#pragma once

/*
 * Opens a regular file to read; `root` may be NULL or "". Absolute links stay under the root.
 * Returns -1 with errno set; EISDIR or EINVAL for what is not a regular file.
 */
int open_under_root(const char *root, const char *path);
