/* What a trace knows of a process over time: its cgroups, and when it joined the recorded ones. */
#pragma once

#include "base/array.h"
#include "base/map.h"

struct meta;

struct cgroup_stay {
	uint64_t since;
	const char *path; /* "" if unknown */
};

/* A process came to fit --cgroup or --comm, and the kernel's pid filter got it a little later. */
struct join {
	uint64_t at;
	uint64_t listed_at;   /* its switches and wakeups show from here on; 0 if it ended first */
	uint64_t complete_at; /* and all its other events */
};

/* Both lists are in order of time, and go on if the pid is used again. */
struct process_note {
	ARRAY(struct cgroup_stay) cgroups;
	ARRAY(struct join) joins;
	uint64_t ended_at; /* 0 unless it is known to be gone */
};

/* These ignore what is older than the latest of its kind. False when out of memory. */
bool meta_set_cgroup(struct meta *meta, int32_t process, uint64_t since, const char *path);
bool meta_set_join(struct meta *meta, int32_t process, struct join join);
bool meta_set_process_end(struct meta *meta, int32_t process, uint64_t ts);

/* NULL if the trace does not say. */
const struct cgroup_stay *meta_cgroup_at(const struct meta *meta, int32_t process, uint64_t ts);
/* Whether the process had joined, and was in the pid filter, by then. */
bool meta_has_joined(const struct meta *meta, int32_t process, uint64_t ts);

/* Whether it left anything out of that time, and of the recording. */
bool join_is_within(const struct meta *meta, const struct join *join, uint64_t from, uint64_t to);

struct shown_joins {
	char text[256];
};

/* What the joins in that time leave out: "2 processes joined late, and ...". Empty for nothing. */
struct shown_joins show_joins(const struct meta *meta, uint64_t from, uint64_t to);

/* Drops what no event from `oldest` on has a use for. */
void meta_forget_processes(struct meta *meta, uint64_t oldest);
void meta_free_processes(struct meta *meta);
