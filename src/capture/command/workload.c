#include "capture/command/workload.h"

#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/io.h"
#include "base/programs.h"

#define GRACE_STEPS 200
#define GRACE_STEP_US 10000

static int find_program(struct workload *workload, const char *name, struct error *err)
{
	CLEANUP(strings_free) struct strings found = {0};
	bool is_path = strchr(name, '/');

	if (is_path && check_program(name))
		return fail_errno(err, "cannot run %s", name);
	if (!(is_path ? strings_add(&found, name) : find_in_path(name, &found)))
		return fail_memory(err);
	if (found.count) {
		workload->path = take(found.items[0]);
		return 0;
	}
	fail(err, "cannot run %s: no such command in PATH", name);
	return check_program(name) ? -1 : error_hint(err, "Did you mean ./%s?", name);
}

static int find_user(struct workload_user *user, const char *name, struct error *err)
{
	const struct passwd *entry = getpwnam(name);
	int count = 0;

	if (!entry && *name && !name[strspn(name, "0123456789")])
		entry = getpwuid(strtoul(name, NULL, 10));
	if (!entry)
		return fail(err, "--user: there is no user '%s'", name);
	user->uid = entry->pw_uid;
	user->gid = entry->pw_gid;
	user->name = strdup(entry->pw_name);
	user->home = strdup(entry->pw_dir);
	if (!user->name || !user->home)
		return fail_memory(err);
	do {
		if (!array_reserve(&user->groups, (size_t)count + 1))
			return fail_memory(err);
		count = user->groups.capacity;
	} while (getgrouplist(user->name, user->gid, user->groups.items, &count) < 0);
	user->groups.count = count;
	return 0;
}

int workload_find(struct workload *workload, char **words, const char *user, struct error *err)
{
	workload->words = words;
	if (user && find_user(&workload->user, user, err))
		return -1;
	return find_program(workload, words[0], err);
}

static int become(const struct workload_user *user)
{
	return setgroups(user->groups.count, user->groups.items) || setgid(user->gid) ||
	       setuid(user->uid) || setenv("HOME", user->home, 1) ||
	       setenv("USER", user->name, 1) || setenv("LOGNAME", user->name, 1);
}

/* Sends an errno when it is ready, and another if the exec fails. */
static __attribute__((noreturn)) void run_child(const struct workload *workload, int line,
						int marker, bool output_to_stderr)
{
	const char *slash = strrchr(workload->path, '/');
	int code = 0;
	/* On the stack, as the kernel may not fault a marker's page in. */
	char mark[] = {'k', 't', 'r'}, go;

	/* No event should call this task ktr. */
	prctl(PR_SET_NAME, slash + 1);
	leave_place(workload->placement);
	if ((marker >= 0 && write_all(marker, mark, sizeof(mark))) ||
	    (output_to_stderr && dup2(STDERR_FILENO, STDOUT_FILENO) < 0) ||
	    (workload->user.name && become(&workload->user)))
		code = errno;
	if (!write_all(line, &code, sizeof(code)) && !code && read_all(line, &go, 1) == 1) {
		signals_reset();
		execvp(workload->path, workload->words);
		code = errno;
		send(line, &code, sizeof(code), MSG_NOSIGNAL);
	}
	_exit(127);
}

int workload_fork(struct workload *workload, int marker, bool output_to_stderr, struct error *err)
{
	int ends[2], code = ECHILD;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return fail_errno(err, "cannot start %s", workload->words[0]);
	pid_t pid = fork();

	if (!pid) {
		close(ends[0]);
		run_child(workload, ends[1], marker, output_to_stderr);
	}
	if (pid < 0)
		code = errno;
	close(ends[1]);
	workload->line = ends[0];
	workload->is_held = true;
	workload->pid = MAX(pid, 0);
	read_all(workload->line, &code, sizeof(code));
	errno = code;
	if (code && workload->user.name)
		return fail_errno(err, "cannot start %s as %s", workload->words[0],
				  workload->user.name);
	return code ? fail_errno(err, "cannot start %s", workload->words[0]) : 0;
}

int workload_release(struct workload *workload, struct error *err)
{
	int code = 0;

	if (send(workload->line, "", 1, MSG_NOSIGNAL) != 1)
		code = ECHILD;
	else
		read_all(workload->line, &code, sizeof(code));
	if (code) {
		errno = code;
		return fail_errno(err, "cannot run %s", workload->path);
	}
	close(workload->line);
	workload->is_held = false;
	return 0;
}

bool workload_has_ended(const struct workload *workload)
{
	siginfo_t info = {0};

	return waitid(P_PID, workload->pid, &info, WEXITED | WNOHANG | WNOWAIT) || info.si_pid;
}

int workload_wait(struct workload *workload)
{
	int status = 0;

	while (waitpid(workload->pid, &status, 0) < 0 && errno == EINTR)
		;
	workload->pid = 0;
	return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

static bool ends_within(const struct workload *workload, int steps)
{
	while (!workload_has_ended(workload) && steps--)
		usleep(GRACE_STEP_US);
	return steps >= 0;
}

int workload_end(struct workload *workload, struct stop_signal stop,
		 const struct warnings *warnings)
{
	/* Not the signal itself: a shell starts background jobs with SIGINT ignored. */
	if (!ends_within(workload, stop.from_terminal ? GRACE_STEPS : 0))
		kill(workload->pid, SIGTERM);
	if (!ends_within(workload, GRACE_STEPS)) {
		warn(warnings, "%s (pid %d) has not ended on SIGTERM, and is left running",
		     workload->words[0], workload->pid);
		workload->pid = 0;
		return 0;
	}
	int status = workload_wait(workload);

	return status == 128 + SIGTERM || status == 128 + stop.number ? 0 : status;
}

void workload_free(struct workload *workload)
{
	if (workload->is_held) {
		close(workload->line);
		if (workload->pid)
			workload_wait(workload);
	}
	free(workload->path);
	free(workload->user.name);
	free(workload->user.home);
	array_free(&workload->user.groups);
	*workload = (struct workload){0};
}
