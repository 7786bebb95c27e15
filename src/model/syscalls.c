/* System calls, from raw_syscalls or from the events of single calls, or from both at once. */
#include "model/syscalls.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>

#include "config.h"

#if HAVE_SYSCALL_NAMES
#include <seccomp.h>
#endif

struct open_syscall {
	struct opening opening;
	int64_t number;
	const char *name;
	bool has_entered;
};

struct syscalls {
	struct model *model;
	struct audience *audience;
	struct map *names;
	bool saw_raw;
};

/* One kind of enter or exit event. */
struct gate {
	struct syscalls *syscalls;
	const struct field *number, *result;
	const char *name; /* NULL for a raw one */
};

#if HAVE_SYSCALL_NAMES
static char *look_up(const char *machine, int number)
{
	static const char *const tables[][2] = {
		{"x86_64", "x86_64"},       {"i?86", "x86"}, {"aarch64*", "aarch64"},
		{"arm64", "aarch64"},       {"arm*", "arm"}, {"riscv64", "riscv64"},
		{"ppc64*", "ppc64"},        {"ppc", "ppc"},  {"s390x", "s390x"},
		{"loongarch64", "aarch64"},
	};

	for (size_t i = 0; machine && number >= 0 && i < COUNT_OF(tables); i++) {
		uint32_t table = fnmatch(tables[i][0], machine, 0)
					 ? 0
					 : seccomp_arch_resolve_name(tables[i][1]);

		if (table)
			return seccomp_syscall_resolve_num_arch(table, number);
	}
	return NULL;
}
#else
static char *look_up(const char *machine, int number)
{
	return NULL;
}
#endif

const char *syscall_name(struct model *model, int64_t number)
{
	char *found =
		number == (int)number ? look_up(meta_get(model->meta, META_ARCH), number) : NULL;
	char name[64];

	if (found)
		snprintf(name, sizeof(name), "%s", found);
	else
		snprintf(name, sizeof(name), "syscall_%" PRId64, number);
	free(found);
	return arena_intern(model->arena, bytes_of(name));
}

static const char *name_at(const struct gate *gate, int64_t number)
{
	struct model *model = gate->syscalls->model;

	if (gate->name)
		return gate->name;
	const char **name =
		arena_map_at(model->arena, gate->syscalls->names, number, sizeof(*name));

	return *name ? *name : (*name = syscall_name(model, number));
}

/* NULL for an event that only repeats what the raw ones say. */
static struct open_syscall *syscall_of(const struct gate *gate, const struct ktr_event *event)
{
	gate->syscalls->saw_raw |= !gate->name;
	if (gate->name && gate->syscalls->saw_raw)
		return NULL;
	if (!event->task->syscall)
		event->task->syscall = arena_new(event->model->arena, struct open_syscall);
	return event->task->syscall;
}

static void close_syscall(struct syscalls *syscalls, struct open_syscall *call,
			  const struct ktr_event *exit, int64_t result)
{
	span_close(syscalls->model, syscalls->audience, &call->opening, exit,
		   &(struct ktr_span){.name = call->name, .result = result});
}

static void on_enter(void *context, const struct ktr_event *event)
{
	const struct gate *gate = context;
	bool is_first_raw = !gate->name && !gate->syscalls->saw_raw;
	struct open_syscall *call = syscall_of(gate, event);
	int64_t number = number_in(event, gate->number);

	if (!call)
		return;
	if (!is_first_raw || number != call->number)
		close_syscall(gate->syscalls, call, NULL, 0);
	call->number = number;
	call->name = name_at(gate, number);
	call->has_entered = true;
	span_open(&call->opening, event);
}

static void on_exit_event(void *context, const struct ktr_event *event)
{
	const struct gate *gate = context;
	struct open_syscall *call = syscall_of(gate, event);
	int64_t number = number_in(event, gate->number), result = number_in(event, gate->result);

	/* A new task starts by returning from its parent's clone, which is no call of its own. */
	if (!call || (!call->has_entered && event->item.task->parent && !result))
		return;
	/* sigreturn restores the registers, and so loses its number. */
	if (number != call->number && number != -1)
		close_syscall(gate->syscalls, call, NULL, 0);
	if (!call->opening.is_open)
		call->name = name_at(gate, number);
	close_syscall(gate->syscalls, call, event, result);
}

const char *syscall_under_way(const struct model *model, const struct ktr_task *task)
{
	const struct open_syscall *call = task->syscall;

	return call && call->opening.is_open && model_intact_since(model, call->opening.ts)
		       ? call->name
		       : NULL;
}

static void finish(void *context)
{
	struct syscalls *syscalls = context;

	array_each (task, &syscalls->model->tasks)
		if (*task && (*task)->syscall)
			close_syscall(syscalls, (*task)->syscall, NULL, 0);
}

static void listen_at(struct syscalls *syscalls, const struct format *format, const char *prefix,
		      event_handler *handle)
{
	if (!starts_with(format->name, prefix))
		return;
	struct arena *arena = syscalls->model->arena;
	struct gate *gate = arena_new(arena, struct gate);
	const char *name = format->name + strlen(prefix);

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
	struct syscalls *syscalls = arena_new(model->arena, struct syscalls);

	*syscalls = (struct syscalls){model, spans_audience(model, SPAN_SYSCALL),
				      arena_map(model->arena)};
	array_each (format, &model->meta->catalog.formats) {
		if (!ends_with((*format)->system, "syscalls"))
			continue;
		listen_at(syscalls, *format, "sys_enter", on_enter);
		listen_at(syscalls, *format, "sys_exit", on_exit_event);
	}
	model_at_end(model, finish, syscalls);
}
