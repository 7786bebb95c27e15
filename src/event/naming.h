/* Where one kind of event names tasks, or tells of their birth and exec. */
#pragma once

#include "event/format.h"

struct naming {
	struct name_fields {
		const struct field *comm, *pid;
	} names[2];
	size_t count;
	const struct field *born, *clone_flags, *exec_file, *exec_old_pid, *tgid;
};

struct naming naming_of(const struct format *format);
/* The name that an event with `exec_file` gives to its own task. */
struct bytes naming_after_exec(const struct naming *naming, const struct record *record);

/* Whether it tells more of tasks than their names. */
static inline bool naming_tells_identity(const struct naming *naming)
{
	return naming->born || naming->exec_file || naming->tgid;
}
