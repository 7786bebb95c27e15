/* Which address space each thread has, through forks, execs and exits. */
#include <linux/sched.h>

#include "model/memory/state.h"

struct birth_fields {
	const struct field *pid, *flags;
};

static uint32_t process_id(const struct ktr_task *task)
{
	return task->tgid ? task->tgid : task->pid;
}

static void end_space(struct memory *memory, struct space *space, bool by_exec)
{
	struct arena *arena = memory->model->arena;

	allocations_end(memory, space, by_exec);
	ranges_cut(arena, &space->regions, 0, UINT64_MAX, NULL, NULL);
	if (map_get(memory->spaces_by_id, space->id) == space)
		map_remove(memory->spaces_by_id, space->id);
}

/* `saw_birth` is of a space that starts empty. */
static struct space *new_space(struct memory *memory, const struct ktr_task *process,
			       bool saw_birth)
{
	struct arena *arena = memory->model->arena;
	struct space *space = arena_new(arena, struct space);
	struct space *former = map_get(memory->spaces, (uint32_t)process->pid);

	if (former && !former->threads)
		end_space(memory, former, false);
	*space = (struct space){process, .saw_birth = saw_birth,
				.resident.known = saw_birth ? ~0U : 0};
	arena_require(arena, map_put(memory->spaces, (uint32_t)process->pid, space));
	return space;
}

static void leave(struct memory *memory, struct memory_thread *thread, bool by_exec,
		  const struct ktr_event *exit)
{
	if (!thread || !thread->space)
		return;
	memory_fault_settle(memory, thread);
	memory_call_abandon(memory, thread);
	thread->mapping.request.is_open = false;

	struct space *space = take(thread->space);
	uint32_t id = space->process->pid;
	bool is_listed = map_get(memory->spaces, id) == space;

	if (--space->threads ||
	    (is_listed && !space->saw_birth && !by_exec && !(exit && exit->task == space->process)))
		return;
	space->resident = (struct resident_size){.known = space->resident.known};
	if (exit)
		memory_resident_tell(memory, space, exit);
	end_space(memory, space, by_exec);
	if (is_listed)
		map_remove(memory->spaces, id);
	arena_delete(memory->model->arena, space);
}

static struct memory_thread *enter(struct model *model, const struct ktr_task *task,
				   struct space *space)
{
	if (!task->thread->memory)
		task->thread->memory = thread_new(model, task, struct memory_thread);
	task->thread->memory->space = space;
	space->threads++;
	return task->thread->memory;
}

struct memory_thread *memory_thread_of(const struct ktr_event *event)
{
	struct model *model = event->model;
	struct memory_thread *thread = event->task->thread->memory;

	if (model->now > model->stream->selector.to || !event->task->pid)
		return NULL;
	if (likely(thread))
		return thread->space ? thread : NULL;
	uint32_t id = process_id(event->task);
	struct space *space = map_get(model->memory->spaces, id);

	return enter(model, event->task,
		     space ?: new_space(model->memory, model_task(model, (int32_t)id, 0), false));
}

/* What a child inherits was counted for its parent, so it starts with no allocations. */
static void on_birth(void *context, const struct ktr_event *event)
{
	const struct birth_fields *fields = context;
	struct memory *memory = event->model->memory;
	const struct memory_thread *parent = memory_thread_of(event);
	const struct ktr_task *child = task_in(event, fields->pid);

	if (!parent || child == event->task)
		return;
	leave(memory, child->thread->memory, false, NULL);
	if (number_in(event, fields->flags) & CLONE_VM) {
		enter(event->model, child, parent->space);
		return;
	}
	struct space *space = new_space(memory, child, true);

	space->regions = ranges_copy(event->model->arena, parent->space->regions);
	enter(event->model, child, space);
}

static void begin_program(const struct ktr_event *event)
{
	struct memory *memory = event->model->memory;

	leave(memory, event->task->thread->memory, true, NULL);
	enter(event->model, event->task, new_space(memory, event->task, true))->space->saw_exec =
		true;
}

/* This comes before the program is mapped, and sched_process_exec after. Either may be lost. */
static void on_name(void *is_exec, const struct ktr_event *event)
{
	if (!number_in(event, is_exec) || event->model->now > event->model->stream->selector.to)
		return;
	begin_program(event);
	event->task->thread->memory->space->is_in_exec = true;
}

static void on_exec(void *context, const struct ktr_event *event)
{
	const struct memory_thread *thread = memory_thread_of(event);

	if (thread && thread->space->is_in_exec)
		thread->space->is_in_exec = false;
	else if (event->model->now <= event->model->stream->selector.to)
		begin_program(event);
}

static void on_exit_event(void *memory, const struct ktr_event *event)
{
	leave(memory, memory_thread_of(event), false, event);
}

static void on_hole(void *context, const struct ktr_event *event)
{
	struct memory *memory = context;

	if (event->model->now <= event->model->stream->selector.to)
		memory->intact_from = event->model->intact_from;
}

static void retire(void *memory, struct ktr_task *task)
{
	leave(memory, task->thread->memory, false, NULL);
}

static void finish(void *context)
{
	struct memory *memory = context;

	map_each (slot, memory->spaces)
		end_space(memory, slot->value, false);
}

struct memory *memory_of(struct model *model)
{
	if (model->memory)
		return model->memory;
	struct arena *arena = model->arena;
	struct memory *memory = model->memory = arena_new(arena, struct memory);
	const struct format *birth = model_format(model, "task:task_newtask");
	const struct format *name = model_format(model, "ktr:comm");
	struct birth_fields *fields = arena_new(arena, struct birth_fields);

	*memory = (struct memory){model, .spaces = arena_map(arena),
				  .spaces_by_id = arena_map(arena), .readings = arena_map(arena)};
	*fields = (struct birth_fields){format_field(birth, "pid"),
					format_field(birth, "clone_flags")};
	model_listen(model, birth, on_birth, fields);
	model_listen(model, name, on_name, (void *)format_field(name, "exec"));
	model_listen(model, model_format(model, "sched:sched_process_exec"), on_exec, NULL);
	model_listen(model, model_format(model, "sched:sched_process_exit"), on_exit_event, memory);
	model_listen_for_holes(model, on_hole, memory);
	model_at_retirement(model, retire, memory);
	model_at_end(model, finish, memory);
	return memory;
}
