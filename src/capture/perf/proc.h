/* What /proc says of a process. It may be gone at any moment, so a failure here is no error. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "base/units.h"
#include "symbols/unwind/mappings.h"

struct proc_identity {
	pid_t own_pid; /* in its own pid namespace */
	uid_t user;
	time_t born;
};

/* From /proc/PID/stat, of a process or a thread. */
struct proc_stat {
	uint32_t parent;
	uint64_t born_tick; /* since the boot */
	uint32_t cpu;       /* where it last ran */
	bool is_exiting;
};

/* If two of a thread have as many switches, it slept all the time between them. */
struct proc_sleep {
	char state;
	uint64_t switches;
};

int proc_open(pid_t process, const char *file, int flags);
bool proc_read(pid_t process, const char *file, struct buffer *contents);
bool proc_read_stat(pid_t task, struct proc_stat *stat);
/* False unless the thread is asleep. */
bool proc_read_sleep(pid_t thread, struct proc_sleep *sleep);
/* A past time of that clock, in the unit of `born_tick`. */
uint64_t proc_tick_at(clockid_t clock, uint64_t ts);
bool proc_read_identity(pid_t process, struct proc_identity *identity);
/* False when out of memory. */
bool proc_list(struct ids *processes);

/* Of a line of /proc/PID/maps, into which `file` then points. */
bool proc_parse_mapping(const char *line, struct mapped_file *file);
/* Opens the very file that was mapped, even if it was deleted or is in a container; or gives -1. */
int proc_open_mapped(const struct mapped_file *file);
/* The same as an O_PATH descriptor, whatever kind of file it is. */
int proc_find_mapped(const struct mapped_file *file);
/* A file in memory that holds an ELF image without a file, read from its living process; or -1. */
int proc_copy_image(const struct mapped_file *file);
