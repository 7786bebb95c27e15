/* The one hierarchy of cgroups that a recording goes by. Paths are as /proc/PID/cgroup has them. */
#pragma once

#include <sys/types.h>

#include "base/array.h"
#include "base/buffer.h"

#define UNIFIED_HIERARCHY 0

struct hierarchy {
	bool exists;
	uint32_t id; /* as in /proc/PID/cgroup, and in the kernel's events */
};

/*
 * Takes the hierarchy of the `asked` cgroups, or else the one that services are managed in, and
 * adds their paths to `paths`. Each is such a path already, or a folder of a mounted hierarchy.
 */
int hierarchy_find(struct hierarchy *hierarchy, const struct strings *asked, struct strings *paths,
		   struct error *err);
/* Replaces `path`. False if the process is gone. */
bool cgroup_of_process(const struct hierarchy *hierarchy, pid_t process, struct buffer *path);
/* Whether it is one of those, or lies below one. */
bool cgroup_is_within(const char *path, const struct strings *tops);
/* Whether paths here differ from those in the kernel's events. */
bool in_cgroup_namespace(void);
