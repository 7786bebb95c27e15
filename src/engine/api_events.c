/* <ktr/event.h>: events, tasks and stacks. */
#include "engine/run.h"

#include "model/stack_reading.h"

const struct ktr_field *ktr_field_of(struct ktr_run *run, const char *event, const char *field)
{
	return (const struct ktr_field *)format_field(model_format(run->model, event), field);
}

uint64_t ktr_event_time(const struct ktr_event *event)
{
	return event->item.ts;
}

uint32_t ktr_event_cpu(const struct ktr_event *event)
{
	return event->item.cpu;
}

const char *ktr_event_name(const struct ktr_event *event)
{
	return event->item.format->full_name;
}

const struct ktr_task *ktr_event_task(const struct ktr_event *event)
{
	return event->task;
}

uint64_t ktr_event_number(const struct ktr_event *event, const struct ktr_field *field)
{
	return number_in(event, (const struct field *)field);
}

const char *ktr_event_text(const struct ktr_event *event, const struct ktr_field *field)
{
	return text_in(event, (const struct field *)field);
}

int32_t ktr_task_pid(const struct ktr_task *task)
{
	return task->pid;
}

int32_t ktr_task_tgid(const struct ktr_task *task)
{
	return task->tgid;
}

const char *ktr_task_comm(const struct ktr_task *task)
{
	return task->comm;
}

size_t ktr_stack_depth(const struct ktr_stack *stack)
{
	return stack ? stack->depth : 0;
}

const struct ktr_function *ktr_stack_frame(const struct ktr_stack *stack, size_t frame)
{
	return frame < ktr_stack_depth(stack) ? stack->frames[frame] : NULL;
}

const struct ktr_function *ktr_stack_place(const struct ktr_stack *stack)
{
	return stack_place(stack);
}

bool ktr_stack_is_cut(const struct ktr_stack *stack)
{
	return stack && stack->is_cut;
}
