/* A recorder for a small board lists events without plugins. */
#include "print/traceevent/client.h"

struct traceevent *traceevent_new(struct meta *meta, const struct warnings *warnings)
{
	return NULL;
}

void traceevent_free(struct traceevent *client)
{
}

enum traceevent_use traceevent_offer(struct traceevent *client, const struct format *format,
				     struct bytes calls, bool has_gaps)
{
	return USE_NONE;
}

enum traceevent_result traceevent_print(struct traceevent *client, const struct format *format,
					const struct record *record, uint32_t cpu,
					struct bytes *text)
{
	return TEXT_FAILED;
}
