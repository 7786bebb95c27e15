/* A trace along its time axis, for the exports that have a timeline. */
#pragma once

#include "engine/analysis.h"
#include "result/tracks.h"

struct drawing tracks_drawing(struct track_sink *sink);
