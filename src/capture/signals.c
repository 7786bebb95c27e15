#include "capture/signals.h"

#include <sys/signalfd.h>
#include <unistd.h>

static sigset_t handled(void)
{
	struct sigaction hangup;
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGTERM);
	sigaddset(&set, SIGCHLD);
	/* A blocked signal arrives even if it is ignored, which would defeat nohup. */
	if (sigaction(SIGHUP, NULL, &hangup) || hangup.sa_handler != SIG_IGN)
		sigaddset(&set, SIGHUP);
	return set;
}

void signals_block(void)
{
	sigset_t set = handled();

	/* If it were ignored, the command's status would be thrown away. */
	signal(SIGCHLD, SIG_DFL);
	pthread_sigmask(SIG_BLOCK, &set, NULL);
}

void signals_unblock(void)
{
	sigset_t set = handled();

	while (sigtimedwait(&set, NULL, &(struct timespec){0}) > 0)
		;
	pthread_sigmask(SIG_UNBLOCK, &set, NULL);
}

int signals_open(struct error *err)
{
	sigset_t set = handled();

	signals_block();
	int fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);

	return fd < 0 ? fail_errno(err, "cannot wait for signals") : fd;
}

struct stop_signal signals_take(int fd)
{
	struct stop_signal stop = {0};
	struct signalfd_siginfo info;

	while (read(fd, &info, sizeof(info)) == sizeof(info))
		if (info.ssi_signo != SIGCHLD && !stop.number)
			stop = (struct stop_signal){(int)info.ssi_signo,
						    info.ssi_code == SI_KERNEL};
	return stop;
}

static sigset_t save_requests(void)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGUSR2);
	return set;
}

void signals_block_save_requests(void)
{
	sigset_t set = save_requests();

	pthread_sigmask(SIG_BLOCK, &set, NULL);
}

bool signals_take_save_request(void)
{
	sigset_t set = save_requests();

	return sigtimedwait(&set, NULL, &(struct timespec){0}) > 0;
}

void signals_reset(void)
{
	sigset_t set = handled();

	sigaddset(&set, SIGUSR2);
	signal(SIGPIPE, SIG_DFL);
	signal(SIGXFSZ, SIG_DFL);
	sigprocmask(SIG_UNBLOCK, &set, NULL);
}
