#include "capture/perf/proc.h"

#include <dirent.h>
#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <time.h>

#include "base/io.h"
#include "symbols/user/root_path.h"

#define PATH_SIZE (PATH_MAX + 64)
/* Of /proc/PID/stat. */
#define PARENT_FIELD 4
#define FLAGS_FIELD 9
#define START_TIME_FIELD 22
#define CPU_FIELD 39
#define FLAG_EXITING 4

int proc_open(pid_t process, const char *file, int flags)
{
	char path[PATH_SIZE];

	snprintf(path, sizeof(path), "/proc/%d/%s", process, file);
	return open(path, flags | O_CLOEXEC);
}

bool proc_read(pid_t process, const char *file, struct buffer *contents)
{
	char path[PATH_SIZE];

	snprintf(path, sizeof(path), "/proc/%d/%s", process, file);
	return !read_file(path, contents);
}

/* The last number on a line of /proc/PID/status. */
static long last_number(const char *status, const char *key, long otherwise)
{
	const char *line = strstr(status, key);
	const char *tab = line ? memrchr(line, '\t', strchrnul(line + 1, '\n') - line) : NULL;

	return tab ? strtol(tab, NULL, 10) : otherwise;
}

bool proc_read_stat(pid_t task, struct proc_stat *stat)
{
	CLEANUP(buffer_free) struct buffer text = {0};
	uint64_t fields[CPU_FIELD + 1];
	const char *at = proc_read(task, TEXT("task/%d/stat", task), &text)
				 ? strrchr(buffer_text(&text), ')')
				 : NULL;

	for (int field = 3; field <= CPU_FIELD; field++) {
		if (!at || !(at = strchr(at + 1, ' ')))
			return false;
		fields[field] = strtoull(at, NULL, 10);
	}
	*stat = (struct proc_stat){fields[PARENT_FIELD], fields[START_TIME_FIELD],
				   fields[CPU_FIELD], fields[FLAGS_FIELD] & FLAG_EXITING};
	return true;
}

bool proc_read_sleep(pid_t thread, struct proc_sleep *sleep)
{
	CLEANUP(buffer_free) struct buffer text = {0};
	const char *status = proc_read(thread, "status", &text) ? buffer_text(&text) : "";
	const char *state = strstr(status, "\nState:\t");

	if (!state)
		return false;
	sleep->state = state[strlen("\nState:\t")];
	sleep->switches = last_number(status, "\nvoluntary_ctxt_switches:", 0) +
			  last_number(status, "\nnonvoluntary_ctxt_switches:", 0);
	return sleep->state && strchr("SDTtI", sleep->state);
}

uint64_t proc_tick_at(clockid_t clock, uint64_t ts)
{
	/* In this order, a delay between the two makes it early, and no child is left out. */
	uint64_t uptime = clock_ns(CLOCK_BOOTTIME);
	uint64_t age = clock_ns(clock) - ts;

	return (uptime - age) / (NS_PER_S / sysconf(_SC_CLK_TCK));
}

bool proc_read_identity(pid_t process, struct proc_identity *identity)
{
	CLEANUP(buffer_free) struct buffer status = {0};
	struct proc_stat stat;

	if (!proc_read(process, "status", &status) || !proc_read_stat(process, &stat))
		return false;
	uint64_t now = proc_tick_at(CLOCK_MONOTONIC, monotonic_ns());

	identity->born = time(NULL) - (time_t)(now - stat.born_tick) / sysconf(_SC_CLK_TCK);
	identity->own_pid = last_number(buffer_text(&status), "\nNSpid:", process);
	identity->user = last_number(buffer_text(&status), "\nUid:", 0);
	return true;
}

bool proc_list(struct ids *processes)
{
	DIR *folder = opendir("/proc");
	bool ok = true;

	if (!folder)
		return true;
	for (struct dirent *entry; ok && (entry = readdir(folder));) {
		uint32_t process = strtoul(entry->d_name, NULL, 10);

		ok = !process || array_add(processes, process);
	}
	closedir(folder);
	return ok;
}

bool proc_parse_mapping(const char *line, struct mapped_file *file)
{
	unsigned major, minor;
	char access[5] = "";
	int path_at = 0;

	if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %x:%x %" SCNu64 " %n",
		   &file->start, &file->end, access, &file->offset, &major, &minor, &file->inode,
		   &path_at) != 7 ||
	    !path_at)
		return false;
	file->is_code = access[2] == 'x';
	file->device = makedev(major, minor);
	file->path = line + path_at;
	return true;
}

static bool was_written_since(const struct stat *status, uint64_t age_ns)
{
	return clock_ns(CLOCK_REALTIME) - timespec_ns(status->st_mtim) < age_ns;
}

/* Overlays and btrfs show another device than the mapping's, and an overlay sets high bits. */
static int find_if_same(const char *path, uint64_t inode, uint64_t unwritten_for_ns)
{
	CLEANUP(close_at) int handle = open(path, O_PATH | O_CLOEXEC);
	struct stat status;

	if (handle < 0 || fstat(handle, &status) || (uint32_t)status.st_ino != (uint32_t)inode ||
	    was_written_since(&status, unwritten_for_ns))
		return -1;
	return take_fd(&handle);
}

int proc_find_mapped(const struct mapped_file *file)
{
	char path[PATH_SIZE];

	snprintf(path, sizeof(path), "/proc/%u/map_files/%" PRIx64 "-%" PRIx64, file->process,
		 file->start, file->end);

	int fd = find_if_same(path, file->inode, 0);

	snprintf(path, sizeof(path), "/proc/%u/root%s", file->process, file->path);
	if (fd < 0)
		fd = find_if_same(path, file->inode, file->age_ns);
	return fd < 0 ? find_if_same(file->path, file->inode, file->age_ns) : fd;
}

int proc_open_mapped(const struct mapped_file *file)
{
	AUTO(close) int handle = proc_find_mapped(file);

	return handle < 0 ? -1 : reopen_regular_file(handle);
}

int proc_copy_image(const struct mapped_file *file)
{
	CLEANUP(close_at) int fd = memfd_create("image", MFD_CLOEXEC);
	CLEANUP(close_at) int memory = proc_open((pid_t)file->process, "mem", O_RDONLY);
	char page[4096];

	for (uint64_t at = file->start; at < file->end; at += sizeof(page))
		if (pread_all(memory, page, sizeof(page), at) != sizeof(page) ||
		    (at == file->start && memcmp(page, ELFMAG, SELFMAG) != 0) ||
		    write_all(fd, page, sizeof(page)))
			return -1;
	return take_fd(&fd);
}
