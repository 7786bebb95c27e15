/* Where a trace comes from: a .ktr file, a trace.dat, a perf.data, text, or a recording under way.
 */
#pragma once

#include "file/census.h"

/* Of a function's event that was read from text: its arguments, as the kernel printed them. */
#define FIELD_ARGUMENT_TEXT "arg_text"

enum want {
	WANTED_IN_WINDOW = 1,
	WANTED_FROM_START = 2, /* and up to the window's end */
	WANTED_FOR_NAMES = 4,  /* the same, but only where it may rename a task */
};

/* A hint: a source may leave out what is not wanted. Losses and damage always come. */
struct source_wants {
	uint64_t from, to; /* the window, inclusive */
	const uint8_t
		*kinds; /* RECORD_LOSS sets of `enum want`, by event id; NULL for everything */
	const struct ids *cpus; /* the window is of these alone; NULL for all */
};

struct source;

struct source_ops {
	/* As source_next(). The batch comes empty. Counts all that it passes into the census. */
	int (*next)(struct source *source, struct batch *batch, uint64_t *horizon,
		    struct error *err);
	/* Starts again at the first batch. The census has been emptied. NULL for a pipe. */
	int (*rewind)(struct source *source, struct error *err);
	/* Frees the kind's own parts, and the struct. */
	void (*free)(struct source *source);
	/* Waits for the threads that read ahead by the wants. May be NULL. */
	void (*halt)(struct source *source);
};

/* The first member of each kind of source. */
struct source {
	const struct source_ops *ops;
	char kind[48];        /* for people: "trace.dat version 7, zstd" */
	uint64_t size;        /* of the file; 0 for a pipe */
	uint64_t position;    /* roughly how much of that has been read */
	struct meta meta;     /* from a pipe, names and symbols keep arriving */
	bool has_all_meta;    /* reading on will not change it */
	struct census census; /* of the whole trace, wanted or not, once the last batch was read */
	struct census foreseen; /* the same from the start, where an index tells; else empty */
	struct source_wants wants;
	struct strings faults;  /* what is cut or damaged; none in a whole file */
	struct strings remarks; /* what else the user should know, such as an unknown option */
	int fd;                 /* closed with the source, unless it is -1 */
	int converted;          /* the same: a .ktr that was made of it, and is read instead */
};

enum source_access {
	SOURCE_ONCE,       /* a .ktr on a pipe is read as it arrives */
	SOURCE_REWINDABLE, /* a pipe is spooled first */
};

/* Where to look, besides the usual places, for the binaries of a format that has no names. */
struct binary_search {
	const char *sysroot; /* or NULL */
	bool has_vmlinux;
};

/* Tells the format from the content. "-" is standard input. */
struct source *source_open(const char *path, enum source_access access, struct error *err);
/* The same, and if `search` is not NULL, a perf.data gets whole stacks and their names. */
struct source *source_open_searching(const char *path, enum source_access access,
				     const struct binary_search *search, struct error *err);
/* As source_open(), for an open file, which it takes over. */
struct source *source_open_fd(int fd, enum source_access access, struct error *err);

/*
 * Fills `batch`, which then owns its storage, with the next records of some lane. No later batch
 * starts before `*horizon`. The batch may be empty, to move the horizon alone.
 * Returns 1, or 0 at the end, or -1. Damage is no error: it goes to `faults`, and reading goes on.
 */
int source_next(struct source *source, struct batch *batch, uint64_t *horizon, struct error *err);
/*
 * Forgets the wants. Once it returns, no thread reads the old `kinds`. Until a rewind, what they
 * left out of the batches that were read ahead may stay out.
 */
void source_want_all(struct source *source);
/* As after opening, it then has no threads, and a child process can read it. */
int source_rewind(struct source *source, struct error *err);
void source_close(struct source *source);
DEFINE_AUTO(struct source *, source_close)

/* How many of a lane's holes are times without perf events, and no losses. */
uint64_t stack_gaps_in(const struct source *source, uint64_t lane);

/* For the kinds of source. A repeated message is kept once, and past a few, none is kept. */
void source_init(struct source *source, const struct source_ops *ops);
void source_fault(struct source *source, const char *format, ...) PRINTF_LIKE(2);
void source_remark(struct source *source, const char *format, ...) PRINTF_LIKE(2);
