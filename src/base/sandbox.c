#include "base/sandbox.h"

#include <limits.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>

#include "base/confine.h"
#include "base/cursor.h"
#include "base/io.h"
#include "base/units.h"

#define LINK_FD 3
#define SLICE_MS 50
#define DYING_MS 1000
#define USUAL_PATIENCE_NS (60 * NS_PER_S)
#define CHUNK_SIZE (1U << 20)

enum message_kind {
	MESSAGE_REQUEST,
	MESSAGE_REPLY,
	MESSAGE_BORROW,
	MESSAGE_LOAN,
	MESSAGE_FAILURE, /* the child's last words */
};

struct header {
	uint32_t kind, size;
};

/* Either end of the socket. The parent's has a `child`, whose time it counts. */
struct sandbox_link {
	int socket;
	pid_t child;
	uint64_t largest; /* message */
	uint64_t patience_ns, spent_ns;
	uint64_t counted_at, cpu_ns;
};

union passed_fd {
	struct cmsghdr header;
	char room[CMSG_SPACE(sizeof(int))];
};

static bool is_runnable(pid_t process)
{
	CLEANUP(buffer_free) struct buffer status = {0};

	read_file(TEXT("/proc/%d/stat", process), &status);

	const char *after_name = strrchr(buffer_text(&status), ')');

	return after_name && starts_with(after_name, ") R");
}

/* A busy machine is not the child's fault, and neither is a time in which ktr, or a virtual
 * machine, was stopped. */
static bool has_patience(struct sandbox_link *link)
{
	uint64_t now = monotonic_ns();

	if (now - link->counted_at < SLICE_MS * NS_PER_MS)
		return true;
	uint64_t cpu_ns = process_cpu_ns(link->child), ran = cpu_ns - MIN(link->cpu_ns, cpu_ns);

	ran = MIN(ran, 2 * SLICE_MS * NS_PER_MS);
	link->spent_ns += is_runnable(link->child) ? ran : MAX(ran, SLICE_MS * NS_PER_MS);
	link->counted_at = now;
	link->cpu_ns = cpu_ns;
	return link->spent_ns < link->patience_ns;
}

static bool await(struct sandbox_link *link, short events)
{
	struct pollfd ready = {link->socket, events};

	while (link->child && has_patience(link))
		if (poll(&ready, 1, SLICE_MS) > 0)
			return true;
	return !link->child;
}

static int call_flags(const struct sandbox_link *link)
{
	return MSG_NOSIGNAL | (link->child ? MSG_DONTWAIT : 0);
}

static void attach_fd(struct msghdr *message, union passed_fd *control, int fd)
{
	control->header = (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof(fd)),
					   .cmsg_level = SOL_SOCKET,
					   .cmsg_type = SCM_RIGHTS};
	memcpy(CMSG_DATA(&control->header), &fd, sizeof(fd));
	message->msg_control = control;
	message->msg_controllen = sizeof(*control);
}

static bool send_message(struct sandbox_link *link, enum message_kind kind, struct bytes bytes,
			 int fd)
{
	struct header header = {kind, bytes.size};
	struct iovec parts[] = {{&header, sizeof(header)}, {(void *)bytes.data, bytes.size}};
	struct msghdr message = {.msg_iov = parts, .msg_iovlen = COUNT_OF(parts)};
	union passed_fd control = {0};

	if (fd >= 0)
		attach_fd(&message, &control, fd);
	while (parts[0].iov_len || parts[1].iov_len) {
		ssize_t sent = sendmsg(link->socket, &message, call_flags(link));

		if (sent < 0 && ((errno != EAGAIN && errno != EINTR) || !await(link, POLLOUT)))
			return false;
		for (struct iovec *part = parts; sent > 0; part++) {
			size_t done = MIN((size_t)sent, part->iov_len);

			*part = (struct iovec){(char *)part->iov_base + done, part->iov_len - done};
			sent -= (ssize_t)done;
			message.msg_controllen = 0;
		}
	}
	return true;
}

