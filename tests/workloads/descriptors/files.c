/* Uses files in the working directory in every way, each with a number of bytes of its own. */
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "must.h"

enum {
	INHERITED = 3,
	KEPT = 50,
	CLOSED,
	KEPT_BY_IOCTL,
};

static char data[4096];

static int create(const char *path)
{
	return must(open(path, O_RDWR | O_CREAT, 0600));
}

static void put(int fd, size_t size)
{
	must(write(fd, data, size));
}

static void put_and_close(int fd, size_t size)
{
	put(must(fd), size);
	close(fd);
}

static void plain(void)
{
	int fd = create("plain"), copy = create("copy");
	struct iovec halves[] = {{data, 30}, {data, 20}};

	for (int i = 0; i < 100; i++)
		put(fd, 10);
	must(fsync(fd));
	must(fdatasync(fd));
	must(pread(fd, data, sizeof(data), 700));
	must(lseek(fd, 0, SEEK_SET));
	must(readv(fd, halves, 2));
	must(sendfile(copy, fd, NULL, 600));
	must(copy_file_range(fd, NULL, copy, NULL, 7, 0));
	close(fd);
	close(copy);
}

static void fail(void)
{
	for (int i = 0; i < 3; i++)
		open("missing", O_RDONLY);
	put_and_close(open("/dev/null", O_WRONLY), 17);

	int full = must(open("/dev/full", O_WRONLY));

	if (write(full, data, 1) >= 0)
		exit(1);
	close(full);
}

static void duplicate(void)
{
	int fd = create("duplicated"), replaced = create("replaced");
	int copies[] = {dup(fd), dup2(fd, replaced), dup3(fd, 40, O_CLOEXEC),
			fcntl(fd, F_DUPFD, 30)};

	close(fd);
	for (int i = 0; i < 4; i++)
		put_and_close(copies[i], 1 << i);
}

static void *open_in_thread(void *fd)
{
	*(int *)fd = create("of_thread");
	return NULL;
}

static void share(void)
{
	int fd = create("forked");
	pthread_t thread;

	if (!fork()) {
		put_and_close(fd, 5);
		put(create("of_child"), 7);
		_exit(0);
	}
	wait(NULL);
	put_and_close(fd, 9);
	pthread_create(&thread, NULL, open_in_thread, &fd);
	pthread_join(thread, NULL);
	put_and_close(fd, 13);
}

static void execute(void)
{
	if (!fork()) {
		must(dup2(create("kept"), KEPT));
		must(dup3(create("closed"), CLOSED, O_CLOEXEC));
		must(dup3(create("kept_by_ioctl"), KEPT_BY_IOCTL, O_CLOEXEC));
		must(ioctl(KEPT_BY_IOCTL, FIONCLEX));
		must(execl("/proc/self/exe", "files", "executed", NULL));
	}
	wait(NULL);
}

static int after_exec(void)
{
	put(KEPT, 19);
	put(KEPT_BY_IOCTL, 23);
	return write(CLOSED, data, 1) >= 0;
}

static void wander(void)
{
	int home = must(open(".", O_RDONLY));
	char name[251] = "";

	must(mkdir("a", 0700) | mkdir("a/b", 0700) | symlink("a/b", "link"));
	put_and_close(create("link/../behind_link"), 29);
	must(chdir("a/b"));
	put_and_close(create(".././/up"), 31);
	put_and_close(openat(home, "at", O_WRONLY | O_CREAT, 0600), 37);
	must(renameat(home, "at", AT_FDCWD, "moved"));
	must(stat("moved", &(struct stat){0}));
	must(unlink("moved"));
	must(fchdir(home));
	put_and_close(create(memset(name, 'n', sizeof(name) - 1)), 41);
	close(home);
}

/* The descriptor arrives under the number that "stale" had. */
static void pass(void)
{
	char control[CMSG_SPACE(sizeof(int))];
	struct msghdr message = {.msg_iov = &(struct iovec){data, 1},
				 .msg_iovlen = 1,
				 .msg_control = control,
				 .msg_controllen = sizeof(control)};
	struct cmsghdr *header = CMSG_FIRSTHDR(&message);
	int pair[2], fd = create("passed");

	must(socketpair(AF_UNIX, SOCK_DGRAM, 0, pair));
	*header = (struct cmsghdr){CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS};
	memcpy(CMSG_DATA(header), &fd, sizeof(fd));
	must(sendmsg(pair[0], &message, 0));
	close(create("stale"));
	must(recvmsg(pair[1], &message, 0));
	memcpy(&fd, CMSG_DATA(header), sizeof(fd));
	put_and_close(fd, 43);
}

static void wait_until_reading(pid_t reader)
{
	char path[64], text[16] = "";

	snprintf(path, sizeof(path), "/proc/%d/syscall", reader);

	int fd = must(open(path, O_RDONLY));

	while (must(pread(fd, text, sizeof(text) - 1, 0)) &&
	       (*text == 'r' || atoi(text) != SYS_read))
		usleep(1000);
}

static void block(void)
{
	int ends[2];

	must(pipe(ends));
	put(ends[1], 47);
	must(read(ends[0], data, 47));
	must(mkfifo("slow", 0600));

	int fd = create("slow");

	if (!fork()) {
		wait_until_reading(getppid());
		usleep(50000);
		put(fd, 53);
		_exit(0);
	}
	must(read(fd, data, 53));
	wait(NULL);
}

int main(int argc, char **argv)
{
	if (argc > 1)
		return after_exec();
	put(INHERITED, 11);
	plain();
	fail();
	duplicate();
	share();
	execute();
	wander();
	pass();
	block();
	return 0;
}
