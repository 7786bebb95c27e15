/* Sockets' addresses, as `ss` shows them. The texts are interned. */
#pragma once

#include "base/arena.h"

struct endpoint {
	uint8_t address[16]; /* IPv4 is mapped into IPv6 */
	uint16_t port;
};

bool endpoint_is_wildcard(const struct endpoint *end);
/* "10.0.0.1:80" or "[::1]:80" */
const char *endpoint_text(struct arena *arena, const struct endpoint *end);
/* Of a struct sockaddr. NULL for a family that is not known. */
const char *sockaddr_text(struct arena *arena, struct bytes address, bool big_endian);
