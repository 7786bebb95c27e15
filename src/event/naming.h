/* Where one kind of event names tasks, or tells of their birth and exec. */
#pragma once

#include "event/format.h"

#define TASK_NAME_SIZE 16

struct naming {
	struct name_fields {
		const struct field *comm, *pid;
		/* Where `comm` ends if it is the usual array; else past any record. */
		uint32_t comm_end;
		uint32_t pid_offset;
	} names[2];
	size_t count;
	bool is_rename;
	bool tells_identity; /* it has one of these: */
	const struct field *born, *clone_flags, *exec_file, *exec_old_pid, *tgid;
};

/* Sets the format's own. False when out of memory. */
bool naming_attach(struct format *format);
/* The name that an event with `exec_file` gives to its own task. */
struct bytes naming_after_exec(const struct naming *naming, const struct record *record);
