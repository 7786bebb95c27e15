#include "cli/top/console.h"

#include <curses.h>
#include <fcntl.h>
#include <langinfo.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <wchar.h>

#include "cli/top/custody.h"
#include "session/terminal.h"

#define CONTROL(letter) ((letter)&0x1f)
#define ESCAPE 27
#define ESCAPE_DELAY_MS 50
#define CHECK_SIZE_EVERY_MS 100
#define ALERT_PAIR 1

struct console {
	struct custody custody;
	FILE *in, *out;
	SCREEN *screen;
	bool has_quit;
};

bool console_is_possible(void)
{
	return is_terminal(STDOUT_FILENO) && tcgetpgrp(STDIN_FILENO) == getpgrp();
}

/* Tables are UTF-8 wherever ktr writes them, and sudo may have dropped the locale. */
static void choose_locale(void)
{
	if (!setlocale(LC_CTYPE, "") || strcmp(nl_langinfo(CODESET), "UTF-8") != 0)
		setlocale(LC_CTYPE, "C.UTF-8");
}

static FILE *open_copy(int fd, const char *mode)
{
	AUTO(close) int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	FILE *file = copy < 0 ? NULL : fdopen(copy, mode);

	if (file)
		take_fd(&copy);
	return file;
}

/* ncurses' signal handlers would run on any of the recording's threads, so they are taken out. */
static SCREEN *start_curses(FILE *out, FILE *in)
{
	static const int caught[] = {SIGINT, SIGTERM, SIGTSTP, SIGWINCH};
	struct sigaction before[COUNT_OF(caught)];

	for (size_t i = 0; i < COUNT_OF(caught); i++)
		sigaction(caught[i], NULL, &before[i]);
	SCREEN *screen = newterm(NULL, out, in);

	for (size_t i = 0; i < COUNT_OF(caught); i++)
		sigaction(caught[i], &before[i], NULL);
	return screen;
}

static void add_capability(struct buffer *out, const char *name)
{
	const char *text = tigetstr(name);

	if (text && (intptr_t)text != -1)
		buffer_add(out, text, strcspn(text, "$"));
}

static int start_guard(struct console *console, struct error *err)
{
	static const char *const undoing[] = {"sgr0", "rmkx", "cnorm", "rmcup"};
	CLEANUP(buffer_free) struct buffer reset = {0};

	for (size_t i = 0; i < COUNT_OF(undoing); i++)
		add_capability(&reset, undoing[i]);
	reset_shell_mode();
	int status = custody_guard(&console->custody, buffer_text(&reset), err);

	reset_prog_mode();
	return status;
}

/* Ctrl-C stays a signal, which the command gets too. Ctrl-Z and Ctrl-\ become keys. */
static void set_modes(const struct console *console, bool has_colour)
{
	struct termios modes;

	cbreak();
	noecho();
	keypad(stdscr, TRUE);
	nodelay(stdscr, TRUE);
	set_escdelay(ESCAPE_DELAY_MS);
	curs_set(0);
	if (has_colour && has_colors() && start_color() == OK && use_default_colors() == OK)
		init_pair(ALERT_PAIR, COLOR_RED, -1);
	if (tcgetattr(fileno(console->out), &modes))
		return;
	modes.c_cc[VSUSP] = modes.c_cc[VQUIT] = _POSIX_VDISABLE;
	tcsetattr(fileno(console->out), TCSANOW, &modes);
	def_prog_mode();
}

int console_open(struct console **result, struct error *err)
{
	struct console *console = *result = calloc(1, sizeof(*console));
	bool has_colour = wants_colour(STDOUT_FILENO);

	if (!console)
		return fail_memory(err);
	console->in = open_copy(STDIN_FILENO, "r");
	console->out = open_copy(STDOUT_FILENO, "w");
	if (!console->in || !console->out)
		return fail_errno(err, "cannot use the terminal");
	choose_locale();
	console->screen = start_curses(console->out, console->in);
	if (!console->screen) {
		console_close(take(*result));
		return 0;
	}
	if (custody_begin(&console->custody, err) || start_guard(console, err))
		return -1;
	set_modes(console, has_colour);
	return 0;
}

int console_fd(const struct console *console)
{
	return fileno(console->out);
}

