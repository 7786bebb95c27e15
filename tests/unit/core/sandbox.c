#include "base/sandbox.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "../harness.h"
#include "base/io.h"
#include "base/units.h"
#include "config.h"

#define MEMORY (64 << 20)

static void try_forbidden(struct buffer *reply)
{
	buffer_printf(reply, "open %d", open("/proc/self/stat", O_RDONLY) >= 0);
	buffer_printf(reply, " socket %d", socket(AF_UNIX, SOCK_STREAM, 0) >= 0);
	buffer_printf(reply, " signal %d", !kill(getpid(), 0));
}

static void read_start(int fd, struct buffer *reply)
{
	char start[3];

	buffer_add(reply, start, MAX(pread_all(fd, start, sizeof(start), 1), 0));
}

static void serve(void *context, const struct sandbox_request *request, struct buffer *reply)
{
	CLEANUP(buffer_free) struct buffer real = {0};
	volatile int *calls = context;

	++*calls;
	if (bytes_equal(request->bytes, "count"))
		buffer_printf(reply, "%d", *calls);
	else if (bytes_equal(request->bytes, "forbidden"))
		try_forbidden(reply);
	else if (bytes_equal(request->bytes, "read"))
		read_start(request->fd, reply);
	else if (bytes_equal(request->bytes, "borrow"))
		read_start(sandbox_borrow(request->link, NULL, "/proc/self/exe", &real), reply);
	else if (bytes_equal(request->bytes, "crash"))
		__builtin_trap();
	else if (bytes_equal(request->bytes, "grow"))
		buffer_repeat(reply, 'x', 2 * MEMORY);
	else if (bytes_equal(request->bytes, "spin"))
		while (*calls)
			continue;
	else
		buffer_add(reply, request->bytes.data, request->bytes.size);
}

static struct sandbox make(int *calls)
{
	return (struct sandbox){{"ktr-test", serve, calls, .memory = MEMORY}};
}

#define CHECK_REPLY(sandbox, request, fd, expected)                                            \
	do {                                                                                   \
		CLEANUP(buffer_free) struct buffer reply = {0};                                \
		struct error err;                                                              \
		bool failed = sandbox_call(sandbox, bytes_of(request), fd, &reply, &err) != 0; \
                                                                                               \
		CHECK_TEXT(failed ? err.message : buffer_text(&reply), expected);              \
	} while (0)

static void keeps_state_and_takes_long_messages(void)
{
	int calls = 0;
	CLEANUP(sandbox_stop) struct sandbox sandbox = make(&calls);
	CLEANUP(buffer_free) struct buffer text = {0};

	for (int i = 0; i < 400000; i++)
		buffer_printf(&text, "%d,", i);
	CHECK_REPLY(&sandbox, "count", -1, "1");
	CHECK_REPLY(&sandbox, buffer_text(&text), -1, buffer_text(&text));
	CHECK_REPLY(&sandbox, "", -1, "");
	CHECK_REPLY(&sandbox, "count", -1, "4");
	CHECK_NUMBER(calls, 0);
}

static int lend_any(const char *root, const char *path)
{
	return open(path, O_RDONLY | O_CLOEXEC);
}

static void reads_only_what_it_is_given(void)
{
	int calls = 0;
	CLEANUP(sandbox_stop) struct sandbox sandbox = make(&calls);
	AUTO(close) int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);

	CHECK_REPLY(&sandbox, "read", fd, "ELF");
	CHECK_REPLY(&sandbox, "borrow", -1, "");
	sandbox.job.lend = lend_any;
	CHECK_REPLY(&sandbox, "borrow", -1, "ELF");
	if (HAVE_SECCOMP)
		CHECK_REPLY(&sandbox, "forbidden", -1, "open 0 socket 0 signal 0");
}

static void has_no_privileges(void)
{
	int calls = 0;
	CLEANUP(sandbox_stop) struct sandbox sandbox = make(&calls);
	CLEANUP(buffer_free) struct buffer status = {0};
	struct error err;

	REQUIRE(!sandbox_start(&sandbox, &err));
	REQUIRE(!read_file(TEXT("/proc/%d/status", sandbox.pid), &status));
	CHECK(!strstr(buffer_text(&status), "Uid:\t0"));
	CHECK(strstr(buffer_text(&status), "CapPrm:\t0000000000000000"));
	CHECK(strstr(buffer_text(&status), "NoNewPrivs:\t1"));
}

static void a_failure_costs_one_call(void)
{
	int calls = 0;
	CLEANUP(sandbox_stop) struct sandbox sandbox = make(&calls);
	CLEANUP(buffer_free) struct buffer ignored = {0};
	struct error why;

	CHECK(sandbox_call(&sandbox, bytes_of("crash"), -1, &ignored, &why));
	CHECK(starts_with(why.message, "the parser died: "));
	CHECK(sandbox_call(&sandbox, bytes_of("grow"), -1, &ignored, &why));
	CHECK_REPLY(&sandbox, "count", -1, "1");
	sandbox.job.patience_ns = 100 * NS_PER_MS;
	CHECK_REPLY(&sandbox, "spin", -1, "the parser did not finish in 0.1 s");
	REQUIRE(!sandbox_start(&sandbox, &why));
	kill(sandbox.pid, SIGSTOP);
	CHECK_REPLY(&sandbox, "count", -1, "the parser did not finish in 0.1 s");
}

static void a_death_between_calls_costs_nothing(void)
{
	int calls = 0;
	CLEANUP(sandbox_stop) struct sandbox sandbox = make(&calls);
	siginfo_t info;

	CHECK_REPLY(&sandbox, "count", -1, "1");
	kill(sandbox.pid, SIGKILL);
	waitid(P_PID, sandbox.pid, &info, WEXITED | WNOWAIT);
	CHECK_REPLY(&sandbox, "count", -1, "1");
}

const struct test_case cases[] = {
	CASE(keeps_state_and_takes_long_messages),
	CASE(reads_only_what_it_is_given),
	CASE(has_no_privileges),
	CASE(a_failure_costs_one_call),
	CASE(a_death_between_calls_costs_nothing),
	{0},
};
