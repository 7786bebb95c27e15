/* The values of the names that a kernel's print formats use, as the recorder found them. */
#pragma once

#include "file/meta.h"

/* A property: a line of "NAME VALUE" for each, in signed decimal. */
#define META_CONSTANTS "kernel_constants"
#define CONSTANT_HZ "HZ"
#define CONSTANT_JIFFIES "jiffies"          /* at time 0 of the trace's clock */
#define CONSTANT_PAGE_STRUCT "sizeof(page)" /* of struct page */
/* A property: present if the kernel copies what system calls' arguments point to. */
#define META_SYSCALL_COPIES "syscall_copies"

static inline uint64_t jiffies_in(uint64_t ns, uint64_t hz)
{
	return ns / NS_PER_S * hz + ns % NS_PER_S * hz / NS_PER_S;
}

struct constant {
	struct bytes name;
	int64_t value;
};

/* Start one with `meta`. It reads the property at the first lookup that finds it. */
struct constants {
	const struct meta *meta;
	bool is_read;
	ARRAY(struct constant) sorted;
};

bool constants_find(struct constants *constants, struct bytes name, int64_t *value);
void constants_free(struct constants *constants);
