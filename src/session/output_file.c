#include "session/output_file.h"

#include <fcntl.h>
#include <inttypes.h>

#include "base/io.h"
#include "base/trust.h"
#include "base/units.h"
#include "session/patience.h"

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

static int fail_to_write(const struct output *output, struct error *err)
{
	return fail_errno(err, "cannot write %s", output->path);
}

static int open_folder_of(const char *path, struct error *err)
{
	AUTO(free) char *folder = strndup(path, basename(path) - path);

	if (!folder)
		return fail_memory(err);
	return open_by_trusted_links(AT_FDCWD, *folder ? folder : ".",
				     TEXT("cannot write %s", path), err);
}

static void give_to_sudo_caller(int fd)
{
	uid_t user;
	gid_t group;

	/* A file system without owners refuses, and the file is no worse for it. */
	if (find_sudo_caller(&user, &group) && fchown(fd, user, group))
		return;
}

/* Nothing is left of such a file if ktr is killed. Giving it a name takes /proc. */
static int create_nameless(int folder)
{
	AUTO(close) int fd = openat(folder, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);

	return fd < 0 || access(link_to(fd).text, F_OK) ? -1 : take_fd(&fd);
}

static int create_temporary(struct output *output)
{
	snprintf(output->temporary, sizeof(output->temporary), ".ktr-%d-%" PRIx64, getpid(),
		 monotonic_ns());
	int fd = openat(output->folder, output->temporary, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC,
			0600);

	if (fd < 0)
		*output->temporary = '\0';
	return fd;
}

static int create(struct output *output, struct error *err)
{
	int fd = create_nameless(output->folder);

	if (fd < 0 && (fd = create_temporary(output)) < 0)
		return fail_to_write(output, err);
	give_to_sudo_caller(fd);
	output->awaits_name = output->is_file = true;
	return fd;
}

/* Another user would read the trace from their pipe, or choose a device by a hard link. */
static int check_stream(const struct output *output, const struct stat *status, struct error *err)
{
	if (S_ISDIR(status->st_mode)) {
		errno = EISDIR;
		return fail_to_write(output, err);
	}
	if (geteuid() || (status->st_nlink < 2 &&
			  (!S_ISFIFO(status->st_mode) || is_trusted_user(status->st_uid))))
		return 0;
	return fail(err,
		    "cannot write %s: it is a %s that another user may have put there\n"
		    "If you mean it, let the shell open it: -o - >%s",
		    output->path, S_ISFIFO(status->st_mode) ? "pipe" : "device", output->path);
}

/* A plain open() of a pipe waits for its reader, deaf to the signals that a recording blocks. */
static int open_stream(const struct output *output, int found, bool is_pipe, struct error *err)
{
	CLEANUP(patience_end) struct patience patience = {0};
	struct shown link = link_to(found);
	const char *path = access(link.text, F_OK) && !is_pipe ? output->path : link.text;
	int fd;

	while ((fd = open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC | O_NOCTTY)) < 0) {
		if (errno != ENXIO || !is_pipe)
			return fail_to_write(output, err);
		if (!patience_lasts(&patience, false))
			return fail(err, "cannot write %s: nobody reads the pipe", output->path);
		usleep(PATIENCE_STEP_NS / NS_PER_US);
	}
	fcntl(fd, F_SETFL, 0);
	return fd;
}

static int open_named(struct output *output, bool is_trial, struct error *err)
{
	const char *name = *basename(output->path) ? basename(output->path) : ".";
	struct stat status;

	if ((output->folder = open_folder_of(output->path, err)) < 0)
		return -1;
	AUTO(close)
	int found = open_by_trusted_links(output->folder, name,
					  TEXT("cannot write %s", output->path), err);

	if (found < 0)
		return err->code == ENOENT ? create(output, err) : -1;
	if (fstat(found, &status))
		return fail_to_write(output, err);
	if (S_ISREG(status.st_mode))
		return create(output, err);
	if (check_stream(output, &status, err))
		return -1;
	return is_trial && S_ISFIFO(status.st_mode)
		       ? take_fd(&found)
		       : open_stream(output, found, S_ISFIFO(status.st_mode), err);
}

