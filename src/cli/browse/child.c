#include "cli/browse/child.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/io.h"
#include "base/units.h"
#include "session/terminal.h"

#define READ_SIZE (256 << 10)

static __attribute__((noreturn)) void run_child(const struct words *words, struct relay *relay,
						int messages, pid_t browser)
{
	size_t count = words->list.count;
	char **argv = calloc(count + 1, sizeof(*argv));
	struct error err;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (!argv || getppid() != browser || dup2(messages, STDOUT_FILENO) < 0 ||
	    dup2(messages, STDERR_FILENO) < 0)
		_exit(EXIT_FAILED);
	memcpy(argv, words->list.items, count * sizeof(*argv));
	int status = run_command_line((int)count, argv, relay);

	if (outlet_finish(&relay->outlet, &err)) {
		say("%s", err.message);
		status = EXIT_FAILED;
	}
	_exit(status);
}

int child_start(struct child *child, const struct words *words, struct relay relay,
		struct error *err)
{
	AUTO(close) int messages = open_scratch_file();
	pid_t browser = getpid();
	int ends[2];

	if (words->failed)
		return fail_memory(err);
	if (messages < 0 || pipe2(ends, O_CLOEXEC))
		return fail_errno(err, "cannot start the analysis");
	AUTO(close) int ours = ends[0];
	AUTO(close) int theirs = relay.outlet.fd = ends[1];
	pid_t pid = fork();

	if (pid < 0)
		return fail_errno(err, "cannot start the analysis");
	if (!pid) {
		close_at(&ours);
		run_child(words, &relay, messages, browser);
	}
	close_at(&theirs);
	*child = (struct child){pid, take_fd(&ours), take_fd(&messages)};
	return 0;
}

ssize_t child_read(struct child *child, uint64_t deadline)
{
	struct buffer *inbox = &child->inbox;
	uint64_t now = monotonic_ns();

	if (now >= deadline || poll(&(struct pollfd){child->frames, POLLIN}, 1,
				    (int)((deadline - now) / NS_PER_MS)) <= 0)
		return 0;
	if (child->taken)
		memmove(inbox->data, inbox->data + child->taken, inbox->size -= child->taken);
	child->taken = 0;
	char *room = buffer_reserve(inbox, READ_SIZE);
	ssize_t got = room ? read(child->frames, room, READ_SIZE) : -1;

	inbox->size += MAX(got, 0);
	return got > 0 ? got : -1;
}

bool child_next_frame(struct child *child, enum frame_type *type, struct bytes *content)
{
	size_t left = child->inbox.size - child->taken;

	if (left < FRAME_HEADER_SIZE)
		return false;
	const char *frame = child->inbox.data + child->taken;
	uint64_t size = load_uint(frame + 1, sizeof(size), false);

	if (size > left - FRAME_HEADER_SIZE)
		return false;
	*type = (uint8_t)*frame;
	*content = (struct bytes){frame + FRAME_HEADER_SIZE, size};
	child->taken += FRAME_HEADER_SIZE + size;
	return true;
}

static int reap(struct child *child)
{
	int status = 0;

	/* Should it still be writing, it ends on the closed pipe. */
	close_at(&child->frames);
	waitpid(child->pid, &status, 0);
	child->pid = 0;
	buffer_free(&child->inbox);
	return status;
}

/* say() gave each line a margin. */
static void read_messages(int fd, struct buffer *out)
{
	CLEANUP(buffer_free) struct buffer said = {0};
	off_t size = lseek(fd, 0, SEEK_END);
	char *room = size > 0 ? buffer_extend(&said, size) : NULL;

	if (!room || pread_all(fd, room, size, 0) != size)
		return;
	for (struct bytes rest = bytes_of(buffer_text(&said)), line;
	     bytes_next_line(&rest, &line);) {
		size_t margin = starts_with(line.data, "ktr: ") || starts_with(line.data, "     ")
					? strlen("ktr: ")
					: 0;

		buffer_add(out, line.data + margin, line.size - margin);
		buffer_add_char(out, '\n');
	}
}

int child_finish(struct child *child, struct buffer *messages)
{
	bool lacks_memory = child->inbox.failed;
	int status = reap(child);

	read_messages(child->messages, messages);
	close_at(&child->messages);
	if (WIFSIGNALED(status))
		buffer_printf(messages, "The analysis died: %s.\n", strsignal(WTERMSIG(status)));
	if (lacks_memory)
		buffer_add_text(messages, "There is no memory for the results.\n");
	return WIFSIGNALED(status) || lacks_memory ? EXIT_FAILED : WEXITSTATUS(status);
}

void child_kill(struct child *child)
{
	if (!child->pid)
		return;
	kill(child->pid, SIGKILL);
	reap(child);
	close_at(&child->messages);
}
