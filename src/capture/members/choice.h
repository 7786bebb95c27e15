/* Which of the processes that exist -P, --cgroup and --comm mean. ktr's own are never among them.
 */
#pragma once

#include "base/map.h"
#include "capture/members/cgroups.h"
#include "capture/plan.h"

/* A zeroed one is empty. */
struct choice {
	const struct plan *plan;
	struct ids named; /* the processes of -P */
	struct hierarchy hierarchy;
	struct strings cgroups;
	pid_t command; /* once it is forked; it is yet to get its name */
	struct map judged;
};

/* Checks the flags. */
int choice_open(struct choice *choice, const struct plan *plan, struct error *err);
/* Adds those that `processes` lacks. These are false when out of memory. */
bool choice_list(struct choice *choice, struct ids *processes);
/* The same, of the children that they have had since. */
bool choice_list_newborn(struct choice *choice, struct ids *processes);
void choice_free(struct choice *choice);

bool choice_has_name(const struct choice *choice, const char *comm);
bool choice_is_ktr(const struct choice *choice, pid_t process);
/* "pid 12", "cgroup nginx.service and others". */
void choice_describe(const struct plan *plan, char *text, size_t size);
