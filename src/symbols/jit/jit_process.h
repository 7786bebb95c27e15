/* Whose code a JIT object is, and where that process keeps its perf map. */
#pragma once

#include <sys/types.h>

#include "base/bytes.h"

#define BOOT_ID_SIZE 40
#define RUNTIME_NAME_SIZE 16

struct jit_process {
	uint32_t pid;     /* as the recorder saw it */
	uint32_t own_pid; /* in its own pid namespace, which names the map */
	uint32_t user;
	uint64_t born;                        /* in seconds since 1970 */
	uint64_t born_tick;                   /* since the boot, as /proc gives it */
	uint64_t folder_device, folder_inode; /* of its /tmp */
	char boot_id[BOOT_ID_SIZE];
	char runtime[RUNTIME_NAME_SIZE]; /* as runtimes.h names it; "" if unknown */
	bool lacks_names;                /* of some code in its stacks */
};

/* "" if unknown. */
void read_boot_id(char id[BOOT_ID_SIZE]);
/* Opens its map in `folder`, unless that is another user's, or older than the process; or -1. */
int open_perf_map(int folder, const struct jit_process *process);
/* The same after the recording, if this is still that boot and that /tmp. */
int find_perf_map(const struct jit_process *process);
