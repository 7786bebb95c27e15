/* For a build without ncurses, where top prints its tables one after another. */
#include "cli/tui/console.h"

bool console_is_possible(void)
{
	return false;
}

int console_open(struct console **console, enum console_interrupt interrupt, struct error *err)
{
	return fail(err, "this ktr was built without ncurses");
}

int console_fd(const struct console *console)
{
	return -1;
}

struct canvas console_clear(struct console *console)
{
	return (struct canvas){0};
}

void console_show(struct console *console, const struct canvas *canvas)
{
}

int console_wait(struct console *console, int fd)
{
	return CONSOLE_GONE;
}

void console_close(struct console *console)
{
}
