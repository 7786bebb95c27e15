/*
 * A program's allocations, page faults and resident size. Include <ktr/plugin.h>.
 * These structs last for the callback that they are given to.
 */
#pragma once

#include "event.h"

enum ktr_fate {
	KTR_ALLOCATED, /* just now */
	/* These two come once more for an allocation that the trace does not show being freed. */
	KTR_LIVE,         /* as its process, the window or the trace ended */
	KTR_FATE_UNKNOWN, /* it may have been freed unseen */
};

/* What a program asked for. An allocator's own calls and mappings are left out. */
struct ktr_allocation {
	enum ktr_fate fate;
	uint32_t cpu;
	const char *kind; /* "malloc", "new", "mmap", "file" or "reserved"; unique by address */
	uint64_t bytes;   /* of a mapping that is partly unmapped, what is left */
	uint64_t time_ns;
	const struct ktr_task *task;
	const char *label;             /* as of a span */
	const struct ktr_stack *stack; /* from the allocator's caller on; may be NULL */
	const uint64_t *addresses;     /* as of a sample */
	bool is_reserved;              /* address space that cannot be used as it is */
};

struct ktr_fault {
	const struct ktr_task *task;
	uint32_t cpu;
	bool is_write;
	uint64_t address;
	const char *mapping; /* a path, "[heap]", "[stack]", "[anon]" or "[unknown]"; unique too */
	const char *label;
	const struct ktr_stack *stack; /* its user frames; may be NULL */
	bool is_inferred;              /* its own stack was lost, and this is a neighbour's */
};

/* A process's resident size from now on. */
struct ktr_resident {
	const struct ktr_event *event;
	const struct ktr_task *process; /* its first thread */
	uint64_t anonymous_bytes, file_bytes, shared_bytes;
};

/* For `start`, and `produce`. An allocation is selected by the call that made it. */
void ktr_on_allocation(struct ktr_run *run,
		       void (*callback)(void *state, const struct ktr_allocation *allocation));
void ktr_on_fault(struct ktr_run *run,
		  void (*callback)(void *state, const struct ktr_fault *fault));
void ktr_on_resident(struct ktr_run *run,
		     void (*callback)(void *state, const struct ktr_resident *resident));
/* For `finish`: notes what the allocations lack. False if it is too early to say what is live. */
bool ktr_explain_allocations(struct ktr_run *run);
