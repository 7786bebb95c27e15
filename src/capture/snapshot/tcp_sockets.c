/* From /proc: netlink would need a setns, and could make the kernel load a module. */
#include "capture/snapshot/tcp_sockets.h"

#include <stdio.h>
#include <sys/stat.h>

#include "base/buffer.h"

#define DIGITS_A_WORD 8
/* The words of a line. */
#define LOCAL_WORD 1
#define REMOTE_WORD 2
#define STATE_WORD 3
#define INODE_WORD 9

/* "0100007F:0050". An address is printed as one or four words of this machine's byte order. */
static bool parse_end(const char *text, uint8_t address[static 16], uint16_t *port)
{
	size_t digits = strcspn(text, ":"), size = digits / 2;

	if (!text[digits] || (size != 4 && size != 16))
		return false;
	memset(address + 10, 0xff, 2);
	for (size_t at = 0; at < size; at += 4) {
		char word[DIGITS_A_WORD + 1];

		bytes_copy(word, sizeof(word), (struct bytes){text + 2 * at, DIGITS_A_WORD});
		store_uint(address + 16 - size + at, strtoul(word, NULL, 16), 4,
			   HOST_IS_BIG_ENDIAN);
	}
	*port = strtoul(text + digits + 1, NULL, 16);
	return true;
}

static bool add_line(struct tcp_sockets *sockets, char *line)
{
	struct tcp_socket socket = {0};
	char *words[INODE_WORD + 1], *rest;

	for (size_t i = 0; i < COUNT_OF(words); i++)
		if (!(words[i] = strtok_r(i ? NULL : line, " ", &rest)))
			return true;
	uint64_t inode = strtoull(words[INODE_WORD], NULL, 10);

	if (!inode || !parse_end(words[LOCAL_WORD], socket.local, &socket.local_port) ||
	    !parse_end(words[REMOTE_WORD], socket.remote, &socket.remote_port))
		return true;
	socket.state = strtoul(words[STATE_WORD], NULL, 16);

	struct tcp_socket *kept = map_obtain(&sockets->by_inode, inode, sizeof(*kept));

	if (kept)
		*kept = socket;
	return kept;
}

static bool add_table(struct tcp_sockets *sockets, const char *path)
{
	FILE *table = fopen(path, "re");
	char line[512];
	bool ok = true;

	if (!table)
		return true;
	while (ok && fgets(line, sizeof(line), table))
		ok = add_line(sockets, line);
	fclose(table);
	return ok;
}

bool tcp_sockets_read(struct tcp_sockets *sockets, pid_t process)
{
	struct stat table;

	/* Each namespace has an inode number of its own for the file. */
	if (stat(TEXT("/proc/%d/net/tcp", process), &table) ||
	    map_get(&sockets->namespaces, table.st_ino))
		return true;
	return map_put(&sockets->namespaces, table.st_ino, sockets) &&
	       add_table(sockets, TEXT("/proc/%d/net/tcp", process)) &&
	       add_table(sockets, TEXT("/proc/%d/net/tcp6", process));
}

void tcp_sockets_free(struct tcp_sockets *sockets)
{
	map_free(&sockets->namespaces);
	map_free_values(&sockets->by_inode);
}
