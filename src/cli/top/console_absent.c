/* For a build without ncurses, where top prints its tables one after another. */
#include "cli/top/console.h"

bool console_is_possible(void)
{
	return false;
}

int console_open(struct console **console, struct error *err)
{
	return fail(err, "this ktr was built without ncurses");
}

int console_fd(const struct console *console)
{
	return -1;
}

void console_draw(struct console *console, struct board *board)
{
}

bool console_wait(struct console *console, struct board *board, int fd)
{
	return false;
}

void console_close(struct console *console)
{
}