static bool is_regular(int fd)
{
	struct stat status;

	return !fstat(fd, &status) && S_ISREG(status.st_mode);
}

static int open_any(struct output *output, const char *path, bool is_trial, struct error *err)
{
	int given = descriptor_named(path);

	*output = (struct output){.fd = -1, .path = strdup(path), .folder = -1};
	if (!output->path)
		return fail_memory(err);
	if (!*path)
		return fail_usage(err, "the output's name is empty");
	/* Opened anew, a file that the shell appends to would be overwritten from its start. */
	if (given < 0)
		output->fd = open_named(output, is_trial, err);
	else if ((output->fd = fcntl(given, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)) < 0)
		fail_to_write(output, err);
	output->is_open = output->fd >= 0;
	if (output->is_open && is_regular(output->fd))
		mark_as_being_written(output->fd, true);
	return output->is_open ? 0 : -1;
}

static int refuse_terminal(const struct output *output, struct error *err)
{
	if (!isatty(output->fd))
		return 0;
	return fail_usage(err,
			  "%s is a terminal, and a trace is not text\n"
			  "Redirect it, or name a file with -o.",
			  is_standard_output(output->path) ? "standard output" : output->path);
}

int output_open_text(struct output *output, const char *path, struct error *err)
{
	return open_any(output, path, false, err);
}

int output_open(struct output *output, const char *path, struct error *err)
{
	return open_any(output, path, false, err) ? -1 : refuse_terminal(output, err);
}

int output_check(const char *path, struct error *err)
{
	CLEANUP(output_close) struct output output = {0};

	return open_any(&output, path, true, err) ? -1 : refuse_terminal(&output, err);
}

/* Fails with EEXIST if the name is taken. */
static int take_name(struct output *output, const char *path)
{
	if (*output->temporary
		    ? rename_to_free_name(output->folder, output->temporary, basename(path))
		    : linkat(AT_FDCWD, link_to(output->fd).text, output->folder, basename(path),
			     AT_SYMLINK_FOLLOW))
		return -1;
	*output->temporary = '\0';
	output->awaits_name = false;
	return 0;
}

static int take_numbered_name(struct output *output, struct error *err)
{
	const char *asked = output->path, *name = basename(asked), *dot = strrchr(name, '.');
	size_t stem = dot && dot > name ? (size_t)(dot - asked) : strlen(asked);
	CLEANUP(buffer_free) struct buffer path = {0};

	do {
		path.size = 0;
		buffer_printf(&path, "%.*s-%" PRIu64 "%s", (int)stem, asked, ++output->number,
			      asked + stem);
		if (path.failed)
			return fail_memory(err);
	} while (take_name(output, buffer_text(&path)) && errno == EEXIST);
	if (output->awaits_name)
		return fail_errno(err, "cannot write %s", buffer_text(&path));
	free(output->path);
	output->path = buffer_take(&path);
	return 0;
}

static int take_other_name(struct output *output, const struct warnings *warnings,
			   struct error *err)
{
	const char *asked = TEXT("%s", output->path);
	bool is_readable = !faccessat(output->folder, basename(output->path), R_OK, AT_EACCESS);

	if (take_numbered_name(output, err))
		return -1;
	warn(warnings, "%s %s being written, so this goes to %s", asked,
	     is_readable ? "is" : "may be", output->path);
	return 0;
}

static void tell_of_backup(const struct output *output, unsigned number,
			   const struct warnings *warnings)
{
	CLEANUP(buffer_free) struct buffer usual = {0}, used = {0};

	add_backup_name(&usual, basename(output->path), output->backup_style, 0);
	add_backup_name(&used, basename(output->path), output->backup_style, number);
	warn(warnings, "%s is not ktr's to delete, so the previous %s is now %s",
	     buffer_text(&usual), basename(output->path), buffer_text(&used));
}

