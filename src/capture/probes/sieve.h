/*
 * Keeps the calls that -f and --min rule out from reaching the file. The kernel cannot: it filters
 * single events, and a return does not show whose it is. A call may end on another CPU, so this
 * holds all records until the watermark passes them, and an entry for up to a second more.
 */
#pragma once

#include "file/sink.h"

struct sieve;
struct probe_rules;

struct sieve_totals {
	uint64_t dropped; /* as unwanted */
	uint64_t lost;    /* since too much was held */
};

/* Adds its own event to `news`. The caller fills in its rules. */
struct sieve *sieve_new(struct meta *news, const char *clock, struct error *err);
struct probe_rules *sieve_rules(struct sieve *sieve);

/* The rest take NULL, for a recording that keeps every call. */

/* What to write to in place of `onward`. */
struct sink *sieve_sink(struct sieve *sieve, struct sink *onward);
/* After the last batch and metadata: hands on all that is held. */
int sieve_finish(struct sieve *sieve, struct error *err);
struct sieve_totals sieve_totals(const struct sieve *sieve);
void sieve_free(struct sieve *sieve);
