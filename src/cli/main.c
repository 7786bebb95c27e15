#include <fcntl.h>
#include <signal.h>

#include "cli/command.h"

/* Otherwise a trace could be opened as standard error, and get messages written into it. */
static void occupy_closed_descriptors(void)
{
	/* The wrong way round, so that using one still fails. */
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0)
			open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY);
}

int main(int argc, char **argv)
{
	occupy_closed_descriptors();
	/* A closed pipe or a size limit must come back as an error, so that clean-up still runs. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	return run_command_line(argc, argv, NULL);
}
