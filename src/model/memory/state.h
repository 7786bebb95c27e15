/* The state of address spaces and their threads, shared by the files that keep it. */
#pragma once

#include "model/memory/memory.h"
#include "model/memory/ranges.h"
#include "model/stacks/stacks.h"

#define SMALLEST_PAGE 4096
#define HIGHEST_ERRNO 4095

/* The kernel's numbers for the parts of a resident size. */
enum {
	RESIDENT_FILE,
	RESIDENT_ANONYMOUS,
	RESIDENT_SWAPPED,
	RESIDENT_SHARED,
	RESIDENT_PARTS,
};

struct resident_size {
	uint64_t bytes[RESIDENT_PARTS];
	unsigned known; /* a bit for each */
};

/* A process's memory, from a fork or an exec to the next exec or its exit. */
struct space {
	const struct ktr_task *process;
	uint32_t threads;   /* those that the trace has shown, and that live */
	bool saw_birth;     /* so it has no other threads */
	bool saw_exec;      /* it began with one */
	bool is_in_exec;    /* the exec's own event is yet to come */
	bool has_calls;     /* of a probed allocator */
	bool has_mappings;  /* made by system calls */
	struct map *blocks; /* by address, each a struct ktr_allocation; NULL before the first */
	struct range *mappings; /* to the same */
	struct range *regions;  /* all that is mapped, to its name */
	uint32_t id;            /* the kernel's, in rss_stat; 0 until it is known */
	struct resident_size resident;
};

/* A call of an allocator, or of the kernel, that has yet to return. */
struct request {
	bool is_open, is_selected;
	struct ktr_allocation allocation; /* with the whole stack */
};

struct memory_thread {
	struct space *space; /* NULL once it has exited */
	struct {
		struct request request;
		uint64_t stack_pointer, place;
		bool stores_result;
		uint64_t stored;
		uint64_t old_address;
		struct ktr_allocation *old; /* what is being resized */
	} call;
	struct {
		struct request request;
		uint64_t old_address, old_size;
	} mapping;
	struct {
		const char *name;
		uint64_t size;
	} move;                 /* of a region */
	struct ktr_fault fault; /* waits for its stack while it has a task */
	struct {
		uint64_t instruction;
		const struct ktr_stack *stack; /* for that fault, should its own be lost */
	} sweep;
};

#define LISTENERS(type)                               \
	ARRAY(struct {                                \
		void (*handle)(void *, const type *); \
		void *context;                        \
	})

struct memory {
	struct model *model;
	LISTENERS(struct ktr_allocation) allocation_listeners;
	LISTENERS(struct ktr_fault) fault_listeners;
	LISTENERS(struct ktr_resident) resident_listeners;
	struct map *spaces; /* by process id */
	struct map *spaces_by_id;
	struct map *readings; /* of stacks */
	ARRAY(struct map *) spare_maps;
	uint64_t intact_from;         /* the model's, as of the window's end */
	uint64_t unseen_bytes;        /* that may have been freed unseen */
	uint64_t unplaced_bytes;      /* whose address is unknown */
	ARRAY(const char *) unprobed; /* programs that called no probed allocator */
	bool has_32_bit_program;
	const char *malloc_kind, *new_kind;
};

/* spaces.c */

struct memory *memory_of(struct model *model);
/* Of the event's task. NULL if it has exited, and after the window's end. */
struct memory_thread *memory_thread_of(const struct ktr_event *event);

/* allocations.c */

void request_open(struct request *request, const struct ktr_event *event, const char *kind,
		  uint64_t bytes);
/* Closes it. False if it was not open, or its end may be another's. */
bool request_close(struct memory *memory, struct request *request);
/* Tells of what a request got. Gives a copy to keep, unless it is not selected. */
struct ktr_allocation *allocation_make(struct memory *memory, const struct request *request);
/* Tells of one that was not seen to be freed. */
void allocation_remains(struct memory *memory, const struct ktr_allocation *allocation);
/* The same for one that cannot be followed, which is then deleted. Takes NULL. */
void allocation_escapes(struct memory *memory, struct ktr_allocation *allocation);
void allocations_end(struct memory *memory, struct space *space, bool by_exec);

/* allocators.c: what a stack says. */

struct stack_reading {
	bool is_made;
	bool is_in_allocator, is_in_new, is_in_loader;
	const struct ktr_stack *user;   /* without the kernel's frames */
	const struct ktr_stack *caller; /* and without the allocator's, or mmap's */
};

const struct stack_reading *read_memory_stack(struct memory *memory, const struct ktr_stack *stack);

/* calls.c, mappings.c, faults.c and resident.c */

void memory_calls_start(struct memory *memory);
/* The thread's open call will not return. */
void memory_call_abandon(struct memory *memory, struct memory_thread *thread);
void memory_mappings_start(struct memory *memory);
void memory_mappings_end(struct memory *memory, struct space *space, bool tells);
void memory_fault_settle(struct memory *memory, struct memory_thread *thread);
void memory_resident_tell(struct memory *memory, const struct space *space,
			  const struct ktr_event *event);
