/* A process's working directory and descriptors, and those that its threads are blocked on. */
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>

#include "capture/perf/proc.h"
#include "capture/snapshot/snapshot.h"
#include "capture/snapshot/tcp_sockets.h"
#include "capture/tasks.h"

#define SOCKET "socket:["
#define FLAGS "flags:\t"
/* A larger first argument is no descriptor, and so nobody's business. */
#define HIGHEST_DESCRIPTOR (1 << 24)

enum {
	PROCESS,
	DESCRIPTOR,
	TCP_SOCKET,
	BLOCKED_CALL,
};

#define DESCRIPTOR_FIELDS                                      \
	{"fd", SNAPSHOT_INT}, {"close_on_exec", SNAPSHOT_INT}, \
	{                                                      \
		"since", SNAPSHOT_U64                          \
	}

static const struct snapshot_event events[] = {
	[PROCESS] = {"process", {{"since", SNAPSHOT_U64}, {"bits", SNAPSHOT_INT}}},
	[DESCRIPTOR] = {"descriptor", {DESCRIPTOR_FIELDS, {"path", SNAPSHOT_TEXT}}},
	[TCP_SOCKET] = {"tcp_socket",
			{DESCRIPTOR_FIELDS,
			 {"state", SNAPSHOT_INT},
			 {"saddr_v6", SNAPSHOT_IPV6},
			 {"sport", SNAPSHOT_INT},
			 {"daddr_v6", SNAPSHOT_IPV6},
			 {"dport", SNAPSHOT_INT}}},
	[BLOCKED_CALL] = {"blocked_call", {{"since", SNAPSHOT_U64}, {"fd", SNAPSHOT_INT}}},
	{0},
};

struct reading {
	struct snapshot *snapshot;
	struct tcp_sockets sockets;
	pid_t process;
	bool has_read_sockets;
};

static bool read_link(int folder, const char *name, char path[static PATH_MAX])
{
	ssize_t length = readlinkat(folder, name, path, PATH_MAX - 1);

	path[MAX(length, 0)] = '\0';
	return length > 0;
}

/* When in doubt it does: the descriptor is then unknown after an exec, and never wrong. */
static bool closes_on_exec(pid_t process, const char *fd, const char *path)
{
	char text[128] = "";

	/* To describe an epoll, the kernel locks it and lists all that it watches. */
	if (starts_with(path, "anon_inode:"))
		return true;
	AUTO(close) int info = proc_open(process, TEXT("fdinfo/%s", fd), O_RDONLY);
	const char *flags = read(info, text, sizeof(text) - 1) > 0 ? strstr(text, FLAGS) : NULL;

	return !flags || strtoul(flags + strlen(FLAGS), NULL, 8) & O_CLOEXEC;
}

static const struct tcp_socket *tcp_socket_at(struct reading *reading, const char *path)
{
	if (!starts_with(path, SOCKET))
		return NULL;
	if (!reading->has_read_sockets && !tcp_sockets_read(&reading->sockets, reading->process))
		snapshot_fail(reading->snapshot);
	reading->has_read_sockets = true;
	return map_get(&reading->sockets.by_inode, strtoull(path + strlen(SOCKET), NULL, 10));
}

static void read_descriptor(struct reading *reading, int folder, const char *name)
{
	uint64_t fd = strtoul(name, NULL, 10), since = snapshot_now(reading->snapshot);
	char path[PATH_MAX];

	if (!read_link(folder, name, path))
		return;
	bool closes = closes_on_exec(reading->process, name, path);

	if (closes && snapshot_is_held(reading->snapshot, reading->process))
		return;
	const struct tcp_socket *socket = tcp_socket_at(reading, path);

	if (socket)
		snapshot_add(reading->snapshot, &events[TCP_SOCKET], reading->process,
			     (struct snapshot_value[]){{fd},
						       {closes},
						       {since},
						       {socket->state},
						       {.data = socket->local},
						       {socket->local_port},
						       {.data = socket->remote},
						       {socket->remote_port}});
	else
		snapshot_add(reading->snapshot, &events[DESCRIPTOR], reading->process,
			     (struct snapshot_value[]){{fd}, {closes}, {since}, {.data = path}});
}

static void read_descriptors(struct reading *reading)
{
	DIR *folder = opendir(TEXT("/proc/%d/fd", reading->process));

	if (!folder)
		return;
	for (struct dirent *entry; (entry = readdir(folder));)
		if (*entry->d_name != '.')
			read_descriptor(reading, dirfd(folder), entry->d_name);
	closedir(folder);
}

/* Of a call that began before the recording, the trace will have only the result. */
static void read_blocked_calls(struct snapshot *snapshot, pid_t process)
{
	CLEANUP(ids_free) struct ids threads = {0};

	process_list_threads(process, &threads);
	array_each (thread, &threads) {
		CLEANUP(buffer_free) struct buffer text = {0};
		uint64_t since = snapshot_now(snapshot);

		proc_read(process, TEXT("task/%u/syscall", *thread), &text);

		const char *call = buffer_text(&text), *argument = strchr(call, ' ');
		uint64_t fd = argument && *call != '-' ? strtoull(argument, NULL, 16) : UINT64_MAX;

		if (fd <= HIGHEST_DESCRIPTOR)
			snapshot_add(snapshot, &events[BLOCKED_CALL], (pid_t)*thread,
				     (struct snapshot_value[]){{since}, {fd}});
	}
}

static void read_working_directory(struct reading *reading)
{
	uint64_t since = snapshot_now(reading->snapshot);
	char path[PATH_MAX];

	if (read_link(AT_FDCWD, TEXT("/proc/%d/cwd", reading->process), path))
		snapshot_add(reading->snapshot, &events[DESCRIPTOR], reading->process,
			     (struct snapshot_value[]){
				     {(uint32_t)AT_FDCWD}, {false}, {since}, {.data = path}});
}

/* Its own event comes last, and so says that the list is whole. */
static void read_process(struct reading *reading)
{
	struct snapshot *snapshot = reading->snapshot;
	pid_t process = reading->process;
	bool is_held = snapshot_is_held(snapshot, process);
	uint64_t since = snapshot_now(snapshot);
	uint8_t bits = task_bits(process);

	if (!bits)
		return;
	read_working_directory(reading);
	if (snapshot_is_first(snapshot) && !is_held && !in_pid_namespace())
		read_blocked_calls(snapshot, process);
	read_descriptors(reading);
	snapshot_add(snapshot, &events[PROCESS], process,
		     (struct snapshot_value[]){{since}, {is_held ? 0 : bits}});
}

static void read_all_descriptors(struct snapshot *snapshot, const struct ids *processes)
{
	struct reading reading = {snapshot};

	array_each (process, processes) {
		reading.process = (pid_t)*process;
		reading.has_read_sockets = false;
		read_process(&reading);
	}
	tcp_sockets_free(&reading.sockets);
}

/* It is repeated for those who have lost track: after lost events, or in a flight recorder. */
const struct snapshot_subject descriptor_subject = {events, RESTATE_AFTER_NS, read_all_descriptors};
