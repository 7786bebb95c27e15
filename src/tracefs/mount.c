/* Finding tracefs. libtracefs would mount it for good, where ktr must leave nothing behind. */
#include "tracefs/tracedir.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <linux/mount.h>
#include <mntent.h>
#include <stdio.h>
#include <sys/statfs.h>
#include <sys/syscall.h>

#define USUAL_PLACE "/sys/kernel/tracing"

/* Fails with ENOENT if something else is there. */
static int open_if_tracefs(const char *path)
{
	AUTO(close) int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct statfs about;

	if (fd < 0)
		return -1;
	if (!fstatfs(fd, &about) && about.f_type == TRACEFS_MAGIC)
		return take_fd(&fd);
	errno = ENOENT;
	return -1;
}

static int open_mounted(struct tracedir *top)
{
	snprintf(top->path, sizeof(top->path), USUAL_PLACE);
	int fd = open_if_tracefs(top->path);

	if (fd >= 0 || errno == EACCES)
		return fd;
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	struct mntent mount;
	char text[4096];

	while (mounts && fd < 0 && getmntent_r(mounts, &mount, text, sizeof(text))) {
		if (strcmp(mount.mnt_type, "tracefs") != 0)
			continue;
		snprintf(top->path, sizeof(top->path), "%s", mount.mnt_dir);
		fd = open_if_tracefs(top->path);
		/* A container may have been given a single instance. */
		if (fd >= 0 && faccessat(fd, "instances", F_OK, 0)) {
			close(fd);
			fd = -1;
		}
	}
	if (mounts)
		endmntent(mounts);
	errno = ENOENT;
	return fd;
}

int mount_detached(const char *type)
{
	AUTO(close) int context = syscall(SYS_fsopen, type, FSOPEN_CLOEXEC);

	if (context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0))
		return -1;
	return syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, 0);
}

static int open_detached(struct tracedir *top)
{
	int fd = mount_detached("tracefs");

	if (fd >= 0)
		snprintf(top->path, sizeof(top->path), "/proc/self/fd/%d", fd);
	return fd;
}

static void explain_failure(int code, struct error *err)
{
	if (code == ENODEV)
		error_set(err, false, 0,
			  "this kernel has no tracefs\nIt must be built with CONFIG_FTRACE=y.");
	else if (code == EACCES || geteuid())
		error_set(err, false, EACCES,
			  "cannot use tracefs\nTracing needs root: run ktr with sudo.");
	else
		error_set(err, false, code,
			  "tracefs is not mounted, and ktr cannot mount it\n"
			  "Try 'mount -t tracefs tracefs " USUAL_PLACE "'.\n"
			  "A container needs CAP_SYS_ADMIN, or the host's " USUAL_PLACE
			  " bound into it.");
}

struct tracedir *tracedir_open_top(struct error *err)
{
	AUTO(free) struct tracedir *top = calloc(1, sizeof(*top));

	if (!top) {
		fail_memory(err);
		return NULL;
	}
	top->fd = open_mounted(top);
	if (top->fd < 0 && errno != EACCES)
		top->fd = open_detached(top);
	if (top->fd < 0) {
		explain_failure(errno, err);
		return NULL;
	}
	if (!faccessat(top->fd, "tracing_on", F_OK, 0) || errno != ENOENT)
		return take(top);
	close(top->fd);
	fail(err,
	     "tracefs is empty\nThe kernel turns tracing off when it boots with lockdown=confidentiality,\nas it may under Secure Boot. lockdown=integrity allows tracing.");
	return NULL;
}
