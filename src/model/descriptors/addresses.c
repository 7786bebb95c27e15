#include "model/descriptors/addresses.h"

#include <arpa/inet.h>

#include "base/cursor.h"

#define IPV4_AT 12

static const uint8_t mapped_ipv4[16] = {[10] = 0xff, 0xff};

bool endpoint_is_wildcard(const struct endpoint *end)
{
	return !memcmp(end->address, mapped_ipv4, sizeof(end->address)) ||
	       !memcmp(end->address, &in6addr_any, sizeof(end->address));
}

const char *endpoint_text(struct arena *arena, const struct endpoint *end)
{
	char text[INET6_ADDRSTRLEN];

	if (!memcmp(end->address, mapped_ipv4, IPV4_AT))
		return arena_format(arena, "%s:%u",
				    inet_ntop(AF_INET, end->address + IPV4_AT, text, sizeof(text)),
				    end->port);
	return arena_format(arena, "[%s]:%u", inet_ntop(AF_INET6, end->address, text, sizeof(text)),
			    end->port);
}

static const char *internet_text(struct arena *arena, struct bytes rest, bool is_ipv6)
{
	struct cursor cursor = cursor_over(rest, true);
	struct endpoint end = {.port = cursor_uint(&cursor, 2)};

	cursor_bytes(&cursor, is_ipv6 ? 4 : 0);

	struct bytes address = cursor_bytes(&cursor, is_ipv6 ? 16 : 4);

	if (cursor.failed)
		return NULL;
	memcpy(end.address, mapped_ipv4, sizeof(end.address));
	memcpy(end.address + sizeof(end.address) - address.size, address.data, address.size);
	return endpoint_text(arena, &end);
}

const char *sockaddr_text(struct arena *arena, struct bytes address, bool big_endian)
{
	if (address.size <= 2)
		return NULL;
	uint64_t family = load_uint(address.data, 2, big_endian);
	struct bytes rest = {address.data + 2, address.size - 2};

	if (family == AF_INET || family == AF_INET6)
		return internet_text(arena, rest, family == AF_INET6);
	if (family != AF_UNIX)
		return NULL;
	bool is_abstract = !*rest.data;

	return arena_format(arena, "unix:%s%.*s", is_abstract ? "@" : "",
			    (int)(rest.size - is_abstract), rest.data + is_abstract);
}
