/* Connections on loopback, one to a port. It prints the lossy one's client and retransmits. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <netinet/tcp.h>
#include <sys/sendfile.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "must.h"

enum {
	PLAIN = 7001,
	IPV6,
	REFUSED,
	RESET,
	LOSSY,
	FORKED,
	NEVER_ACCEPTED,
	NO_UDP_SOCKET,
};

union address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

struct pair {
	int client, server;
};

static char data[4096];

static union address address_of(int port)
{
	if (port == IPV6)
		return (union address){.v6 = {AF_INET6, htons(port), 0, IN6ADDR_LOOPBACK_INIT}};
	return (union address){.v4 = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}}};
}

static int listen_at(int port)
{
	union address address = address_of(port);
	int fd = must(socket(address.any.sa_family, SOCK_STREAM, 0));

	must(setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)));
	must(bind(fd, &address.any, sizeof(address)));
	must(listen(fd, 8));
	return fd;
}

static int connect_to(int port)
{
	union address address = address_of(port);
	int fd = must(socket(address.any.sa_family, SOCK_STREAM, 0));

	return connect(fd, &address.any, sizeof(address)) ? -1 : fd;
}

static struct tcp_info info_of(int fd)
{
	struct tcp_info info;

	must(getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof(info)}));
	return info;
}

/* Of a listener, that field is the length of its queue. */
static void wait_until_queued(int listener)
{
	while (!info_of(listener).tcpi_unacked)
		usleep(1000);
}

static struct pair pair_at(int port, int queued_us)
{
	int listener = listen_at(port), client = must(connect_to(port));

	wait_until_queued(listener);
	usleep(queued_us);

	struct pair pair = {client, must(accept(listener, NULL, NULL))};

	close(listener);
	return pair;
}

static void take(int fd, size_t size)
{
	while (size)
		size -= must(read(fd, data, size));
}

static void finish(struct pair pair)
{
	close(pair.client);
	close(pair.server);
}

static void close_with_reset(int fd)
{
	must(setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger)));
	close(fd);
}

static void exchange(int port)
{
	struct pair pair = pair_at(port, 50000);
	struct msghdr message = {.msg_iov = &(struct iovec){data, 4}, .msg_iovlen = 1};

	must(write(pair.client, data, 1000));
	must(send(dup2(pair.client, 40), data, 200, 0));
	close(40);
	must(sendfile(pair.client, must(open("/proc/self/exe", O_RDONLY)), NULL, 30));
	must(sendmsg(pair.client, &message, 0));
	must(recv(pair.server, data, 100, MSG_PEEK));
	take(pair.server, 1234);
	must(write(pair.server, data, 56));
	must(recv(pair.client, data, 56, MSG_WAITALL));
	finish(pair);
}

static void reset(void)
{
	struct pair pair = pair_at(RESET, 0);

	must(write(pair.client, data, 3));
	take(pair.server, 3);
	close_with_reset(pair.server);
	if (read(pair.client, data, 1) >= 0)
		exit(1);
}

static void lose(void)
{
	struct pair pair = pair_at(LOSSY, 0);
	struct sock_fprog drop_all = {1, &(struct sock_filter)BPF_STMT(BPF_RET | BPF_K, 0)};
	union address own;

	must(setsockopt(pair.server, SOL_SOCKET, SO_ATTACH_FILTER, &drop_all, sizeof(drop_all)));
	must(write(pair.client, data, 77));
	while (!info_of(pair.client).tcpi_total_retrans)
		usleep(50000);
	must(setsockopt(pair.server, SOL_SOCKET, SO_DETACH_FILTER, &(int){0}, sizeof(int)));
	take(pair.server, 77);
	while (info_of(pair.client).tcpi_unacked)
		usleep(1000);
	must(getsockname(pair.client, &own.any, &(socklen_t){sizeof(own)}));
	printf("127.0.0.1:%d %u\n", ntohs(own.v4.sin_port),
	       info_of(pair.client).tcpi_total_retrans);
	/* A FIN might be sent again too. */
	close_with_reset(pair.client);
	close(pair.server);
}

static void hand_to_child(void)
{
	struct pair pair = pair_at(FORKED, 0);

	must(write(pair.client, data, 88));
	if (!fork()) {
		take(pair.server, 88);
		_exit(0);
	}
	wait(NULL);
	finish(pair);
}

static void use_other_protocols(void)
{
	union address nobody = address_of(NO_UDP_SOCKET);
	struct sockaddr_un local = {AF_UNIX, "/no/such/socket"};

	for (int i = 0; i < 5; i++)
		must(sendto(must(socket(AF_INET, SOCK_DGRAM, 0)), data, 9, 0, &nobody.any,
			    sizeof(nobody)));
	if (!connect(must(socket(AF_UNIX, SOCK_STREAM, 0)), (void *)&local, sizeof(local)))
		exit(1);
}

int main(void)
{
	exchange(PLAIN);
	exchange(IPV6);
	if (connect_to(REFUSED) >= 0)
		return 1;
	reset();
	lose();
	hand_to_child();
	use_other_protocols();

	int listener = listen_at(NEVER_ACCEPTED);

	must(connect_to(NEVER_ACCEPTED));
	wait_until_queued(listener);
	return 0;
}
