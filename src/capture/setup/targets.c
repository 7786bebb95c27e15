#include "capture/setup/targets.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include "base/io.h"
#include "capture/perf/proc.h"
#include "capture/tasks.h"
#include "symbols/user/call_abi.h"
#include "tracefs/events.h"

#define RENAME_TRIGGER "events/task/task_rename/trigger"
#define MAX_LISTINGS 16

static int check_who_fits(const struct targets *targets, bool can_watch,
			  const struct warnings *warnings, struct error *err)
{
	bool is_empty = !targets->shared.processes.count;

	if (is_empty && !can_watch)
		return fail(err, "no process fits --cgroup or --comm\n"
				 "'ktr record', run as root, waits for those that come later.");
	if (!can_watch)
		warn(warnings, "only the processes that fit now are recorded, with their children\n"
			       "'ktr record', run as root, takes those that come later too.");
	else if (is_empty && !targets->choice.plan->command)
		warn(warnings, "no process fits --cgroup or --comm yet");
	return 0;
}

int targets_check(struct targets *targets, const struct plan *plan, bool can_watch,
		  const struct warnings *warnings, struct error *err)
{
	struct part_targets *shared = &targets->shared;

	shared->whole_machine = plan_covers_machine(plan);
	shared->in_pid_namespace = in_pid_namespace();
	if (plan_names_tasks(plan) && shared->in_pid_namespace)
		return fail(err,
			    "%s cannot be used inside a pid namespace, such as a container's\n"
			    "The kernel's filter takes the host's ids, which are hidden here.\n"
			    "Run ktr on the host, give it the command to run, or use -a.",
			    plan_naming_flag(plan));
	if (choice_open(&targets->choice, plan, err))
		return -1;
	if (plan_names_tasks(plan) && !choice_list(&targets->choice, &shared->processes))
		return fail_memory(err);
	return plan_lets_tasks_join(plan) ? check_who_fits(targets, can_watch, warnings, err) : 0;
}

static bool is_32_bit_command(char **command)
{
	CLEANUP(workload_free) struct workload workload = {0};
	unsigned char head[EI_NIDENT];
	struct error ignored;

	if (workload_find(&workload, command, NULL, &ignored))
		return false;
	AUTO(close) int fd = open(workload.path, O_RDONLY | O_CLOEXEC);

	return read_all(fd, head, sizeof(head)) == sizeof(head) && !memcmp(head, ELFMAG, SELFMAG) &&
	       head[EI_CLASS] == ELFCLASS32;
}

bool targets_have_32_bit(const struct plan *plan)
{
	CLEANUP(ids_free) struct ids processes = {0};
	CLEANUP(choice_free) struct choice choice = {0};
	struct error ignored;
	struct utsname system;
	const struct call_abi *kernel = uname(&system) ? NULL : call_abi_of_kernel(system.machine);

	if (!kernel || kernel->word_size < 8)
		return false;
	if (plan_covers_machine(plan))
		(void)proc_list(&processes);
	else if (plan_names_tasks(plan) && !choice_open(&choice, plan, &ignored))
		(void)choice_list(&choice, &processes);
	array_each (process, &processes)
		if (task_bits((pid_t)*process) == 32)
			return true;
	return plan->command && !plan_names_tasks(plan) && is_32_bit_command(plan->command);
}

/* Reads the id on the one marker in the buffer, and empties that. */
static int read_marker_id(const struct tracedir *scratch, pid_t *id, struct error *err)
{
	CLEANUP(strings_free) struct strings words = {0};

	if (tracedir_read_words(scratch, "trace", &words, err) ||
	    tracedir_write(scratch, "trace", "", err))
		return -1;
	*id = words.count ? (pid_t)strtol(words.items[0], NULL, 10) : 0;
	return *id > 0 ? 0 : fail(err, "a write to trace_marker left no event");
}

/* In a pid namespace, a task learns its id in the kernel from an event that it causes. */
static int launch_in_namespace(struct targets *targets, const struct plan *plan,
			       struct workload *workload, const struct tracedir *scratch,
			       struct error *err)
{
	static const char *const settings[][2] = {
		{"options/markers", "1"}, {"options/context-info", "1"},
		{"options/bin", "0"},     {"options/hex", "0"},
		{"options/raw", "1"},     {"options/latency-format", "0"},
		{"tracing_on", "1"},
	};
	AUTO(close) int marker = tracedir_open_file(scratch, "trace_marker", O_WRONLY, err);

	for (size_t i = 0; i < COUNT_OF(settings); i++)
		if (marker < 0 || tracedir_write(scratch, settings[i][0], settings[i][1], err))
			return -1;
	if (tracedir_append(scratch, "trace_marker", "ktr", err) ||
	    read_marker_id(scratch, &targets->self, err))
		return error_context(err, "cannot learn ftrace's pids from inside a pid namespace");
	if (plan->command && (workload_fork(workload, marker, plan->output_to_stderr, err) ||
			      read_marker_id(scratch, &targets->command, err)))
		return -1;
	if (tracedir_write(scratch, "tracing_on", "0", err))
		return -1;
	return tracedir_write(scratch, "options/raw", "0", err);
}

int targets_launch(struct targets *targets, const struct plan *plan, struct workload *workload,
		   const struct tracedir *scratch, struct error *err)
{
	if (targets->shared.in_pid_namespace && scratch) {
		if (launch_in_namespace(targets, plan, workload, scratch, err))
			return -1;
	} else {
		if (plan->command && workload_fork(workload, -1, plan->output_to_stderr, err))
			return -1;
		targets->self = (pid_t)syscall(SYS_gettid);
		targets->command = workload->pid;
	}
	targets->choice.command = workload->pid;
	if (!plan_names_tasks(plan)) {
		targets->shared.command = workload->pid;
		targets->shared.command_traced = targets->command;
	}
	return 0;
}

