/* The kernel's log, into which ftrace dumps its buffers: dmesg, a console, syslog or the journal.
 */
#pragma once

#include "base/bytes.h"

/* How a log writes a newline within a message. */
enum log_escapes {
	ESCAPES_NONE,
	ESCAPES_SYSLOG, /* #012 */
	ESCAPES_KMSG,   /* \x0a */
	ESCAPES_JSON,
};

struct log_prefix {
	struct bytes text;
	enum log_escapes escapes;
	uint64_t sequence; /* /dev/kmsg's number of the message; 0 if there is none */
	bool follows_loss;
	bool is_field; /* the message is one field of several, which have lines of their own */
};

/* Takes the times, levels, callers and host names that logs add off the line. False if none. */
bool log_scan_prefix(struct bytes *line, struct log_prefix *prefix);
/* In place. */
void log_unescape(struct bytes *message, enum log_escapes escapes);
/* Whether the message says that others are missing from the log. */
bool log_tells_of_loss(struct bytes message);
/* pstore's "Panic#1 Part2", of which `dump` is "Panic#1". */
bool log_parse_part(struct bytes line, struct bytes *dump, uint64_t *part);
