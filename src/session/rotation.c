#include "session/rotation.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/xattr.h>

#include "base/io.h"
#include "file/dat/layout.h"
#include "file/ktr/block.h"

#define STAMP_ATTRIBUTE "user.ktr"
#define HEAD_SIZE 512

/* These outlast a copy, and need nothing of the file system. The other formats have only a stamp.
 */
static const struct {
	const char *start, *within;
} signatures[] = {
	{KTR_MAGIC, ""},
	{DAT_MAGIC, "written by ktr"},
	{"<?xml", "<!-- written by ktr -->"},
	{"<!DOCTYPE html>", "<title>ktr report</title>"},
	{"# callgrind format", "\ncreator: ktr "},
};

static bool has_signature(int fd)
{
	char head[HEAD_SIZE + 1] = "";
	ssize_t size = pread_all(fd, head, HEAD_SIZE, 0);

	for (size_t i = 0; size > 0 && i < COUNT_OF(signatures); i++)
		if (starts_with(head, signatures[i].start) &&
		    memmem(head, size, signatures[i].within, strlen(signatures[i].within)))
			return true;
	return false;
}

/* It is void once another program has written to the file. */
static void describe_version(int fd, char *text, size_t size)
{
	struct stat status = {0};

	fstat(fd, &status);
	snprintf(text, size, "%lld %lld.%09ld", (long long)status.st_size,
		 (long long)status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

void mark_as_written_by_ktr(int fd)
{
	char version[64];

	describe_version(fd, version, sizeof(version));
	if (!has_signature(fd))
		fsetxattr(fd, STAMP_ATTRIBUTE, version, strlen(version), 0);
}

static bool was_written_by_ktr(int fd)
{
	char stamp[64] = "", version[64];

	describe_version(fd, version, sizeof(version));
	fgetxattr(fd, STAMP_ATTRIBUTE, stamp, sizeof(stamp) - 1);
	return !strcmp(stamp, version) || has_signature(fd);
}

void mark_as_being_written(int fd, bool is_written)
{
	flock(fd, is_written ? LOCK_EX | LOCK_NB : LOCK_UN);
}

/* The kernel refuses a lease on a file that is open for writing, as by trace-cmd, tee or ssh. */
static bool has_other_writer(int fd)
{
	struct statfs system;

	/* These refuse for reasons of their own. */
	if (fstatfs(fd, &system) || system.f_type == NFS_SUPER_MAGIC ||
	    (uint32_t)system.f_type == 0xff534d42 || (uint32_t)system.f_type == 0xfe534d42)
		return false;
	/* A writer who comes meanwhile sets off a signal, and this one is ignored. */
	if (fcntl(fd, F_SETSIG, SIGURG) || fcntl(fd, F_SETLEASE, F_RDLCK))
		return errno == EAGAIN;
	fcntl(fd, F_SETLEASE, F_UNLCK);
	return false;
}

static bool is_locked_by_another(int fd)
{
	/* NFS gives an exclusive lock only to a writer. */
	return flock(fd, LOCK_EX | LOCK_NB) &&
	       (errno == EWOULDBLOCK || (flock(fd, LOCK_SH | LOCK_NB) && errno == EWOULDBLOCK));
}

/*
 * Opens and locks a regular file, so that no other ktr moves it. -1 if it is being written, or if
 * that cannot be told. An empty one may be open: scripts make such a file, and pass its name.
 */
static int hold_idle_file(int folder, const char *name)
{
	AUTO(close)
	int fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	struct stat held, named;

	if (fd < 0 || is_locked_by_another(fd) || fstat(fd, &held) ||
	    (held.st_size && has_other_writer(fd)) ||
	    fstatat(folder, name, &named, AT_SYMLINK_NOFOLLOW) || held.st_ino != named.st_ino)
		return -1;
	return take_fd(&fd);
}

bool is_own_file(int folder, const char *name)
{
	struct stat status;
	bool is_regular =
		!fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) && S_ISREG(status.st_mode);
	AUTO(close) int fd = is_regular ? hold_idle_file(folder, name) : -1;

	return fd >= 0 && was_written_by_ktr(fd);
}

int rename_to_free_name(int folder, const char *from, const char *to)
{
	struct stat status;

	if (!renameat2(folder, from, folder, to, RENAME_NOREPLACE))
		return 0;
	/* Network file systems lack the flag. */
	if (errno != EINVAL && errno != ENOSYS)
		return -1;
	if (fstatat(folder, to, &status, AT_SYMLINK_NOFOLLOW))
		return renameat(folder, from, folder, to);
	errno = EEXIST;
	return -1;
}

void add_backup_name(struct buffer *to, const char *name, enum backup_style style, unsigned number)
{
	const char *old = number ? TEXT("old.%u", number) : "old";

	buffer_printf(to, "%s.%s", style == BACKUP_PREFIXED ? old : name,
		      style == BACKUP_PREFIXED ? name : old);
}

/* Fails with EEXIST if the file that has the backup's name must stay. */
static int move_to_backup(int folder, const char *name, const char *backup)
{
	struct stat status;

	if (fstatat(folder, backup, &status, AT_SYMLINK_NOFOLLOW))
		return rename_to_free_name(folder, name, backup);
	AUTO(close) int older = S_ISREG(status.st_mode) ? hold_idle_file(folder, backup) : -1;

	if (older < 0 || !was_written_by_ktr(older)) {
		errno = EEXIST;
		return -1;
	}
	/* Renaming does nothing to two names of one file. */
	return unlinkat(folder, backup, 0) ? -1 : rename_to_free_name(folder, name, backup);
}

enum rotation rotate(int folder, const char *name, enum backup_style style, unsigned *number)
{
	CLEANUP(buffer_free) struct buffer backup = {0};
	struct stat status;

	*number = 0;
	if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW))
		return errno == ENOENT ? ROTATION_DONE : ROTATION_FAILED;
	AUTO(close) int held = S_ISREG(status.st_mode) ? hold_idle_file(folder, name) : -1;

	if (held < 0 && !S_ISLNK(status.st_mode))
		return ROTATION_BUSY;
	for (;; ++*number) {
		backup.size = 0;
		add_backup_name(&backup, name, style, *number);
		if (!move_to_backup(folder, name, buffer_text(&backup)))
			return ROTATION_DONE;
		if (errno != EEXIST)
			return ROTATION_FAILED;
	}
}