/* Without `fd`, the kernel closes any descriptor that comes along. */
static bool receive_bytes(struct sandbox_link *link, void *data, size_t size, int *fd)
{
	for (size_t done = 0; done < size;) {
		struct iovec part = {(char *)data + done, size - done};
		struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};
		union passed_fd control;

		if (fd)
			attach_fd(&message, &control, -1);
		if (!await(link, POLLIN))
			return false;
		ssize_t got = recvmsg(link->socket, &message, call_flags(link));

		if (!got || (got < 0 && errno != EAGAIN && errno != EINTR))
			return false;
		if (fd && got > 0 && CMSG_FIRSTHDR(&message))
			memcpy(fd, CMSG_DATA(&control.header), sizeof(*fd));
		done += MAX(got, 0);
	}
	return true;
}

/* Returns its kind, or -1. */
static int receive_message(struct sandbox_link *link, struct buffer *bytes, int *fd)
{
	struct header header;

	bytes->size = 0;
	if (!receive_bytes(link, &header, sizeof(header), fd) || header.size > link->largest ||
	    header.kind > MESSAGE_FAILURE)
		return -1;
	while (bytes->size < header.size) {
		size_t size = MIN(header.size - bytes->size, CHUNK_SIZE);
		char *room = buffer_extend(bytes, size);

		if (!room || !receive_bytes(link, room, size, NULL))
			return -1;
	}
	return (int)header.kind;
}

int sandbox_borrow(struct sandbox_link *link, const char *root, const char *path,
		   struct buffer *real_path)
{
	CLEANUP(buffer_free) struct buffer names = {0};
	int fd = -1;

	buffer_printf(&names, "%s%c%s%c", root ? root : "", 0, path, 0);
	if (send_message(link, MESSAGE_BORROW, buffer_bytes(&names), -1))
		receive_message(link, real_path, &fd);
	return fd;
}

static bool lend(const struct sandbox_job *job, struct sandbox_link *link, struct bytes names)
{
	struct cursor in = cursor_over(names, false);
	const char *root = cursor_string(&in), *path = cursor_string(&in);
	AUTO(close) int fd = job->lend && !in.failed ? job->lend(root, path) : -1;
	char real[PATH_MAX];
	ssize_t size = fd < 0 ? 0 : readlink(TEXT("/proc/self/fd/%d", fd), real, sizeof(real));

	return send_message(link, MESSAGE_LOAN, (struct bytes){real, MAX(size, 0)}, fd);
}

static uint64_t memory_of(const struct sandbox_job *job)
{
	return job->memory ? job->memory : usual_memory_limit();
}

static int serve_requests(const struct sandbox_job *job, struct sandbox_link *link,
			  struct error *err)
{
	for (;;) {
		CLEANUP(buffer_free) struct buffer bytes = {0}, reply = {0};
		struct sandbox_request request = {.fd = -1, .link = link};

		if (receive_message(link, &bytes, &request.fd) != MESSAGE_REQUEST)
			return fail(err, "the parser cannot take its request");
		request.bytes = buffer_bytes(&bytes);
		job->serve(job->context, &request, &reply);
		if (reply.failed || !send_message(link, MESSAGE_REPLY, buffer_bytes(&reply), -1))
			return fail(err, "the parser ran out of memory");
	}
}

static __attribute__((noreturn)) void be_child(const struct sandbox_job *job, int socket)
{
	struct confinement confinement = {memory_of(job), job->opens_files};
	struct sandbox_link link = {.socket = dup2(socket, LINK_FD), .largest = UINT32_MAX};
	struct error err;
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	prctl(PR_SET_NAME, job->name);
	/* A parser that spins must not do so at a real-time priority. */
	sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){0});
	for (int fd = 0; fd < LINK_FD; fd++)
		close(fd);
	closefrom(LINK_FD + 1);
	if (job->prepare)
		job->prepare(job->context);
	if (!confine_self(&confinement, &err) &&
	    send_message(&link, MESSAGE_REPLY, bytes_of(""), -1))
		serve_requests(job, &link, &err);
	send_message(&link, MESSAGE_FAILURE, bytes_of(err.message), -1);
	_exit(1);
}

