/*
 * Keeps up with tasks during a recording: notes their cgroups, and puts those that come to fit
 * --cgroup or --comm into the pid filters. A NULL one does nothing.
 */
#pragma once

#include <poll.h>

#include "capture/setup/targets.h"

struct members;

struct newcomer {
	pid_t process;
	uint64_t ts; /* when it joined, on CLOCK_MONOTONIC */
};

struct newcomers {
	struct newcomer *items;
	size_t count, capacity;
};

/* Before the pid filters are set. Leaves `*members` NULL if there is nothing to do. */
int members_open(struct members **members, struct targets *targets, const struct tracedir *top,
		 struct journal *journal, struct meta *news, struct error *err);
/* The recording began at `ts`. */
void members_start(struct members *members, uint64_t ts);
/* Sets what to wait for, and returns for how long at most, before members_admit() is due. */
uint64_t members_await(const struct members *members, struct pollfd *wait);
/* Gives those that have joined since the last time, which are valid until the next. */
int members_admit(struct members *members, struct newcomers *newcomers, struct error *err);
/* Adds to the news. Once tracing is off, whoever has joined is too late. */
int members_flush(struct members *members, bool is_last, struct error *err);
void members_close(struct members *members);
