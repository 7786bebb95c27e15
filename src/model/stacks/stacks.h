/* Functions, and the stacks that follow events: each distinct one exists once. */
#pragma once

#include "frames/frames.h"
#include "model/model.h"

#define MAX_STACK_DEPTH 512

struct ktr_stack {
	uint32_t depth;
	uint32_t is_cut;
	const struct ktr_function *frames[];
};

/* Starts following the trace's stacks and mappings. */
void stacks_start(struct model *model);
/* The mappings alone, which name user addresses. Call it once. */
void stacks_follow_mappings(struct model *model);
void stacks_free(struct stacks *stacks);

/* If a stack follows this event, it is stored at `destination`, which must not move. */
void stacks_claim(const struct ktr_event *event, const struct ktr_stack **destination);
/*
 * Whether this event may lie between one of `kind`, which had interrupts on, and its stack. On its
 * way out an interrupt wakes threads and may preempt the task, and does so in the task's context.
 */
static inline bool stacks_may_cut_in(const struct ktr_event *event, uint32_t kind)
{
	return event->item.record.kind != kind && has_irqs_off(event);
}

/* A task's next event means that no stack is coming for its last. */
void stacks_expire_claim(const struct ktr_event *event);
/* A stack of perf's from `gap` before the event: its own, unless a nearer one follows. */
const struct ktr_stack *stacks_just_before(const struct ktr_event *event, uint64_t *gap);
/* The stack in a stack record or a sample, whose other details go in `raw`. */
const struct ktr_stack *stacks_read(const struct ktr_event *event, struct stack *raw);

/* The one stack of these frames, innermost first. NULL if there are none. */
const struct ktr_stack *stack_of_frames(struct model *model,
					const struct ktr_function *const *frames, size_t depth,
					bool is_cut);
/* The frames of `inner`, and around them those of `outer`. Either may be NULL. */
const struct ktr_stack *stack_within(struct model *model, const struct ktr_stack *inner,
				     const struct ktr_stack *outer);
/* A stack of one frame that is no code, such as "[cut]". */
const struct ktr_stack *stack_of_remark(struct model *model, const char *remark);
/* ftrace records the kernel's half and the user's apart, in either order, and one perhaps twice. */
const struct ktr_stack *stack_of_halves(struct model *model, const struct ktr_stack *first,
					const struct ktr_stack *second);

void stacks_keep_addresses(struct model *model);
/*
 * If they are kept, each frame's address when the task was last seen at this stack; else NULL.
 * Equal lists have equal addresses. A 0 lies before and after, for a remark that is put there.
 */
const uint64_t *stacks_addresses(const struct model *model, const struct ktr_task *task,
				 const struct ktr_stack *stack);

const struct ktr_function *kernel_function_at(struct model *model, uint64_t address);
/* A function that is not found by its address. `path` is "" in the kernel. */
const struct ktr_function *new_function(struct model *model, struct ktr_function function);
/* "ledger_lock", or NULL. */
const char *data_symbol_at(struct model *model, const struct ktr_task *task, uint64_t address);