int output_publish(struct output *output, const struct warnings *warnings, struct error *err)
{
	unsigned backup;

	if (!output->awaits_name)
		return 0;
	if (output->is_numbered)
		return take_numbered_name(output, err);
	enum rotation result =
		rotate(output->folder, basename(output->path), output->backup_style, &backup);

	if (result == ROTATION_FAILED)
		return fail_errno(err, "cannot move the existing %s aside", output->path);
	if (backup)
		tell_of_backup(output, backup, warnings);
	if (result == ROTATION_DONE && !take_name(output, output->path))
		return 0;
	/* Another ktr may have taken the name as soon as it was free. */
	return result == ROTATION_BUSY || errno == EEXIST ? take_other_name(output, warnings, err)
							  : fail_to_write(output, err);
}

static bool is_named(int folder, const char *name, const struct stat *file)
{
	struct stat named;

	return !fstatat(folder, name, &named, AT_SYMLINK_NOFOLLOW) &&
	       named.st_dev == file->st_dev && named.st_ino == file->st_ino &&
	       named.st_size == file->st_size;
}

static int copy_to_new_file(struct output *output, struct error *err)
{
	AUTO(close) int removed = output->fd;
	char chunk[64 << 10];
	ssize_t got;

	output->fd = create(output, err);
	output->is_open = output->fd >= 0;
	if (!output->is_open)
		return -1;
	mark_as_being_written(output->fd, true);
	for (uint64_t at = 0; (got = pread_all(removed, chunk, sizeof(chunk), at)); at += got)
		if (got < 0 || write_all(output->fd, chunk, got))
			return fail_to_write(output, err);
	return 0;
}

/* Someone may have renamed or removed a file that had its name while it was written. */
static int find_again(struct output *output, const struct warnings *warnings, struct error *err)
{
	struct stat status;

	if (fstat(output->fd, &status) || is_named(output->folder, basename(output->path), &status))
		return 0;
	warn(warnings, "%s was %s while it was written, so it is made anew", output->path,
	     status.st_nlink ? "renamed" : "removed");
	if (!take_name(output, output->path))
		return 0;
	output->is_numbered = !faccessat(output->folder, basename(output->path), F_OK, 0);
	return copy_to_new_file(output, err);
}

/* Pipes, and some file systems, have nothing to sync. */
static int sync_if_possible(int fd)
{
	return fsync(fd) && errno != EINVAL && errno != ENOSYS && errno != EOPNOTSUPP ? -1 : 0;
}

static int sync_name(const struct output *output)
{
	AUTO(close) int folder = openat(output->folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	/* The file again, for its count of names. A folder may be writable and not readable. */
	if (folder < 0)
		return syncfs(output->fd);
	return sync_if_possible(output->fd) ? -1 : sync_if_possible(folder);
}

int output_finish(struct output *output, const struct warnings *warnings, struct error *err)
{
	if (output->is_file && !output->awaits_name && find_again(output, warnings, err))
		return -1;
	if (sync_if_possible(output->fd))
		return fail_to_write(output, err);
	if (!output->is_file)
		return 0;
	mark_as_written_by_ktr(output->fd);
	if (output_publish(output, warnings, err))
		return -1;
	return sync_name(output) ? fail_to_write(output, err) : 0;
}

void output_remove(struct output *output)
{
	struct stat status;

	if (output->is_file && !output->awaits_name && !fstat(output->fd, &status) &&
	    is_named(output->folder, basename(output->path), &status))
		unlinkat(output->folder, basename(output->path), 0);
}

void output_close(struct output *output)
{
	if (output->is_open) {
		/* The shell, or COMMAND, may hold the same descriptor. */
		mark_as_being_written(output->fd, false);
		close(output->fd);
	}
	if (*output->temporary)
		unlinkat(output->folder, output->temporary, 0);
	if (output->path)
		close_at(&output->folder);
	free(output->path);
	*output = (struct output){.fd = -1};
}

bool remove_own_file(const char *path, const struct stat *written)
{
	struct error ignored;
	AUTO(close) int folder = open_folder_of(path, &ignored);

	return folder >= 0 && is_named(folder, basename(path), written) &&
	       !unlinkat(folder, basename(path), 0);
}
