#include "capture/command/signals.h"

#include <sys/signalfd.h>

#include "base/util.h"

#define OWN_STOP SIGRTMIN

static sigset_t stopping(void)
{
	static const int unless_ignored[] = {SIGHUP, SIGQUIT, SIGALRM, SIGXCPU, SIGPWR};
	struct sigaction action;
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGTERM);
	/* A blocked signal arrives even if it is ignored, which would defeat nohup. */
	for (size_t i = 0; i < COUNT_OF(unless_ignored); i++)
		if (sigaction(unless_ignored[i], NULL, &action) || action.sa_handler != SIG_IGN)
			sigaddset(&set, unless_ignored[i]);
	return set;
}

static sigset_t blocked(void)
{
	static const int others[] = {
		SIGCHLD,   SIGUSR1, SIGUSR2, SIGIO, SIGVTALRM, SIGPROF,
#ifdef SIGSTKFLT
		SIGSTKFLT,
#endif
	};
	sigset_t set = stopping();

	for (size_t i = 0; i < COUNT_OF(others); i++)
		sigaddset(&set, others[i]);
	for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
		sigaddset(&set, number);
	return set;
}

static bool take_one_of(sigset_t set)
{
	return sigtimedwait(&set, NULL, &(struct timespec){0}) > 0;
}

static sigset_t only(int number)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, number);
	return set;
}

void signals_block(void)
{
	sigset_t set = blocked();

	/* If it were ignored, the command's status would be thrown away. */
	signal(SIGCHLD, SIG_DFL);
	pthread_sigmask(SIG_BLOCK, &set, NULL);
}

void signals_unblock(void)
{
	sigset_t set = stopping();

	signals_take_stop();
	pthread_sigmask(SIG_UNBLOCK, &set, NULL);
}

int signals_open(struct error *err)
{
	sigset_t set = stopping();

	signals_block();
	sigaddset(&set, SIGCHLD);
	sigaddset(&set, OWN_STOP);
	int fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);

	return fd < 0 ? fail_errno(err, "cannot wait for signals") : fd;
}

struct stop_signal signals_take(int fd)
{
	struct stop_signal stop = {0};
	struct signalfd_siginfo info;
	bool is_requested = false;

	while (read(fd, &info, sizeof(info)) == sizeof(info)) {
		int number = (int)info.ssi_signo;

		if (number == OWN_STOP)
			is_requested |= info.ssi_pid == (uint32_t)getpid();
		else if (number != SIGCHLD && !stop.number)
			stop = (struct stop_signal){number, info.ssi_code == SI_KERNEL};
	}
	if (stop.number)
		signals_put_stop_back();
	else if (is_requested)
		stop.number = SIGTERM;
	return stop;
}

void signals_request_stop(void)
{
	kill(getpid(), OWN_STOP);
}

bool signals_have_stop(void)
{
	sigset_t set = stopping(), pending;

	sigpending(&pending);
	for (int number = 1; number < SIGRTMIN; number++)
		if (sigismember(&pending, number) > 0 && sigismember(&set, number) > 0)
			return true;
	return false;
}

bool signals_take_stop(void)
{
	bool any = false;

	while (take_one_of(stopping()))
		any = true;
	return any;
}

void signals_put_stop_back(void)
{
	kill(getpid(), SIGTERM);
}

void signals_die(void)
{
	sigset_t set = only(SIGTERM);

	signal(SIGTERM, SIG_DFL);
	pthread_sigmask(SIG_UNBLOCK, &set, NULL);
	raise(SIGTERM);
}

bool signals_take_save_request(void)
{
	return take_one_of(only(SIGUSR2));
}

void signals_reset(void)
{
	sigset_t set = blocked();

	signal(SIGPIPE, SIG_DFL);
	signal(SIGXFSZ, SIG_DFL);
	sigprocmask(SIG_UNBLOCK, &set, NULL);
}
