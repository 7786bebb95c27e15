#include "capture/uevents.h"

#include <fcntl.h>
#include <linux/netlink.h>
#include <sys/socket.h>

#include "base/io.h"
#include "base/units.h"
#include "base/util.h"

#define FROM_THE_KERNEL 1 /* the other group is udev's */

bool uevents_happened(struct uevents *uevents)
{
	uint64_t before = uevents->is_open ? uevents->count : UINT64_MAX;
	char text[32] = "";

	if (!uevents->is_open)
		uevents->fd = open("/sys/kernel/uevent_seqnum", O_RDONLY | O_CLOEXEC);
	uevents->is_open = true;
	uevents->count = pread(uevents->fd, text, sizeof(text) - 1, 0) > 0
				 ? strtoull(text, NULL, 10)
				 : monotonic_ns() / NS_PER_S;
	return uevents->count != before;
}

void uevents_close(struct uevents *uevents)
{
	if (uevents->is_open)
		close_at(&uevents->fd);
	uevents->is_open = false;
}

int uevents_subscribe(void)
{
	struct sockaddr_nl address = {.nl_family = AF_NETLINK, .nl_groups = FROM_THE_KERNEL};
	AUTO(close)
	int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK,
			NETLINK_KOBJECT_UEVENT);

	return fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) ? -1 : take_fd(&fd);
}

bool uevents_mention(int subscription, const char *text)
{
	char heading[128];
	bool found = false;

	for (ssize_t size; (size = recv(subscription, heading, sizeof(heading) - 1, 0)) > 0;) {
		heading[size] = '\0';
		found |= !!strstr(heading, text);
	}
	return found || errno == ENOBUFS;
}