/* ncurses would carry the rest of a long line over to the next. */
static void add_clipped(struct bytes text)
{
	mbstate_t state = {0};

	for (int room = COLS; text.size;) {
		wchar_t character;
		size_t length = mbrtowc(&character, text.data, text.size, &state);
		bool is_valid = length && length <= text.size;
		int width = is_valid ? wcwidth(character) : -1;

		room -= width < 0 ? 1 : width;
		if (room < 0)
			return;
		addnstr(width < 0 ? "?" : text.data, width < 0 ? 1 : (int)length);
		length = is_valid ? length : 1;
		text = (struct bytes){text.data + length, text.size - length};
		state = (mbstate_t){0};
	}
}

static void draw_line(void *context, unsigned y, enum line_style style, struct bytes text)
{
	const attr_t looks[] = {
		[LINE_PLAIN] = A_NORMAL,
		[LINE_BOLD] = A_BOLD,
		[LINE_DIM] = A_DIM,
		[LINE_BAR] = A_REVERSE,
		[LINE_ALERT] = A_BOLD | COLOR_PAIR(ALERT_PAIR),
	};

	attrset(looks[style]);
	mvhline((int)y, 0, ' ' | looks[style], COLS);
	add_clipped(text);
	attrset(A_NORMAL);
}

void console_draw(struct console *console, struct board *board)
{
	erase();
	board_draw(board, &(struct canvas){COLS, LINES, draw_line});
	refresh();
}

static enum board_key meaning_of(int key)
{
	static const struct {
		enum board_key meaning;
		int keys[4];
	} bindings[] = {
		{BOARD_UP, {KEY_UP, 'k'}},
		{BOARD_DOWN, {KEY_DOWN, 'j'}},
		{BOARD_PAGE_UP, {KEY_PPAGE}},
		{BOARD_PAGE_DOWN, {KEY_NPAGE}},
		{BOARD_FIRST, {KEY_HOME, 'g'}},
		{BOARD_LAST, {KEY_END, 'G'}},
		{BOARD_SORT_LEFT, {KEY_LEFT, '<'}},
		{BOARD_SORT_RIGHT, {KEY_RIGHT, '>', 's'}},
		{BOARD_REVERSE, {'r'}},
		{BOARD_NEXT_TABLE, {'\t'}},
		{BOARD_PREVIOUS_TABLE, {KEY_BTAB}},
		{BOARD_PAUSE, {'p', ' '}},
		{BOARD_OPEN, {KEY_ENTER, '\n', '\r', 'c'}},
		{BOARD_BACK, {ESCAPE, KEY_BACKSPACE, 0x7f, CONTROL('h')}},
	};

	for (size_t i = 0; key && i < COUNT_OF(bindings); i++)
		for (size_t j = 0; j < COUNT_OF(bindings[i].keys); j++)
			if (bindings[i].keys[j] == key)
				return bindings[i].meaning;
	return BOARD_NOTHING;
}

/* Returns whether there were any. */
static bool take_keys(struct console *console, struct board *board)
{
	bool any = false;

	for (int key; !console->has_quit && (key = getch()) != ERR; any = true) {
		console->has_quit = key == 'q' || key == CONTROL('\\');
		if (key == CONTROL('z')) {
			endwin();
			kill(0, SIGTSTP);
		}
		if (key == CONTROL('l'))
			clearok(curscr, TRUE);
		board_press(board, meaning_of(key));
	}
	return any;
}

static bool follow_size(const struct console *console)
{
	struct winsize size;

	if (ioctl(fileno(console->out), TIOCGWINSZ, &size) || !size.ws_row || !size.ws_col ||
	    !is_term_resized(size.ws_row, size.ws_col))
		return false;
	resize_term(size.ws_row, size.ws_col);
	clearok(curscr, TRUE);
	return true;
}

bool console_wait(struct console *console, struct board *board, int fd)
{
	struct pollfd waits[] = {{fd, POLLIN}, {fileno(console->in), POLLIN}};

	while (!console->has_quit && !waits[0].revents) {
		if (poll(waits, COUNT_OF(waits), CHECK_SIZE_EVERY_MS) < 0)
			break;
		bool has_changed = waits[1].revents && take_keys(console, board);

		console->has_quit |= waits[1].revents & (POLLHUP | POLLERR | POLLNVAL);
		if (follow_size(console) || has_changed)
			console_draw(console, board);
	}
	return !console->has_quit;
}

void console_close(struct console *console)
{
	if (!console)
		return;
	if (console->screen) {
		endwin();
		delscreen(console->screen);
	}
	custody_end(&console->custody);
	if (console->in)
		fclose(console->in);
	if (console->out)
		fclose(console->out);
	free(console);
}
