#include "model/descriptors/call_kinds.h"

#include <string.h>

#include "base/util.h"

static const struct call_kind kinds[] = {
	{"open", CALL_OPEN, .flags = 2},
	{"creat", CALL_OPEN},
	{"openat", CALL_OPEN, 1, 3},
	/* Its flags are out of sight, so a pointer to them stands in: any bit of that will do. */
	{"openat2", CALL_OPEN, 1, 3, .close_on_exec = UINT32_MAX},
	{"read", CALL_READ, 1},
	{"readv", CALL_READ, 1},
	{"pread64", CALL_READ, 1},
	{"preadv", CALL_READ, 1},
	{"preadv2", CALL_READ, 1},
	{"write", CALL_WRITE, 1},
	{"writev", CALL_WRITE, 1},
	{"pwrite64", CALL_WRITE, 1},
	{"pwritev", CALL_WRITE, 1},
	{"pwritev2", CALL_WRITE, 1},
	{"sendfile", CALL_COPY, 2, .second_fd = 1},
	{"sendfile64", CALL_COPY, 2, .second_fd = 1},
	{"copy_file_range", CALL_COPY, 1, .second_fd = 3},
	{"splice", CALL_COPY, 1, .second_fd = 3},
	{"fsync", CALL_SYNC, 1},
	{"fdatasync", CALL_SYNC, 1},
	{"sync_file_range", CALL_SYNC, 1},
	{"sync_file_range2", CALL_SYNC, 1},
	{"syncfs", CALL_SYNC, 1},
	{"recv", CALL_RECEIVE, 1, 4},
	{"recvfrom", CALL_RECEIVE, 1, 4},
	{"recvmsg", CALL_RECEIVE, 1, 3},
	{"send", CALL_SEND, 1},
	{"sendto", CALL_SEND, 1},
	{"sendmsg", CALL_SEND, 1},
	/* These return a count of messages. */
	{"recvmmsg", CALL_OTHER, 1},
	{"sendmmsg", CALL_OTHER, 1},
	{"close", CALL_CLOSE, 1},
	{"close_range", CALL_CLOSE_RANGE, .flags = 3},
	{"dup", CALL_DUP, 1},
	{"dup2", CALL_DUP, 1, .second_fd = 2},
	{"dup3", CALL_DUP, 1, 3, 2},
	{"fcntl", CALL_FCNTL, 1},
	{"fcntl64", CALL_FCNTL, 1},
	{"ioctl", CALL_IOCTL, 1},
	{"eventfd", CALL_CREATE, .creates = "[eventfd]"},
	{"eventfd2", CALL_CREATE, .flags = 2, .creates = "[eventfd]"},
	{"timerfd_create", CALL_CREATE, .flags = 2, .creates = "[timerfd]"},
	{"signalfd4", CALL_CREATE, .flags = 4, .creates = "[signalfd]"},
	{"inotify_init", CALL_CREATE, .creates = "[inotify]"},
	{"inotify_init1", CALL_CREATE, .flags = 1, .creates = "[inotify]"},
	{"memfd_create", CALL_CREATE, .flags = 2, .creates = "[memfd]", .close_on_exec = 1},
	{"socket", CALL_CREATE, .flags = 2, .creates = "[socket]"},
	{"pipe", CALL_CREATE_TWO, .creates = "[pipe]"},
	{"pipe2", CALL_CREATE_TWO, .flags = 2, .creates = "[pipe]"},
	{"socketpair", CALL_CREATE_TWO, .flags = 2, .creates = "[socket]"},
	{"accept", CALL_ACCEPT, 1, .creates = "[socket]"},
	{"accept4", CALL_ACCEPT, 1, 4, .creates = "[socket]"},
	{"connect", CALL_ADDRESS, 1},
	{"bind", CALL_ADDRESS, 1},
	{"chdir", CALL_CHDIR},
	{"fchdir", CALL_FCHDIR, 1},
	{"chroot", CALL_CHANGE_ROOT},
	{"pivot_root", CALL_CHANGE_ROOT},
	{"setns", CALL_CHANGE_ROOT},
	{"unshare", CALL_UNSHARE, .flags = 1},
	{"io_setup", CALL_SET_UP_ASYNCHRONOUS},
	{"io_uring_setup", CALL_SET_UP_ASYNCHRONOUS},
	{"execve", CALL_OTHER},
	{"execveat", CALL_OTHER},
};

const struct call_kind *call_kind_named(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		if (!strcmp(kinds[i].name, name))
			return &kinds[i];
	return NULL;
}
