/*
 * A snapshot trigger swaps its instance's buffer for a spare one, which would take events from a
 * recording, and in one that is being read finds next to none. So it gets an instance of its own,
 * which has the same events and is never read.
 */
#pragma once

#include "capture/plan.h"

#define SNAPSHOT_SUFFIX "_snapshot"

bool plan_takes_snapshots(const struct plan *plan);
bool plan_has_histograms(const struct plan *plan);
/* Whether it goes in that instance. Histograms share variables, and so stay together. */
bool trigger_serves_snapshot(const struct plan *plan, const char *trigger);
/* Whether a later snapshot can replace the first. */
bool plan_repeats_snapshots(const struct plan *plan);
