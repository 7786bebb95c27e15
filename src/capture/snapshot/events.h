/* The formats and records of a snapshot's events, both made from one list of fields. */
#pragma once

#include "file/meta.h"

#define MOST_SNAPSHOT_FIELDS 10
/* With its other fields, a record then fits the smallest page of a trace.dat. */
#define LONGEST_SNAPSHOT_TEXT 3900

enum snapshot_type {
	SNAPSHOT_INT, /* of 32 bits, with a sign */
	SNAPSHOT_U64,
	SNAPSHOT_HEX,  /* the same, printed in hex */
	SNAPSHOT_TEXT, /* one an event; a longer one than the limit is left empty */
	SNAPSHOT_IPV6, /* 16 bytes */
};

struct snapshot_field {
	const char *name; /* not `tgid`, which marks the events of the stacks' buffer */
	enum snapshot_type type;
};

struct snapshot_event {
	const char *name; /* without "ktr:" */
	struct snapshot_field fields[MOST_SNAPSHOT_FIELDS + 1];
};

struct snapshot_value {
	uint64_t number;
	const void *data; /* of a text or an address */
};

int snapshot_event_declare(const struct snapshot_event *event, uint32_t id, struct meta *meta,
			   struct error *err);
/* Replaces what `payload` holds. */
void snapshot_event_pack(const struct snapshot_event *event, uint32_t id, int32_t pid,
			 const struct snapshot_value *values, struct buffer *payload);
