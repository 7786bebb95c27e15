/* The command that is recorded: forked early, and held until tracing is ready for its exec. */
#pragma once

#include "base/array.h"
#include "base/util.h"
#include "capture/command/signals.h"
#include "capture/placement.h"

struct workload_user {
	char *name, *home;
	uid_t uid;
	gid_t gid;
	ARRAY(gid_t) groups;
};

/* A zeroed one is no command. */
struct workload {
	const struct placement *placement; /* ktr's, for the fork to leave */
	char **words;
	char *path;
	struct workload_user user; /* `name` is NULL to stay who ktr is */
	pid_t pid;
	int line; /* a socket to the child, while `is_held` */
	bool is_held;
};

/* Finds the program, and the user if not NULL. Starts nothing. */
int workload_find(struct workload *workload, char **words, const char *user, struct error *err);
/* If `marker` is not -1, the child first writes to that file. */
int workload_fork(struct workload *workload, int marker, bool output_to_stderr, struct error *err);
/* Returns when the exec has succeeded, or failed. */
int workload_release(struct workload *workload, struct error *err);
/* Leaves it a zombie, whose name can still be read. */
bool workload_has_ended(const struct workload *workload);
/* Its status, as a shell would give it. */
int workload_wait(struct workload *workload);
/* Ends it because of `stop`, or else the time limit. Gives 0 if that is what it dies of. */
int workload_end(struct workload *workload, struct stop_signal stop,
		 const struct warnings *warnings);
/* A command that is still held never runs. */
void workload_free(struct workload *workload);
