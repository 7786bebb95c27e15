/* The system calls that use or change descriptors, and what their arguments are. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum call_action {
	CALL_OPEN,
	CALL_READ,
	CALL_WRITE,
	CALL_COPY,
	CALL_SYNC,
	CALL_RECEIVE,
	CALL_SEND,
	CALL_CLOSE,
	CALL_CLOSE_RANGE,
	CALL_DUP,
	CALL_FCNTL,
	CALL_IOCTL,
	CALL_CREATE,
	CALL_CREATE_TWO,
	CALL_ACCEPT,
	CALL_ADDRESS, /* connect or bind */
	CALL_PATH,    /* any other on a path, of which only the listing tells */
	CALL_RENAME,
	CALL_CHDIR,
	CALL_FCHDIR,
	CALL_CHANGE_ROOT,
	CALL_UNSHARE,
	CALL_SET_UP_ASYNCHRONOUS,
	CALL_OTHER,
};

/* Arguments count from 1, and 0 is none. */
struct call_kind {
	const char *name;
	enum call_action action;
	uint8_t fd, flags;
	uint8_t second_fd;   /* where a copy or a rename leads, or what a dup makes */
	const char *creates; /* what the new descriptor is called */
	/* The bit of its flags that makes that close on exec; 0 for the usual one. */
	uint32_t close_on_exec;
};

static inline bool call_takes_path(const struct call_kind *kind)
{
	return kind->action == CALL_OPEN || kind->action == CALL_CHDIR ||
	       kind->action == CALL_PATH || kind->action == CALL_RENAME;
}

/* By the name in its events. NULL for any other call. */
const struct call_kind *call_kind_named(const char *name);
