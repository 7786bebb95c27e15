/* What --files and --net both record, to know what each descriptor stands for. */
#pragma once

#include <ktr/plugin.h>

/* clang-format off */
#define BOTH_ENDS(call, flags) \
	{"syscalls:sys_enter_" call, flags}, {"syscalls:sys_exit_" call, flags}
/* Architectures differ in which calls they have. */
#define CALLS(pattern) BOTH_ENDS(pattern, KTR_OPTIONAL)
/* The recorder knows the event socket_address, and erases what it copies past the address. */
#define ADDRESS(at, length) " address=+0($arg" #at "):x64[14] length=$arg" #length ":s32"

#define DESCRIPTOR_NEEDS                                                                      \
	BOTH_ENDS("close", 0), BOTH_ENDS("dup3", 0), BOTH_ENDS("read", 0), BOTH_ENDS("write", 0), \
	CALLS("close_range"), CALLS("dup*"), CALLS("fcntl*"), CALLS("unshare"),               \
	CALLS("execve*"), CALLS("readv"), CALLS("writev"), CALLS("pread*"), CALLS("pwrite*"), \
	CALLS("sendfile*"), CALLS("splice"), CALLS("socket"), CALLS("accept*"),               \
	CALLS("connect"), CALLS("bind"), CALLS("io_*setup"),                                  \
	/* FIOCLEX and FIONCLEX */                                                            \
	{"syscalls:sys_enter_ioctl", KTR_OPTIONAL,                                            \
	 "cmd == 0x5450 || cmd == 0x5451 || cmd == 0x20006601 || cmd == 0x20006602"},         \
	{"kprobe:socket_address security_socket_connect" ADDRESS(2, 3), KTR_OPTIONAL},        \
	{"kprobe:socket_address security_socket_bind" ADDRESS(2, 3), KTR_OPTIONAL},           \
	{"kprobe:socket_address move_addr_to_user" ADDRESS(1, 2), KTR_OPTIONAL},              \
	/* IORING_OP_CLOSE */                                                                 \
	{"io_uring:io_uring_submit_*", KTR_OPTIONAL, "opcode == 19"},                         \
	{"task:task_newtask"}, {"sched:sched_process_exec"}, {"sched:sched_process_exit"},    \
	{"ktr:descriptor", KTR_OPTIONAL}
/* clang-format on */
