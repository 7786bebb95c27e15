#include "tracefs/switches.h"

#include <fcntl.h>

#include "base/io.h"
#include "tracefs/tracedir.h"

#define DEBUGFS "/sys/kernel/debug"

int switch_open_ftrace(void)
{
	return open("/proc/sys/kernel/ftrace_enabled", O_RDONLY | O_CLOEXEC);
}

/* What debugfs sets stays so when it is unmounted. */
static int open_in_debugfs(const char *file)
{
	AUTO(close) int debugfs = mount_detached("debugfs");

	return openat(debugfs, debugfs < 0 ? TEXT(DEBUGFS "/%s", file) : file,
		      O_RDONLY | O_CLOEXEC);
}

int switch_open_kprobes(void)
{
	return open_in_debugfs("kprobes/enabled");
}

bool switch_is_off(int fd)
{
	char text[16];

	return pread(fd, text, sizeof(text), 0) > 0 && *text == '0';
}

/* The handler may not be probed itself, and that list is far shorter than kallsyms. */
bool kprobes_rely_on_ftrace(void)
{
	AUTO(close) int fd = open_in_debugfs("kprobes/blacklist");
	CLEANUP(buffer_free) struct buffer names = {0};

	return fd < 0 || read_file(TEXT("/proc/self/fd/%d", fd), &names) ||
	       strstr(buffer_text(&names), "kprobe_ftrace_handler");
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
				 "Turn them on: echo 1 >" DEBUGFS "/kprobes/enabled");
	return switches_allow_functions(err) && kprobes_rely_on_ftrace() ? -1 : 0;
}
