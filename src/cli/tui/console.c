#include "cli/tui/console.h"

#include <curses.h>
#include <fcntl.h>
#include <langinfo.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <wchar.h>

#include "base/util.h"
#include "cli/tui/custody.h"
#include "session/terminal.h"

#define ESCAPE_DELAY_MS 50
#define CHECK_SIZE_EVERY_MS 100
#define ALERT_PAIR 1

struct console {
	struct custody custody;
	FILE *in, *out;
	SCREEN *screen;
	bool may_have_keys; /* ncurses may have read more than it has handed out */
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
	AUTO(close) int copy = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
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

/* Ctrl-Z and Ctrl-\ become keys. */
static void set_modes(const struct console *console, bool has_colour,
		      enum console_interrupt interrupt)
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
	if (interrupt == INTERRUPT_IS_KEY)
		modes.c_cc[VINTR] = _POSIX_VDISABLE;
	tcsetattr(fileno(console->out), TCSANOW, &modes);
	def_prog_mode();
}

int console_open(struct console **result, enum console_interrupt interrupt, struct error *err)
{
	struct console *console = *result = calloc(1, sizeof(*console));
	bool has_colour = wants_colour(STDOUT_FILENO);

	if (!console)
		return fail_memory(err);
	AUTO(close) int other = isatty(STDIN_FILENO) ? -1 : open("/dev/tty", O_RDONLY | O_CLOEXEC);

	console->in = open_copy(other < 0 ? STDIN_FILENO : other, "r");
	console->out = open_copy(STDOUT_FILENO, "w");
	if (!console->in || !console->out || !isatty(fileno(console->in)))
		return fail_errno(err, "cannot use the terminal");
	choose_locale();
	console->screen = start_curses(console->out, console->in);
	if (!console->screen) {
		console_close(take(*result));
		return 0;
	}
	if (custody_begin(&console->custody, err) || start_guard(console, err))
		return -1;
	set_modes(console, has_colour, interrupt);
	return 0;
}

int console_fd(const struct console *console)
{
	return fileno(console->out);
}

/* ncurses would carry the rest of a long line over to the next. */
static void add_clipped(struct bytes text)
{
	for (int room = COLS; text.size;) {
		wchar_t character;
		size_t length = mbrtowc(&character, text.data, text.size, &(mbstate_t){0});
		bool is_valid = length && length <= text.size;
		int width = is_valid ? wcwidth(character) : -1;

		room -= width < 0 ? 1 : width;
		if (room < 0)
			return;
		if (width < 0)
			addch(*text.data == '\t' ? ' ' : '?');
		else
			addnstr(text.data, (int)length);
		length = is_valid ? length : 1;
		text = (struct bytes){text.data + length, text.size - length};
	}
}

static void draw_line(unsigned y, enum line_style style, struct bytes text)
{
	const attr_t looks[] = {
		[LINE_PLAIN] = A_NORMAL,
		[LINE_BOLD] = A_BOLD,
		[LINE_DIM] = A_DIM,
		[LINE_BAR] = A_REVERSE,
		[LINE_ALERT] = A_BOLD | COLOR_PAIR(ALERT_PAIR),
	};

	if (y >= (unsigned)LINES)
		return;
	attrset(looks[style]);
	mvhline((int)y, 0, ' ' | looks[style], COLS);
	add_clipped(text);
	attrset(A_NORMAL);
}

struct canvas console_clear(struct console *console)
{
	erase();
	return (struct canvas){COLS, LINES, draw_line};
}

void console_show(struct console *console, const struct canvas *canvas)
{
	if (canvas->caret)
		move(LINES - 1, (int)MIN(canvas->caret, (unsigned)COLS - 1));
	curs_set(canvas->caret > 0);
	refresh();
}

static int meaning_of(int key)
{
	static const int meanings[][2] = {
		{KEY_UP, PRESS_UP},
		{KEY_DOWN, PRESS_DOWN},
		{KEY_LEFT, PRESS_LEFT},
		{KEY_RIGHT, PRESS_RIGHT},
		{KEY_PPAGE, PRESS_PAGE_UP},
		{KEY_NPAGE, PRESS_PAGE_DOWN},
		{KEY_HOME, PRESS_HOME},
		{KEY_END, PRESS_END},
		{KEY_DC, PRESS_DELETE},
		{KEY_BTAB, PRESS_BACK_TAB},
		{KEY_ENTER, PRESS_ENTER},
		{'\r', PRESS_ENTER},
		{KEY_BACKSPACE, PRESS_ERASE},
		{CONTROL('h'), PRESS_ERASE},
		{CONTROL('\\'), CONSOLE_GONE},
	};

	for (size_t i = 0; i < COUNT_OF(meanings); i++)
		if (meanings[i][0] == key)
			return meanings[i][1];
	return key <= UINT8_MAX ? key : CONSOLE_CHANGED;
}

/* ERR if there is none. */
static int take_key(struct console *console)
{
	int key = getch();

	console->may_have_keys = key != ERR;
	if (key == CONTROL('z')) {
		endwin();
		kill(0, SIGTSTP);
	} else if (key == CONTROL('l')) {
		clearok(curscr, TRUE);
	} else {
		return key == ERR ? ERR : meaning_of(key);
	}
	return CONSOLE_CHANGED;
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

int console_wait(struct console *console, int fd)
{
	struct pollfd waits[] = {{fd, POLLIN}, {fileno(console->in), POLLIN}};

	for (;;) {
		bool is_hasty = console->may_have_keys || fd == CONSOLE_NO_WAIT;

		if (poll(waits, COUNT_OF(waits), is_hasty ? 0 : CHECK_SIZE_EVERY_MS) < 0)
			return errno == EINTR ? CONSOLE_CHANGED : CONSOLE_GONE;
		if (waits[1].revents & (POLLHUP | POLLERR | POLLNVAL))
			return CONSOLE_GONE;
		if (follow_size(console))
			return CONSOLE_CHANGED;
		int key = waits[1].revents || console->may_have_keys ? take_key(console) : ERR;

		if (key != ERR)
			return key;
		if (waits[0].revents || fd == CONSOLE_NO_WAIT)
			return CONSOLE_READY;
	}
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
