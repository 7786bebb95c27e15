/*
 * Finds the sites of a probe in one binary. This runs in the sandbox, so a place is only an offset
 * in the file, as "0x1234", with that of its semaphore after it, as "0x1234(0x5678)".
 */
#pragma once

#include "capture/probes/site.h"

#define LACKS_STRINGS                                                                        \
	"a string is recorded as its address, since a 64-bit kernel cannot follow a 32-bit " \
	"pointer on the stack"

struct resolve_options {
	bool force;
	bool survives_seccomp;    /* a uretprobe, on this kernel */
	uint8_t kernel_word_size; /* 0 if unknown */
};

/* For a function, an address or a line. */
int resolve_functions(struct sites *sites, const struct probe_spec *spec, struct elf_file *file,
		      const struct resolve_options *options, struct error *err);
int resolve_usdt(struct sites *sites, const struct probe_spec *spec, struct elf_file *file,
		 const struct resolve_options *options, struct error *err);
