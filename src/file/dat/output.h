/* Lays out a whole trace.dat, and writes it from start to end without seeking. */
#pragma once

#include "file/dat/spool.h"
#include "file/meta.h"

/* `meta` has every buffer that the flushed `spool` has lanes of. Returns the size, or -1. */
int64_t dat_write(int fd, int version, struct meta *meta, struct spool *spool, struct error *err);
