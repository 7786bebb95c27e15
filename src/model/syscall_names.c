#include "model/syscall_names.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <sys/utsname.h>

#include "config.h"

#if HAVE_SYSCALL_NAMES
#include <seccomp.h>
#endif

#define ARGUMENTS 6
#define X86_64_EXECVE 59
#define I386_EXECVE 11
#define X32_BIT 0x40000000
/* A 32-bit program has its stack and libraries here. What lies above is small negative numbers. */
#define COMPAT_TOP_START 0xf0000000U
#define COMPAT_TOP_END 0xffffe000U

enum abi_kind {
	ABI_NATIVE,
	ABI_COMPAT,
	ABI_UNKNOWN,
};

struct task_abi {
	enum abi_kind kind;
	uint64_t since;
	bool is_in_exec;
	struct syscall_name latest;
};

static const struct machine {
	const char *pattern;
	const char *tables[2]; /* libseccomp's, by `enum abi_kind` */
} machines[] = {
	{"x86_64", {"x86_64", "x86"}}, {"i?86", {"x86"}}, {"aarch64*", {"aarch64", "arm"}},
	{"arm64", {"aarch64", "arm"}}, {"arm*", {"arm"}}, {"riscv64", {"riscv64"}},
	{"ppc64*", {"ppc64"}},         {"ppc", {"ppc"}},  {"s390x", {"s390x", "s390"}},
	{"loongarch64", {"aarch64"}},
};

struct abis {
	struct model *model;
	const struct machine *machine; /* NULL if it is unknown */
	bool has_compat, is_x86_64;
	struct map *names[2];
	const struct field *enter_number, *arguments, *exit_number, *result, *child;
};

static char *look_up(const char *table, int number)
{
#if HAVE_SYSCALL_NAMES
	uint32_t arch = seccomp_arch_resolve_name(table);

	if (arch)
		return seccomp_syscall_resolve_num_arch(arch, number);
#endif
	return NULL;
}

static const char *name_in(struct arena *arena, const char *table, int64_t number)
{
	char *found =
		table && number >= 0 && number <= INT32_MAX ? look_up(table, (int)number) : NULL;
	char name[64];

	if (!found)
		return arena_format(arena, "syscall_%" PRId64, number);
	bytes_copy(name, sizeof(name), bytes_of(found));
	free(found);
	return arena_intern(arena, bytes_of(name));
}

static const char *make_name(const struct abis *abis, enum abi_kind kind, int64_t number)
{
	const char *table = abis->machine ? abis->machine->tables[kind] : NULL;

	return name_in(abis->model->arena, abis->is_x86_64 && number & X32_BIT ? "x32" : table,
		       number);
}

const char *native_syscall_name(struct arena *arena, int64_t number)
{
	struct utsname system = {0};

	uname(&system);
	for (size_t i = 0; i < COUNT_OF(machines); i++)
		if (!fnmatch(machines[i].pattern, system.machine, 0))
			return name_in(arena, machines[i].tables[ABI_NATIVE], number);
	return name_in(arena, NULL, number);
}

struct entry {
	const char *name;
	bool is_exec;
};

static const struct entry *entry_of(const struct abis *abis, enum abi_kind kind, int64_t number)
{
	struct entry *entry =
		arena_map_at(abis->model->arena, abis->names[kind], number, sizeof(*entry));

	if (!entry->name) {
		entry->name = make_name(abis, kind, number);
		entry->is_exec = starts_with(entry->name, "execve");
	}
	return entry;
}

static struct task_abi *abi_of(const struct abis *abis, struct ktr_task *task)
{
	if (!task->thread->abi) {
		task->thread->abi = thread_new(abis->model, task, struct task_abi);
		task->thread->abi->kind = ABI_UNKNOWN;
	}
	return task->thread->abi;
}

static void settle(const struct abis *abis, struct task_abi *abi, enum abi_kind kind)
{
	abi->kind = kind;
	abi->since = abis->model->now;
}

/* What the recorder saw of the task, or of its process. */
static enum abi_kind noted_kind(const struct abis *abis, const struct ktr_task *task)
{
	const struct map *notes = &abis->model->meta->tasks;
	const struct task_note *note = map_get(notes, (uint32_t)task->pid);

	if (!note || !note->bits)
		note = map_get(notes, (uint32_t)task->tgid);
	return !note || !note->bits ? ABI_UNKNOWN : note->bits == 32 ? ABI_COMPAT : ABI_NATIVE;
}

/* An event has all six registers, used or not. A 32-bit program cannot fill any of them. */
static enum abi_kind kind_by_arguments(const struct abis *abis, const struct ktr_event *event)
{
	struct bytes arguments = field_bytes(abis->arguments, &event->item.record);
	bool points_to_top = false;

