#include "capture/uevents.h"

#include <fcntl.h>

#include "base/io.h"
#include "base/units.h"
#include "base/util.h"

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
