/*
 * The kernel's records in order of time. perf writes one CPU's buffer after another, so a first
 * reading finds out how far back each part of a file reaches, and a second holds records that long.
 */
#pragma once

#include "base/pool.h"
#include "file/perf/header.h"
#include "file/perf/input.h"

/* These return 0 or -1. */
typedef int perf_surveyor(void *context, const struct perf_input *input, struct bytes record,
			  const struct perf_origin *origin, struct error *err);
typedef int perf_consumer(void *context, struct bytes record, const struct perf_origin *origin,
			  struct error *err);

struct perf_part {
	struct perf_input input;
	ARRAY(uint64_t) earliest; /* for each chunk of it, the least time from there on */
	size_t chunks_read;
};

/* Start one with `header`, and add the parts. */
struct perf_order {
	const struct perf_header *header;
	ARRAY(struct perf_part) parts;
	ARRAY(struct perf_run) runs; /* a heap */
	struct chunk *spare;
	uint64_t held, sequence;
};

/* Shows every record, as the files have them. Only the kernel's have an origin. See `skims`. */
int perf_order_survey(struct perf_order *order, perf_surveyor *see, void *context,
		      struct error *err);
/* Then hands over those that tell of tasks, samples and losses. They are aligned. */
int perf_order_read(struct perf_order *order, struct pool *pool, perf_consumer *consume,
		    void *context, struct error *err);
void perf_order_free(struct perf_order *order);