	for (size_t i = 0; abis->arguments && i < ARGUMENTS; i++) {
		uint64_t argument = field_element(abis->arguments, arguments, i);

		if (argument > UINT32_MAX)
			return ABI_NATIVE;
		points_to_top |= argument >= COMPAT_TOP_START && argument < COMPAT_TOP_END;
	}
	/* A recording of locks has only these calls to go by. Their 64-bit namesakes are rare. */
	const char *name = entry_of(abis, ABI_COMPAT, number_in(event, abis->enter_number))->name;

	return points_to_top || !strcmp(name, "futex") || !strcmp(name, "futex_time64")
		       ? ABI_COMPAT
		       : ABI_UNKNOWN;
}

static const struct entry *name_call(const struct abis *abis, const struct ktr_event *event,
				     int64_t number)
{
	struct task_abi *abi = event->task->thread->abi;
	enum abi_kind kind = !abis->has_compat          ? ABI_NATIVE
			     : abi->kind != ABI_UNKNOWN ? abi->kind
							: noted_kind(abis, event->task);
	const struct entry *entry =
		entry_of(abis, kind == ABI_COMPAT ? ABI_COMPAT : ABI_NATIVE, number);

	abi->latest = (struct syscall_name){entry->name, kind == ABI_COMPAT, kind == ABI_UNKNOWN};
	return entry;
}

static void on_enter(void *context, const struct ktr_event *event)
{
	const struct abis *abis = context;
	struct task_abi *abi = abi_of(abis, event->task);

	if (abi->is_in_exec)
		abi->kind = ABI_UNKNOWN;
	/* An exec may be among lost events. */
	if (abis->has_compat &&
	    (abi->kind != ABI_NATIVE || !model_intact_since(abis->model, abi->since))) {
		enum abi_kind shown = kind_by_arguments(abis, event);

		if (shown != ABI_UNKNOWN)
			settle(abis, abi, shown);
	}
	abi->is_in_exec = name_call(abis, event, number_in(event, abis->enter_number))->is_exec;
}

/* On x86, an exec returns under the number that execve has for the new program. */
static enum abi_kind kind_after_exec(const struct abis *abis, int64_t number)
{
	if (!abis->is_x86_64)
		return ABI_UNKNOWN;
	return number == I386_EXECVE     ? ABI_COMPAT
	       : number == X86_64_EXECVE ? ABI_NATIVE
					 : ABI_UNKNOWN;
}

static void on_exit_event(void *context, const struct ktr_event *event)
{
	const struct abis *abis = context;
	struct task_abi *abi = abi_of(abis, event->task);
	int64_t number = number_in(event, abis->exit_number);

	if (abi->is_in_exec && !number_in(event, abis->result))
		settle(abis, abi, kind_after_exec(abis, number));
	abi->is_in_exec = false;
	name_call(abis, event, number);
}

static void on_exec(void *context, const struct ktr_event *event)
{
	abi_of(context, event->task)->is_in_exec = true;
}

static void on_birth(void *context, const struct ktr_event *event)
{
	const struct abis *abis = context;
	const struct task_abi *parent = event->task->thread->abi;
	int32_t pid = number_in(event, abis->child);

	if (parent && !parent->is_in_exec && pid)
		*abi_of(abis, model_task(abis->model, pid, event->item.cpu)) = *parent;
}

struct syscall_name syscall_name_of(const struct ktr_event *event)
{
	return event->task->thread->abi->latest;
}

static const struct machine *find_machine(const char *name)
{
	for (size_t i = 0; name && i < COUNT_OF(machines); i++)
		if (!fnmatch(machines[i].pattern, name, 0))
			return &machines[i];
	return NULL;
}

void syscall_names_start(struct model *model)
{
	const struct format *enter = model_format(model, "raw_syscalls:sys_enter");
	const struct format *exit = model_format(model, "raw_syscalls:sys_exit");
	const struct format *birth = model_format(model, "task:task_newtask");
	const struct machine *machine = find_machine(meta_get(model->meta, META_ARCH));

	if (model->abis || (!enter && !exit))
		return;
	struct abis *abis = model->abis = arena_new(model->arena, struct abis);

	*abis = (struct abis){
		.model = model,
		.machine = machine,
		.has_compat = machine && machine->tables[ABI_COMPAT],
		.is_x86_64 = machine && !strcmp(machine->pattern, "x86_64"),
		.names = {arena_map(model->arena), arena_map(model->arena)},
		.enter_number = format_field(enter, "id"),
		.arguments = format_field(enter, "args"),
		.exit_number = format_field(exit, "id"),
		.result = format_field(exit, "ret"),
		.child = format_field(birth, "pid"),
	};
	model_listen(model, enter, on_enter, abis);
	model_listen(model, exit, on_exit_event, abis);
	model_listen(model, birth, on_birth, abis);
	model_listen(model, model_format(model, "sched:sched_process_exec"), on_exec, abis);
}
