#include "cli/tui/custody.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <termios.h>

#include "base/io.h"

int custody_begin(struct custody *custody, struct error *err)
{
	AUTO(close) int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);

	*custody = (struct custody){true, {-1, -1, -1}, open_scratch_file(), -1};
	if (nothing < 0 || custody->held < 0 || fcntl(custody->held, F_SETFL, O_APPEND))
		return fail_errno(err, "cannot make a file for what is written meanwhile\n"
				       "Set TMPDIR to a folder that can be written.");
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
		if (!isatty(fd))
			continue;
		custody->original[fd] = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
		if (custody->original[fd] < 0 ||
		    dup2(fd == STDIN_FILENO ? nothing : custody->held, fd) < 0)
			return fail_errno(err, "cannot set the terminal aside");
	}
	return 0;
}

static __attribute__((noreturn)) void guard(int terminal, int lifeline, const struct termios *modes,
					    const char *reset)
{
	sigset_t all;
	char dismissed;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	prctl(PR_SET_NAME, "ktr-screen");
	if (read_all(lifeline, &dismissed, 1) == 1)
		_exit(0);
	/* A shell that has taken the terminal back has set the modes that it wants. */
	if (tcgetpgrp(terminal) == getpgrp())
		tcsetattr(terminal, TCSANOW, modes);
	write_all(terminal, reset, strlen(reset));
	_exit(0);
}

int custody_guard(struct custody *custody, const char *reset, struct error *err)
{
	int terminal = custody->original[STDOUT_FILENO], ends[2];
	struct termios modes;

	if (tcgetattr(terminal, &modes) || pipe2(ends, O_CLOEXEC))
		return fail_errno(err, "cannot guard the terminal");
	pid_t pid = fork();

	if (!pid) {
		close(ends[1]);
		guard(terminal, ends[0], &modes, reset);
	}
	if (pid < 0)
		fail_errno(err, "cannot guard the terminal");
	close(ends[0]);
	custody->lifeline = ends[1];
	custody->guard = MAX(pid, 0);
	return pid < 0 ? -1 : 0;
}

/* A command that was left running may still be adding to it. */
static void write_held(int held, int to)
{
	char chunk[16 << 10];
	off_t end = lseek(held, 0, SEEK_END);

	for (off_t at = 0; at < end;) {
		ssize_t got = pread_all(held, chunk, sizeof(chunk), at);

		if (got <= 0 || write_all(to, chunk, got))
			return;
		at += got;
	}
}

void custody_end(struct custody *custody)
{
	if (!custody->has_begun)
		return;
	if (custody->guard) {
		write_all(custody->lifeline, "", 1);
		waitpid(custody->guard, NULL, 0);
	}
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
		if (custody->original[fd] >= 0)
			dup2(custody->original[fd], fd);
		close_at(&custody->original[fd]);
	}
	write_held(custody->held, STDOUT_FILENO);
	close_at(&custody->held);
	close_at(&custody->lifeline);
	*custody = (struct custody){0};
}
