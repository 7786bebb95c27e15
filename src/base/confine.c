#include "base/confine.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/io.h"
#include "base/trust.h"
#include "config.h"

#define NOBODY 65534
#define MOST_MEMORY (4ULL << 30)

uint64_t usual_memory_limit(void)
{
	return MIN((uint64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 2, MOST_MEMORY);
}

static int lower_limit(int resource, uint64_t most)
{
	struct rlimit limit;

	if (getrlimit(resource, &limit))
		return -1;
	limit.rlim_cur = limit.rlim_max = MIN(limit.rlim_cur, most);
	return setrlimit(resource, &limit);
}

static int limit_memory(uint64_t more)
{
	CLEANUP(buffer_free) struct buffer sizes = {0};
	AUTO(close) int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);

	/* If the machine runs out first, this is the process to lose. */
	write_all(score, "1000", 4);
	if (read_file("/proc/self/statm", &sizes))
		return -1;
	uint64_t present = strtoull(buffer_text(&sizes), NULL, 10) * sysconf(_SC_PAGESIZE);

	return lower_limit(RLIMIT_AS, present + more) || lower_limit(RLIMIT_CORE, 0) ? -1 : 0;
}

/* A user namespace may have no other user, and a root without CAP_SETUID cannot become one. */
static int leave_root(void)
{
	uid_t user = NOBODY;
	gid_t group = NOBODY;

	if (geteuid())
		return 0;
	if (!find_sudo_caller(&user, &group) || !user)
		user = group = NOBODY;
	if (!setgroups(0, NULL) && !setresgid(group, group, group) && !setresuid(user, user, user))
		return 0;
	return errno == EINVAL || errno == EPERM ? 0 : -1;
}

static int drop_privileges(void)
{
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};

	if (leave_root() || syscall(SYS_capset, &header, none) ||
	    prctl(PR_SET_DUMPABLE, 0, 0, 0, 0))
		return -1;
	return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
}

#if HAVE_SECCOMP
#include <seccomp.h>

/* A call is allowed if its argument, masked, has the value. Without a mask, it always is. */
struct allowance {
	int call;
	unsigned argument;
	uint32_t mask, value;
};

/* clang-format off */
static const struct allowance for_computing[] = {
	{SCMP_SYS(read)}, {SCMP_SYS(pread64)}, {SCMP_SYS(lseek)}, {SCMP_SYS(_llseek)},
	{SCMP_SYS(close)}, {SCMP_SYS(recvmsg)}, {SCMP_SYS(sendmsg)},
	{SCMP_SYS(fstat)}, {SCMP_SYS(fstat64)},
	{SCMP_SYS(newfstatat), 3, AT_EMPTY_PATH, AT_EMPTY_PATH},
	{SCMP_SYS(fstatat64), 3, AT_EMPTY_PATH, AT_EMPTY_PATH},
	{SCMP_SYS(statx), 2, AT_EMPTY_PATH, AT_EMPTY_PATH},
	{SCMP_SYS(fcntl), 1, UINT32_MAX, F_GETFL}, {SCMP_SYS(fcntl64), 1, UINT32_MAX, F_GETFL},
	{SCMP_SYS(brk)}, {SCMP_SYS(munmap)}, {SCMP_SYS(mremap)},
	{SCMP_SYS(madvise), 2, UINT32_MAX, MADV_DONTNEED},
	{SCMP_SYS(mmap), 2, PROT_EXEC, 0}, {SCMP_SYS(mmap2), 2, PROT_EXEC, 0},
	{SCMP_SYS(mprotect), 2, PROT_EXEC, 0},
	{SCMP_SYS(sysinfo)}, /* qsort asks */
	{SCMP_SYS(clock_gettime)}, {SCMP_SYS(clock_gettime64)},
	{SCMP_SYS(restart_syscall)}, {SCMP_SYS(exit)}, {SCMP_SYS(exit_group)},
};

static const struct allowance for_opening[] = {
	{SCMP_SYS(open), 1, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY},
	{SCMP_SYS(openat), 2, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY},
	{SCMP_SYS(readlink)}, {SCMP_SYS(readlinkat)}, {SCMP_SYS(getcwd)},
	{SCMP_SYS(stat)}, {SCMP_SYS(stat64)}, {SCMP_SYS(lstat)}, {SCMP_SYS(lstat64)},
	{SCMP_SYS(newfstatat)}, {SCMP_SYS(fstatat64)}, {SCMP_SYS(statx)},
	{SCMP_SYS(fstatfs)}, {SCMP_SYS(fstatfs64)},
	{SCMP_SYS(access)}, {SCMP_SYS(faccessat)}, {SCMP_SYS(faccessat2)},
};

static const struct allowance for_a_program[] = {
	{SCMP_SYS(execve)}, {SCMP_SYS(write)}, {SCMP_SYS(writev)},
	{SCMP_SYS(mmap)}, {SCMP_SYS(mmap2)}, {SCMP_SYS(mprotect)}, {SCMP_SYS(futex)},
	{SCMP_SYS(arch_prctl)}, {SCMP_SYS(set_thread_area)}, {SCMP_SYS(set_tls)},
	{SCMP_SYS(set_tid_address)}, {SCMP_SYS(uname)}, {SCMP_SYS(getrandom)},
	{SCMP_SYS(rt_sigaction)}, {SCMP_SYS(rt_sigprocmask)},
	{SCMP_SYS(fcntl), 1, UINT32_MAX, F_GETFD}, {SCMP_SYS(fcntl), 1, UINT32_MAX, F_SETFD},
	{SCMP_SYS(fcntl), 1, UINT32_MAX, F_DUPFD},
};
/* clang-format on */

static int allow(scmp_filter_ctx filter, const struct allowance *list, size_t count)
{
	int code = 0;

	for (const struct allowance *at = list; !code && at < list + count; at++) {
		struct scmp_arg_cmp test = {at->argument, SCMP_CMP_MASKED_EQ, at->mask, at->value};

		code = seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, at->call, !!at->mask, &test);
	}
	return code;
}

/* Other calls fail, and do not kill: libraries try some that they can do without. */
static int filter_calls(const struct confinement *confinement)
{
	if (prctl(PR_GET_SECCOMP, 0, 0, 0, 0) < 0)
		return 0; /* the kernel has no seccomp */
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
	int code = filter ? allow(filter, for_computing, COUNT_OF(for_computing)) : -ENOMEM;

	if (!code && (confinement->opens_files || confinement->runs_program))
		code = allow(filter, for_opening, COUNT_OF(for_opening));
	if (!code && confinement->runs_program)
		code = allow(filter, for_a_program, COUNT_OF(for_a_program));
	if (!code)
		code = seccomp_load(filter);
	seccomp_release(filter);
	errno = -code;
	return code;
}
#else
static int filter_calls(const struct confinement *confinement)
{
	return 0;
}
#endif

int confine_self(const struct confinement *confinement, struct error *err)
{
	if (limit_memory(confinement->memory))
		return fail_errno(err, "cannot limit the parser's memory");
	if (drop_privileges())
		return fail_errno(err, "cannot take away the parser's privileges");
	/* A change of user would have cleared this. If the parent is gone, the first write fails.
	 */
	if (prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0))
		return fail_errno(err, "cannot tie the parser to its parent");
	return filter_calls(confinement)
		       ? fail_errno(err, "cannot filter the parser's system calls")
		       : 0;
}
