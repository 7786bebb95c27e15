/* Finds the files that a perf.data names, and proves that they are what was recorded. */
#include "file/perf/binaries.h"

#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "symbols/perf_cache.h"
#include "symbols/running_kernel.h"
#include "symbols/user/root_path.h"

bool is_this_machine(const struct meta *meta)
{
	struct utsname names;

	return !uname(&names) && !strcmp(names.nodename, meta_get(meta, META_HOST) ?: "") &&
	       !strcmp(names.release, meta_get(meta, META_KERNEL) ?: "");
}

/* perf keeps the first 20 bytes of a longer one. */
static bool has_build_id(const struct perf_binary *binary)
{
	return !strncmp(binary->copy.layout.build_id, binary->build_id.hex, BUILD_ID_TEXT_SIZE - 1);
}

/* Without a build id, it must be the very inode, and not have been written since. */
static bool is_untouched(const struct perf_header *header, const struct perf_binary *binary, int fd)
{
	struct timespec recorded = header->import->written_at;
	struct stat status;
	union {
		long room;
		uint32_t value;
	} generation = {0};

	if (fstat(fd, &status) ||
	    (COMPARE(status.st_mtim.tv_sec, recorded.tv_sec)
		     ?: COMPARE(status.st_mtim.tv_nsec, recorded.tv_nsec)) > 0)
		return false;
	if (!binary->inode)
		return is_this_machine(&header->import->draft.meta);
	return status.st_ino == binary->inode &&
	       (!binary->generation || ioctl(fd, FS_IOC_GETVERSION, &generation) ||
		generation.value == (uint32_t)binary->generation);
}

struct attempt {
	struct perf_binaries *binaries;
	struct perf_binary *binary;
	enum binary_state state; /* why the last file that was there is of no use */
};

/* Takes over `fd`, which may be -1. `is_vouched` says what a missing build id cannot. */
static bool try_file(struct attempt *attempt, int fd, const char *root, const char *path,
		     bool is_vouched)
{
	struct perf_binary *binary = attempt->binary;
	struct error ignored;

	if (fd < 0)
		return false;
	if (binary_file_adopt(&binary->copy, &attempt->binaries->parser, fd, root, path, &ignored))
		attempt->state = BINARY_UNREADABLE;
	else if (*binary->build_id.hex)
		attempt->state = has_build_id(binary) ? BINARY_FOUND : BINARY_OTHER_BUILD;
	else
		attempt->state = is_vouched || is_untouched(attempt->binaries->header, binary, fd)
					 ? BINARY_FOUND
					 : BINARY_UNPROVEN;
	if (attempt->state != BINARY_FOUND)
		binary_file_close(&binary->copy);
	return attempt->state == BINARY_FOUND;
}

/* Whoever names a sysroot vouches for what is in it. */
static bool try_path(struct attempt *attempt, const char *root, const char *path)
{
	return try_file(attempt, open_under_root(root, path), root, path, root);
}

static bool try_cache(struct attempt *attempt, const char *name)
{
	const struct perf_binary *binary = attempt->binary;

	return try_file(attempt,
			open_in_perf_cache(attempt->binaries->header->import->search->sysroot,
					   binary->build_id.hex, name),
			NULL, binary->path, false);
}

enum binary_state perf_find_copy(struct perf_binaries *binaries, struct perf_binary *binary)
{
	const struct import *import = binaries->header->import;
	const char *root = import->search->sysroot, *path = binary->path;
	struct attempt attempt = {binaries, binary, BINARY_ABSENT};

	if (*path == '/') {
		(void)((root && (try_path(&attempt, root, path) ||
				 try_path(&attempt, root, strrchr(path, '/')))) ||
		       try_path(&attempt, NULL, path) || try_cache(&attempt, "elf"));
	} else if (!strcmp(path, "[vdso]") && !try_cache(&attempt, "vdso") &&
		   (*binary->build_id.hex || is_this_machine(&import->draft.meta))) {
		try_file(&attempt, open_own_vdso(), NULL, path, true);
	}
	return attempt.state;
}
