#include "cli/output_file.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/bytes.h"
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

/* Such a name stands for a stream, even when that was redirected to a regular file. Else -1. */
static int descriptor_named(const char *path)
{
	struct error ignored;
	uint64_t fd;

	if (!strcmp(path, "-") || !strcmp(path, "/dev/stdout"))
		return STDOUT_FILENO;
	if (!strcmp(path, "/dev/stderr"))
		return STDERR_FILENO;
	if (!starts_with(path, "/dev/fd/") && !starts_with(path, "/proc/self/fd/"))
		return -1;
	return parse_count(basename(path), INT32_MAX, &fd, &ignored) ? -1 : (int)fd;
}

bool is_standard_output(const char *path)
{
	return descriptor_named(path) == STDOUT_FILENO;
}

bool is_stream(const char *path)
{
	struct stat status;

	return descriptor_named(path) >= 0 || (!stat(path, &status) && !S_ISREG(status.st_mode));
}

static struct shown link_to(int fd)
{
	struct shown link;

	snprintf(link.text, sizeof(link.text), "/proc/self/fd/%d", fd);
	return link;
}

/* Nothing is left of such a file if ktr is killed. Giving it a name takes /proc. */
static int create_nameless(const char *path)
{
	AUTO(free) char *folder = strndup(path, basename(path) - path);
	AUTO(close)
	int fd = folder ? open(*folder ? folder : ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600) : -1;

	return fd < 0 || access(link_to(fd).text, F_OK) ? -1 : take_fd(&fd);
}

static int create_temporary(struct output *output)
{
	char *name;

	if (asprintf(&name, "%s.XXXXXX", output->path) < 0)
		return -1;
	int fd = mkostemp(name, O_CLOEXEC);

	if (fd < 0)
		free(name);
	else
		output->temporary = name;
	return fd;
}

static int create(struct output *output)
{
	struct stat status;

	/* A name that is too long should fail now, and not once the work is done. */
	if (lstat(output->path, &status) && errno != ENOENT)
		return -1;
	int fd = create_nameless(output->path);

	if (fd < 0 && (fd = create_temporary(output)) < 0)
		return -1;
	give_to_sudo_caller(fd);
	output->awaits_name = true;
	return fd;
}

int output_open_text(struct output *output, const char *path, struct error *err)
{
	int given = descriptor_named(path);

	*output = (struct output){.fd = -1, .path = strdup(path)};
	if (!output->path)
		return fail_memory(err);
	if (!*path)
		return fail_usage(err, "the output's name is empty");
	/* Opened anew, a file that the shell appends to would be overwritten from its start. */
	if (given >= 0)
		output->fd = fcntl(given, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	else if (is_stream(path))
		output->fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
	else
		output->fd = create(output);
	output->is_open = output->fd >= 0;
	return output->is_open ? 0 : fail_errno(err, "cannot write %s", path);
}

int output_open(struct output *output, const char *path, struct error *err)
{
	if (output_open_text(output, path, err))
		return -1;
	if (!isatty(output->fd))
		return 0;
	return fail_usage(err,
			  "%s is a terminal, and a trace is not text\n"
			  "Redirect it, or name a file with -o.",
			  is_standard_output(path) ? "standard output" : path);
}

int output_publish(struct output *output, struct error *err)
{
	AUTO(free) char *old = NULL;

	if (!output->awaits_name)
		return 0;
	if (asprintf(&old, "%s.old", output->path) < 0) {
		old = NULL;
		return fail_memory(err);
	}
	if (rename(output->path, old) && errno != ENOENT)
		return fail_errno(err, "cannot keep the existing %s as %s", output->path, old);
	if (output->temporary ? rename(output->temporary, output->path)
			      : linkat(AT_FDCWD, link_to(output->fd).text, AT_FDCWD, output->path,
				       AT_SYMLINK_FOLLOW))
		return fail_errno(err, "cannot write %s", output->path);
	free(take(output->temporary));
	output->awaits_name = false;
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
