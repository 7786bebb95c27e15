/* System calls, from raw_syscalls or from the events of single calls, or from both at once. */
#include "model/syscalls.h"

#include "model/syscall_names.h"

struct open_syscall {
	struct opening opening;
	int64_t number;
	struct syscall_name name;
	bool has_entered;
	bool has_new_registers; /* so it may return under any number */
};

struct syscalls {
	struct model *model;
	struct audience *audience;
	bool saw_raw;
	struct map *raw_numbers; /* those seen, if a filter let only some through; else NULL */
};

/* One kind of enter or exit event. */
struct gate {
	struct syscalls *syscalls;
	const struct field *number, *result;
	const char *name; /* NULL for a raw one */
};

static struct syscall_name name_at(const struct gate *gate, const struct ktr_event *event)
{
	return gate->name ? (struct syscall_name){gate->name} : syscall_name_of(event);
}

/* Whether raw events have been telling of this call so far. */
static bool is_told_raw(const struct syscalls *syscalls, int64_t number)
{
	return syscalls->raw_numbers ? map_get(syscalls->raw_numbers, number) != NULL
				     : syscalls->saw_raw;
}

/* NULL for an event that only repeats what the raw ones say. */
static struct open_syscall *syscall_of(const struct gate *gate, const struct ktr_event *event,
				       int64_t number)
{
	struct syscalls *syscalls = gate->syscalls;
	struct arena *arena = syscalls->model->arena;

	if (gate->name && is_told_raw(syscalls, number))
		return NULL;
	syscalls->saw_raw |= !gate->name;
	if (!gate->name && syscalls->raw_numbers)
		arena_require(arena, map_put(syscalls->raw_numbers, number, syscalls));
	if (!event->task->thread->syscall)
		event->task->thread->syscall =
			thread_new(event->model, event->task, struct open_syscall);
	return event->task->thread->syscall;
}

static void close_syscall(struct syscalls *syscalls, struct open_syscall *call,
			  const struct ktr_event *exit, int64_t result)
{
	span_close(syscalls->model, syscalls->audience, &call->opening, exit,
		   &(struct ktr_span){.name = call->name.text,
				      .result = result,
				      .is_name_presumed = call->name.is_presumed});
}

static void on_enter(void *context, const struct ktr_event *event)
{
	const struct gate *gate = context;
	int64_t number = number_in(event, gate->number);
	bool is_first_raw = !gate->name && !is_told_raw(gate->syscalls, number);
	struct open_syscall *call = syscall_of(gate, event, number);

	if (!call)
		return;
	if (call->opening.is_open && (!is_first_raw || number != call->number))
		close_syscall(gate->syscalls, call, NULL, 0);
	call->number = number;
	call->name = name_at(gate, event);
	call->has_entered = true;
	call->has_new_registers = false;
	span_open_own(&call->opening, event);
}

static void on_exec(void *context, const struct ktr_event *event)
{
	if (event->task->thread->syscall)
		event->task->thread->syscall->has_new_registers = true;
}

/* An exec or a sigreturn replaces the registers, and with them its own number. */
static bool is_exit_of(const struct open_syscall *call, const struct gate *gate, int64_t number,
		       int64_t result)
{
	const char *name = call->name.text;

	if (gate->name ? gate->name == name : number == call->number || number == -1)
		return true;
	return call->has_new_registers || (!result && starts_with(name, "execve")) ||
	       ends_with(name, "sigreturn");
}

static void on_exit_event(void *context, const struct ktr_event *event)
{
	const struct gate *gate = context;
	int64_t number = number_in(event, gate->number), result = number_in(event, gate->result);
	struct open_syscall *call = syscall_of(gate, event, number);

	/* A new task starts by returning from its parent's clone, which is no call of its own. */
	if (!call || (!call->has_entered && event->item.task->parent && !result))
		return;
	if (call->opening.is_open && !is_exit_of(call, gate, number, result))
		close_syscall(gate->syscalls, call, NULL, 0);
	if (!call->opening.is_open)
		call->name = name_at(gate, event);
	close_syscall(gate->syscalls, call, event, result);
}

const char *syscall_under_way(const struct model *model, const struct ktr_task *task)
{
	const struct open_syscall *call = task->thread->syscall;

	return call && call->opening.is_open && model_intact_since(model, call->opening.ts)
		       ? call->name.text
		       : NULL;
}

static void retire(void *context, struct ktr_task *task)
{
	if (task->thread->syscall)
		close_syscall(context, task->thread->syscall, NULL, 0);
}

static void listen_at(struct syscalls *syscalls, const struct format *format, const char *prefix,
		      event_handler *handle)
{
	if (!starts_with(format->name, prefix))
		return;
	struct arena *arena = syscalls->model->arena;
	const char *name = format->name + strlen(prefix);

	if (!*name &&
	    format != model_format(syscalls->model, arena_format(arena, "raw_syscalls:%s", prefix)))
		return;
	struct gate *gate = arena_new(arena, struct gate);

	gate->syscalls = syscalls;
	gate->name = *name ? arena_intern(arena, bytes_of(name + 1)) : NULL;
	gate->number = format_field(format, *name ? "__syscall_nr" : "id");
	if (!gate->number)
		gate->number = format_field(format, "nr");
	gate->result = format_field(format, "ret");
	model_listen(syscalls->model, format, handle, gate);
}

void syscalls_start(struct model *model)
{
	const struct format *raw = model_format(model, "raw_syscalls:sys_enter");
	struct syscalls *syscalls = arena_new(model->arena, struct syscalls);

	*syscalls = (struct syscalls){model, spans_audience(model, SPAN_SYSCALL)};
	array_each (buffer, &model->meta->buffers)
		if (raw && ids_contain(&buffer->filtered, raw->id))
			syscalls->raw_numbers = arena_map(model->arena);
	syscall_names_start(model);
	model_listen(model, model_format(model, "sched:sched_process_exec"), on_exec, syscalls);
	array_each (format, &model->meta->catalog.formats) {
		if (!ends_with((*format)->system, "syscalls"))
			continue;
		listen_at(syscalls, *format, "sys_enter", on_enter);
		listen_at(syscalls, *format, "sys_exit", on_exit_event);
	}
	model_at_retirement(model, retire, syscalls);
}