/* Returns its wait status. One that a file system holds in the kernel is not waited for. */
static int end_child(struct sandbox *sandbox)
{
	struct pollfd closed = {sandbox->socket};
	int status = 0;

	if (sandbox->job.watch)
		sandbox->job.watch(sandbox->job.watcher, 0);
	kill(sandbox->pid, SIGKILL);
	bool has_ended = TEMP_FAILURE_RETRY(poll(&closed, 1, DYING_MS)) > 0;

	TEMP_FAILURE_RETRY(waitpid(sandbox->pid, &status, has_ended ? 0 : WNOHANG));
	close(sandbox->socket);
	sandbox->pid = 0;
	return status;
}

void sandbox_stop(struct sandbox *sandbox)
{
	if (sandbox->pid)
		end_child(sandbox);
}

static struct sandbox_link begin_call(const struct sandbox *sandbox, uint64_t patience_ns)
{
	return (struct sandbox_link){
		.socket = sandbox->socket,
		.child = sandbox->pid,
		.largest = sandbox->job.memory / 8,
		.patience_ns = patience_ns ? patience_ns : USUAL_PATIENCE_NS,
		.counted_at = monotonic_ns(),
		.cpu_ns = process_cpu_ns(sandbox->pid),
	};
}

static int explain_end(struct sandbox *sandbox, const struct sandbox_link *link, struct error *err)
{
	int status = end_child(sandbox);

	if (link->spent_ns >= link->patience_ns) {
		(void)fail(err, "the parser did not finish in %g s",
			   (double)link->patience_ns / NS_PER_S);
		err->code = ETIMEDOUT;
		return -1;
	}
	if (WIFSIGNALED(status))
		return fail(err, "the parser died: %s", strsignal(WTERMSIG(status)));
	return fail(err, "the parser gave up");
}

static int await_reply(struct sandbox *sandbox, struct sandbox_link *link, struct buffer *reply,
		       struct error *err)
{
	int kind;

	do
		kind = receive_message(link, reply, NULL);
	while (kind == MESSAGE_BORROW && lend(&sandbox->job, link, buffer_bytes(reply)));
	if (kind == MESSAGE_REPLY)
		return 0;
	if (kind != MESSAGE_FAILURE)
		return explain_end(sandbox, link, err);
	end_child(sandbox);
	for (size_t i = 0; i < reply->size; i++)
		if (reply->data[i] < ' ' || reply->data[i] > '~')
			reply->data[i] = '?';
	return fail(err, "%.200s", buffer_text(reply));
}

int sandbox_start(struct sandbox *sandbox, struct error *err)
{
	CLEANUP(buffer_free) struct buffer greeting = {0};
	int ends[2];

	/* Between calls, a child has nothing to say. So this one has ended, or misbehaves. */
	if (sandbox->pid && poll(&(struct pollfd){sandbox->socket, POLLIN}, 1, 0) > 0)
		end_child(sandbox);
	if (sandbox->pid)
		return 0;
	sandbox->job.memory = memory_of(&sandbox->job);
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return fail_errno(err, "cannot start the parser");
	AUTO(close) int ours = ends[0], theirs = ends[1];
	pid_t child = fork();

	if (!child)
		be_child(&sandbox->job, theirs);
	if (child < 0)
		return fail_errno(err, "cannot start the parser");
	close(take_fd(&theirs));
	sandbox->pid = child;
	sandbox->socket = take_fd(&ours);

	struct sandbox_link link = begin_call(sandbox, USUAL_PATIENCE_NS);

	if (await_reply(sandbox, &link, &greeting, err))
		return -1;
	if (sandbox->job.watch)
		sandbox->job.watch(sandbox->job.watcher, child);
	return 0;
}

int sandbox_call(struct sandbox *sandbox, struct bytes request, int fd, struct buffer *reply,
		 struct error *err)
{
	if (sandbox_start(sandbox, err))
		return -1;
	struct sandbox_link link = begin_call(sandbox, sandbox->job.patience_ns);

	if (!send_message(&link, MESSAGE_REQUEST, request, fd))
		return explain_end(sandbox, &link, err);
	return await_reply(sandbox, &link, reply, err);
}
