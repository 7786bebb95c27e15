/* Events, tasks and stacks, as an analysis sees them. Include <ktr/plugin.h>. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct ktr_run;	  /* one analysis at work on one trace */
struct ktr_event; /* lasts for the callback that it is given to */
struct ktr_field; /* these three last for the run */
struct ktr_task;
struct ktr_stack;

/* `event` is "system:event". NULL if the trace lacks either; such a field reads as 0 or "". */
const struct ktr_field *ktr_field_of(struct ktr_run *run, const char *event, const char *field);

uint64_t ktr_event_time(const struct ktr_event *event);
uint32_t ktr_event_cpu(const struct ktr_event *event);
const char *ktr_event_name(const struct ktr_event *event); /* "system:event" */
const struct ktr_task *ktr_event_task(const struct ktr_event *event);
/* Sign-extended if the field is signed. */
uint64_t ktr_event_number(const struct ktr_event *event, const struct ktr_field *field);
/* Lasts for the run. Equal texts have equal addresses. */
const char *ktr_event_text(const struct ktr_event *event, const struct ktr_field *field);

/* A task is one thread. A pid that is used again is another task, and so is each CPU's idle task. */
int32_t ktr_task_pid(const struct ktr_task *task);
int32_t ktr_task_tgid(const struct ktr_task *task);	/* 0 if unknown */
const char *ktr_task_comm(const struct ktr_task *task); /* its latest name so far */

/* Equal stacks have equal addresses. Frame 0 is the innermost. NULL is a stack of no frames. */
size_t ktr_stack_depth(const struct ktr_stack *stack);
const char *ktr_stack_function(const struct ktr_stack *stack, size_t frame);
const char *ktr_stack_object(const struct ktr_stack *stack, size_t frame);
bool ktr_stack_in_kernel(const struct ktr_stack *stack, size_t frame);

/* The kernel function that holds the address, or the address in hex. Lasts for the run. */
const char *ktr_kernel_function(struct ktr_run *run, uint64_t address);
