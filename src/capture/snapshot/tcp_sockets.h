/* The TCP sockets of each network namespace, by the inode that a descriptor's link names. */
#pragma once

#include <sys/types.h>

#include "base/map.h"

struct tcp_socket {
	uint8_t local[16], remote[16]; /* IPv4 is mapped into IPv6 */
	uint16_t local_port, remote_port;
	uint8_t state;
};

/* A zeroed one is empty. */
struct tcp_sockets {
	struct map namespaces; /* a set of those that have been read */
	struct map by_inode;
};

/* Adds those of the process's namespace, unless that is done. False when out of memory. */
bool tcp_sockets_read(struct tcp_sockets *sockets, pid_t process);
void tcp_sockets_free(struct tcp_sockets *sockets);
