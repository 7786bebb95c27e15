/*
 * Paths that root can rely on. Another user who can plant a link on the way to a file would choose
 * what root writes or runs. Whoever called sudo counts as root, since they chose the path anyway.
 * Other users than root are held to none of this.
 */
#pragma once

#include <sys/stat.h>

#include "base/error.h"

/* False unless root runs ktr through sudo. */
bool find_sudo_caller(uid_t *user, gid_t *group);
bool is_trusted_user(uid_t user);

/*
 * Opens `path`, from `folder` or AT_FDCWD, with O_PATH, and follows only the symbolic links of
 * trusted users. An error begins with `doing`, such as "cannot write x".
 */
int open_by_trusted_links(int folder, const char *path, const char *doing, struct error *err);
/* Fails if anyone else could change what `path` leads to, or the file there. */
int check_trusted_code(const char *path, const char *doing, struct error *err);
