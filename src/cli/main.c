#include <signal.h>

#include "cli/command.h"

int main(int argc, char **argv)
{
	/* A closed pipe or a size limit must come back as an error, so that clean-up still runs. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	return run_command_line(argc, argv);
}
