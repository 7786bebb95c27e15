/*
 * Runs a parser of untrusted bytes in a child process, under base/confine.h. The child answers one
 * request at a time, and keeps its state between them. Its replies are untrusted input in turn.
 */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"

/* The child's way to its parent. */
struct sandbox_link;

struct sandbox_request {
	struct bytes bytes;
	int fd; /* the child's to keep or close; -1 for none */
	struct sandbox_link *link;
};

struct sandbox_job {
	const char *name; /* of the process, as "ktr-symbols" */
	/* Runs in the child, which has a copy of all memory as it was at the child's start. */
	void (*serve)(void *context, const struct sandbox_request *request, struct buffer *reply);
	void *context;
	/* Runs in the parent, for sandbox_borrow(). Returns a descriptor, or -1. NULL lends none.
	 */
	int (*lend)(const char *root, const char *path);
	bool opens_files; /* as in struct confinement */
	uint64_t memory;  /* that the child may add; 0 for half of the machine's, up to 4 GB */
	/* For each call. Time in which the child waits for a CPU does not count. 0 for a minute. */
	uint64_t patience_ns;
	/* Runs in the parent with each new child, and with 0 before its id is free for reuse. */
	void (*watch)(void *watcher, pid_t child);
	void *watcher;
	/* Runs in the child before it is confined, so it must touch nothing untrusted. */
	void (*prepare)(void *context);
};

/* Start one with `job`. It is for one thread at a time. */
struct sandbox {
	struct sandbox_job job;
	pid_t pid; /* 0 while there is no child */
	int socket;
};

/* Makes sure of a child, which ends with the calling thread at the latest. */
int sandbox_start(struct sandbox *sandbox, struct error *err);
/*
 * Starts a child if there is none, lends it `fd`, which may be -1, and replaces `reply` with its
 * answer. If the child dies, hangs or runs out of memory, this fails, and the child is gone.
 * After a hang, the code is ETIMEDOUT.
 */
int sandbox_call(struct sandbox *sandbox, struct bytes request, int fd, struct buffer *reply,
		 struct error *err);
void sandbox_stop(struct sandbox *sandbox);

/* In the child: what the job's `lend` gives, or -1. `real_path` gets its name without links. */
int sandbox_borrow(struct sandbox_link *link, const char *root, const char *path,
		   struct buffer *real_path);
