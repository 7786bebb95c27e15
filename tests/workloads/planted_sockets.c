/*
 * A request that goes by TCP to a proxy that waits in epoll, and on by UDP to a backend that works.
 * Usage: planted_sockets ADDRESS [NETNS [lossy]]. The proxy has that address, in that namespace. If
 * it is lossy, it drops the request until that has been sent again.
 */
#include <linux/filter.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include "planted.h"

#define PROXY_PORT "4000"
#define BACKEND_PORT "4001"

static const char *address, *namespace;
static int is_lossy, client;

static int open_socket(const char *port, int type, typeof(bind) attach)
{
	struct addrinfo *found, wanted = {.ai_flags = AI_NUMERICHOST, .ai_socktype = type};

	require(!getaddrinfo(address, port, &wanted, &found));
	int fd = socket(found->ai_family, type, 0);

	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
	require(!attach(fd, found->ai_addr, found->ai_addrlen));
	return fd;
}

static TRACED void ask(int fd)
{
	char byte;

	require(write(fd, "", 1) == 1 && read(fd, &byte, 1) == 1);
}

static TRACED void answer(int fd, const struct sockaddr_storage *to, socklen_t size)
{
	require(sendto(fd, "", 1, 0, (const struct sockaddr *)to, size) == 1);
}

static void *backend(void *unused)
{
	int fd = open_socket(BACKEND_PORT, SOCK_DGRAM, bind);
	struct sockaddr_storage from;
	socklen_t size = sizeof(from);
	char byte;

	become("backend", 10);
	sem_post(&is_ready);
	require(recvfrom(fd, &byte, 1, 0, (struct sockaddr *)&from, &size) == 1);
	burn();
	answer(fd, &from, size);
	return unused;
}

static void drop_until_sent_again(int fd)
{
	struct sock_fprog drop_all = {1, &(struct sock_filter)BPF_STMT(BPF_RET | BPF_K, 0)};
	struct tcp_info about = {0};

	require(!setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &drop_all, sizeof(drop_all)));
	sem_post(&is_ready);
	for (socklen_t size = sizeof(about); !about.tcpi_total_retrans; usleep(20000))
		require(!getsockopt(client, IPPROTO_TCP, TCP_INFO, &about, &size));
	require(!setsockopt(fd, SOL_SOCKET, SO_DETACH_FILTER, &(int){0}, sizeof(int)));
}

static TRACED void relay(int fd, int onward)
{
	int poller = epoll_create1(0);
	struct epoll_event event = {EPOLLIN};
	char byte;

	require(read(fd, &byte, 1) == 1 && write(onward, "", 1) == 1);
	require(!epoll_ctl(poller, EPOLL_CTL_ADD, onward, &event));
	require(epoll_wait(poller, &event, 1, -1) == 1);
	answer(fd, NULL, 0);
}

static void *proxy(void *unused)
{
	pthread_t thread;

	require(!namespace || !setns(open(namespace, O_RDONLY), CLONE_NEWNET));
	int listener = open_socket(PROXY_PORT, SOCK_STREAM, bind);

	become("proxy", 20);
	require(!listen(listener, 1) && !pthread_create(&thread, NULL, backend, NULL));
	int fd = accept(listener, NULL, NULL);
	int onward = open_socket(BACKEND_PORT, SOCK_DGRAM, connect);

	if (is_lossy)
		drop_until_sent_again(fd);
	else
		sem_post(&is_ready);
	relay(fd, onward);
	return unused;
}

int main(int argc, char **argv)
{
	struct tcp_info about;
	socklen_t size = sizeof(about);

	require(argc > 1);
	address = argv[1];
	namespace = argv[2];
	is_lossy = argc > 3;
	set_up();
	become("victim", 30);
	start(proxy);
	client = open_socket(PROXY_PORT, SOCK_STREAM, connect);
	require(!sem_wait(&is_ready));
	mark("B|0|request");
	ask(client);
	mark("E");
	require(!getsockopt(client, IPPROTO_TCP, TCP_INFO, &about, &size));
	printf("%u\n", about.tcpi_total_retrans);
	return 0;
}
