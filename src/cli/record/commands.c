#include "cli/command.h"

const struct command *const kernel_commands[] = {
	NULL,
};
