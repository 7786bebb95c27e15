#include "symbols/user/root_path.h"

#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/util.h"

#ifdef SYS_openat2
#include <linux/openat2.h>
#endif

/* A FIFO in the place of a file must not hang us. */
#define READ_FLAGS (O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)

static int open_inside(const char *root, const char *path)
{
	AUTO(close) int folder = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (folder < 0)
		return -1;
#ifdef SYS_openat2
	struct open_how how = {.flags = READ_FLAGS, .resolve = RESOLVE_IN_ROOT};
	int fd = syscall(SYS_openat2, folder, path, &how, sizeof(how));

	if (fd >= 0 || (errno != ENOSYS && errno != EPERM && errno != EAGAIN))
		return fd;
#endif
	return openat(folder, path + strspn(path, "/"), READ_FLAGS);
}

int open_under_root(const char *root, const char *path)
{
	AUTO(close) int fd = root && *root ? open_inside(root, path) : open(path, READ_FLAGS);
	struct stat status;

	if (fd < 0 || fstat(fd, &status))
		return -1;
	if (S_ISREG(status.st_mode))
		return take_fd(&fd);
	errno = S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
	return -1;
}
