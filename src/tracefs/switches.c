#include "tracefs/switches.h"

#include <fcntl.h>

#include "base/io.h"
#include "tracefs/tracedir.h"

#define KPROBES_SWITCH "/sys/kernel/debug/kprobes/enabled"

int switch_open_ftrace(void)
{
	return open("/proc/sys/kernel/ftrace_enabled", O_RDONLY | O_CLOEXEC);
}

/* The switch stays as it is when debugfs is unmounted. */
int switch_open_kprobes(void)
{
	AUTO(close) int debugfs = mount_detached("debugfs");

	return openat(debugfs, debugfs < 0 ? KPROBES_SWITCH : "kprobes/enabled",
		      O_RDONLY | O_CLOEXEC);
}

bool switch_is_off(int fd)
{
	char text[16];

	return pread(fd, text, sizeof(text), 0) > 0 && *text == '0';
}

bool kprobes_rely_on_ftrace(void)
{
	CLEANUP(buffer_free) struct buffer symbols = {0};

	return read_file("/proc/kallsyms", &symbols) ||
	       strstr(buffer_text(&symbols), " kprobe_ftrace_handler\n");
}

int switches_allow_functions(struct error *err)
{
	AUTO(close) int fd = switch_open_ftrace();

	if (!switch_is_off(fd))
		return 0;
	return fail(err, "kernel.ftrace_enabled is 0, so the kernel would report no call\n"
			 "Turn it on: sysctl kernel.ftrace_enabled=1");
}

int switches_allow_kprobes(struct error *err)
{
	AUTO(close) int fd = switch_open_kprobes();

	if (switch_is_off(fd))
		return fail(err, "kprobes are disabled, so the kernel would report no call\n"
				 "Turn them on: echo 1 >" KPROBES_SWITCH);
	return switches_allow_functions(err) && kprobes_rely_on_ftrace() ? -1 : 0;
}
