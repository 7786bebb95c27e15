/* An instance's set_event_pid or set_ftrace_pid. The kernel adds children, and drops the dead. */
#pragma once

#include "base/map.h"
#include "capture/setup/instance.h"

struct pid_list {
	const struct instance *instance;
	const char *file;
	bool is_begun; /* until then it is empty, and passes everyone */
};

int pid_list_read(const struct pid_list *list, struct ids *threads, struct error *err);
int pid_list_add(struct pid_list *list, const char *ids, struct error *err);
/* Adds the threads of these processes that it lacks, and puts each such process in `lacking`. */
int pid_list_complete(struct pid_list *list, const struct ids *processes, struct map *lacking,
		      struct error *err);
/* Begins it with nobody who matters. */
int pid_list_shut(struct pid_list *list, struct error *err);
