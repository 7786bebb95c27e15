#include "symbols/user/objdump.h"

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/confine.h"
#include "base/io.h"

#define MOST_CPU_SECONDS 60
#define CANNOT_RUN 127

/* objdump opens the file again, as another user. */
static int open_for_anyone(int fd)
{
	struct stat status;
	off_t copied = 0;

	if (!fstat(fd, &status) && (status.st_mode & (S_IRGRP | S_IROTH)) == (S_IRGRP | S_IROTH))
		return fcntl(fd, F_DUPFD_CLOEXEC, 0);
	AUTO(close) int copy = memfd_create("binary", MFD_CLOEXEC);
	ssize_t sent;

	while ((sent = sendfile(copy, fd, &copied, 1 << 30)) > 0)
		continue;
	return sent ? -1 : take_fd(&copy);
}

/*
 * It reads the file that was checked, whatever its name now leads to. Its environment has no
 * language to translate into, and no debuginfod server to ask.
 */
static __attribute__((noreturn)) void become(char *const *words, int input, int output)
{
	char *const environment[] = {"LC_ALL=C", NULL};
	struct confinement confinement = {usual_memory_limit(), .runs_program = true};
	struct error err;

	dup2(input, STDIN_FILENO);
	dup2(output, STDOUT_FILENO);
	dup2(output, STDERR_FILENO);
	closefrom(STDERR_FILENO + 1);
	setrlimit(RLIMIT_CPU, &(struct rlimit){MOST_CPU_SECONDS, MOST_CPU_SECONDS});
	if (!confine_self(&confinement, &err)) {
		execvpe(words[0], words, environment);
		(void)fail(&err, "%s", strerror(errno));
	}
	write_all(STDERR_FILENO, err.message, strlen(err.message));
	_exit(CANNOT_RUN);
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
	AUTO(close) int input = open_for_anyone(fd);
	int ends[2], status;

	snprintf(from, sizeof(from), "--start-address=0x%" PRIx64, start);
	snprintf(to, sizeof(to), "--stop-address=0x%" PRIx64, end);
	if (input < 0 || pipe2(ends, O_CLOEXEC))
		return fail_errno(err, "cannot run %s", program);
	pid_t pid = fork();

	if (!pid)
		become(words, input, ends[1]);
	close(ends[1]);
	int unread = read_to_end(ends[0], listing);

	if (pid < 0 || waitpid(pid, &status, 0) < 0 || unread)
		return fail_errno(err, "cannot run %s", program);
	if (!status)
		return 0;
	struct bytes said = WIFEXITED(status) ? last_line(buffer_bytes(listing))
					      : bytes_of(strsignal(WTERMSIG(status)));

	if (WIFEXITED(status) && WEXITSTATUS(status) == CANNOT_RUN)
		return fail(
			err,
			"cannot run %s: %.*s\n"
			"Install binutils, or name in $OBJDUMP an objdump that any user may run.",
			program, (int)MIN(said.size, 200), said.data);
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
