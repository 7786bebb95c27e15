#include "symbols/jit/jit_process.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/io.h"
#include "symbols/user/root_path.h"

/* Both the start of a process and the time of a file are known only roughly. */
#define SLACK_SECONDS 2
#define START_TIME_FIELD 22 /* of /proc/PID/stat */

void read_boot_id(char id[BOOT_ID_SIZE])
{
	CLEANUP(buffer_free) struct buffer text = {0};

	read_file("/proc/sys/kernel/random/boot_id", &text);
	text.size = strcspn(buffer_text(&text), "\n");
	bytes_copy(id, BOOT_ID_SIZE, buffer_bytes(&text));
}

int open_perf_map(int folder, const struct jit_process *process)
{
	AUTO(close)
	int handle = openat(folder, TEXT("perf-%u.map", process->own_pid),
			    O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct stat status;

	/* By a second link, a user could pass off any file of root's. */
	if (handle < 0 || fstat(handle, &status) || status.st_nlink != 1 ||
	    (status.st_uid && status.st_uid != process->user) ||
	    (uint64_t)status.st_mtime + SLACK_SECONDS < process->born)
		return -1;
	return reopen_regular_file(handle);
}

static int open_in(const char *path, const struct jit_process *process)
{
	AUTO(close) int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct stat status;

	if (folder < 0 || fstat(folder, &status) || status.st_dev != process->folder_device ||
	    status.st_ino != process->folder_inode)
		return -1;
	return open_perf_map(folder, process);
}

/* 0 if no process has that id. */
static uint64_t birth_tick(uint32_t pid)
{
	CLEANUP(buffer_free) struct buffer text = {0};

	read_file(TEXT("/proc/%u/stat", pid), &text);

	const char *at = strrchr(buffer_text(&text), ')');

	for (int field = 3; at && field <= START_TIME_FIELD; field++)
		at = strchr(at + 1, ' ');
	return at ? strtoull(at, NULL, 10) : 0;
}

/* A later process that has got the same id may have written it. */
static bool may_be_of_successor(int map, const struct jit_process *process)
{
	uint64_t tick = birth_tick(process->pid);
	struct stat status;

	if (tick <= process->born_tick)
		return false;
	uint64_t born = process->born + (tick - process->born_tick) / sysconf(_SC_CLK_TCK);

	return fstat(map, &status) || (uint64_t)status.st_mtime + SLACK_SECONDS >= born;
}

int find_perf_map(const struct jit_process *process)
{
	char boot_id[BOOT_ID_SIZE];

	read_boot_id(boot_id);
	if (!*boot_id || strcmp(boot_id, process->boot_id) != 0)
		return -1;
	AUTO(close) int map = open_in(TEXT("/proc/%u/root/tmp", process->pid), process);

	if (map < 0)
		map = open_in("/tmp", process);
	return map < 0 || may_be_of_successor(map, process) ? -1 : take_fd(&map);
}