static bool add_exec_trigger(const struct targets *targets, const struct instance *instance)
{
	CLEANUP(strings_free) struct strings others = {0};
	struct error ignored;

	if (tracedir_read_words(instance->dir, RENAME_TRIGGER, &others, &ignored) || others.count ||
	    (instance->is_borrowed &&
	     journal_will_append(instance->journal, RENAME_TRIGGER, "!traceon", &ignored)))
		return false;
	return !tracedir_append(instance->dir, RENAME_TRIGGER,
				TEXT("traceon:2 if common_pid == %d || common_pid == %d",
				     targets->command, targets->self),
				&ignored);
}

/*
 * An exec renames the task once it can no longer fail, so a trigger there leaves out all of ktr's
 * own doings. It is good for two firings: ktr tries it first by giving itself the name that it has.
 * So the main thread must rename no other task from here on: each thread names itself.
 */
void targets_await_exec(const struct targets *targets, const struct tracedir *top,
			struct instance *const *instances, size_t count)
{
	struct error ignored;
	char name[16] = "";
	uint64_t on = 0;
	bool top_is_ours = false;

	for (size_t i = 0; i < count; i++)
		top_is_ours |= instances[i]->is_borrowed;
	/* On older kernels the trigger acts on the top level, whichever instance it is in. */
	if (!targets->shared.command || tracedir_read_number(top, "tracing_on", &on, &ignored) ||
	    (!on && !top_is_ours))
		return;
	for (size_t i = 0; i < count; i++)
		instances[i]->starts_at_exec = add_exec_trigger(targets, instances[i]);
	prctl(PR_GET_NAME, name);
	prctl(PR_SET_NAME, name);
	for (size_t i = 0; i < count; i++) {
		struct instance *instance = instances[i];

		instance->starts_at_exec &=
			!tracedir_read_number(instance->dir, "tracing_on", &on, &ignored) && on;
		tracedir_write(instance->dir, "tracing_on", "0", &ignored);
	}
}

/* A task that is not in the filter yet may start another, so list them until none is new. */
static int follow_processes(struct targets *targets, struct pid_list *list, struct error *err)
{
	struct ids *processes = &targets->shared.processes;

	for (int listing = 0; listing < MAX_LISTINGS; listing++) {
		CLEANUP(map_free) struct map lacking = {0};

		if (listing && !choice_list_newborn(&targets->choice, processes))
			return fail_memory(err);
		if (pid_list_complete(list, processes, &lacking, err))
			return -1;
		if (!lacking.count)
			break;
	}
	targets->threads.count = 0;
	if (list->is_begun)
		return pid_list_read(list, &targets->threads, err);
	return plan_lets_tasks_join(targets->choice.plan)
		       ? pid_list_shut(list, err)
		       : fail(err, "the processes of -P have ended");
}

int targets_follow(struct targets *targets, struct instance *instance, bool tracer,
		   struct error *err)
{
	if (targets->shared.whole_machine)
		return 0;
	struct pid_list *list = array_push(&targets->lists);

	if (!list)
		return fail_memory(err);
	*list = (struct pid_list){instance, tracer ? "set_ftrace_pid" : "set_event_pid"};
	instance->follows_tasks = true;
	if (instance_set_option(instance, tracer ? "function-fork" : "event-fork", true, err))
		return -1;
	if (targets->shared.command)
		return pid_list_add(list, TEXT("%d", targets->command), err);
	return follow_processes(targets, list, err);
}

bool targets_are_gone(const struct targets *targets)
{
	return !plan_lets_tasks_join(targets->choice.plan) &&
	       processes_are_gone(&targets->choice.named);
}

void targets_free(struct targets *targets)
{
	ids_free(&targets->shared.processes);
	ids_free(&targets->threads);
	choice_free(&targets->choice);
	array_free(&targets->lists);
}

static void list_own_threads(const struct targets *targets, struct ids *threads)
{
	if (targets->shared.in_pid_namespace || process_list_threads(getpid(), threads))
		(void)array_add(threads, targets->self);
}

int targets_spare_self(const struct targets *targets, const struct instance *instance,
		       struct error *err)
{
	CLEANUP(ids_free) struct ids threads = {0};
	CLEANUP(buffer_free) struct buffer text = {0};

	if (!tracedir_has(instance->dir, "set_ftrace_notrace_pid"))
		return 0;
	list_own_threads(targets, &threads);
	array_each (thread, &threads)
		buffer_printf(&text, "%u ", *thread);
	if (instance_set_option(instance, "function-fork", true, err))
		return -1;
	return instance_add(instance, "set_ftrace_notrace_pid", buffer_text(&text), err);
}

/* set_event_notrace_pid would also hide the interrupts that happen to land on ktr's threads. */
void targets_filter_out_self(const struct targets *targets, struct buffer *filter)
{
	CLEANUP(ids_free) struct ids threads = {0};

	list_own_threads(targets, &threads);
	for (size_t first = 0, last = 0; first < threads.count; first = ++last) {
		while (last + 1 < threads.count &&
		       threads.items[last + 1] == threads.items[last] + 1)
			last++;
		buffer_printf(filter, "%s(common_pid < %u || common_pid > %u)",
			      first ? " && " : "(", threads.items[first], threads.items[last]);
	}
	if (threads.count)
		buffer_printf(filter, ") || common_flags & %d", FLAGS_CONTEXT);
}
