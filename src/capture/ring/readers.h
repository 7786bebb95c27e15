/* Threads that move events from the kernel's buffers to a sink, each for a group of CPUs. */
#pragma once

#include "capture/names/mentions.h"
#include "capture/placement.h"
#include "capture/ring/lane.h"
#include "file/sink.h"

struct readers;

/* An instance to read. Its index among them is its buffer's index in the trace. */
struct reader_input {
	const struct tracedir *dir;
	bool snapshot;
	bool resumes;    /* what has been read from it before is missing from this trace */
	struct ids cpus; /* borrowed; empty for all */
};

/* Opens every lane, and starts the threads, which wait. `meta` has the formats. */
struct readers *readers_open(const struct reader_input *inputs, size_t count,
			     const struct meta *meta, struct mentions *mentions,
			     const struct placement *placement, struct error *err);
/* From now on, a lane is read whenever it fills up. */
void readers_start(struct readers *readers, struct sink *sink);
/* Returns once the sink has every event older than `until`. */
int readers_drain(struct readers *readers, uint64_t until, struct error *err);
/* Becomes readable when a thread has failed. readers_drain() then says why. */
int readers_alarm(const struct readers *readers);
void readers_close(struct readers *readers);

/* Adds up all lanes, and adds the loss counters of each to `news`. False when out of memory. */
bool readers_count(struct readers *readers, struct lane_totals *sum, struct meta *news);
