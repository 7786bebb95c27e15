/* Events, tasks, functions and stacks, as an analysis sees them. Include <ktr/plugin.h>. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct ktr_run;   /* one analysis at work on one trace */
struct ktr_event; /* lasts for the callback that it is given to */
struct ktr_field; /* these three last for the run */
struct ktr_task;
struct ktr_stack;

/*
 * `event` is "system:event". NULL if the trace lacks either; such a field reads as 0 or "". Used on
 * another kind of event, it stands for that one's field of the same name, if there is one.
 */
const struct ktr_field *ktr_field_of(struct ktr_run *run, const char *event, const char *field);

uint64_t ktr_event_time(const struct ktr_event *event);
uint32_t ktr_event_cpu(const struct ktr_event *event);
const char *ktr_event_name(const struct ktr_event *event); /* "system:event" */
const struct ktr_task *ktr_event_task(const struct ktr_event *event);
/* Sign-extended if the field is signed. */
uint64_t ktr_event_number(const struct ktr_event *event, const struct ktr_field *field);
/* Lasts for the run. Equal texts have equal addresses. */
const char *ktr_event_text(const struct ktr_event *event, const struct ktr_field *field);

/* A task is one thread. A pid that is used again is another, and so is each CPU's idle task. */
const struct ktr_task *ktr_task_of(struct ktr_run *run, int32_t pid); /* now; NULL unless pid > 0 */
int32_t ktr_task_pid(const struct ktr_task *task);
int32_t ktr_task_tgid(const struct ktr_task *task);     /* 0 if unknown */
const char *ktr_task_comm(const struct ktr_task *task); /* its latest name so far */

/* One for each object and address, so two functions of one name stay two. Lasts for the run. */
struct ktr_function {
	const char *name;   /* without a symbol, "libc.so.6+0x1234" or the address in hex */
	const char *object; /* "libc.so.6", "[kernel]", "[ext4]" */
	const char *path;   /* of a user object; else "" */
	const char *file;   /* where it is defined; "" if unknown */
	uint32_t line;
	uint32_t number; /* counts from 0 in order of appearance */
	uint64_t address;
	bool in_kernel;
	const char *build_id; /* of a user object, in hex; "" if unknown */
	/* It stands for all inlined copies in its object, and has the address 0. */
	bool is_inlined;
};

/* Equal stacks have equal addresses. Frame 0 is the innermost. NULL is a stack of no frames. */
size_t ktr_stack_depth(const struct ktr_stack *stack);
const struct ktr_function *ktr_stack_frame(const struct ktr_stack *stack, size_t frame);
/* The first one outside libc and its like, else the kernel's outside the scheduler, or NULL. */
const struct ktr_function *ktr_stack_place(const struct ktr_stack *stack);
/* Whether outer frames are missing. */
bool ktr_stack_is_cut(const struct ktr_stack *stack);
