#include "capture/probes/seccomp_check.h"

#ifdef __x86_64__
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/util.h"

#define URETPROBE_CALL 335

enum outcome {
	CALL_RAN, /* made from anywhere but a probe, it raises SIGILL */
	CALL_FAILED,
	NOT_TRIED,
};

static void report_that_it_ran(int signal)
{
	_exit(CALL_RAN);
}

static bool forbid_the_call(void)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, URETPROBE_CALL, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = {COUNT_OF(rules), rules};

	return !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
	       !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter, 0, 0);
}

static enum outcome try_the_call(bool under_filter)
{
	pid_t child = fork();
	int status;

	if (!child) {
		sigset_t none;

		sigemptyset(&none);
		sigprocmask(SIG_SETMASK, &none, NULL);
		signal(SIGILL, report_that_it_ran);
		if (under_filter && !forbid_the_call())
			_exit(NOT_TRIED);
		syscall(URETPROBE_CALL);
		_exit(CALL_FAILED);
	}
	if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0 || !WIFEXITED(status))
		return NOT_TRIED;
	return WEXITSTATUS(status);
}

bool uretprobes_survive_seccomp(void)
{
	int own_mode = prctl(PR_GET_SECCOMP, 0, 0, 0, 0);

	if (own_mode < 0)
		return true; /* the kernel has no seccomp */
	/* Under a filter of our own, a failure does not prove that the kernel lacks the call. */
	return try_the_call(true) == CALL_RAN || (!own_mode && try_the_call(false) == CALL_FAILED);
}
#else
bool uretprobes_survive_seccomp(void)
{
	return true;
}
#endif
