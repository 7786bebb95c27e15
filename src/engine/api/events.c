/* <ktr/event.h>: events, tasks and stacks. */
#include "engine/run.h"

#include "model/stacks/reading.h"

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

static bool is_among(const struct fields *fields, const struct field *field)
{
	return (uintptr_t)field - (uintptr_t)fields->items < fields->count * sizeof(*field);
}

/* Another kind of event has other bytes at that offset. */
static const struct field *field_in(const struct ktr_event *event, const struct ktr_field *bound)
{
	const struct format *format = event->item.format;
	const struct field *field = (const struct field *)bound;

	return likely(is_among(&format->fields, field)) || !field
		       ? field
		       : format_field(format, field->name);
}

uint64_t ktr_event_number(const struct ktr_event *event, const struct ktr_field *field)
{
	return number_in(event, field_in(event, field));
}

const char *ktr_event_text(const struct ktr_event *event, const struct ktr_field *field)
{
	return text_in(event, field_in(event, field));
}

const struct ktr_task *ktr_task_of(struct ktr_run *run, int32_t pid)
{
	return pid > 0 ? model_task(run->model, pid, 0) : NULL;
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
