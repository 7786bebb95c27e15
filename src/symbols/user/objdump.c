#include "symbols/user/objdump.h"

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <spawn.h>
#include <sys/wait.h>

#include "base/io.h"

/*
 * It reads the file that was checked, whatever its name now leads to. Its environment has no
 * language to translate into, and no debuginfod server to ask.
 */
static int spawn(char *const *words, int input, int output, pid_t *pid)
{
	char *const environment[] = {"LC_ALL=C", NULL};
	posix_spawn_file_actions_t actions;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
	posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
	int code = posix_spawnp(pid, words[0], &actions, NULL, words, environment);

	posix_spawn_file_actions_destroy(&actions);
	return code;
}

static int read_to_end(int fd, struct buffer *out)
{
	char chunk[16384];
	ssize_t size;

	while ((size = read_all(fd, chunk, sizeof(chunk))) > 0)
		buffer_add(out, chunk, size);
	close(fd);
	return size < 0 || out->failed ? -1 : 0;
}

static struct bytes last_line(struct bytes text)
{
	struct bytes last = bytes_of("it said nothing");

	for (struct bytes line; bytes_next_line(&text, &line);)
		last = line.size ? line : last;
	return last;
}

int objdump_run(int fd, uint64_t start, uint64_t end, struct buffer *listing, struct error *err)
{
	char *program = getenv("OBJDUMP") ?: "objdump", from[48], to[48];
	char *const words[] = {program,           "-dzC", "--no-show-raw-insn", from, to,
			       "/proc/self/fd/0", NULL};
	int ends[2], status;
	pid_t pid;

	snprintf(from, sizeof(from), "--start-address=0x%" PRIx64, start);
	snprintf(to, sizeof(to), "--stop-address=0x%" PRIx64, end);
	if (pipe2(ends, O_CLOEXEC))
		return fail_errno(err, "cannot run %s", program);
	int code = spawn(words, fd, ends[1], &pid);

	close(ends[1]);
	int unread = read_to_end(ends[0], listing);

	if (code) {
		errno = code;
		return fail_errno(
			err, "cannot run %s\nInstall binutils, or name an objdump in $OBJDUMP.",
			program);
	}
	if (waitpid(pid, &status, 0) < 0 || unread)
		return fail_errno(err, "cannot read from %s", program);
	if (!status)
		return 0;
	struct bytes said = last_line(buffer_bytes(listing));

	return fail(
		err,
		"%s failed: %.*s\n"
		"For another architecture, name its objdump: OBJDUMP=aarch64-linux-gnu-objdump.",
		program, (int)MIN(said.size, 200), said.data);
}

/* "  11a9:\tpush   %rbp". LLVM's has spaces before the tab. */
static bool parse_instruction(struct bytes line, uint64_t *address, struct bytes *text)
{
	const char *at = line.data, *end = line.data + line.size;

	while (at < end && *at == ' ')
		at++;
	const char *digits = at;

	while (at < end && isxdigit((unsigned char)*at))
		at++;
	if (at == digits || at == end || *at++ != ':')
		return false;
	while (at < end && isblank((unsigned char)*at))
		at++;
	*address = strtoull(digits, NULL, 16);
	*text = (struct bytes){at, end - at};
	return true;
}

bool objdump_next(struct bytes *listing, uint64_t *address, struct bytes *text)
{
	for (struct bytes line; bytes_next_line(listing, &line);)
		if (parse_instruction(line, address, text))
			return true;
	return false;
}
