#include "capture/tasks.h"

#include <dirent.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/io.h"
#include "tracefs/tracedir.h"

/* PROC_PID_INIT_INO, which is part of the kernel's ABI. */
#define FIRST_PID_NAMESPACE 0xeffffffcU

bool in_pid_namespace(void)
{
	struct stat about;

	/* The file is absent from a kernel without namespaces; all of /proc/self, if it is foreign.
	 */
	if (stat("/proc/self/ns/pid", &about))
		return access("/proc/self", F_OK) != 0;
	return about.st_ino != FIRST_PID_NAMESPACE;
}

/* What follows the label in /proc/PID/status, or "". */
static const char *status_line(pid_t tid, const char *label, struct buffer *text)
{
	if (read_file(TEXT("/proc/%d/status", tid), text))
		return "";
	const char *line = strstr(buffer_text(text), TEXT("\n%s:\t", label));

	return line ? line + strlen(label) + 3 : "";
}

/* /proc adds a worker's present job to its name, and events do not. */
static size_t length_in_events(const char *comm, size_t length)
{
	if (starts_with(comm, "kworker/") && !starts_with(comm, "kworker/R"))
		length = MIN(length, strcspn(comm, "-+"));
	return MIN(length, KERNEL_COMM_LENGTH);
}

bool task_read_name(pid_t tid, char comm[COMM_SIZE])
{
	CLEANUP(buffer_free) struct buffer text = {0};

	if (read_file(TEXT("/proc/%d/comm", tid), &text) || !text.size)
		return false;
	const char *name = buffer_text(&text);

	snprintf(comm, COMM_SIZE, "%.*s", (int)length_in_events(name, text.size - 1), name);
	return true;
}

/* Until it has named itself, a helper has the name of the thread that forked it. */
bool child_is_helper(pid_t child)
{
	char name[COMM_SIZE], own[COMM_SIZE];

	return task_read_name(child, name) &&
	       (starts_with(name, "ktr-") || (task_read_name(getpid(), own) && !strcmp(name, own)));
}

void task_describe(pid_t tid, struct task_facts *task)
{
	CLEANUP(buffer_free) struct buffer status = {0};
	long tgid = strtol(status_line(tid, "Tgid", &status), NULL, 10);

	if (tgid && task_read_name(tid, task->comm))
		task->tgid = (int32_t)tgid;
}

bool task_exists(pid_t tid)
{
	return syscall(SYS_sched_getscheduler, tid) >= 0 || errno != ESRCH;
}

/*
 * The auxiliary vector is pairs of the program's words: a small type, and a value. Read as 64-bit
 * words, a 32-bit one has values among its types. Unlike the program's file, it cannot hang.
 */
uint8_t task_bits(pid_t tid)
{
	CLEANUP(buffer_free) struct buffer vector = {0};
	uint64_t pair[2], types = 0;

	if (read_file(TEXT("/proc/%d/auxv", tid), &vector))
		return 0;
	for (size_t at = 0; at + sizeof(pair) <= vector.size; at += sizeof(pair)) {
		memcpy(pair, vector.data + at, sizeof(pair));
		types |= pair[0];
	}
	return types >> 32 ? 32 : types ? 64 : 0;
}

int process_list_threads(pid_t pid, struct ids *threads)
{
	DIR *listing = opendir(TEXT("/proc/%d/task", pid));
	bool ok = true;

	if (!listing)
		return -1;
	for (struct dirent *entry; ok && (entry = readdir(listing));)
		ok = *entry->d_name == '.' || array_add(threads, strtoul(entry->d_name, NULL, 10));
	closedir(listing);
	return ok ? 0 : -1;
}

bool process_is_alive(pid_t pid)
{
	CLEANUP(buffer_free) struct buffer status = {0};
	CLEANUP(ids_free) struct ids threads = {0};
	char state = *status_line(pid, "State", &status);

	if (state != 'Z' && state != 'X')
		return state;
	/* The first thread may end before the others. */
	return !process_list_threads(pid, &threads) && threads.count > 1;
}

int processes_find(const struct ids *pids, struct ids *processes, struct error *err)
{
	array_each (pid, pids) {
		struct task_facts task = {0};

		task_describe((pid_t)*pid, &task);
		if (!task.tgid || !process_is_alive(task.tgid))
			return fail(err, "there is no process %u", *pid);
		if (!ids_contain(processes, task.tgid) && !array_add(processes, task.tgid))
			return fail_memory(err);
	}
	return 0;
}

bool processes_are_gone(const struct ids *processes)
{
	array_each (process, processes)
		if (process_is_alive((pid_t)*process))
			return false;
	return processes->count;
}
