/* A task has a thread from its first mention until it retires, so memory follows the living. */
#include "model/threads.h"

#include <stdalign.h>

#include "model/sched/timeline.h"

struct thread_part {
	struct thread_part *next;
	size_t size;
	alignas(uint64_t) char memory[];
};

void *thread_alloc(struct model *model, const struct ktr_task *task, size_t size)
{
	struct thread_part *part = arena_alloc(model->arena, sizeof(*part) + size);

	*part = (struct thread_part){task->thread->parts, sizeof(*part) + size};
	task->thread->parts = part;
	return part->memory;
}

void model_adopt(struct model *model, struct ktr_task *task)
{
	arena_require(model->arena, task);
	task->thread = arena_new(model->arena, struct thread);
	task->thread->task = task;
	task->thread->place = model->threads.count;
	*arena_push(model->arena, &model->threads) = task->thread;
}

void model_at_end(struct model *model, void (*finish)(void *context), void *context)
{
	*arena_push(model->arena, &model->endings) = (struct ending){NULL, finish, context};
}

void model_at_retirement(struct model *model, retirement_handler *retire, void *context)
{
	*arena_push(model->arena, &model->endings) = (struct ending){retire, NULL, context};
}

static void retire(struct model *model, struct ktr_task *task)
{
	array_each (ending, &model->endings)
		if (ending->retire)
			ending->retire(ending->context, task);
	struct thread *moved = model->threads.items[--model->threads.count];

	moved->place = task->thread->place;
	model->threads.items[moved->place] = moved;
	for (struct thread_part *part; (part = task->thread->parts);) {
		task->thread->parts = part->next;
		arena_release(model->arena, part, part->size);
	}
	arena_delete(model->arena, task->thread);
	task->has_retired = true;
}

void threads_retire_the_due(struct model *model)
{
	array_each (task, &model->due)
		if ((*task)->thread)
			retire(model, *task);
	model->due.count = 0;
}

/* Where only its exit shows, the calls that a task has open may still return. */
static bool is_over(const struct ktr_task *task)
{
	return task->thread && !timeline_sees_life_of(task) &&
	       (timeline_exit_time(task) != UINT64_MAX || !task->thread->calls);
}

void model_note_death(struct model *model, struct ktr_task *task)
{
	struct ktr_task **place = &model->dead[model->deaths++ % DEATHS_BEFORE_RETIRING];

	if (*place && *place != task && is_over(*place))
		*arena_push(model->arena, &model->due) = *place;
	*place = task;
}

static void on_exit_event(void *context, const struct ktr_event *event)
{
	if (!timeline_sees_life_of(event->task))
		model_note_death(event->model, event->task);
}

/* The trace may lack a task's death, but none outlives its pid. */
static void on_birth(void *context, const struct ktr_event *event)
{
	struct model *model = event->model;
	struct ktr_task *earlier = take(model->stream->tasks.superseded);

	if (earlier && earlier->thread && timeline_exit_time(earlier) == UINT64_MAX)
		*arena_push(model->arena, &model->due) = earlier;
}

void threads_start(struct model *model)
{
	array_each (format, &model->meta->catalog.formats)
		if ((*format)->naming && (*format)->naming->born)
			model_listen(model, *format, on_birth, NULL);
	model_listen(model, model_format(model, "sched:sched_process_exit"), on_exit_event, NULL);
}

static int by_number(const void *left, const void *right)
{
	return COMPARE((*(struct thread *const *)left)->task->number,
		       (*(struct thread *const *)right)->task->number);
}

void threads_finish(struct model *model)
{
	threads_retire_the_due(model);
	model->has_ended = true;
	array_sort(&model->threads, by_number);
	array_each (ending, &model->endings) {
		for (size_t i = 0; ending->retire && i < model->threads.count; i++)
			ending->retire(ending->context, model->threads.items[i]->task);
		if (ending->finish)
			ending->finish(ending->context);
	}
}
