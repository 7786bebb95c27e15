#include "cli/output_file.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/units.h"
#include "base/util.h"

static void give_to_sudo_caller(int fd)
{
	const char *user = getenv("SUDO_UID"), *group = getenv("SUDO_GID");
	struct error ignored;
	uint64_t uid, gid;

	if (geteuid() || !user || !group || parse_count(user, UINT32_MAX, &uid, &ignored) ||
	    parse_count(group, UINT32_MAX, &gid, &ignored))
		return;
	/* A file system without owners refuses, and the file is no worse for it. */
	if (fchown(fd, uid, gid))
		return;
}

/* Such a name stands for a stream, even when that was redirected to a regular file. */
static bool names_a_descriptor(const char *path)
{
	return !strcmp(path, "/dev/stdout") || !strcmp(path, "/dev/stderr") ||
	       !strncmp(path, "/dev/fd/", 8) || !strncmp(path, "/proc/self/fd/", 14);
}

static int create_temporary(struct output *output)
{
	char *name;

	if (asprintf(&name, "%s.XXXXXX", output->path) < 0)
		return -1;
	int fd = mkostemp(name, O_CLOEXEC);

	if (fd < 0) {
		free(name);
		return -1;
	}
	output->temporary = name;
	give_to_sudo_caller(fd);
	return fd;
}

int output_open(struct output *output, const char *path, struct error *err)
{
	struct stat status;

	*output = (struct output){.fd = -1, .path = strdup(path)};
	if (!output->path)
		return fail_memory(err);
	if (!*path)
		return fail_usage(err, "the output's name is empty");
	if (!strcmp(path, "-") && isatty(STDOUT_FILENO))
		return fail_usage(err, "standard output is a terminal, and a trace is not text\n"
				       "Redirect it, or name a file with -o.");
	if (!strcmp(path, "-"))
		output->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
	else if (!stat(path, &status) && (!S_ISREG(status.st_mode) || names_a_descriptor(path)))
		output->fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
	else
		output->fd = create_temporary(output);
	output->is_open = output->fd >= 0;
	return output->is_open ? 0 : fail_errno(err, "cannot write %s", path);
}

int output_publish(struct output *output, struct error *err)
{
	AUTO(free) char *old = NULL;

	if (!output->temporary)
		return 0;
	if (asprintf(&old, "%s.old", output->path) < 0) {
		old = NULL;
		return fail_memory(err);
	}
	if (rename(output->path, old) && errno != ENOENT)
		return fail_errno(err, "cannot keep the existing %s as %s", output->path, old);
	if (rename(output->temporary, output->path))
		return fail_errno(err, "cannot write %s", output->path);
	free(take(output->temporary));
	return 0;
}

void output_close(struct output *output)
{
	if (output->is_open)
		close(output->fd);
	if (output->temporary)
		unlink(output->temporary);
	free(output->temporary);
	free(output->path);
	*output = (struct output){.fd = -1};
}
