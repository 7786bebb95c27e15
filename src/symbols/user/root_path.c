#include "symbols/user/root_path.h"

#include <elf.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>

#include "base/util.h"

#ifdef SYS_openat2
#include <linux/openat2.h>
#endif

/* These find a file without opening it. */
#define HANDLE_FLAGS (O_PATH | O_CLOEXEC)

static int open_inside(const char *root, const char *path)
{
	AUTO(close) int folder = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (folder < 0)
		return -1;
#ifdef SYS_openat2
	struct open_how how = {.flags = HANDLE_FLAGS, .resolve = RESOLVE_IN_ROOT};
	int fd = syscall(SYS_openat2, folder, path, &how, sizeof(how));

	if (fd >= 0 || (errno != ENOSYS && errno != EPERM && errno != EAGAIN))
		return fd;
#endif
	return openat(folder, path + strspn(path, "/"), HANDLE_FLAGS);
}

/* Most of the kernel's own files have no size. Opening tracefs's free_buffer empties a trace. */
static bool holds_data(int handle, const struct stat *status)
{
	struct statfs system;

	return status->st_size && !fstatfs(handle, &system) && system.f_type != PROC_SUPER_MAGIC &&
	       system.f_type != SYSFS_MAGIC;
}

int reopen_regular_file(int handle)
{
	struct stat status;
	char path[32];

	if (fstat(handle, &status))
		return -1;
	if (!S_ISREG(status.st_mode) || !holds_data(handle, &status)) {
		errno = S_ISDIR(status.st_mode)   ? EISDIR
			: S_ISREG(status.st_mode) ? ENODATA
						  : EINVAL;
		return -1;
	}
	snprintf(path, sizeof(path), "/proc/self/fd/%d", handle);
	/* The file's owner may hold a lease on it, which is not waited for. */
	return open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

int open_under_root(const char *root, const char *path)
{
	AUTO(close) int handle = root && *root ? open_inside(root, path) : open(path, HANDLE_FLAGS);

	return handle < 0 ? -1 : reopen_regular_file(handle);
}

int lend_elf_file(const char *root, const char *path)
{
	AUTO(close) int fd = open_under_root(root, path);
	char magic[SELFMAG];

	if (fd < 0 || pread(fd, magic, SELFMAG, 0) != SELFMAG ||
	    memcmp(magic, ELFMAG, SELFMAG) != 0)
		return -1;
	return take_fd(&fd);
}
