/* The user addresses that a trace's stacks hold. */
#pragma once

#include "file/source.h"
#include "symbols/addresses.h"

/* A zeroed one is yet to be read. */
struct used_addresses {
	struct map by_object; /* to its struct addresses, which rise */
	bool is_read;
};

/* Reads the whole source, unless it has before, and rewinds it. */
int used_addresses_read(struct used_addresses *used, struct source *source, struct error *err);
void used_addresses_free(struct used_addresses *used);
