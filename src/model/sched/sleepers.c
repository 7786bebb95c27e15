/* Takes in what the recorder saw, from outside, of threads that were asleep. */
#include "model/sched/timeline_state.h"
#include "model/stacks/stacks.h"

struct sleepers {
	struct timeline *timeline;
	const struct field *state;
};

static size_t kernel_depth(const struct ktr_stack *stack)
{
	size_t depth = 0;

	while (stack && depth < stack->depth && stack->frames[depth]->in_kernel)
		depth++;
	return depth;
}

/* Whether the kernel frames of `part` are among those of `whole`, in their order. */
static bool has_kernel_frames_of(const struct ktr_stack *whole, const struct ktr_stack *part)
{
	size_t found = 0, wanted = kernel_depth(part), depth = kernel_depth(whole);

	if (!depth)
		return false;
	for (size_t i = 0; i < depth && found < wanted; i++)
		found += whole->frames[i]->name == part->frames[found]->name;
	return found == wanted;
}

/* The kernel shows no frames of the scheduler from outside, so those from the switch are better. */
static const struct ktr_stack *join(struct model *model, const struct ktr_stack *at_switch,
				    const struct ktr_stack *found)
{
	size_t depth = kernel_depth(found);

	if (!at_switch || !has_kernel_frames_of(at_switch, found))
		return found;
	return stack_within(
		model, stack_of_frames(model, at_switch->frames, kernel_depth(at_switch), false),
		stack_of_frames(model, found->frames + depth, found->depth - depth, found->is_cut));
}

static void note_stack(const struct ktr_event *event, struct schedule *schedule)
{
	struct thread *thread = event->task->thread;
	const struct ktr_stack *known = schedule->left.stack;
	struct stack raw;
	const struct ktr_stack *found = stacks_read(event, &raw);

	if (!found || (known && !known->is_cut && !thread->is_stack_estimated))
		return;
	/* Without the registers, a look may get less far than the switch did. */
	if (known && found->is_cut &&
	    found->depth - kernel_depth(found) < known->depth - kernel_depth(known))
		return;
	schedule->left.stack = join(event->model, known, found);
	/* Without privilege, a look has no kernel frames to confirm those from the switch. */
	thread->is_stack_estimated =
		raw.is_estimated || (known && thread->is_stack_estimated && !kernel_depth(found));
}

static void on_asleep(void *context, const struct ktr_event *event)
{
	const struct sleepers *sleepers = context;
	struct model *model = event->model;
	struct schedule *schedule = schedule_of(sleepers->timeline, event->task);
	struct bytes state = field_string(sleepers->state, &event->item.record);

	if (schedule->phase == PHASE_UNSEEN && !schedule->sleep_state && state.size &&
	    event->task->pid && is_followed(sleepers->timeline, event->task)) {
		schedule->is_followed = true;
		schedule->phase = PHASE_ASLEEP;
		schedule->since = model->stream->start;
		schedule->cpu = schedule->left.cpu = event->item.cpu;
		schedule->sleep_state = arena_intern(model->arena, state);
	}
	if (schedule->phase == PHASE_ASLEEP && model->follows_stacks)
		note_stack(event, schedule);
}

void sleepers_start(struct timeline *timeline)
{
	const struct format *format = model_format(timeline->model, "ktr:asleep");
	struct sleepers *sleepers = arena_new(timeline->model->arena, struct sleepers);

	*sleepers = (struct sleepers){timeline, format_field(format, "state")};
	model_listen(timeline->model, format, on_asleep, sleepers);
}
