#include "cli/screen.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

#include "session/terminal.h"

/* Without less, plain output is better than none. */
#define DEFAULT_PAGER "command -v less >/dev/null && exec less -FRX || exec cat"

static int set_format(void *target, const char *value, struct error *err)
{
	static const char *const names[] = {
		[OUTPUT_TEXT] = "text", [OUTPUT_JSON] = "json", [OUTPUT_CSV] = "csv"};

	for (size_t i = 0; i < COUNT_OF(names); i++) {
		if (!strcmp(value, names[i])) {
			*(enum output_format *)target = i;
			return 0;
		}
	}
	return fail_usage(err, "'%s' is not text, json or csv", value);
}

const struct flag screen_flags[] = {
	{0, "format", "text|json|csv", "text is the default", set_format,
	 offsetof(struct screen_options, format)},
	{0, "no-pager", NULL, "do not page on a terminal", set_true,
	 offsetof(struct screen_options, no_pager)},
	{0},
};

static void start_pager(struct screen *screen)
{
	const char *chosen = getenv("PAGER");
	char *const words[] = {"sh", "-c", (char *)(chosen ? chosen : DEFAULT_PAGER), NULL};
	posix_spawn_file_actions_t actions;
	int ends[2];

	if ((chosen && !*chosen) || pipe2(ends, O_CLOEXEC))
		return;
	setenv("LESS", "FRX", false);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[0], STDIN_FILENO);
	if (posix_spawn(&screen->pager, "/bin/sh", &actions, NULL, words, environ)) {
		screen->pager = 0;
		close(ends[1]);
	} else {
		screen->outlet.fd = ends[1];
		/* Ctrl-C is the pager's; ktr ends when the pager does. */
		signal(SIGINT, SIG_IGN);
	}
	posix_spawn_file_actions_destroy(&actions);
	close(ends[0]);
}

void screen_open(struct screen *screen, const struct screen_options *options)
{
	bool is_text = options->format == OUTPUT_TEXT;

	*screen = (struct screen){.outlet = {.fd = STDOUT_FILENO,
					     .format = options->format,
					     .colour = is_text && wants_colour(STDOUT_FILENO),
					     .width = terminal_width(STDOUT_FILENO)}};
	clear_status();
	if (is_text && !options->no_pager && is_terminal(STDOUT_FILENO))
		start_pager(screen);
}

bool screen_flush(void *screen)
{
	struct outlet *outlet = &((struct screen *)screen)->outlet;
	struct pollfd reader = {.fd = outlet->fd};

	/* With nothing to write, a closed pipe would otherwise go unnoticed. */
	if (poll(&reader, 1, 0) > 0 && reader.revents & POLLERR && !outlet->write_error)
		outlet->write_error = EPIPE;
	return outlet_flush(outlet);
}

int screen_close(struct screen *screen, int result, struct error *err)
{
	struct error lesser;

	/* A closed pipe ends ktr with 0, which must not hide a COMMAND's failure. */
	if (outlet_finish(&screen->outlet, result < 0 ? &lesser : err) &&
	    !(result > 0 && err->code == EPIPE))
		result = -1;
	if (screen->pager) {
		close(screen->outlet.fd);
		waitpid(screen->pager, NULL, 0);
	}
	return result;
}
