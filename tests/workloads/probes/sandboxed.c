/* Makes a tail call in seccomp's strict mode, where any unexpected system call is fatal. */
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

__attribute__((noipa)) long say(const char *text, size_t size)
{
	return write(STDOUT_FILENO, text, size);
}

int main(void)
{
	if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT))
		return 1;
	say("alive\n", 6);
	return (int)syscall(SYS_exit, 0);
}
