#include "event/naming.h"

static void find_names(const struct format *format, struct naming *naming)
{
	static const char *const pairs[][2] = {
		{"prev_comm", "prev_pid"},     {"next_comm", "next_pid"},   {"comm", "pid"},
		{"parent_comm", "parent_pid"}, {"child_comm", "child_pid"}, {"newcomm", "pid"},
	};

	for (size_t i = 0; i < COUNT_OF(pairs) && naming->count < COUNT_OF(naming->names); i++) {
		struct name_fields found = {format_field(format, pairs[i][0]),
					    format_field(format, pairs[i][1])};

		/* These name their own task: ktr:comm, and some kernels' task_rename. */
		if (!found.pid &&
		    (!strcmp(pairs[i][0], "newcomm") || !strcmp(format->full_name, "ktr:comm")))
			found.pid = format->pid;
		if (!found.comm || !found.pid || found.comm->shape != FIELD_STRING)
			continue;
		bool is_usual = found.comm->place == FIELD_FIXED &&
				found.comm->size == TASK_NAME_SIZE &&
				found.comm->offset < MAX_RECORD_SIZE;

		found.comm_end = is_usual ? found.comm->offset + TASK_NAME_SIZE : UINT32_MAX;
		found.pid_offset = found.pid->offset;
		naming->names[naming->count++] = found;
	}
}

static struct naming naming_of(const struct format *format)
{
	/*
	 * Elsewhere, "pid" may be a process, or in another namespace, or not the owner of "comm".
	 * The renames block of a .ktr file speaks for just these events: see docs/file-format.md.
	 */
	static const char *const systems[] = {"sched", "task", "signal", "ktr"};
	struct naming naming = {0};

	/* Its "comm" is the waiter's, and its "pid" the one that is waited for. */
	if (!strcmp(format->full_name, "sched:sched_process_wait"))
		return naming;
	for (size_t i = 0; i < COUNT_OF(systems); i++)
		if (!strcmp(format->system, systems[i]))
			find_names(format, &naming);
	naming.is_rename = !strcmp(format->full_name, "task:task_rename") ||
			   !strcmp(format->full_name, "ktr:comm");
	if (!strcmp(format->full_name, "task:task_newtask")) {
		naming.born = format_field(format, "pid");
		naming.clone_flags = format_field(format, "clone_flags");
	} else if (!strcmp(format->full_name, "sched:sched_wakeup_new")) {
		naming.born = format_field(format, "pid");
	} else if (!strcmp(format->full_name, "sched:sched_process_fork")) {
		naming.born = format_field(format, "child_pid");
	} else if (!strcmp(format->full_name, "sched:sched_process_exec")) {
		naming.exec_file = format_field(format, "filename");
		naming.exec_old_pid = format_field(format, "old_pid");
	} else if (!strcmp(format->full_name, "ftrace:user_stack")) {
		naming.tgid = format_field(format, "tgid");
	}
	naming.tells_identity = naming.born || naming.exec_file || naming.tgid;
	return naming;
}

bool naming_attach(struct format *format)
{
	struct naming naming = naming_of(format);
	bool is_usual =
		format->pid && format->pid->offset == USUAL_PID_OFFSET && !naming.tells_identity;

	format->usual_size = is_usual ? field_require_int(format->pid, 0) : UINT32_MAX;
	for (size_t i = 0; i < naming.count; i++)
		format->usual_size = field_require_int(
			naming.names[i].pid, MAX(format->usual_size, naming.names[i].comm_end));
	if (!naming.count && !naming.tells_identity)
		return true;
	format->naming = malloc(sizeof(naming));
	if (format->naming)
		*format->naming = naming;
	return format->naming;
}

struct bytes naming_after_exec(const struct naming *naming, const struct record *record)
{
	struct bytes path = field_string(naming->exec_file, record);
	const char *slash = memrchr(path.data, '/', path.size);
	size_t start = slash ? slash + 1 - path.data : 0;

	return (struct bytes){path.data + start, MIN(path.size - start, TASK_NAME_SIZE - 1)};
}
