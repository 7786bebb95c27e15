/* jit-PID.dump, in which a runtime logs its code for perf, each piece with its time. */
#pragma once

#include "symbols/symtab.h"

/* A zeroed one is at the start of a file. */
struct jitdump {
	uint64_t read_to;
	bool has_times; /* by CLOCK_MONOTONIC, and not by the processor's counter */
	bool is_broken;
	struct buffer window; /* of the file, from `window_at` */
	uint64_t window_at;
};

struct jitdump_code {
	struct symbol symbol; /* without a name if it has moved; a name lasts until the next read */
	uint64_t moved_from;
	uint64_t ts; /* 0 if unknown */
};

/* Gives the next piece of code within the first `size` bytes. False if there is none yet. */
bool jitdump_next(struct jitdump *dump, int fd, uint64_t size, struct jitdump_code *code);
void jitdump_free(struct jitdump *dump);
/* Whether a mapped file has such a name. A runtime maps it only to tell perf where it is. */
bool is_jitdump_path(const char *path);
