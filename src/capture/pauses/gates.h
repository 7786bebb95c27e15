/*
 * A gate is a switch that a recording's events must pass: a buffer's tracing_on, or one of
 * tracefs/switches.h. A pause lasts while any is shut. Where its ends are not known, it is made
 * too long rather than too short. For one thread at a time.
 */
#pragma once

#include "capture/pauses/mirror_reader.h"

#define META_STOP_THRESHOLD "stop_threshold_ns" /* timerlat stops at a latency of this much */

/* What has shut gates for good, and so ended the recording. */
enum stop_cause {
	STOP_NONE,
	STOP_THRESHOLD,
	STOP_BREAKTRACE,
};

struct gate {
	enum pause_cause cause;
	int fd;
	const struct tracedir *dir; /* of a buffer's gate, which has that buffer's index */
	struct ids kinds;           /* of the others: the events that it stops */
	bool copies_markers, has_mirror, has_threshold;
	bool is_shut, was_ever_shut;

	/* Set by the caller. */
	int notifier;        /* inotify's number for it */
	bool was_written;    /* since the last look */
	uint64_t last_event; /* that came through it */

	bool reads_shut;
	bool was_hit, has_differed; /* of the mirrors: since the last look, and at it */
	uint64_t unknown_until;     /* as they lost events */
	struct pause doubt;         /* it was written and found open, so it may have been shut */
	uint64_t open_until;        /* the last look before that */
};

/* A zeroed one may be closed. */
struct gates {
	ARRAY(struct gate) all;
	struct mirror_reader mirrors;
	struct pauses pauses;
	uint64_t looked_at, changed_at;
	bool failed;

	char break_event[128];    /* of capture/setup/breaktrace.h, or "" */
	uint64_t break_copied_at; /* its first mark in a buffer of copies, which goes on; or 0 */
	enum stop_cause stop_cause;
	uint64_t stopped_at; /* known from the last look on */
};

/* `buffers` are the instances of the first `count` buffers of `meta`. */
int gates_open(struct gates *gates, const struct tracedir *top,
	       const struct tracedir *const *buffers, size_t count, const struct meta *meta,
	       struct error *err);
void gates_close(struct gates *gates);

/* Whether gates_read() could find a stop. It changes nothing. */
bool gates_may_have_stopped(const struct gates *gates);
/* Reads the switches. */
void gates_read(struct gates *gates);
/* Brings `pauses` up to `now`, as far as triggers made them. */
int gates_follow_triggers(struct gates *gates, uint64_t now, struct error *err);

struct look {
	uint64_t now;        /* after gates_read() */
	uint64_t written_at; /* the earliest time of the writes in `was_written`; 0 if unknown */
	bool is_last;
};

/* The same, and as far as gates_read() shows them. */
int gates_look(struct gates *gates, struct look look, struct error *err);
