#include "tracefs/modules.h"

#include <ctype.h>
#include <spawn.h>
#include <sys/wait.h>

#include "base/buffer.h"

void module_respell(char *name)
{
	for (char *dash; !strchr(name, '[') && (dash = strchr(name, '-'));)
		*dash = '_';
}

bool module_is_absent(const char *name)
{
	for (const char *at = name; *at; at++)
		if (!isalnum((unsigned char)*at) && *at != '_')
			return false;
	return *name && strcmp(name, "vmlinux") != 0 && access(TEXT("/sys/module/%s", name), F_OK);
}

/* --first-time makes it fail for one that is built in. */
bool module_is_installed(const char *name)
{
	char *const words[] = {"modprobe",     "--dry-run",  "--quiet",
			       "--first-time", (char *)name, NULL};
	pid_t child;
	int status;

	return !posix_spawn(&child, "/sbin/modprobe", NULL, NULL, words, environ) &&
	       TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && !status;
}
