/* The kernel's notices of code that it makes and frees: BPF programs, and trampolines. */
#pragma once

#include "capture/perf/ring.h"
#include "symbols/symtab.h"

/* A zeroed one hears nothing. */
struct bpf_watch {
	ARRAY(struct ring) rings;
	ARRAY(int) fds;
	uint32_t newest_program;
};

/* Takes the notices of the whole machine, if the kernel allows it. */
void bpf_watch_open(struct bpf_watch *watch);
void bpf_watch_close(struct bpf_watch *watch);
/* Adds them, dated by the monotonic clock. Freed code has no name. False when out of memory. */
bool bpf_watch_collect(struct bpf_watch *watch, struct symtab *changes);
/* Whether a program that was loaded since the last call is still there. It needs no notices. */
bool bpf_watch_has_new_programs(struct bpf_watch *watch);
